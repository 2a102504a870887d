"""Push mode: crowdd chooses both the task and the worker."""

from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.dispatch.placing import Substitutes, place_queries
from crowdd.engine.step import StepContext


class PushDispatcher(Dispatcher):
    def default_in_flight(self) -> int:
        # With every worker kept busy, the expert selector could not pass over the poor ones.
        ledger = self.ledger
        active = ledger.workers.size - ledger.standings.most_unavailable
        by_crowd = max(10, active // 4) * ledger.settings.max_per_worker
        return ledger.kind.queries_per_project or by_crowd

    def fill(self, step: StepContext, most: int, substitutes: Substitutes) -> int:
        return place_queries(step, self.ledger.tasks.open_mask(), most, False, substitutes)

    def gave_up_waiting(self, now: float) -> bool:
        return self.ledger.workers.size > 0

    def rehearse(self, step: StepContext) -> None:
        if len(tasks := self._askable()):
            [pick] = step.strategies.select_tasks(step.view(), tasks, 1, step.rng)
            workers = self.ledger.eligibility.eligible_workers(pick.task)
            step.strategies.select_worker(step.view(), pick, workers, step.rng)

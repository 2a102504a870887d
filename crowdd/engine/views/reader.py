"""All that can be asked of a project, without changing what it decides."""

from collections.abc import Iterable

from crowdd.engine.audit import rounds
from crowdd.engine.audit.certificate import FullCertificate, full_certificate
from crowdd.engine.audit.report import audit_report
from crowdd.engine.goals.goal import Goal
from crowdd.engine.project import Project
from crowdd.engine.step import StepContext
from crowdd.engine.views.answers import AnswerList, Payout, answer_list, payouts
from crowdd.engine.views.content import StoredContent, content_of
from crowdd.engine.views.explanation import Explanation, explain
from crowdd.engine.views.models import ModelReport, model_reports
from crowdd.engine.views.pages import TaskListing, WorkerListing
from crowdd.engine.views.results import Results, results_of
from crowdd.engine.views.summary import Summary, summarise
from crowdd.engine.views.workers import WorkerReport, worker_reports
from crowdd.errors import InputError, quoted


class Reader:
    """It shares the project's ledger, and has a belief and strategies of its own.

    That belief is fitted again only when the ledger has changed, so keep a reader to ask again.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self._own: Project | None = None
        self._own_settings = project.ledger.settings

    def summary(self) -> Summary:
        return summarise(self.project.ledger, audit_report(self.project.ledger))

    def certificate(self) -> FullCertificate | None:
        ledger = self.project.ledger
        # Truths that wait to be scored are about to change the labels.
        return None if ledger.verifications.unscored_audits else full_certificate(ledger)

    def results(self, copy: bool = True) -> Results:
        return results_of(*self.current(), copy)

    def workers(self) -> list[WorkerReport]:
        step, _ = self.current()
        return worker_reports(step)

    def task_listing(self, exact: bool = True) -> TaskListing:
        return TaskListing(*self.current(exact))

    def worker_listing(self, exact: bool = True) -> WorkerListing:
        step, _ = self.current(exact)
        return WorkerListing(worker_reports(step))

    def models(self, exact: bool = True) -> list[ModelReport]:
        step, _ = self.current(exact)
        return model_reports(step)

    def explain(self, name: str, exact: bool = True) -> Explanation:
        tasks = self.project.ledger.tasks
        task = tasks.index.get(name)
        if task is None or not (
            tasks.present.cells[task] or tasks.verified.cells[task] >= 0 or tasks.sides(task)
        ):
            raise InputError(f"the project has no task {quoted(name)}")
        return explain(*self.current(exact), task)

    def content(self, names: Iterable[str]) -> dict[str, StoredContent]:
        return content_of(self.project.ledger, names)

    def answers(self) -> AnswerList:
        return answer_list(self.project.ledger)

    def payouts(self, since: float | None, until: float | None, by_arrival: bool) -> list[Payout]:
        step, _ = self.current()
        return payouts(step, since, until, by_arrival)

    def review(self, count: int, audit: bool) -> list[str]:
        """The unverified tasks most worth verifying or, for an audit, some drawn at random."""
        if count < 0:
            raise InputError(f"the number of tasks to review is {count}; it must be 0 or more")
        if audit:
            self.project.ledger.kind.check_audit()
        choose = rounds.drawn_at_random if audit else rounds.most_worth_verifying
        step, _ = self.current()
        return [step.ledger.tasks.names[task] for task in choose(step, count)]

    def current(self, exact: bool = True) -> tuple[StepContext, Goal]:
        """The belief given every accepted event, and the goal that judges by it.

        Unless it must be exact, it follows new evidence as the daemon does, with few full fits.
        """
        if self.project.ledger.verifications.unscored_audits:
            # Scoring them changes the ledger, so that is done on a copy.
            own = self.project.copy()
            own.begin(self.project.step.now)
            own.score_own_audits()
        else:
            own = self._on_the_same_ledger()
        if exact or not own.beliefs.stale:
            return own.update_belief(refit=own.beliefs.stale), own.goal
        if own.beliefs.fitted.version < self.project.beliefs.fitted.version:
            own.beliefs.restore(self.project.beliefs.dump())
            own.beliefs.calibrate(own.strategies)
        own.start_over()  # Following the journal has left no list of the tasks that changed.
        return own.update_belief(refit=own.beliefs.outgrown(own.strategies)), own.goal

    def _on_the_same_ledger(self) -> Project:
        project = self.project
        if self._own is None or self._own_settings is not project.ledger.settings:
            self._own = Project(project.ledger, project.registry, project.id_prefix)
            self._own_settings = project.ledger.settings
        own = self._own
        if own.beliefs.stale and not project.beliefs.stale:
            own.beliefs.take_fresh(project.beliefs)
            own.start_over()
        own.beliefs.calibrate(own.strategies)
        own.begin(project.step.now)
        return own

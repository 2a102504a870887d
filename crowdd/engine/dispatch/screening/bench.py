"""Ask the expert selector about workers, and publish who is benched and who returns."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from crowdd import events
from crowdd.engine.dispatch.screening.samples import n_choices
from crowdd.engine.dispatch.screening.skill import information
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.standings import PROBATION_DOUBT
from crowdd.engine.ledger.tasks import OPEN, UNRESOLVED
from crowdd.engine.step import StepContext
from crowdd.plugin import Admission, FloatArray, Standing

# Probation comes after this time, or after this many answers from each worker of the project,
# whichever is first. Each further benching multiplies both by PROBATION_GROWTH.
PROBATION_SECONDS = 3_600
PROBATION_ANSWERS_PER_WORKER = 50
PROBATION_LEAST_ANSWERS = 1_000
PROBATION_GROWTH = 4
# A worker who was benched for their price is needed if no one has taken a task for this long.
IDLE_SECONDS = 300

SHORT_BUDGET = 4  # A budget is short if it has fewer answers left than this for each open task.
_LEAST_COMPARED = 5  # Answers, before a worker's price or value can count against them.
_RECENT_REQUESTS = 300
_BEST_SHARE = 0.03
_MARGIN = 0.3  # The margin of error of a skill is this over the root of the answers compared.
_STALLED_REQUESTS = 10  # Those of benched workers, with no query to anyone in between.


class Bench:
    """It lives for one step."""

    def __init__(self, step: StepContext) -> None:
        self._step, self._ledger, self._standings = step, step.ledger, step.ledger.standings

    def consult(self, worker: int, asks: bool) -> Admission:
        """Act on what the selector says of a worker. asks: whether they are waiting for work."""
        workers = self._ledger.workers
        if (
            workers.excluded.cells[worker]
            or workers.erased.cells[worker]
            or self._is_spared(worker)
        ):
            return "ask"
        standing = self.standing(worker)
        verdict = self._screen(standing, asks)
        if verdict == "bench" and not standing.benched:
            self._bench(standing)
        elif verdict != "bench" and standing.benched:
            self.take_back(worker, "evidence")
        elif verdict == "bench" and asks and self._is_needed(worker):
            self.take_back(worker, "needed")
        return verdict

    def announce_restored(self) -> None:
        for worker in [*filter(self._is_spared, self._standings.benchings)]:
            self.take_back(worker, "restored")

    def offer_probation(self, candidates: list[int]) -> None:
        """Give a fresh start to those who were benched for guessing and have waited long enough."""
        ledger, standings = self._ledger, self._standings
        workers = np.array(candidates, np.int64)
        workers = workers[
            standings.benched.values[workers] & ~ledger.workers.excluded.values[workers]
        ]
        answers = max(PROBATION_ANSWERS_PER_WORKER * ledger.workers.size, PROBATION_LEAST_ANSWERS)
        by_time = (self._step.now - standings.benched_time.values[workers]) / PROBATION_SECONDS
        by_answers = (ledger.answers.size - standings.benched_row.values[workers]) / answers
        wait = PROBATION_GROWTH ** np.minimum(standings.times_benched.values[workers] - 1.0, 20)
        for worker in workers[np.maximum(by_time, by_answers) >= wait].tolist():
            if standings.benchings[worker].reason == "guessing" and has_work(ledger):
                fresh = replace(
                    self.standing(worker), benched=False, doubt=PROBATION_DOUBT, compared=0
                )
                if self._screen(fresh, asks=False) != "bench":
                    self.take_back(worker, "probation")

    def take_back(self, worker: int, reason: events.ReturnReason) -> None:
        self._step.publish(
            events.WorkerReturned, self._ledger.workers.names[worker], reason, _RETURNS[reason]
        )

    def _screen(self, standing: Standing, asks: bool) -> Admission:
        view = self._step.view(standing.worker if asks else None)
        return self._step.strategies.screen(view, standing)

    def _is_spared(self, worker: int) -> bool:
        until = self._standings.spared_until.cells[worker]
        return bool(until) and len(self._ledger.answers.of_worker(worker)) < until

    def _is_needed(self, worker: int) -> bool:
        standings = self._standings
        since = max(standings.last_query_time, standings.benched_time.cells[worker])
        idle = self._step.now >= since + IDLE_SECONDS
        return idle and standings.benchings[worker].reason == "price" and has_work(self._ledger)

    def standing(self, worker: int) -> Standing:
        ledger, standings = self._ledger, self._standings
        compared = standings.reviewed["compared"].cells[worker]
        is_known = compared >= _LEAST_COMPARED and not standings.needed.cells[worker]
        return Standing(
            worker=worker,
            benched=standings.benched.cells[worker],
            compared=compared,
            skill=standings.skill.cells[worker],
            doubt=standings.doubt.cells[worker],
            price=float(ledger.spend.worker_prices(slice(worker, worker + 1))[0]),
            overpriced=standings.reviewed["overpriced"].cells[worker] * is_known,
            value=float(self._values[worker]) if is_known and budget_is_short(ledger) else None,
        )

    @cached_property
    def _prices(self) -> FloatArray:
        return self._ledger.spend.worker_prices()

    @cached_property
    def _values(self) -> FloatArray:
        """(workers,): information for the money, as a share of that of the best who ask now."""
        ledger, standings = self._ledger, self._standings
        asked_at = standings.asked_at.values
        rivals = (
            asked_at > max(standings.requests - _RECENT_REQUESTS, 0)
        ) & ~standings.unavailable()
        rivals &= (standings.reviewed["compared"].values >= _LEAST_COMPARED) & (self._prices > 0)
        if not rivals.any():
            return np.ones(ledger.workers.size)
        n_labels, prices = n_choices(ledger), np.maximum(self._prices, 1e-12)
        skills = standings.skill.values.astype(np.float64)
        # One who is passed over gives no answers to mend a wrong estimate, so the margin of error
        # counts for each worker, and against the best.
        margin = _MARGIN / np.sqrt(standings.reviewed["compared"].values + 1.0)
        values = information((skills - margin).clip(0)[rivals], n_labels) / prices[rivals]
        best = np.sort(values)[-1 - int(_BEST_SHARE * len(values))]
        shares: FloatArray = information((skills + margin).clip(0, 0.99), n_labels) / prices
        return shares / max(float(best), 1e-12)

    def _bench(self, standing: Standing) -> None:
        reviewed, worker = self._standings.reviewed, standing.worker
        agreed, by_chance = reviewed["agreed"].cells[worker], reviewed["by_chance"].cells[worker]
        evidence = (
            f"Of {standing.compared} recent answers that could be checked against known labels or "
            f"other workers, {agreed} matched; guessing would match about {by_chance:.0f}."
        )
        reason: events.BenchReason
        if standing.doubt > PROBATION_DOUBT:
            reason = "guessing"
        elif standing.overpriced > PROBATION_DOUBT:
            reason = "price"
            evidence += f" Others give far more for the money than this at {standing.price:g} each."
        else:
            reason, evidence = "selector", "The project's expert selector turned this worker away."
        name = self._ledger.workers.names[worker]
        figures = (standing.compared, agreed, round(by_chance, 1), round(standing.doubt, 4))
        self._step.publish(events.WorkerBenched, name, reason, evidence, *figures)


def budget_is_short(ledger: Ledger) -> bool:
    return ledger.budget_left < SHORT_BUDGET * ledger.tasks.by_status[OPEN]


def has_work(ledger: Ledger) -> bool:
    """Whether one more worker could be given a task."""
    if ledger.settings.paused or ledger.budget_left <= 0:
        return False
    tasks = ledger.tasks
    if tasks.by_status[OPEN] or not tasks.by_status[UNRESOLVED]:
        return tasks.by_status[OPEN] > 0
    if ledger.order.active and (plan := ledger.order.state.plan) and plan.phase == "checking":
        return False  # The expert does the rest, and no task would reopen for a worker.
    return bool((tasks.present.values & ledger.decisions.cut_short()).any())


def is_stalled(ledger: Ledger) -> bool:
    """Whether work remains, and the benched workers seem to be the only ones left to do it."""
    standings = ledger.standings
    if not standings.benchings or ledger.leases.per_worker.values.any() or not has_work(ledger):
        return False
    no_open_task = not ledger.tasks.by_status[OPEN]
    only_they_ask = standings.turned_away >= _STALLED_REQUESTS
    return no_open_task or only_they_ask or bool(standings.unavailable().all())


_RETURNS: dict[events.ReturnReason, str] = {
    "evidence": "What is known now no longer speaks against this worker.",
    "probation": "The wait is over. The next answers decide, and the earlier ones do not count.",
    "restored": "The project's owner overruled the benching.",
    "needed": "No cheaper worker is left to take the remaining tasks.",
    "settings": "Screening was turned off.",
}

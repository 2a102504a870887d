"""Send a worker where their answer will show their skill, at the least cost to the project."""

from functools import cached_property

import numpy as np

from crowdd.arrays import distinct
from crowdd.engine.dispatch.placing import with_room
from crowdd.engine.dispatch.screening.bench import budget_is_short
from crowdd.engine.dispatch.screening.controls import Controls
from crowdd.engine.dispatch.screening.review import IN_DOUBT
from crowdd.engine.ledger.tasks import DECIDED, OPEN, VERIFIED
from crowdd.engine.step import StepContext
from crowdd.plugin import BoolArray, FloatArray, IntArray

SUSPECT = 0.35  # From this doubt on, an answer on a task that is already decided is worth buying.
SUSPECT_SLUMP = 2.5  # A run of answers that is e to this power likelier from a guesser.
# Up to this share of a trusted worker's queries are second opinions on fresh answers.
CROSS_CHECKS, CROSS_CHECKS_ON_SHORT_BUDGET = 0.7, 0.4
# With less work left than this, knowing the workers cannot repay a change of the selector's order.
LEAST_OPEN_TASKS = 50
_MOST_PER_REQUEST = 10
_RECENT_ANSWERS, _EARLIER_ANSWERS = 128, 256
_WELL_KNOWN, _SPLIT = 0.9, 0.6


class Placement:
    """It lives for one step. With chosen, the expert selector has picked the workers."""

    def __init__(self, step: StepContext, chosen: bool) -> None:
        self._step, self._ledger, self._chosen = step, step.ledger, chosen

    def __call__(self, worker: int, count: int) -> list[int]:
        """The tasks that take the place of some of the worker's next so many."""
        ledger, tasks = self._ledger, []
        doubt = float(self._doubts(worker))
        if len(ledger.controls.in_use):
            tasks = self.controls.for_worker(worker, count, doubt)
        count = min(count - len(tasks), _MOST_PER_REQUEST)
        if not count or not self._may_reorder:
            return tasks
        # The expert selector passes over poor workers by itself, unless they once were good.
        if self._slumping(worker) or (doubt > IN_DOUBT and not self._chosen):
            return tasks + self._best_known(worker, count, doubt)
        share = CROSS_CHECKS if self._has_ample_budget else CROSS_CHECKS_ON_SHORT_BUDGET
        return tasks + self._second_opinions(worker, self._step.rng.binomial(count, share))

    @cached_property
    def _has_ample_budget(self) -> bool:
        return not budget_is_short(self._ledger)

    @cached_property
    def controls(self) -> Controls:
        return Controls(self._step)

    @cached_property
    def _may_reorder(self) -> bool:
        """Not if the budget barely gives each task one answer, or if no task takes a second."""
        ledger = self._ledger
        if not ledger.settings.screening or ledger.tasks.by_status[OPEN] < LEAST_OPEN_TASKS:
            return False
        if ledger.budget_left >= 2 * ledger.tasks.by_status[OPEN]:
            return ledger.answers.size > 0
        unanswered = np.count_nonzero(
            ledger.tasks.open_mask() & (ledger.votes.per_task.values == 0)
        )
        return ledger.answers.size > 0 and bool(ledger.budget_left >= 2 * unanswered)

    def _slumping(self, workers: IntArray | int) -> BoolArray:
        reviewed = self._ledger.standings.reviewed
        was_good: BoolArray = reviewed["votes"].values[workers] > 20
        return was_good & (reviewed["slump"].values[workers] > SUSPECT_SLUMP)

    def _doubts(self, workers: IntArray | int) -> FloatArray:
        reviewed = self._ledger.standings.doubt.values[workers]
        doubts: FloatArray = np.maximum(reviewed, 0.5 * self._slumping(workers))
        return doubts

    def _best_known(self, worker: int, count: int, doubt: float) -> list[int]:
        """Tasks whose label is well known. Open ones come first, as they need the answer anyway."""
        ledger, rng = self._ledger, self._step.rng
        answered = ledger.answers.task.values
        candidates = [
            answered[-_RECENT_ANSWERS:],
            answered[rng.integers(len(answered), size=_EARLIER_ANSWERS)],
            rng.permutation(ledger.eligibility.tasks_listing(worker))[:_EARLIER_ANSWERS],
            self._verified,
        ]
        tasks = distinct(np.concatenate(candidates), ledger.tasks.size)
        tasks = tasks[ledger.tasks.present.values[tasks]]
        status, votes = ledger.tasks.status.values[tasks], ledger.votes.per_task.values[tasks]
        useful = with_room(ledger, tasks[(status == OPEN) & (votes > 0)])
        tasks = tasks[((status == DECIDED) | (status == VERIFIED)) & (doubt > SUSPECT)]
        asked = ledger.votes.per_task.values[tasks] + ledger.leases.per_task.values[tasks]
        tasks = np.concatenate([useful, tasks[asked < ledger.decisions.answer_bounds(tasks)[1]]])
        if not len(tasks):
            return []
        probabilities = self._step.beliefs.calibrated(tasks)
        scores = np.minimum(probabilities.max(axis=1), _WELL_KNOWN) + 0.03 * rng.random(len(tasks))
        scores += 0.2 * (ledger.tasks.verified.values[tasks] >= 0)
        scores[: len(useful)] += 0.1 * (1 - doubt)
        chosen: list[int] = []
        # Each label gets its turn, or one who always gives the commonest would pass.
        for label in rng.integers(probabilities.shape[1], size=count).tolist():
            leaning = probabilities[:, label] / max(probabilities[:, label].max(), 1e-12)
            ranked = tasks[np.argsort(-scores - 0.2 * leaning)]
            ranked = ranked[~np.isin(ranked, chosen)] if chosen else ranked
            chosen += ledger.eligibility.first_unseen(worker, ranked, 1)
        return chosen

    def _second_opinions(self, worker: int, count: int) -> list[int]:
        """Tasks that were just answered and need more answers anyway, those of suspects first."""
        if not count:
            return []
        ledger, answers = self._ledger, self._ledger.answers
        tasks = answers.task.values[-_RECENT_ANSWERS:]
        doubt = self._doubts(answers.worker.values[-_RECENT_ANSWERS:])
        asked = ledger.votes.per_task.values[tasks] + ledger.leases.per_task.values[tasks]
        wanted = asked < np.where(doubt > SUSPECT, 4, ledger.decisions.answer_bounds(tasks)[0])
        if self._has_ample_budget:
            # A third vote shows which of two who differ was wrong.
            wanted |= (asked == 2) & (self._step.beliefs.calibrated(tasks).max(axis=1) < _SPLIT)
        wanted &= ledger.tasks.present.values[tasks] & (ledger.tasks.status.values[tasks] == OPEN)
        ranked = tasks[wanted][np.argsort(-doubt[wanted], kind="stable")]
        return ledger.eligibility.first_unseen(worker, with_room(ledger, ranked), count)

    @cached_property
    def _verified(self) -> IntArray:
        tasks = self._ledger.tasks
        if not tasks.by_status[VERIFIED]:
            return np.empty(0, np.int64)
        verified = np.flatnonzero(tasks.status.values == VERIFIED)
        if len(verified) > _RECENT_ANSWERS:
            return self._step.rng.choice(verified, _RECENT_ANSWERS)
        return verified

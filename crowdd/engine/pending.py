"""The engine's work in hand. None of it is a fact: after a restart it is worked out again."""

from dataclasses import dataclass, field

import numpy as np

from crowdd.arrays import distinct
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.tasks import UNRESOLVED
from crowdd.engine.step import LoadHints, StepContext
from crowdd.plugin import BoolArray, IntArray

# Tasks judged again in one step, which bounds its time and the outputs of its commit.
TASKS_PER_STEP = 5_000
# In a large live project a worker may ask at any moment. Tasks with few labels are quick to judge.
TASKS_PER_HURRIED_STEP, QUICK_TASKS_PER_HURRIED_STEP = 500, 2_500
_FEW_LABELS = 10


@dataclass
class PendingWork:
    belief_follows: bool = False  # The belief has seen every change but those of touched tasks.
    more_to_offer: bool = False  # The last step stopped short of what it could offer.
    put_off: bool = False  # It replied to workers at once, and left all that could wait.
    round_due: bool = False  # It had no time to choose a verification round.
    # The ledger's version and tasks when the goal last found nothing to verify, and if settled.
    nothing_to_verify_at: tuple[int, int, bool] | None = None
    _judge_all: bool = False
    _backlog: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    _conditions: tuple[bool, bool, int, int] | None = None

    @property
    def busy(self) -> bool:
        """Whether another step is due at once."""
        return self.more_to_offer or self.put_off or self._judge_all or len(self._backlog) > 0

    def start_over(self) -> None:
        """After a refit or new settings, any task may have another verdict."""
        self._judge_all = True
        self.belief_follows = False
        self.nothing_to_verify_at = None

    def follow_budget(self, ledger: Ledger) -> None:
        """A step's own requests and withdrawals can use up the money after its tasks are judged."""
        if self._conditions and self._conditions[0] != (ledger.budget_left <= 0):
            self._add_to_backlog(ledger.tasks.open_mask() | ledger.decisions.cut_short())

    def tasks_to_judge(
        self, step: StepContext, hints: LoadHints, judge_all: bool, gave_up_waiting: bool
    ) -> IntArray:
        """The touched tasks, and the next portion of those whose verdict may be out of date."""
        ledger, tasks = step.ledger, step.ledger.tasks
        conditions = (
            ledger.budget_left <= 0,
            gave_up_waiting,
            ledger.standings.most_unavailable,
            ledger.skills.losses,
        )
        # A recovered belief may be older than the decisions, which then wait for a refit.
        recovered_whole = self._conditions is None and not step.beliefs.stale
        if judge_all or self._judge_all or recovered_whole:
            self._backlog = np.arange(tasks.size)
        elif conditions != self._conditions:
            self._add_to_backlog(tasks.open_mask() | ledger.decisions.cut_short())
        elif ledger.changes.workers_changed and tasks.by_status[UNRESOLVED]:
            self._add_to_backlog(ledger.decisions.cut_short())
        self._judge_all, self._conditions = False, conditions
        if not len(self._backlog) or (self.put_off and not judge_all):
            return ledger.changes.touched()
        size = max(_tasks_per_step(ledger, hints), len(ledger.kind.fixed_tasks))
        portion, self._backlog = self._backlog[:size], self._backlog[size:]
        if len(portion) == tasks.size:
            return portion
        return distinct(np.concatenate([portion, ledger.changes.touched()]), tasks.size)

    def _add_to_backlog(self, mask: BoolArray) -> None:
        mask[self._backlog] = True
        self._backlog = np.flatnonzero(mask)


def _tasks_per_step(ledger: Ledger, hints: LoadHints) -> int:
    if hints.may_refit or hints.behind:
        return TASKS_PER_STEP
    is_quick = not ledger.kind.has_values and ledger.kind.n_choices <= _FEW_LABELS
    return QUICK_TASKS_PER_HURRIED_STEP if is_quick else TASKS_PER_HURRIED_STEP

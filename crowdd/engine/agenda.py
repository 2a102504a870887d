"""The engine's work in hand. None of it is a fact: after a restart it is worked out again."""

from dataclasses import dataclass, field

import numpy as np

from crowdd.engine import roster, stopping
from crowdd.engine.turn import Turn
from crowdd.plugin import Choice, IntArray

# Tasks looked at again in one step, which bounds its time and the outputs of its commit.
TASKS_PER_STEP = 5_000
TASKS_PER_HURRIED_STEP = 500  # in a large live project, where a worker may ask at any moment


@dataclass
class Agenda:
    followed: bool = False  # the belief has seen all but Ledger.touched
    more: bool = False  # the last step stopped short of what it could offer
    round_due: bool = False  # it had no time to choose a verification round
    configuration: Choice | None = None
    configured_at: int = -1
    nothing_to_verify_at: tuple[int, bool] | None = None  # the version, and if it was settled
    _judge_all: bool = False
    _backlog: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    _conditions: tuple[bool, bool, int] | None = None

    @property
    def busy(self) -> bool:
        """Whether another step is due at once."""
        return self.more or self._judge_all or len(self._backlog) > 0

    def start_over(self) -> None:
        """After a refit or new settings, any task may have another verdict."""
        self._judge_all = True
        self.followed = False
        self.configuration = None
        self.nothing_to_verify_at = None

    def tasks_to_judge(self, turn: Turn, touched: IntArray, hurried: bool) -> IntArray:
        ledger, tasks = turn.ledger, turn.ledger.tasks
        gave_up = stopping.gave_up_waiting(ledger, turn.now)
        conditions = (ledger.budget_left <= 0, gave_up, ledger.workers.n_excluded)
        # A belief that is recovered may be older than the decisions: those wait for a refit.
        recovered_whole = self._conditions is None and not turn.beliefs.stale
        if self._judge_all or recovered_whole or turn.configuration is not None:
            self._backlog = np.arange(tasks.size)
        elif conditions != self._conditions:
            self._put_off(tasks.open_mask() | _gave_way(tasks))
        elif ledger.roster_changed and tasks.by_status[roster.UNRESOLVED]:
            self._put_off(_gave_way(tasks))
        self._judge_all, self._conditions = False, conditions
        if not len(self._backlog):
            return touched
        due = max(
            TASKS_PER_HURRIED_STEP if hurried else TASKS_PER_STEP, len(ledger.settings.features)
        )
        now, self._backlog = self._backlog[:due], self._backlog[due:]
        if len(now) == tasks.size:
            return now
        both = np.sort(np.concatenate([now, touched]))  # np.union1d takes ten times as long
        distinct: IntArray = both[np.diff(both, prepend=-1) > 0]
        return distinct

    def _put_off(self, mask: np.ndarray) -> None:
        mask[self._backlog] = True
        self._backlog = np.flatnonzero(mask)


def _gave_way(tasks: roster.Tasks) -> np.ndarray:
    """The tasks that closed for want of budget or workers."""
    unresolved = tasks.status.values == roster.UNRESOLVED
    mask: np.ndarray = unresolved & (tasks.reason.values != roster.BY_MAXIMUM)
    return mask

"""How often a worker gets a control task, and which."""

import numpy as np

from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray

# The share of control tasks among a worker's queries starts at FIRST_RATE, falls with each one that
# they answer, and never goes below LEAST_RATE. Doubt about the worker raises it.
FIRST_RATE, LEAST_RATE = 0.6, 0.02
_FALL = 1.5
# In a large crowd whose workers give fewer answers than this, testing each of them cannot pay.
_SHORT_STAY, _LARGE_CROWD = 10, 100
_RECENT_ANSWERS = 32


class Controls:
    """It lives for one step."""

    def __init__(self, step: StepContext) -> None:
        self._step, self._ledger = step, step.ledger
        self._tasks = step.ledger.controls.in_use
        answering = np.count_nonzero(step.ledger.votes.per_worker.values)
        stay = step.ledger.votes.count / answering if answering >= _LARGE_CROWD else _SHORT_STAY
        self._stay = min(stay / _SHORT_STAY, 1)

    def for_worker(self, worker: int, count: int, doubt: float) -> list[int]:
        """The control tasks among the worker's next so many queries."""
        rng, eligibility = self._step.rng, self._ledger.eligibility
        had, wanted = controls_answered(self._ledger, worker), 0
        for draw in rng.random(count).tolist():
            wanted += draw < self._rate(worker, had + wanted, doubt)
        if not wanted:
            return []
        return eligibility.first_unseen(worker, rng.permutation(self._tasks), wanted)

    def for_anyone(self, queries: int) -> IntArray:
        """The control tasks to list, so that they have their share of so many open queries."""
        ledger, tasks = self._ledger, self._tasks
        recent = ledger.answers.worker.values[-_RECENT_ANSWERS:].tolist()
        doubt = ledger.standings.doubt.cells
        rates = {
            each: self._rate(each, controls_answered(ledger, each), doubt[each])
            for each in {*recent}
        }
        rate = np.mean([rates[worker] for worker in recent]) if recent else FIRST_RATE
        # Workers choose among the listed queries, so half of them at most are controls.
        listed = ledger.leases.per_task.values[tasks] > 0
        wanted = int(min(rate, 0.5) * queries + 0.5) - np.count_nonzero(listed)
        tasks = tasks[~listed & ledger.eligibility.for_anyone(tasks)]
        reached = ledger.eligibility.reached.values[tasks]
        fresh = (reached == 0) | ~ledger.eligibility.nobody_left(tasks)
        least_seen: IntArray = tasks[fresh][np.argsort(reached[fresh], kind="stable")]
        return least_seen[: max(wanted, 0)]

    def _rate(self, worker: int, answered: int, doubt: float) -> float:
        # Colluders leave no doubt by the other votes, so failed control tasks call for more.
        doubt = max(doubt, self._ledger.standings.reviewed["doubt_by_truths"].cells[worker] ** 2)
        rate: float = max(FIRST_RATE / (1 + answered) ** _FALL, 2 * doubt) * self._stay
        return max(rate, LEAST_RATE)


def controls_answered(ledger: Ledger, worker: int) -> int:
    tasks = ledger.answers.task.values[ledger.answers.of_worker(worker)]
    return int(np.count_nonzero(ledger.tasks.control.values[tasks]))

"""The rules by which a task closes, for goals to build their verdicts from."""

from typing import NamedTuple

import numpy as np

from crowdd.arrays import row_maxima
from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.goals.verdicts import Verdicts
from crowdd.engine.ledger import decisions
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.tasks import DECIDED, OPEN, UNRESOLVED, VERIFIED
from crowdd.engine.step import StepContext
from crowdd.plugin import BoolArray, FloatArray, IntArray

MOST_CONFIDENCE = 0.9999  # Only a verified label is certain.
TIE_WIDTH = 1e-9
# A decision stands until its chance of error doubles, or its confidence falls by this much.
# Without that margin every refit would reopen the tasks that only just closed.
REOPEN_MARGIN = 0.1

_STILL_OPEN = len(decisions.REASONS)
_STATUS_BY_REASON = np.array([DECIDED, VERIFIED, UNRESOLVED, UNRESOLVED, UNRESOLVED, DECIDED, OPEN])


class Estimate(NamedTuple):
    """What the belief says of some tasks."""

    probabilities: FloatArray
    label: IntArray
    confidence: FloatArray
    tie: BoolArray


def estimate(step: StepContext, tasks: IntArray, labels: IntArray | None = None) -> Estimate:
    """The confidence in these labels, or in the likeliest ones. A truth overrules both."""
    probabilities = step.beliefs.calibrated(tasks)
    on_top = probabilities >= row_maxima(probabilities)[:, None] - TIE_WIDTH
    truth = step.ledger.tasks.verified.values[tasks]
    label = np.where(truth >= 0, truth, on_top.argmax(axis=1) if labels is None else labels)
    chance = step.beliefs.chance_of(label, tasks, probabilities, step.values)
    confidence = np.minimum(chance, MOST_CONFIDENCE)
    confidence[truth >= 0] = 1
    return Estimate(probabilities, label, confidence, on_top.sum(axis=1) > 1)


def confidence_needed(
    ledger: Ledger, tasks: IntArray, labels: IntArray, unchanged: BoolArray | bool = True
) -> FloatArray:
    """The threshold of each label, less the margin where an unchanged decision already stands."""
    threshold = np.take(ledger.rules.thresholds, labels, mode="clip")  # All values share one.
    stands = (ledger.tasks.status.values[tasks] == DECIDED) & unchanged
    stands &= threshold <= ledger.decisions.threshold.values[tasks]
    needed = threshold - stands * np.minimum(1 - threshold, REOPEN_MARGIN)
    # A threshold of 1 means that confidence never closes a task.
    return np.where(threshold < 1, needed, np.inf)


def verdicts(
    step: StepContext, dispatcher: Dispatcher, tasks: IntArray, estimate: Estimate, sure: BoolArray
) -> Verdicts:
    """Close the tasks that are sure or verified, and those that can get no further answer."""
    ledger = step.ledger
    votes = ledger.votes.per_task.values[tasks]
    least, most = ledger.decisions.answer_bounds(tasks)
    idle = ledger.leases.per_task.values[tasks] == 0
    # Each line overrides those above it.
    reason = np.full(len(tasks), _STILL_OPEN)
    if ledger.budget_left <= 0:
        reason[idle] = decisions.BY_BUDGET
    reason[idle & dispatcher.out_of_workers(tasks, step.now)] = decisions.BY_NO_WORKERS
    reason[votes >= most] = decisions.BY_MAXIMUM
    reason[sure & (votes >= least)] = decisions.BY_CONFIDENCE
    reason[ledger.tasks.verified.values[tasks] >= 0] = decisions.BY_VERIFICATION
    if step.beliefs.fusion is not None and ledger.decisions.models_may_stand_in:
        short = sure & (votes < least) & (votes >= ledger.decisions.requested.values[tasks])
        short[short] = step.beliefs.fusion.stands_in(ledger, tasks[short])
        reason[short & (reason != decisions.BY_VERIFICATION)] = decisions.BY_CONFIDENCE
    return Verdicts(*estimate, _STATUS_BY_REASON[reason], reason)

"""What the plans for answers and for checks both read from a project, and how they ask."""

import numpy as np

from crowdd.engine.audit import requests
from crowdd.engine.audit.check_plan import pilot_size, risk_share
from crowdd.engine.audit.forecast import Checks, ErrorCurves
from crowdd.engine.audit.standing import standing_of, unchecked
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.order_records import CheckRound, Outlook, packed
from crowdd.engine.step import StepContext
from crowdd.plugin import FloatArray, IntArray

# Targeted checks are all of the most doubtful labels, so a round of any size says only as much
# about the others as so many random checks. Each later round leaves it this share of its weight,
# because the model has learnt since.
_TARGETED_ROUND_WORTH, _TARGETED_ROUND_DECAY = 40, 0.4


def askable(ledger: Ledger) -> IntArray:
    """The tasks of the order that an expert could be asked about."""
    return np.flatnonzero(unchecked(ledger) & ~ledger.verifications.unverifiable.values)


def error_limit(ledger: Ledger) -> int:
    """So many errors among the askable tasks would break the promise. The others count as wrong."""
    standing = standing_of(ledger)
    return standing.allowed + 1 - (standing.tasks - standing.verified - len(askable(ledger)))


def next_audit_risk(ledger: Ledger) -> float:
    return ledger.settings.target_risk * risk_share(ledger.order.state.audits + 1)


def labels_and_doubts(step: StepContext, tasks: IntArray) -> tuple[IntArray, FloatArray]:
    """The model's present labels, whatever is frozen."""
    if not len(tasks):
        return tasks, np.empty(0)
    labels = step.strategies.recommend(step.view(), tasks, step.rng).values
    return labels, 1 - step.beliefs.belief.probabilities[tasks, labels]


def error_curves(ledger: Ledger) -> ErrorCurves:
    """From the requested checks, each held against the label and doubt of its own time."""
    parts, decay = [np.empty((3, 0))], 1.0
    for each in reversed(ledger.order.state.rounds):
        truth = ledger.tasks.truth.values[each.tasks]
        weight = 1.0
        if not each.at_random:
            weight = decay * _TARGETED_ROUND_WORTH / (_TARGETED_ROUND_WORTH + len(truth))
            decay *= _TARGETED_ROUND_DECAY
        parts.append(np.array([each.doubts, truth != each.labels, (truth >= 0) * weight]))
    return ErrorCurves(Checks(*np.hstack(parts)), len(ledger.settings.label_names))


def request_round(
    step: StepContext, tasks: IntArray, labels: IntArray, doubts: FloatArray, at_random: bool
) -> None:
    """The requests are shuffled, so that their order tells the expert nothing about the labels."""
    step.record(CheckRound(packed(tasks), packed(labels), packed(doubts), at_random))
    for task in step.rng.permutation(tasks).tolist():
        requests.request(step, step.ledger.tasks.names[task], at_random)


def request_pilot(step: StepContext, among: IntArray) -> bool:
    """Check some of these tasks at random, unless most of a pilot has been had. Returns whether."""
    ledger = step.ledger
    size = pilot_size(standing_of(ledger).tasks, error_limit(ledger), ledger.verifications_left)
    had = sum(len(each.tasks) for each in ledger.order.state.rounds if each.at_random)
    if had >= size * 0.75 or not len(among):
        return False
    tasks = step.rng.choice(among, min(size - had, len(among)), replace=False)
    request_round(step, tasks, *labels_and_doubts(step, tasks), at_random=True)
    return True


def note_outlook(step: StepContext, answers: float, checks: float | None) -> None:
    """Record that so many more answers and checks are expected, those requested included."""
    ledger = step.ledger
    outlook = Outlook(
        ledger.votes.spent + round(answers),
        None if checks is None else ledger.verifications.spent + round(checks),
    )
    if outlook != ledger.order.state.outlook:
        step.record(outlook)

"""What the plans for answers and for checks both read from a project, and how they ask."""

from dataclasses import replace

import numpy as np

from crowdd.arrays import read_only
from crowdd.engine.audit import requests
from crowdd.engine.audit.check_plan import Learning, pilot_size, risk_share
from crowdd.engine.audit.forecast import Checks, ErrorCurves
from crowdd.engine.audit.standing import standing_of, unchecked
from crowdd.engine.belief.evidence import votes_in
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.order_records import CheckRound, Outlook, packed
from crowdd.engine.step import StepContext
from crowdd.plugin import Change, Evidence, FloatArray, IntArray

# Targeted checks are all of the most doubtful labels, so a round of any size says only as much
# about the others as so many random checks. Each later round leaves it this share of its weight,
# because the model has learnt since.
_TARGETED_ROUND_WORTH, _TARGETED_ROUND_DECAY = 40, 0.4
_CHECKS_PER_ROOT_TASK = 10


def askable(ledger: Ledger) -> IntArray:
    """The tasks of the order that an expert could be asked about."""
    return np.flatnonzero(unchecked(ledger) & ~ledger.verifications.unverifiable.values)


def error_limit(ledger: Ledger) -> int:
    """So many errors among the askable tasks would break the promise. The others count as wrong."""
    standing = standing_of(ledger)
    return standing.allowed + 1 - (standing.tasks - standing.verified - len(askable(ledger)))


def next_audit_risk(ledger: Ledger) -> float:
    return ledger.settings.target_risk * risk_share(ledger.order.state.audits + 1)


def learning(ledger: Ledger) -> Learning:
    state = ledger.order.state
    sizes = [len(each.tasks) for each in state.rounds if not each.at_random]
    return Learning(sum(sizes), state.corrections / sizes[-1] if sizes else 0)


def labels_and_doubts(step: StepContext, tasks: IntArray) -> tuple[IntArray, FloatArray]:
    """The model's present labels, whatever is frozen."""
    if not len(tasks):
        return tasks, np.empty(0)
    labels, rows = step.recommend(tasks), step.beliefs.belief.probabilities[tasks]
    return labels, 1 - step.beliefs.chance_of(labels, tasks, rows, step.values)


def scores_by_votes(step: StepContext, tasks: IntArray, rows: IntArray) -> FloatArray:
    """(tasks, labels): the belief in ascending tasks, had they only these rows of answers."""
    evidence, change = _with_only(step, tasks, rows)
    scores = step.strategies.rescore(step.beliefs.crowd, evidence, change)
    fusion = step.beliefs.fusion
    return scores if fusion is None else fusion.apply(step.ledger, tasks, scores, change)


def _with_only(step: StepContext, tasks: IntArray, rows: IntArray) -> tuple[Evidence, Change]:
    votes = votes_in(step.ledger, rows)
    position = read_only(tasks.searchsorted(votes.task))
    counts = step.evidence.answers_per_task.copy()
    counts[tasks] = np.bincount(position, minlength=len(tasks))
    evidence = replace(step.evidence, answers_per_task=read_only(counts))
    return evidence, Change(read_only(tasks), votes, position)


def vote_rows(ledger: Ledger, tasks: IntArray) -> IntArray:
    """The rows of the votes on these tasks, by task and then by arrival."""
    rows = ledger.answers.of_tasks(tasks)
    rows = np.sort(rows[ledger.votes.counting(rows)])
    return rows[ledger.answers.task.values[rows].argsort(kind="stable")]


def error_curves(step: StepContext, as_requested: bool = False) -> ErrorCurves:
    """From the requested checks. A targeted one is held against the doubt of its own time.

    Unless as_requested, the random ones are scored again by the present model. It may have
    learnt from them, and their lesson would otherwise count twice.
    """
    ledger = step.ledger
    parts, decay = [np.empty((3, 0))], 1.0
    for each in reversed(ledger.order.state.rounds):
        tasks, labels, doubts, weight = each.tasks, each.labels, each.doubts, 1.0
        if each.at_random and not as_requested:
            tasks = np.sort(tasks).astype(np.int64)
            rows = vote_rows(ledger, tasks)
            scores, supposed = scores_by_votes(step, tasks, rows), _with_only(step, tasks, rows)
            labels = step.beliefs.likeliest(scores, step.strategies, *supposed, step.values)
            doubts = 1 - scores.max(axis=1)
        truth = ledger.tasks.truth.values[tasks]
        if not each.at_random:
            weight = decay * _TARGETED_ROUND_WORTH / (_TARGETED_ROUND_WORTH + len(truth))
            decay *= _TARGETED_ROUND_DECAY
        parts.append(np.array([doubts, step.values.wrong(labels, truth), (truth >= 0) * weight]))
    return ErrorCurves(Checks(*np.hstack(parts)), ledger.kind.n_choices)


def request_round(
    step: StepContext, tasks: IntArray, labels: IntArray, doubts: FloatArray, at_random: bool
) -> None:
    """The requests are shuffled, so that their order tells the expert nothing about the labels."""
    step.record(CheckRound(packed(tasks), packed(step.saved(labels)), packed(doubts), at_random))
    for task in step.rng.permutation(tasks).tolist():
        requests.request(step, step.ledger.tasks.names[task], at_random)


def request_pilot(step: StepContext, among: IntArray, pilots: int = 1) -> bool:
    """Check some of these tasks at random, unless most of a pilot has been had. Returns whether."""
    ledger = step.ledger
    tasks_in_order, so_far = standing_of(ledger).tasks, learning(ledger)
    if not ledger.votes.count:
        # Models alone have few weights to learn, so their pilot soon stops growing.
        most = int(_CHECKS_PER_ROOT_TASK * tasks_in_order**0.5)
        so_far = so_far._replace(checked=min(so_far.checked, most))
    size = pilot_size(
        tasks_in_order, pilots, so_far, error_limit(ledger), ledger.verifications_left
    )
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
        ledger.votes.spent + round(min(answers, max(ledger.budget_left, 0))),
        None if checks is None else ledger.verifications.spent + round(checks),
    )
    if outlook != ledger.order.state.outlook:
        step.record(outlook)

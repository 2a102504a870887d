"""When a task closes, and when later evidence opens or corrects it."""

from typing import NamedTuple

import numpy as np

from crowdd import events
from crowdd.engine import roster
from crowdd.engine.ledger import Ledger
from crowdd.engine.roster import DECIDED, OPEN, REASONS, STATUSES, UNRESOLVED, VERIFIED
from crowdd.engine.turn import Turn
from crowdd.plugin import BoolArray, FloatArray, IntArray

MOST_CONFIDENCE = 0.9999  # only a verified label is certain
TIE_WIDTH = 1e-9
# A decision stands until its chance of error doubles, or its confidence falls by this much.
# Without that margin every refit would reopen the tasks that only just closed.
REOPEN_MARGIN = 0.1
# Unless crowdd picks the workers, it cannot know that no other will come. It waits this long.
NEWCOMER_WAIT_SECONDS = 5.0

_STILL_OPEN = len(REASONS)
_STATUS_BY_REASON = np.array([DECIDED, VERIFIED, UNRESOLVED, UNRESOLVED, UNRESOLVED, OPEN])


class Verdicts(NamedTuple):
    """What the belief and the settings say of some tasks now."""

    probabilities: FloatArray
    label: IntArray
    confidence: FloatArray
    tie: BoolArray
    status: IntArray
    reason: IntArray


def gave_up_waiting(ledger: Ledger, now: float) -> bool:
    """Whether the known workers are taken to be all there are."""
    if ledger.settings.dispatch == "push":
        return ledger.workers.size > 0
    since = ledger.tally.unserved_since
    return since is not None and now >= since + NEWCOMER_WAIT_SECONDS


def answer_bounds(ledger: Ledger, tasks: IntArray) -> tuple[IntArray, IntArray]:
    """The fewest and the most answers that each task should get."""
    asked_for = ledger.tasks.least.values[tasks]
    most = ledger.rule.max_answers or np.iinfo(np.int32).max
    return np.maximum(asked_for, ledger.rule.min_answers), np.maximum(asked_for, most)


def judge(turn: Turn, tasks: IntArray) -> Verdicts:
    ledger, table = turn.ledger, turn.ledger.tasks
    probabilities = turn.beliefs.calibrated(tasks)
    on_top = probabilities >= probabilities.max(axis=1, keepdims=True) - TIE_WIDTH
    tie = on_top.sum(axis=1) > 1
    if turn.configuration is None:
        label = turn.toolkit.recommend(turn.view(), tasks, turn.rng).values
    else:
        label = on_top.argmax(axis=1)
    truth = table.verified.values[tasks]
    verified = truth >= 0
    label = np.where(verified, truth, label)
    confidence = np.minimum(probabilities[np.arange(len(tasks)), label], MOST_CONFIDENCE)
    confidence[verified] = 1

    threshold = np.array(ledger.thresholds)[label]
    stands = (table.status.values[tasks] == DECIDED) & (threshold <= table.threshold.values[tasks])
    margin = np.minimum(1 - threshold, REOPEN_MARGIN)
    if turn.configuration is None:
        stands &= label == table.label.values[tasks]
        sure = (confidence >= threshold - stands * margin) & ~tie
    else:
        sure = (turn.configuration.probability or 0.0) >= threshold - stands * margin

    # Each line overrides those above it.
    votes = table.votes.values[tasks]
    least, most = answer_bounds(ledger, tasks)
    idle = table.in_flight.values[tasks] == 0
    reason = np.full(len(tasks), _STILL_OPEN)
    if ledger.budget_left <= 0:
        reason[idle] = roster.BY_BUDGET
    pool_is_known = table.pool.values[tasks] >= 0
    if gave_up_waiting(ledger, turn.now):
        # In open mode a newcomer shows up only by answering, so the queries must stay out.
        pool_is_known |= table.skipped.values[tasks] if ledger.settings.dispatch == "open" else True
    if pool_is_known.any():
        reason[idle & pool_is_known & ledger.offers.nobody_left(tasks)] = roster.BY_NO_WORKERS
    reason[votes >= most] = roster.BY_MAXIMUM
    reason[sure & (votes >= least) & (threshold < 1)] = roster.BY_CONFIDENCE
    reason[verified] = roster.BY_VERIFICATION
    return Verdicts(probabilities, label, confidence, tie, _STATUS_BY_REASON[reason], reason)


def close_and_reopen(turn: Turn, tasks: IntArray) -> None:
    """Publish wherever the verdict differs from what was last published."""
    table, labels = turn.ledger.tasks, turn.ledger.settings.label_names
    if table.count < table.size:
        present = table.present.values[tasks]
        for task in tasks[~present].tolist():
            if table.status.cells[task] != OPEN and not table.removed.cells[task]:
                previous = labels[table.label.cells[task]]  # all its answers were retracted
                turn.publish(events.TaskReopened, table.names[task], previous, "evidence")
        tasks = tasks[present]
    if not len(tasks) or _concept_goes_on(turn, tasks):
        return
    verdicts = judge(turn, tasks)
    held_status, held_label = table.status.values[tasks], table.label.values[tasks]
    corrected = (verdicts.status != OPEN) & (verdicts.label != held_label)
    gave_way = (verdicts.status == UNRESOLVED) & (verdicts.reason != roster.BY_MAXIMUM)
    corrected |= gave_way & (verdicts.reason != table.reason.values[tasks])
    news = np.flatnonzero((verdicts.status != held_status) | corrected)
    if not len(news):
        return
    columns = (tasks, held_status, held_label, *verdicts[1:])
    for task, was, before, label, confidence, tie, status, reason in zip(
        *(column[news].tolist() for column in columns), strict=True
    ):
        name = table.names[task]
        if status == OPEN:
            turn.publish(
                events.TaskReopened, name, labels[before], _why_reopened(turn.ledger, task)
            )
        else:
            earlier = labels[before] if was != OPEN and before != label else None
            votes = table.votes.cells[task]
            decision = (labels[label], confidence, REASONS[reason], STATUSES[status])
            turn.publish(events.TaskDecided, name, *decision, votes, tie, earlier)


def _concept_goes_on(turn: Turn, tasks: IntArray) -> bool:
    """A short cut for most steps of a concept project, at which no feature can close."""
    ledger = turn.ledger
    return (
        turn.configuration is not None
        and ledger.tasks.by_status[OPEN] == ledger.tasks.size
        and (turn.configuration.probability or 0.0) < ledger.rule.confidence
        and ledger.budget_left > 0
        and ledger.rule.max_answers is None
        and ledger.tasks.verified.values.max() < 0
        and not ledger.offers.nobody_left(tasks).any()
    )


def _why_reopened(ledger: Ledger, task: int) -> str:
    table = ledger.tasks
    if table.least.cells[task] > max(table.votes.cells[task], table.decided_on.cells[task]):
        return "requested"
    reason = table.reason.cells[task]
    if reason == roster.BY_NO_WORKERS:
        return "workers"
    rule_changed = ledger.tally.rules[table.rule.cells[task]] != ledger.rule
    same_votes = table.votes.cells[task] == table.decided_on.cells[task]
    return "settings" if reason == roster.BY_BUDGET or (rule_changed and same_votes) else "evidence"

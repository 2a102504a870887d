"""Publish a goal's verdicts where they differ from what was last published."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from crowdd import events
from crowdd.engine.ledger.decisions import BY_BUDGET, BY_MAXIMUM, BY_NO_WORKERS, REASONS
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.records import Record
from crowdd.engine.ledger.tasks import OPEN, STATUSES, UNRESOLVED
from crowdd.engine.step import StepContext
from crowdd.plugin import BoolArray, FloatArray, IntArray


class Verdicts(NamedTuple):
    """What a goal says of some tasks now."""

    probabilities: FloatArray
    label: IntArray
    confidence: FloatArray
    tie: BoolArray
    status: IntArray
    reason: IntArray


def publish_changes(
    step: StepContext, tasks: IntArray, judge: Callable[[StepContext, IntArray], Verdicts]
) -> None:
    ledger, values = step.ledger, step.values
    if not len(tasks := _without_absent(step, tasks)):
        return
    verdicts = judge(step, tasks)
    held_status, held_label = (
        ledger.tasks.status.values[tasks],
        ledger.decisions.label.values[tasks],
    )
    corrected = (verdicts.status != OPEN) & (
        (verdicts.label != held_label) | ledger.decisions.renamed(tasks)
    )
    cut_short = (verdicts.status == UNRESOLVED) & (verdicts.reason != BY_MAXIMUM)
    corrected |= cut_short & (verdicts.reason != ledger.decisions.reason.values[tasks])
    changed = np.flatnonzero((verdicts.status != held_status) | corrected)
    if not len(changed):
        return
    names, details_of = ledger.tasks.names, step.beliefs.details
    columns = (tasks, held_status, ledger.votes.per_task.values[tasks], *verdicts[1:])
    outputs: list[Record] = []
    for event_id, text, task, was, votes, label, confidence, tie, status, reason in zip(
        step.next_ids(len(changed)),
        values.texts(verdicts.label[changed]),
        *(column[changed].tolist() for column in columns),
        strict=True,
    ):
        before = ledger.decisions.published_label(task) if was != OPEN else None
        if status == OPEN:
            assert before is not None
            why = _why_reopened(ledger, task)
            outputs.append(events.TaskReopened(event_id, names[task], before, why))
            continue
        earlier = before if before != text else None
        decision = events.TaskDecided(
            event_id,
            names[task],
            text,
            confidence,
            REASONS[reason],
            STATUSES[status],
            votes,
            tie,
            earlier,
            values.plain(label),
            details_of(task),
        )
        outputs.append(decision)
    step.record_all(outputs)


def _without_absent(step: StepContext, tasks: IntArray) -> IntArray:
    """A closed task whose answers were all retracted loses its decision."""
    ledger, table = step.ledger, step.ledger.tasks
    if table.count == table.size:
        return tasks
    present = table.present.values[tasks]
    for task in tasks[~present].tolist():
        if table.status.cells[task] != OPEN and not table.removed.cells[task]:
            previous = ledger.decisions.published_label(task)
            step.publish(events.TaskReopened, table.names[task], previous, "evidence")
    kept: IntArray = tasks[present]
    return kept


def _why_reopened(
    ledger: Ledger, task: int
) -> Literal["evidence", "requested", "settings", "workers"]:
    decisions, rules = ledger.decisions, ledger.rules
    votes, votes_then = ledger.votes.per_task.cells[task], decisions.votes.cells[task]
    if decisions.requested.cells[task] > max(votes, votes_then):
        return "requested"
    reason = decisions.reason.cells[task]
    if reason == BY_NO_WORKERS:
        return "workers"
    rule_changed = rules.history[decisions.rule.cells[task]] != rules.stopping
    by_settings = reason == BY_BUDGET or (rule_changed and votes == votes_then)
    return "settings" if by_settings else "evidence"

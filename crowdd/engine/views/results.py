"""The best label for each task."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdd import events
from crowdd.arrays import is_large, portions
from crowdd.engine.audit.standing import standing_of
from crowdd.engine.goals.goal import Goal
from crowdd.engine.goals.verdicts import Verdicts
from crowdd.engine.ledger.tasks import STATUSES
from crowdd.engine.step import StepContext
from crowdd.plugin import BoolArray, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Results:
    """The best label for each task, as columns, in the order that the tasks arrived.

    calibrated says whether a random audit has checked the confidence. If not, it is the model's
    own. recommendation and its probability are for concept projects. at_chance says that the
    answers agree no more than guesses would. certified says that these labels are exactly those
    of the project's last certificate. Under a target, room is the most further answers that the
    plan has for each task now, which is 0 for an open task that waits for the plan.

    Where answers are values, value holds them as JSON would, and label as text. details has the
    kind's other results, and the one column of probabilities is the confidence.
    """

    labels: tuple[str, ...]
    tasks: list[str]
    label: list[str]
    confidence: FloatArray
    answers: IntArray
    status: list[events.Status]
    tie: BoolArray
    probabilities: FloatArray  # (tasks, labels)
    calibrated: bool
    recommendation: dict[str, bool] | None
    probability: float | None
    at_chance: bool = False
    certified: bool = False
    room: IntArray | None = None
    value: list[Any] | None = None
    details: list[dict[str, Any]] | None = None
    tolerance: float | str | None = None
    are_ranked: bool = False  # The tasks are items, and each value is a score from comparisons.


def results_of(step: StepContext, goal: Goal, copy: bool = True) -> Results:
    table, labels = step.ledger.tasks, step.ledger.settings.label_names
    tasks = np.flatnonzero(table.present.values)
    verdicts, choice = _verdicts(step, goal, tasks, copy), goal.configuration
    names = [table.names[task] for task in tasks.tolist()]
    has_values = step.ledger.kind.has_values
    return Results(
        labels=labels,
        tasks=names,
        label=step.values.texts(verdicts.label),
        confidence=verdicts.confidence,
        answers=step.ledger.votes.per_task.values[tasks],
        status=[STATUSES[status] for status in verdicts.status.tolist()],
        tie=verdicts.tie,
        probabilities=verdicts.probabilities,
        calibrated=step.beliefs.calibration is not None,
        recommendation=dict(zip(names, (choice.values > 0).tolist(), strict=True))
        if choice
        else None,
        probability=choice.probability if choice else None,
        at_chance=step.beliefs.at_chance,
        certified=step.ledger.order.active and standing_of(step.ledger).certified,
        room=_room(step, tasks) if step.ledger.order.active else None,
        value=list(map(step.values.plain, verdicts.label.tolist())) if has_values else None,
        details=[step.beliefs.details(t) or {} for t in tasks.tolist()] if has_values else None,
        tolerance=step.ledger.kind.tolerance,
        are_ranked=step.ledger.kind.compares_items,
    )


def _verdicts(step: StepContext, goal: Goal, tasks: IntArray, copy: bool) -> Verdicts:
    """Judging copies the tasks' rows of the belief, so a large one is judged a part at a time."""
    held = step.beliefs.belief.probabilities
    if goal.judges_all_together or not is_large(held):
        return goal.judge(step, tasks)
    parts = [goal.judge(step, tasks[part])[1:] for part in portions(len(tasks), held.shape[1])]
    rows = step.beliefs.all_calibrated()
    if len(tasks) < len(rows) or (copy and rows is held):
        rows = rows[tasks]
    return Verdicts(rows, *map(np.concatenate, zip(*parts, strict=True)))


def _room(step: StepContext, tasks: IntArray) -> IntArray:
    ledger = step.ledger
    _, most = ledger.decisions.answer_bounds(tasks)
    left = np.maximum(most - ledger.votes.per_task.values[tasks], 0)
    return np.where(ledger.order.fixed_labels(tasks) < 0, left, 0)

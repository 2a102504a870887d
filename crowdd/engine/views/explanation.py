"""Why a task has its label."""

from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from crowdd import events
from crowdd.engine.belief.evidence import change_of
from crowdd.engine.goals.goal import Goal
from crowdd.engine.ledger.answers import RETRACTED, STANDING, TIMED
from crowdd.engine.ledger.decisions import REASONS
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.tasks import OPEN, STATUSES
from crowdd.engine.step import StepContext
from crowdd.engine.views.models import ExplainedPrediction, explained_predictions
from crowdd.kinds.comparisons import Comparison
from crowdd.plugin import Change, FloatArray, Votes
from crowdd.settings import Stopping


class ExplainedAnswer(Struct, frozen=True, omit_defaults=True):
    """weight: how far this vote alone moves the log odds of its label. state: if it counts.

    A value has no weight, but a distance from the task's value.
    """

    worker: str
    label: str
    state: str
    worker_quality: float
    weight: float | None
    time: float | None
    value: Any = None
    distance: float | None = None
    task: str | None = None  # For an item: the comparison that this answer is on, and its items.
    left: str | None = None
    right: str | None = None


class Decision(Struct, frozen=True):
    """The last published decision, and the settings in force when it was made."""

    label: str
    confidence: float
    reason: events.StopReason
    answers: int
    time: float
    settings: Stopping


class Explanation(Struct, frozen=True):
    task: str
    label: str
    confidence: float
    status: events.Status
    tie: bool
    calibrated: bool
    probabilities: dict[str, float]
    answers: list[ExplainedAnswer]
    skipped_by: list[str]
    in_flight: int
    decision: Decision | None
    predictions: list[ExplainedPrediction] = []
    # Where answers are values.
    value: Any = None
    details: dict[str, Any] | None = None
    tolerance: float | str | None = None


def explain(step: StepContext, goal: Goal, task: int) -> Explanation:
    ledger, labels = step.ledger, step.ledger.settings.label_names
    verdicts = goal.judge(step, np.array([task]))
    label = int(verdicts.label[0])
    unanswered = ledger.eligibility.unanswered.get(task, {})
    return Explanation(
        task=ledger.tasks.names[task],
        label=step.values.text(label),
        confidence=float(verdicts.confidence[0]),
        status=STATUSES[verdicts.status[0]],
        tie=bool(verdicts.tie[0]),
        calibrated=step.beliefs.calibration is not None,
        probabilities=dict(zip(labels, verdicts.probabilities[0].tolist(), strict=True)),
        answers=_explained_answers(step, task, label),
        skipped_by=[ledger.workers.names[w] for w, skipped in unanswered.items() if skipped],
        in_flight=ledger.leases.per_task.cells[task],
        decision=_decision(ledger, task),
        predictions=explained_predictions(step, task),
        value=step.values.plain(label),
        details=step.beliefs.details(task),
        tolerance=ledger.kind.tolerance,
    )


def _decision(ledger: Ledger, task: int) -> Decision | None:
    if ledger.tasks.status.cells[task] == OPEN:
        return None
    decisions = ledger.decisions
    return Decision(
        label=decisions.published_label(task),
        confidence=decisions.confidence.cells[task],
        reason=REASONS[decisions.reason.cells[task]],
        answers=decisions.votes.cells[task],
        time=decisions.time.cells[task],
        settings=ledger.rules.history[decisions.rule.cells[task]],
    )


def _explained_answers(step: StepContext, task: int, label: int) -> list[ExplainedAnswer]:
    ledger, answers, values = step.ledger, step.ledger.answers, step.values
    has_values = ledger.kind.has_values
    weights = {} if has_values else _weights(step, change_of(ledger, np.array([task])))
    explained = []
    for row in sorted(answers.of_tasks(ledger.tasks.answered_on(task)).tolist()):
        worker, flags = answers.worker.cells[row], answers.flags.cells[row]
        state = "counts" if flags & STANDING else "retracted" if flags & RETRACTED else "replaced"
        if state == "counts" and ledger.workers.excluded.cells[worker]:
            state = "excluded"
        given = answers.label.cells[row]
        distance = ledger.kind.distance(values.form(given), values.form(label))
        answer = ExplainedAnswer(
            worker=ledger.workers.names[worker],
            label=values.text(given),
            state=state,
            worker_quality=float(step.beliefs.belief.worker_quality[worker]),
            weight=weights.get(worker) if state == "counts" else None,
            time=answers.time.cells[row] if flags & TIMED else None,
            value=values.plain(given),
            distance=distance if has_values else None,
        )
        explained.append(_with_items(ledger, row, answer))
    return explained


def _with_items(ledger: Ledger, row: int, answer: ExplainedAnswer) -> ExplainedAnswer:
    """An answer to a comparison gets its two items, and as its value the one preferred."""
    task = ledger.answers.task.cells[row]
    if not (sides := ledger.tasks.sides(task)):
        return answer
    left, right = (ledger.tasks.names[item] for item in sides)
    return replace(
        answer,
        state="removed" if ledger.tasks.removed.cells[task] else answer.state,
        value=Comparison(left, right, 1).preferred(answer.label),
        distance=None,
        task=ledger.tasks.names[task],
        left=left,
        right=right,
    )


def _weights(step: StepContext, change: Change) -> dict[int, float]:
    """By worker: the log odds of a vote's label given that vote alone, less those given none."""
    votes, belief = change.votes, step.beliefs.crowd
    rescore = partial(step.strategies.rescore, belief, step.evidence)

    def belief_given(chosen: slice) -> FloatArray:
        some = Votes(votes.task[chosen], votes.worker[chosen], votes.label[chosen])
        alone = Change(change.tasks, some, change.position[chosen])
        return step.ledger.kind.belief_given(belief, alone, rescore)

    unaided = _log_odds(belief_given(slice(0)))
    return {
        int(worker): float((_log_odds(belief_given(slice(place, place + 1))) - unaided)[label])
        for place, (worker, label) in enumerate(zip(votes.worker, votes.label, strict=True))
    }


def _log_odds(probabilities: FloatArray) -> Any:
    clipped = np.clip(probabilities, 1e-9, 1 - 1e-9)
    return np.log(clipped / (1 - clipped))

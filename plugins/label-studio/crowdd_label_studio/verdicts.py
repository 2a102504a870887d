"""What crowdd wants for a task, and what that means in Label Studio's terms."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from crowdd import Results, Settings, Summary
from crowdd_label_studio.facts import Facts
from crowdd_label_studio.questions import Question
from crowdd_label_studio.records import CONSENSUS, TO_VERIFY, Prediction, Task

# Each answer moves every confidence a little. While answers come, only large moves are written.
BUSY_TOLERANCE, QUIET_TOLERANCE = 0.05, 0.01


class Verdict(NamedTuple):
    """One question on one task. Until there is evidence, label is None and confidence 0."""

    question: Question
    label: str | None
    confidence: float
    wanted: int  # more answers, at once
    to_verify: bool


class Overlap(NamedTuple):
    overlap: int
    is_labeled: bool


def verdicts_of(
    question: Question,
    results: Results,
    settings: Settings,
    summary: Summary,
    facts: Mapping[str, Facts],
    requested: Collection[str] = (),
) -> dict[str, Verdict]:
    rule, budget = settings.stopping, summary.answer_budget
    may_ask = not settings.paused and (budget is None or summary.spent < budget)
    answers = results.label if results.value is None else map(question.answer_of, results.value)
    columns = (answers, results.confidence.tolist(), results.answers.tolist(), results.status)
    rooms = {} if results.room is None else dict(zip(results.tasks, results.room, strict=True))
    choices, verdicts = choices_for(question, settings), {}
    for task, label, confidence, votes, status in zip(results.tasks, *columns, strict=True):
        if task not in facts:
            continue
        # Short of the maximum, every known worker has had the task. A newcomer may still come.
        is_short = status == "unresolved" and facts[task].paid < (rule.max_answers or 0)
        # Past the minimum, one at a time, since that answer may well settle it.
        # Where a model has spoken, only a minimum that the user set holds.
        least = (settings.min_answers or 0) if facts[task].guesses else rule.min_answers
        wanted = max(least - votes, 1) if may_ask and (status == "open" or is_short) else 0
        if task in rooms:
            # Under a target the plan says how many answers a task may get, and it may say none.
            wanted = int(wanted > 0 and rooms[task] > 0 and not results.certified)
        # Not the prior: each refit moves that, and would rewrite every task that has no answer.
        is_known = votes or status in ("decided", "verified") or results.certified
        answer = label if question.has_values else choices.get(label)
        shown, score = (answer, confidence) if is_known else (None, 0.0)
        to_verify = task in requested and not results.certified
        verdicts[task] = Verdict(question, shown, score, wanted, to_verify)
    return verdicts


def choices_for(question: Question, settings: Settings) -> dict[str, str]:
    """Label Studio's choice for each of crowdd's labels, which may have been renamed.

    A label into which several choices were merged under a new name has none.
    """
    choices = {}
    for label in settings.labels:
        former = [each for each in question.labels if settings.renamed_labels.get(each) == label]
        if label in question.labels or not former:
            choices[label] = label
        elif len(former) == 1:
            choices[label] = former[0]
    return choices


def overlap_change(task: Task, wanted: int) -> Overlap | None:
    """The values that have the task served to so many more people, unless it is as good now.

    The queue counts a task's annotations against its overlap, and is_labeled counts people.
    """
    if not wanted:
        is_shut = task.is_labeled and task.overlap <= task.people
        return None if is_shut else Overlap(task.people, True)
    rows = len(task.submitted)
    is_open = not task.is_labeled and rows < task.overlap <= rows + wanted
    return None if is_open else Overlap(rows + wanted, False)


def prediction_for(task: Task, verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """The consensus, scored by its least certain question, which sets its place in the queue."""
    if any(each.to_verify for each in verdicts):
        # A reviewer who saw the label would lean to it, and the score would give an audit away.
        return {"task": task.id, "result": [], "score": 0.0, "model_version": TO_VERIFY}
    return {
        "task": task.id,
        "result": [r for each in verdicts if each.label for r in each.question.regions(each.label)],
        "score": round(min(each.confidence for each in verdicts), 4),
        "model_version": CONSENSUS,
    }


def distance(held: Prediction, wanted: Mapping[str, Any], verdicts: Sequence[Verdict]) -> float:
    """How wrong a prediction is: by its score, or 1 if it says something else."""
    differs = held.result != wanted["result"]
    # Each refit moves the numbers and boxes of all open tasks, so those can wait for a pause.
    can_wait = any(each.wanted and each.question.has_values for each in verdicts)
    if held.model_version != wanted["model_version"] or (differs and not can_wait):
        return 1.0
    if wanted["score"] == 1 != held.score:  # only a verified task is certain, and it must show
        return 1.0
    return max(float(abs(wanted["score"] - (held.score or 0.0))), QUIET_TOLERANCE * differs)

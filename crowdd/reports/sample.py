"""The part of a history that is replayed, and whether a replay of it can show a saving at all."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.events import Prediction
from crowdd.files.predictions import prediction_of
from crowdd.plugin import BoolArray, Evidence, IntArray
from crowdd.reports.findings import Findings
from crowdd.settings import Settings

# A task with so many times the usual number of answers was there to test the workers.
_TEST_TASK_RATIO, _GOLD_TEST_TASK_RATIO = 5, 2
_STEERED_CORRELATION, _STEERED_STANDARD_ERRORS = -0.25, -3.0


def worker_tests(evidence: Evidence, deliverable: BoolArray) -> BoolArray:
    """(tasks,): answered control tasks, and tasks with far more answers than the rest."""
    per_task, gold = evidence.answers_per_task, evidence.verified >= 0
    ordinary = per_task[deliverable & (per_task > 0)]
    usual = np.median(ordinary) if len(ordinary) else 0
    crowded = per_task > usual * np.where(gold, _GOLD_TEST_TASK_RATIO, _TEST_TASK_RATIO)
    tests: BoolArray = (crowded | ~deliverable) & (per_task > 0)
    return tests


def was_steered(found: Findings, tasks: IntArray) -> bool:
    """Whether these tasks got more answers where workers disagreed.

    Under any plan that ignores the answers, the share of a task's pairs of votes that agree does
    not depend on how many votes it has.
    """
    tasks = tasks[found.evidence.answers_per_task[tasks] > 1]
    votes, agreeing = found.evidence.answers_per_task[tasks], found.agreeing(tasks)
    if not len(votes) or not np.ptp(votes) or not np.ptp(agreeing):
        return False
    correlation = np.corrcoef(np.log(votes), agreeing)[0, 1]
    return bool(
        correlation < min(_STEERED_CORRELATION, _STEERED_STANDARD_ERRORS / len(votes) ** 0.5)
    )


def answers_on(found: Findings, tasks: IntArray, most: int | None = None) -> AnswerColumns:
    """The votes on these tasks. With most, a task keeps only so many, drawn at random."""
    evidence, settings, votes = found.evidence, found.settings, found.evidence.votes
    rows = np.flatnonzero(np.isin(votes.task, tasks))
    if most is not None:
        luck = np.random.default_rng(settings.seed).random(len(rows))
        rows = rows[np.lexsort((luck, votes.task[rows]))]
        turn = np.arange(len(rows)) - votes.task[rows].searchsorted(votes.task[rows])
        rows = np.sort(rows[turn < most])
    kept, task = np.unique(votes.task[rows], return_inverse=True)
    workers, worker = np.unique(votes.worker[rows], return_inverse=True)
    given, label = np.unique(votes.label[rows], return_inverse=True)
    return AnswerColumns(
        [evidence.task_names[each] for each in kept.tolist()],
        [evidence.worker_names[each] for each in workers.tolist()],
        found.values.texts(given),
        task,
        worker,
        label,
    )


def content_on(evidence: Evidence, names: Sequence[str]) -> ContentColumns | None:
    content = evidence.content
    if not (content.has_text.any() or content.has_features.any()):
        return None
    index = {name: task for task, name in enumerate(evidence.task_names)}
    tasks = np.array([index[name] for name in names])
    return ContentColumns(names, content.texts(tasks), content.features(tasks))


def predictions_on(evidence: Evidence, settings: Settings, tasks: set[str]) -> list[Prediction]:
    """Those that were sent on these tasks, as events again."""
    given, said = evidence.predictions, defaultdict[tuple[str, str], dict[str, float]](dict)
    columns = (given.task, given.model, given.label, given.probability)
    for task, model, label, chance in zip(*(each.tolist() for each in columns), strict=True):
        if (name := evidence.task_names[task]) in tasks:
            said[name, given.models[model]][settings.label_names[label]] = chance
    return [prediction_of(*key, each) for key, each in said.items()]

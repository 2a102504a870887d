"""What the answers would have cost, had crowdd chosen which of them to buy."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.events import Prediction
from crowdd.files.predictions import prediction_of
from crowdd.plugin import Evidence
from crowdd.registry import Registry
from crowdd.settings import Settings
from crowdd.simulation.replay import CurvePoint, Progress, Replay, replay

REPLAYED_ANSWERS = 100_000  # of a longer history, a random sample of tasks is replayed


@dataclass(frozen=True)
class Savings:
    """Two replays of one history: under the project's stopping rule, and to the last answer.

    scale: the history's answers for each one replayed. It is above 1 for a sample of the tasks.
    """

    stopped: Replay
    whole: Replay
    scale: float

    @property
    def has_truth(self) -> bool:
        return self.whole.scored_against == "truth"

    @property
    def majority(self) -> CurvePoint:
        """Majority vote over every answer."""
        return self.whole.majority_vote[-1]

    @property
    def match(self) -> CurvePoint | None:
        """The point from which crowdd's curve stays at or above that majority vote."""
        match = None
        for point in reversed(self.whole.curve):
            if point.accuracy < self.majority.accuracy - 1e-9:
                break
            match = point
        return match if match and match.answers < self.majority.answers else None

    def share(self, answers: int) -> float:
        return answers / self.whole.answers_available

    def bought(self, answers: int) -> int:
        return round(answers * self.scale)

    def saved(self, answers: int) -> int:
        return self.bought(self.whole.answers_available) - self.bought(answers)


def savings_of(
    evidence: Evidence,
    settings: Settings,
    truth: Mapping[str, str] | None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> Savings | None:
    """None if no task has more than one answer, so that there is nothing to save."""
    if evidence.answers_per_task.max(initial=0) < 2:
        return None
    answers = _history(evidence, settings)
    if truth and truth.keys().isdisjoint(answers.task_names):
        truth = None
    play = partial(
        replay,
        answers,
        truth,
        verify=0,
        registry=registry,
        content=_content(evidence, answers),
        predictions=_predictions(evidence, settings, set(answers.task_names)),
    )

    def run(half: int, settings: Settings, budget: str | None) -> Replay:
        def advance(done: int, most: int) -> None:
            if progress:
                progress(half * most + done, 2 * most)

        return play(settings, answer_budget=budget, progress=advance)

    rule = ("min_answers", "max_answers", "confidence", "confidence_by_label")
    stopped = run(0, settings, None)
    whole = run(1, settings.changed(dict.fromkeys(rule)), "100%")
    return Savings(stopped, whole, len(evidence.votes) / len(answers))


def _content(evidence: Evidence, answers: AnswerColumns) -> ContentColumns | None:
    content = evidence.content
    if not (content.has_text.any() or content.has_features.any()):
        return None
    index = {name: task for task, name in enumerate(evidence.task_names)}
    tasks = np.array([index[name] for name in answers.task_names])
    return ContentColumns(answers.task_names, content.texts(tasks), content.features(tasks))


def _predictions(evidence: Evidence, settings: Settings, tasks: set[str]) -> list[Prediction]:
    """Those that were sent on these tasks, as events again."""
    given, said = evidence.predictions, defaultdict[tuple[str, str], dict[str, float]](dict)
    columns = (given.task, given.model, given.label, given.probability)
    for task, model, label, chance in zip(*(each.tolist() for each in columns), strict=True):
        if (name := evidence.task_names[task]) in tasks:
            said[name, given.models[model]][settings.label_names[label]] = chance
    return [prediction_of(*key, each) for key, each in said.items()]


def _history(evidence: Evidence, settings: Settings) -> AnswerColumns:
    votes, per_task = evidence.votes, evidence.answers_per_task
    order = np.random.default_rng(settings.seed).permutation(evidence.n_tasks)
    chosen = np.zeros(evidence.n_tasks, dtype=bool)
    chosen[order[per_task[order].cumsum() - per_task[order] < REPLAYED_ANSWERS]] = True
    kept = chosen[votes.task]
    tasks, task = np.unique(votes.task[kept], return_inverse=True)
    workers, worker = np.unique(votes.worker[kept], return_inverse=True)
    return AnswerColumns(
        [evidence.task_names[each] for each in tasks.tolist()],
        [evidence.worker_names[each] for each in workers.tolist()],
        settings.label_names,
        task,
        worker,
        votes.label[kept],
    )

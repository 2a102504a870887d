"""The answers and truths that a replay can reveal, and how it is scored against them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from crowdd import events
from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.goals.stopping import TIE_WIDTH
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.errors import InputError
from crowdd.local import LocalProject
from crowdd.plugin import FloatArray, IntArray
from crowdd.registry import Registry
from crowdd.settings import Settings

_BASELINE_POINTS = 20


class CurvePoint(Struct, frozen=True, omit_defaults=True):
    """The accuracy after so much was spent. A tie among n labels scores 1/n if one is right."""

    answers: int
    verified: int
    accuracy: float
    distance: float | None = None  # Where answers are values: the mean distance from the truth.
    tau: float | None = (
        None  # Kendall's, for a ranking. Its accuracy is the share of pairs in order.
    )


class History:
    """All that could be revealed. A project that is given all tasks numbers them as this does."""

    def __init__(
        self,
        answers: AnswerColumns,
        truth: Mapping[str, str],
        settings: Settings,
        registry: Registry | None,
        predictions: Sequence[events.Prediction],
    ) -> None:
        if not len(answers) and not (predictions and truth):
            hint = "; predictions alone need a truth to be scored against" if predictions else ""
            raise InputError(f"there are no answers to replay{hint}")
        self.predictions = predictions
        whole = LocalProject(settings, registry)
        whole.load(answers)
        ledger = self._ledger = whole.engine.ledger
        self._registry = whole.engine.registry
        self.votes = evidence_of(ledger, canonical=True).votes
        self.task_names, self.worker_names = ledger.tasks.names, ledger.workers.names
        self.labels = settings.label_names
        if not truth:
            results = whole.results()
            truth = dict(zip(results.tasks, results.label, strict=True))
        for prediction in predictions:
            ledger.tasks.admit(prediction.task)
        self.truth = {name: truth[name] for name in self.task_names if name in truth}
        if not self.truth:
            raise InputError("no task of the truth is among the tasks that were answered")
        try:
            forms = {task: ledger.kind.checked(text, None) for task, text in self.truth.items()}
        except InputError as error:
            raise InputError(f"true {error}") from None
        self._truth_forms, self.scored = forms, len(forms)
        self._scored_tasks = np.array([ledger.tasks.index[name] for name in self.truth])
        self._said: dict[str, dict[str, str]] = {}

    def offers(self) -> list[events.TaskAdd]:
        """Each task, with the workers whose answer to it can be had."""
        self._said = {name: {} for name in self.task_names}
        columns = (self.votes.task.tolist(), self.votes.worker.tolist())
        for task, worker, text in zip(
            *columns, self._ledger.values.texts(self.votes.label), strict=True
        ):
            self._said[self.task_names[task]][self.worker_names[worker]] = text
        return [events.TaskAdd(task, tuple(said)) for task, said in self._said.items()]

    def unverifiable(self) -> list[events.Inbound]:
        return [events.VerificationSkip(name) for name in self.task_names if name not in self.truth]

    def reply(self, output: events.Outbound) -> events.Inbound | None:
        as_sent = self._ledger.kind.as_sent
        if type(output) is events.Query and output.worker is not None:
            text = self._said[output.task][output.worker]
            return as_sent(events.Answer(output.task, output.worker, text))
        if type(output) is events.VerificationRequest:
            return as_sent(events.Verification(output.task, self.truth[output.task]))
        return None

    def is_right(self, labels: Iterable[tuple[str, str]]) -> list[bool]:
        """For those of the (task, label) pairs that are scored."""
        return [self.truth[task] == label for task, label in labels if task in self.truth]

    def point(self, project: LocalProject) -> CurvePoint:
        """How the project's belief stands now, without a refit."""
        ledger, belief = project.engine.ledger, project.engine.beliefs.belief
        spent = ledger.votes.spent, ledger.verifications.spent
        return CurvePoint(*spent, self.accuracy(belief.probabilities))

    def last_point(self, project: LocalProject) -> CurvePoint:
        """How its results stand."""
        results, ledger = project.results(), project.engine.ledger
        right = self.is_right(zip(results.tasks, results.label, strict=True))
        return CurvePoint(ledger.votes.spent, ledger.verifications.spent, sum(right) / self.scored)

    def accuracy(self, scores: FloatArray | IntArray) -> float:
        """Of the top label in each row of a (tasks, labels) or a (scored, labels) array."""
        if len(scores) > self.scored:
            scores = scores[self._scored_tasks]
        on_top = scores >= scores.max(axis=1, keepdims=True) - TIE_WIDTH
        return float(
            (
                on_top[np.arange(self.scored), [*self._truth_forms.values()]] / on_top.sum(axis=1)
            ).mean()
        )

    def majority_vote(self, rng: np.random.Generator) -> list[CurvePoint]:
        order = np.lexsort((rng.random(len(self.votes)), self.votes.task))
        task = self.votes.task[order]
        turn = np.arange(len(task)) - task.searchsorted(task)
        overlaps = np.geomspace(1, turn.max(initial=0) + 1, _BASELINE_POINTS).round()
        return [self._plain_point(order[turn < overlap]) for overlap in np.unique(overlaps)]

    def _plain_point(self, chosen: IntArray) -> CurvePoint:
        """What majority vote makes of these votes. The models vote where no worker has."""
        shape = (len(self.task_names), len(self.labels))
        cells = self.votes.task[chosen] * shape[1] + self.votes.label[chosen]
        tallies = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        for task, label in self._models_votes:
            tallies[task, label] += 1
        return CurvePoint(len(cells), 0, self.accuracy(tallies))

    @cached_property
    def _models_votes(self) -> list[tuple[int, int]]:
        """The task and top label of each model's last prediction, on the tasks with no answer."""
        ledger, answered, last = self._ledger, set(self.votes.task.tolist()), {}
        for each in self.predictions:
            if (task := ledger.tasks.index[each.task]) not in answered:
                last[task, each.model] = each.probabilities or {each.label or "": 1.0}
        return [
            (task, ledger.kind.label_index[label])
            for (task, _), said in last.items()
            for label in (max(said, key=said.__getitem__),)
            if label in ledger.kind.label_index
        ]

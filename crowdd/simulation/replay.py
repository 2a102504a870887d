"""Play a history through the engine, revealing an answer or a truth only when it asks."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from crowdd import events
from crowdd.engine.audit.report import AuditReport
from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.goals.stopping import TIE_WIDTH
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.engine.ledger.order_records import LeftOut
from crowdd.errors import InputError, one_of, quoted
from crowdd.files.tasks import additions
from crowdd.local import LocalProject
from crowdd.plugin import FloatArray, IntArray
from crowdd.registry import Registry
from crowdd.settings import Settings

# One task in so many is asked about at once: a live crowd, too, works on many at a time.
_TASKS_PER_QUERY_IN_FLIGHT = 20
_CURVE_POINTS = 40
_BASELINE_POINTS = 20

Budget = int | str
Progress = Callable[[int, int], None]


class CurvePoint(Struct, frozen=True):
    """The accuracy after so much was spent. A tie among n labels scores 1/n if one is right."""

    answers: int
    verified: int
    accuracy: float


class Replay(Struct, frozen=True):
    """What a replay spent and reached. Accuracy is over the scored tasks; verified ones are right.

    Without a truth, scored_against is "all answers": the labels that the whole history gives.
    decided counts the scored tasks that closed as confident. decided_confidence is the mean that
    was then claimed, and decided_accuracy the share that was then right.
    majority_vote is the curve of asking 1, 2, 3... workers at random about each task.
    cost is that of the answers used and the verifications, at the settings' prices.
    """

    answers_used: int
    answers_available: int
    verified: int
    accuracy: float
    tasks: int
    scored: int
    scored_against: Literal["truth", "all answers"]
    decided: int
    decided_confidence: float | None
    decided_accuracy: float | None
    audit: AuditReport | None
    curve: list[CurvePoint]
    majority_vote: list[CurvePoint]
    cost: float = 0.0
    certified: bool = False
    target: events.TargetReport | None = None


def replay(
    answers: AnswerColumns,
    truth: Mapping[str, str] | None,
    settings: Settings,
    *,
    answer_budget: Budget | None = None,
    verify: Budget | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
    content: ContentColumns | None = None,
    predictions: Sequence[events.Prediction] = (),
) -> Replay:
    """Replay answers; an argument left out is taken from the settings.

    answer_budget: a count, or a share of the answers such as "40%". It takes the place of
        whichever of min_answers, max_answers and confidence the settings leave unset.
    verify: a count, or a share of the tasks that have a truth. With verifications and no
        answer budget, all answers are used. With neither, the stopping rule alone decides.
    predictions: all are in hand from the start.
    progress: called with the answers and verifications spent, and the most there can be.
    content: that of the replayed tasks is known from the start.

    With a target_accuracy, the order is for the tasks that have a truth, since no others could be
    checked. The plan buys answers and checks, and the budgets are caps. An answer budget of all
    the answers puts them in hand at the start, those on the other tasks too.
    """
    seed = settings.seed if seed is None else seed
    history = History(answers, truth or {}, settings, registry, predictions)
    is_capped = verify is not None or bool(settings.verification_budget)
    verify = settings.verification_budget if verify is None else verify
    has_target = settings.target_accuracy is not None
    if (verify or has_target) and not truth:
        raise InputError("verifications can only be replayed with a truth to reveal")
    verifications = _count("the verification budget", verify, history.scored)
    answer_budget = settings.answer_budget if answer_budget is None else answer_budget
    budget = None
    if answer_budget is not None:
        budget = _count("the answer budget", answer_budget, len(history.votes))

    if not len(answers):
        budget = 0 if has_target or not verifications else None

    changes: dict[str, Any] = {"seed": seed, "verification_budget": verifications, "paused": False}
    if budget == len(history.votes):
        changes["screening"] = False  # Every answer was asked for, so no worker is turned away.
    opening: list[events.Inbound] = []
    if has_target:
        if is_capped and not verifications:
            raise InputError("a target cannot be proved with no verifications")
        project, opening = _ordered(answers, history, settings.changed(changes), budget, registry)
    elif budget is None and verifications:
        project = LocalProject(settings.changed(changes | {"answer_budget": 0}), registry)
        project.load(answers, predictions)
    else:
        changes |= _asking(settings, len(history.task_names), budget)
        project = LocalProject(settings.changed(changes), registry)
        opening += [*history.offers(), *predictions]
    if verifications and not has_target:
        opening += history.unverifiable()
    if content is not None:
        replayed = {each.task for each in opening if type(each) is events.TaskAdd}
        replayed.update(project.engine.ledger.tasks.names)
        opening += [each for each in additions(content) if each.task in replayed]
    most = (len(history.votes) if budget is None else budget) + verifications
    most += history.scored if has_target and not verifications else 0
    curve, decisions = _play(project, history, opening, most, progress)

    results, summary = project.results(), project.summary()
    right = history.is_right(zip(results.tasks, results.label, strict=True))
    accuracy = sum(right) / history.scored
    decided_right = history.is_right((each.task, each.label) for each in decisions)
    return Replay(
        answers_used=summary.spent,
        answers_available=len(history.votes),
        verified=summary.verifications,
        accuracy=accuracy,
        tasks=summary.tasks,
        scored=history.scored,
        scored_against="truth" if truth else "all answers",
        decided=len(decisions),
        decided_confidence=_mean([each.confidence for each in decisions]),
        decided_accuracy=_mean(decided_right),
        audit=summary.audit,
        curve=[*curve, CurvePoint(summary.spent, summary.verifications, accuracy)],
        majority_vote=history.majority_vote(np.random.default_rng(seed)),
        cost=summary.cost,
        certified=results.certified,
        target=summary.target,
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
        ledger = whole.engine.ledger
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
        if unknown := sorted(set(self.truth.values()) - set(self.labels)):
            raise InputError(f"true label {quoted(unknown[0])} is not one of {one_of(self.labels)}")
        self.scored = len(self.truth)
        self._scored_tasks = np.array([ledger.tasks.index[name] for name in self.truth])
        self._truths = np.array([ledger.kind.label_index[label] for label in self.truth.values()])
        self._said: dict[str, dict[str, str]] = {}

    def offers(self) -> list[events.TaskAdd]:
        """Each task, with the workers whose answer to it can be had."""
        self._said = {name: {} for name in self.task_names}
        columns = (self.votes.task, self.votes.worker, self.votes.label)
        for task, worker, label in zip(*(column.tolist() for column in columns), strict=True):
            self._said[self.task_names[task]][self.worker_names[worker]] = self.labels[label]
        return [events.TaskAdd(task, tuple(said)) for task, said in self._said.items()]

    def unverifiable(self) -> list[events.Inbound]:
        return [events.VerificationSkip(name) for name in self.task_names if name not in self.truth]

    def reply(self, output: events.Outbound) -> events.Inbound | None:
        if type(output) is events.Query and output.worker is not None:
            return events.Answer(output.task, output.worker, self._said[output.task][output.worker])
        if type(output) is events.VerificationRequest:
            return events.Verification(output.task, self.truth[output.task])
        return None

    def is_right(self, labels: Iterable[tuple[str, str]]) -> list[bool]:
        """For those of the (task, label) pairs that are scored."""
        return [self.truth[task] == label for task, label in labels if task in self.truth]

    def accuracy(self, scores: FloatArray | IntArray) -> float:
        """Of the top label in each row of a (tasks, labels) or a (scored, labels) array."""
        if len(scores) > self.scored:
            scores = scores[self._scored_tasks]
        on_top = scores >= scores.max(axis=1, keepdims=True) - TIE_WIDTH
        return float((on_top[np.arange(self.scored), self._truths] / on_top.sum(axis=1)).mean())

    def majority_vote(self, rng: np.random.Generator) -> list[CurvePoint]:
        order = np.lexsort((rng.random(len(self.votes)), self.votes.task))
        task, label = self.votes.task[order], self.votes.label[order]
        turn = np.arange(len(task)) - task.searchsorted(task)
        shape = (len(self.task_names), len(self.labels))
        overlaps = np.geomspace(1, turn.max(initial=0) + 1, _BASELINE_POINTS).round()
        points = []
        for overlap in np.unique(overlaps):
            cells = (task * shape[1] + label)[turn < overlap]
            tallies = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
            points.append(CurvePoint(len(cells), 0, self.accuracy(tallies)))
        return points


def _count(what: str, budget: Budget, whole: int) -> int:
    """A count or a share as a count, of at most the whole."""
    text = str(budget).strip()
    if re.fullmatch(r"[0-9]{1,18}", text):
        return min(int(text), whole)
    if re.fullmatch(r"[0-9]*\.?[0-9]+ ?%", text) and float(text[:-1]) <= 100:
        return round(whole * float(text[:-1]) / 100)
    raise InputError(f'{what} is {quoted(text)}; give a count or a share such as "10%"')


def _asking(settings: Settings, n_tasks: int, budget: int | None) -> dict[str, Any]:
    """The settings under which the engine picks both task and worker."""
    at_once = settings.max_in_flight or max(1, n_tasks // _TASKS_PER_QUERY_IN_FLIGHT)
    changes: dict[str, Any] = {
        "dispatch": "push",
        "max_in_flight": at_once,
        "max_per_worker": at_once,
        "answer_budget": budget,
    }
    if budget is not None:
        open_ended = {"min_answers": 1, "max_answers": 10**9, "confidence": 1.0}
        changes |= {
            key: value for key, value in open_ended.items() if getattr(settings, key) is None
        }
    return changes


def _ordered(
    answers: AnswerColumns,
    history: History,
    settings: Settings,
    budget: int | None,
    registry: Registry | None,
) -> tuple[LocalProject, list[events.Inbound]]:
    """A project with an order for the tasks that have a truth, and the events that open it."""
    if budget is not None and budget >= len(history.votes):
        project = LocalProject(settings.changed({"answer_budget": 0}), registry)
        project.load(answers, history.predictions)
        others = [task for task, name in enumerate(history.task_names) if name not in history.truth]
        project.engine.record(LeftOut(others))
        return project, []
    changes = _asking(settings, history.scored, None) | {"answer_budget": budget}
    offers = [offer for offer in history.offers() if offer.task in history.truth]
    predictions = [each for each in history.predictions if each.task in history.truth]
    return LocalProject(settings.changed(changes), registry), [*offers, *predictions]


def _play(
    project: LocalProject,
    history: History,
    replies: list[events.Inbound],
    most: int,
    progress: Progress | None,
) -> tuple[list[CurvePoint], list[events.TaskDecided]]:
    """Reply until the engine asks no more. Returns the curve and the first confident decisions."""
    curve: list[CurvePoint] = []
    decisions: dict[str, events.TaskDecided] = {}
    ledger = project.engine.ledger
    while True:
        outputs = project.send(replies, now=0.0)
        for output in outputs:
            if type(output) is events.Rejected:
                raise InputError(output.reason)
            if type(output) is events.TaskDecided and output.reason == "confident":
                decisions.setdefault(output.task, output)
        spent, verified = ledger.votes.spent, ledger.verifications.spent
        if progress:
            progress(spent + verified, most)
        if not (replies := [reply for reply in map(history.reply, outputs) if reply]):
            return curve, [each for each in decisions.values() if each.task in history.truth]
        last = curve[-1] if curve else None
        if not last or verified > last.verified or spent - last.answers >= most / _CURVE_POINTS:
            accuracy = history.accuracy(project.engine.beliefs.belief.probabilities)
            curve.append(CurvePoint(spent, verified, accuracy))


def _mean(values: list[float] | list[bool]) -> float | None:
    return sum(values) / len(values) if values else None

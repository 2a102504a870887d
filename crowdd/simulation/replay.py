"""Play a history through the engine, revealing an answer or a truth only when it asks."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from crowdd import events
from crowdd.engine.audit.report import AuditReport
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.engine.ledger.order_records import LeftOut
from crowdd.errors import InputError, quoted
from crowdd.files.tasks import additions
from crowdd.kinds import kind_of
from crowdd.local import LocalProject
from crowdd.registry import Registry
from crowdd.settings import Settings
from crowdd.simulation.comparison_history import ComparisonHistory
from crowdd.simulation.history import CurvePoint, History
from crowdd.simulation.value_history import ValueHistory

# One task in so many is asked about at once: a live crowd, too, works on many at a time.
_TASKS_PER_QUERY_IN_FLIGHT = 20
_CURVE_POINTS = 40

Budget = int | str
Progress = Callable[[int, int], None]


class Replay(Struct, frozen=True):
    """What a replay spent and reached. Accuracy is over the scored tasks; verified ones are right.

    Without a truth, scored_against is "all answers": the labels that the whole history gives.
    decided counts the scored tasks that closed as confident. decided_confidence is the mean that
    was then claimed, and decided_accuracy the share that was then right.
    majority_vote is the curve of asking 1, 2, 3... workers at random about each task. Where
    answers are values, the kind's baseline combines them, and right means within the tolerance.
    On a task that has predictions and no answer, the models vote instead.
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
    if kind_of(settings, registry).compares_items:
        settings = settings.changed({"seed": seed})
        return _replay_comparisons(
            answers, truth, settings, answer_budget, verify, progress, registry
        )
    history = history_of(answers, truth or {}, settings, registry, predictions)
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
    last = history.last_point(project)
    decided_right = history.is_right((each.task, each.label) for each in decisions)
    return Replay(
        answers_used=summary.spent,
        answers_available=len(history.votes),
        verified=summary.verifications,
        accuracy=last.accuracy,
        tasks=summary.tasks,
        scored=history.scored,
        scored_against="truth" if truth else "all answers",
        decided=len(decisions),
        decided_confidence=_mean([each.confidence for each in decisions]),
        decided_accuracy=_mean(decided_right),
        audit=summary.audit,
        curve=[*curve, last],
        majority_vote=history.majority_vote(np.random.default_rng(seed)),
        cost=summary.cost,
        certified=results.certified,
        target=summary.target,
    )


def history_of(
    answers: AnswerColumns,
    truth: Mapping[str, str],
    settings: Settings,
    registry: Registry | None,
    predictions: Sequence[events.Prediction],
) -> History:
    history = ValueHistory if settings.has_values else History
    return history(answers, truth, settings, registry, predictions)


def _replay_comparisons(
    answers: AnswerColumns,
    truth: Mapping[str, str] | None,
    settings: Settings,
    answer_budget: Budget | None,
    verify: Budget | None,
    progress: Progress | None,
    registry: Registry | None,
) -> Replay:
    """The engine chooses the pairs, and gets one of each pair's answers at random."""
    history = ComparisonHistory(answers, truth or {}, settings, registry)
    verify = settings.verification_budget if verify is None else verify
    if verify and not truth:
        raise InputError("verifications can only be replayed with a truth to reveal")
    available, verifications = len(history.votes), verify
    if not str(verify).isdigit():  # A share is of the items, but a count may well be more.
        verifications = _count("the verification budget", verify, len(history.truth))
    answer_budget = settings.answer_budget if answer_budget is None else answer_budget
    budget = (
        None if answer_budget is None else _count("the answer budget", answer_budget, available)
    )
    changes = _asking(settings, max(len(history.items), available // 50), budget)
    changes |= {"dispatch": "open", "screening": False, "paused": False}
    project = LocalProject(settings.changed(changes), history.registry())
    replies: list[events.Inbound] = list(map(events.TaskAdd, history.items))
    most, ledger = available if budget is None else budget, project.engine.ledger
    curve: list[CurvePoint] = []
    while replies:
        replies = list(filter(None, map(history.reply, project.send(replies, now=0.0))))
        if progress:
            progress(ledger.votes.spent, most)
        if ledger.votes.spent - (curve[-1].answers if curve else 0) >= most / _CURVE_POINTS:
            curve.append(history.point(project))
    # No more answers can come, so the project settles, and only then does it verify.
    last = {"answer_budget": ledger.votes.spent, "verification_budget": int(verifications)}
    outputs = project.configure(last)
    while replies := list(filter(None, map(history.reply, outputs))):
        outputs = project.send(replies, now=0.0)
    curve.append(history.point(project))
    summary = project.summary()
    return Replay(
        answers_used=summary.spent,
        answers_available=available,
        verified=summary.verifications,
        accuracy=curve[-1].accuracy,
        tasks=summary.tasks,
        scored=len(history.truth),
        scored_against="truth" if truth else "all answers",
        decided=summary.decided,
        decided_confidence=None,
        decided_accuracy=None,
        audit=None,
        curve=curve,
        majority_vote=history.win_rates(np.random.default_rng(settings.seed)),
        cost=summary.cost,
    )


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
            curve.append(history.point(project))


def _mean(values: list[float] | list[bool]) -> float | None:
    return sum(values) / len(values) if values else None

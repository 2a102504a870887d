"""Requests for verification, one expert at a time. No reply here tells a label or an audit."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from litestar import post
from litestar.params import JSONBody
from msgspec import Meta, Struct

from crowdd import events
from crowdd.engine.ingest.decoding import as_event
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.views.questions import Question, check_truth, question_about
from crowdd.store import claims
from crowdd.store.claims import Action, Claims
from crowdd.web import access
from crowdd.web.parameters import PROJECT, Body, ProjectName
from crowdd.web.services import Call, services_of

T = TypeVar("T")


class NextRequest(Body, frozen=True):
    """With skipped, the expert may again get the tasks that they have left to others."""

    count: Annotated[int, Meta(ge=1, le=20)] = 1
    skipped: bool = False


class Questions(Struct, frozen=True):
    """waiting counts all the requests that this expert could get, these included.

    skipped counts those that the expert has left to others, and that are still open. finished says
    that the project wants no more checks, unless its tasks or settings change.
    """

    requests: list[Question]
    waiting: int
    kind: str
    labels: list[str]
    skipped: int
    finished: bool


class ExpertAnswer(Body, frozen=True):
    task: events.Name
    label: events.Name | int | None = None
    value: Any = None


class ExpertSkip(Body, frozen=True):
    task: events.Name
    unverifiable: bool = False


class ExpertUndo(Body, frozen=True):
    task: events.Name | None = None


@post(f"{PROJECT}/expert/next", opt=access.EXPERTS, status_code=200)
async def next_requests(
    request: Call, name: ProjectName, data: JSONBody[NextRequest | None] = None
) -> Questions:
    """Claim requests for five minutes. Those that the expert holds already come first."""

    def claim(ledger: Ledger, held: Claims, expert: str, unanswered: list[str]) -> Questions:
        if data and data.skipped:
            held.forget_passes(expert)
        tasks, waiting = held.claim(expert, unanswered, data.count if data else 1)
        settings = ledger.settings
        labels = settings.labels
        if settings.features:
            labels = settings.label_names[: 3 if settings.dont_care else 2]
        questions = [question_about(ledger, task) for task in tasks]
        skipped, finished = held.passed_by(expert), bool(ledger.progress.finished)
        return Questions(questions, waiting, settings.kind, list(labels), skipped, finished)

    return await _change(request, name, claim)


@post(f"{PROJECT}/expert/answer", opt=access.EXPERTS, status_code=204)
async def answer_request(request: Call, name: ProjectName, data: JSONBody[ExpertAnswer]) -> None:
    """State a task's truth, as a label or a value. Sending the same again is harmless."""
    event = as_event({"type": "verification", **msgspec.structs.asdict(data)})
    assert isinstance(event, events.Verification)
    action = Action(
        data.task, "answer", hashlib.sha256(msgspec.json.encode(event)).hexdigest()[:16]
    )

    def reply(ledger: Ledger, held: Claims, expert: str, unanswered: list[str]) -> None:
        # The daemon would reject it only later, where no expert looks.
        check_truth(ledger, event)
        held.reply(expert, unanswered, action, event)

    await _change(request, name, reply)


@post(f"{PROJECT}/expert/skip", opt=access.EXPERTS, status_code=204)
async def skip_request(request: Call, name: ProjectName, data: JSONBody[ExpertSkip]) -> None:
    """Leave a task to another expert or, with unverifiable, say that nobody can tell."""
    action = Action(data.task, "unverifiable" if data.unverifiable else "pass")
    event = events.VerificationSkip(data.task) if data.unverifiable else None
    await _change(request, name, lambda _, held, who, tasks: held.reply(who, tasks, action, event))


@post(f"{PROJECT}/expert/undo", opt=access.EXPERTS, status_code=200)
async def undo_reply(
    request: Call, name: ProjectName, data: JSONBody[ExpertUndo | None] = None
) -> Question:
    """Take back the expert's last answer or skip, or that of a task, and claim it again."""

    def undo(ledger: Ledger, held: Claims, expert: str, unanswered: list[str]) -> Question:
        task = held.undo(expert, unanswered, data.task if data else None, ledger.check)
        return question_about(ledger, task)

    return await _change(request, name, undo)


@post(f"{PROJECT}/expert/release", opt=access.EXPERTS, status_code=204)
async def release_requests(request: Call, name: ProjectName) -> None:
    """Give up all claims, so that other experts need not wait for them."""
    await _change(request, name, lambda _, held, expert, tasks: held.release(expert))


async def _change(
    request: Call, name: str, edit: Callable[[Ledger, Claims, str, list[str]], T]
) -> T:
    """edit gets the ledger, the claims, the expert's name and the tasks that need an expert."""
    services, expert = services_of(request), access.caller_of(request).secret[:16]

    def work() -> T:
        with services.copies.reading(name) as (reader, log):
            ledger = reader.project.ledger

            def on_claims(held: Claims) -> T:
                return edit(ledger, held, expert, held.unanswered(ledger.verifications.requests))

            return claims.change(services.server, name, log.epoch, log.cursor, on_claims)

    return await services.slow_in(name, work)


ROUTES = [next_requests, answer_request, skip_request, undo_reply, release_requests]

"""Workers, models and pay."""

import re
from typing import Annotated, Literal

import msgspec
from litestar import Response, get, post
from litestar.params import FromQuery, JSONBody, QueryParameter
from msgspec import Struct

from crowdd import events
from crowdd.conversion import to_seconds
from crowdd.engine.views.answers import Payout
from crowdd.engine.views.models import ModelReport
from crowdd.engine.views.pages import WorkerFilter, WorkerOrder
from crowdd.engine.views.reader import Reader
from crowdd.engine.views.workers import WorkerReport
from crowdd.files.results import write_payouts
from crowdd.web import access, config
from crowdd.web.intake import Accepted
from crowdd.web.parameters import (
    PROJECT,
    Body,
    Fresh,
    Id,
    Limit,
    Offset,
    ProjectName,
    Search,
    download,
)
from crowdd.web.problems import no_daemon
from crowdd.web.services import Call, services_of

Moment = Annotated[str, QueryParameter(description="Unix seconds, or ISO 8601 (UTC by default).")]


class WorkerPage(Struct, frozen=True):
    total: int
    offset: int
    workers: list[WorkerReport]
    commit: int


class ModelList(Struct, frozen=True):
    models: list[ModelReport]


class PayoutList(Struct, frozen=True):
    payouts: list[Payout]


class WorkerName(Body, frozen=True):
    worker: Id


class Erased(Struct, frozen=True):
    """unread_outputs are still kept for the platform, and any of them may name the worker."""

    known: bool
    unread_outputs: int


@get(f"{PROJECT}/workers", opt=access.READERS)
async def list_workers(
    request: Call,
    name: ProjectName,
    search: Search = "",
    standing: FromQuery[Literal["", "active", "benched", "excluded"]] = "",
    sort: FromQuery[WorkerOrder] = "answers",
    descending: FromQuery[bool] = True,
    offset: Offset = 0,
    limit: Limit = 50,
    fresh: Fresh = False,
) -> WorkerPage:
    """A page of workers, with how good each is."""
    services, wanted = (
        services_of(request),
        WorkerFilter(search, standing or None, sort, descending),
    )

    def page() -> WorkerPage:
        view = services.copies.view(name, Reader.worker_listing, fresh)
        total, reports = view.value.page(wanted, offset, limit)
        return WorkerPage(total, offset, reports, view.commit)

    return await services.slow_in(name, page)


@post(f"{PROJECT}/workers/exclude", opt=access.WRITERS, status_code=202)
async def exclude_worker(request: Call, name: ProjectName, data: JSONBody[WorkerName]) -> Accepted:
    """Stop asking a worker, and stop counting their answers."""
    return await _send(request, name, events.WorkerExclude(str(data.worker)))


@post(f"{PROJECT}/workers/restore", opt=access.WRITERS, status_code=202)
async def restore_worker(request: Call, name: ProjectName, data: JSONBody[WorkerName]) -> Accepted:
    """Undo an exclusion, or overrule a benching."""
    return await _send(request, name, events.WorkerRestore(str(data.worker)))


@post(f"{PROJECT}/workers/erase", opt=access.WRITERS, status_code=200)
async def erase_worker(request: Call, name: ProjectName, data: JSONBody[WorkerName]) -> Erased:
    """Remove a worker's id from all that crowdd stores, and reply when that is done."""
    services = services_of(request)
    if not await services.quick(services.is_served, name):
        raise no_daemon("no daemon is running, so nothing was erased; start `crowdd serve`")
    try:
        done = await services.slow(
            lambda: services.client.erase(name, str(data.worker), wait=config.WAIT_SECONDS)
        )
    finally:
        services.copies.drop(name)
    return Erased(*done)


@get(f"{PROJECT}/models", opt=access.READERS)
async def list_models(request: Call, name: ProjectName, fresh: Fresh = False) -> ModelList:
    """How good each model is, and how much it counts."""
    services = services_of(request)
    view = await services.slow_in(name, services.copies.view, name, Reader.models, fresh)
    return ModelList(view.value)


@get(f"{PROJECT}/payouts", opt=access.READERS)
async def payouts(
    request: Call,
    name: ProjectName,
    since: Moment = "",
    until: Moment = "",
    by_arrival: FromQuery[bool] = False,
    format: FromQuery[Literal["json", "csv", "xlsx"]] = "json",
) -> Response[PayoutList]:
    """What each worker is owed for the answers from since up to, but not at, until."""
    services = services_of(request)
    start, end = _seconds(since), _seconds(until)
    owed = await services.read(name, lambda reader: reader.payouts(start, end, by_arrival))
    if format == "json":
        return Response(PayoutList(owed))
    file_name = f"{name}-payouts.{format}"
    return await services.slow(download, file_name, lambda path: write_payouts(path, owed))  # type: ignore[arg-type]


def _seconds(moment: str) -> float | None:
    """In a query, the + of an offset arrives as a space unless it was written as %2B."""
    return to_seconds(re.sub(r"(:[\d.]+) (?=\d)", r"\1+", moment)) if moment else None


async def _send(request: Call, name: str, event: events.Inbound) -> Accepted:
    return Accepted(1, await services_of(request).add_input(name, msgspec.json.encode(event)))


ROUTES = [list_workers, exclude_worker, restore_worker, erase_worker, list_models, payouts]

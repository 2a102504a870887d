"""What a platform does all day: send events, get work, and read outputs."""

import hashlib
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from litestar import get, post
from litestar.params import HeaderParameter, JSONBody, QueryParameter
from litestar.response import Stream
from msgspec import Meta, Struct

from crowdd import events, limits
from crowdd.client import Delivery
from crowdd.engine.ingest.decoding import as_event
from crowdd.errors import CrowddError, quoted
from crowdd.store import catalog
from crowdd.store.keys import Keys
from crowdd.store.replies import AwaitedReply
from crowdd.web import access, config
from crowdd.web.intake import Accepted, accept
from crowdd.web.parameters import PROJECT, Body, Limit, ProjectName
from crowdd.web.problems import Refused, no_daemon
from crowdd.web.services import Call, Services, services_of

_WRITERS = access.WRITERS | access.PLATFORM_RATE
_READERS = access.READERS | access.PLATFORM_RATE
_ENTRY = r"^[0-9]{1,19}-[0-9]{1,19}$"
_KEEP_ALIVE_SECONDS = 5.0

Wait = Annotated[float, Meta(ge=0, le=config.WAIT_SECONDS)]
After = Annotated[str, QueryParameter(pattern=_ENTRY, description="The entry to start after.")]


class WorkRequest(Body, frozen=True):
    """With an id, a repeated request gets the same queries. wait is for a busy daemon."""

    worker: events.Name | int
    count: Annotated[int, Meta(ge=1, le=limits.QUERIES_PER_REQUEST)] = 1
    id: events.Name | int | None = None
    wait: Annotated[float, Meta(ge=1, le=config.WAIT_SECONDS)] = 20.0


class Work(Struct, frozen=True):
    """If there are no queries, the rest is as in the output no_work."""

    queries: list[events.Query]
    reason: events.NoWorkReason | None = None
    benched: bool = False
    passed_over: bool = False


class ReadRequest(Body, frozen=True):
    group: events.Name
    consumer: events.Name = "main"
    count: Annotated[int, Meta(ge=1, le=config.PAGE_ROWS)] = 100
    wait: Wait = 20.0


class Acknowledgement(Body, frozen=True):
    group: events.Name
    entries: list[Annotated[str, Meta(pattern=_ENTRY + r"(?!\n)")]]


class Output(Struct, frozen=True):
    entry: str
    event: Any


class Outputs(Struct, frozen=True):
    outputs: list[Output]


@post(f"{PROJECT}/events", opt=_WRITERS, status_code=200)
async def send_events(
    request: Call,
    name: ProjectName,
    key: Annotated[
        str,
        HeaderParameter(
            name="Idempotency-Key", description="Events without an id get one that is made of this."
        ),
    ] = "",
) -> Accepted:
    """Send one event or a list. It replies once Redis has them, whether or not a daemon runs.

    If any is malformed, none is sent. Sending an event with the same id again has no effect.
    """
    return await accept(services_of(request), name, await request.body(), key)


@post(f"{PROJECT}/work", opt=_WRITERS, status_code=200)
async def get_work(request: Call, name: ProjectName, data: JSONBody[WorkRequest]) -> Work:
    """A worker's next queries, or the reason that there are none. It waits for the daemon."""
    services = services_of(request)
    # The hash keeps the id apart from those of events, and any worker's name in it out of Redis.
    given = secrets.token_hex() if data.id is None else str(data.id)
    request_id = f"work-{hashlib.sha256(given.encode()).hexdigest()[:24]}"
    ready = as_event(
        {"type": "worker.ready", "worker": data.worker, "count": data.count, "id": request_id}
    )
    assert isinstance(ready, events.WorkerReady)

    def send() -> AwaitedReply:
        if not services.is_served(name):
            raise no_daemon("no daemon is running, so no work was asked for; start `crowdd serve`")
        return AwaitedReply(services.server, name, ready, repeatable=data.id is not None)

    awaited = await services.quick(send)
    reply = await services.waiting.until(name, lambda: services.quick(awaited.poll), data.wait)
    if reply is None:
        raise no_daemon(
            f"the daemon has not replied within {data.wait:g} s; if the request had an id, send "
            "it again to get the reply, which is among the outputs too"
        )
    if isinstance(reply, events.NoWork):
        return Work([], reply.reason, reply.benched, reply.passed_over)
    return Work(reply)


@post(f"{PROJECT}/outputs/read", opt=_WRITERS, status_code=200)
async def read_outputs(request: Call, name: ProjectName, data: JSONBody[ReadRequest]) -> Outputs:
    """A group's next outputs, waiting up to so many seconds for the first.

    What the consumer has not acknowledged comes again, so a lost reply loses nothing.
    """
    services = services_of(request)

    def read() -> list[Delivery]:
        return services.client.read(
            name, data.group, data.consumer, count=data.count, wait=0, again=True
        )

    return _outputs(await services.waiting.until(name, lambda: services.quick(read), data.wait))


@post(f"{PROJECT}/outputs/ack", opt=_WRITERS, status_code=204)
async def acknowledge_outputs(
    request: Call, name: ProjectName, data: JSONBody[Acknowledgement]
) -> None:
    """Say that outputs are handled, so that crowdd may trim them."""
    services = services_of(request)

    def acknowledge() -> None:
        catalog.require(services.server, name)
        client, key = services.server.client, Keys(name).output
        groups = client.xinfo_groups(key) if client.exists(key) else []
        # Redis would say nothing, and the outputs would come again for ever.
        if data.group.encode() not in [group["name"] for group in groups]:
            raise Refused(404, f"no group {quoted(data.group)} has read the outputs of {name}")
        services.client.ack(name, data.group, data.entries)

    await services.quick(acknowledge)


@get(f"{PROJECT}/outputs", opt=_READERS)
async def peek_outputs(
    request: Call,
    name: ProjectName,
    after: After = "0-0",
    count: Limit = 100,
    wait: Annotated[float, QueryParameter(ge=0, le=config.WAIT_SECONDS)] = 0.0,
) -> Outputs:
    """The outputs that follow an entry. One that every group has acknowledged may be gone."""
    return _outputs(await _following(services_of(request), name, after.strip(), count, wait))


@get(f"{PROJECT}/outputs/stream", opt=_READERS, media_type="text/event-stream")
async def watch_outputs(
    request: Call,
    name: ProjectName,
    after: Annotated[str | None, QueryParameter(pattern=_ENTRY)] = None,
    last: Annotated[str | None, HeaderParameter(name="Last-Event-ID", pattern=_ENTRY)] = None,
) -> Stream:
    """The outputs as server-sent events, from now on or after an entry. Nothing is acknowledged."""
    services = services_of(request)
    await services.quick(catalog.require, services.server, name)
    newest = await services.quick(services.server.client.xrevrange, Keys(name).output, "+", "-", 1)
    start = last or after or (newest[0][0].decode() if newest else "0-0")
    messages = _messages(request, name, start.strip())
    return Stream(messages, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


async def _following(
    services: Services, name: str, after: str, count: int, seconds: float
) -> list[Delivery] | None:
    def peek() -> list[Delivery]:
        catalog.require(services.server, name)
        return services.client.peek(name, after, count=count, wait=0)

    return await services.waiting.until(name, lambda: services.quick(peek), seconds)


async def _messages(request: Call, name: str, after: str) -> AsyncIterator[bytes]:
    services = services_of(request)
    yield b"retry: 1000\n\n"
    # The stream just ends. The client connects again, and is then told what is wrong.
    with suppress(CrowddError, Refused):
        while not services.waiting.stopping:
            found = await _following(services, name, after, config.PAGE_ROWS, _KEEP_ALIVE_SECONDS)
            await access.gate_of(request).identify(request)  # The token may have been revoked.
            if not found:
                yield b": waiting\n\n"
                continue
            after = found[-1].entry
            yield b"".join(
                b"id: %b\ndata: %b\n\n" % (entry.encode(), msgspec.json.encode(event))
                for entry, event in found
            )


def _outputs(deliveries: list[Delivery] | None) -> Outputs:
    return Outputs([Output(*delivery) for delivery in deliveries or ()])


ROUTES = [send_events, get_work, read_outputs, acknowledge_outputs, peek_outputs, watch_outputs]

"""Check a request's events and hand them to Redis. No other call is made as often."""

import hashlib
import re
import zlib
from typing import Any

import msgspec
from litestar import Litestar

from crowdd import limits
from crowdd.engine.ingest.decoding import Refusal, decode_entry
from crowdd.errors import InputError
from crowdd.store import catalog
from crowdd.web import access
from crowdd.web.problems import Refused, refusal_for
from crowdd.web.services import SMALL_BYTES, Services

_PATH = re.compile(r"/v1/projects/([\w.-]+)/events", re.ASCII)


class Accepted(msgspec.Struct, frozen=True):
    """So many events are in Redis, in this entry. A `rejected` output names the entry."""

    accepted: int
    entry: str | None


async def accept(services: Services, name: str, body: bytes, key: str) -> Accepted:
    """key is the request's Idempotency-Key, if it has one."""
    is_small = len(body) < SMALL_BYTES
    count, payload = _checked(body, key) if is_small else await services.quick(_checked, body, key)
    if not count:
        await services.quick(catalog.require, services.server, name)
        return Accepted(0, None)
    return Accepted(count, await services.add_input(name, payload))


def with_quick_events(app: Litestar) -> Any:
    """The usual request with events goes past the framework, which would double its cost.

    That is a small one with a token that was just looked up and may send them. Any other goes on
    to the route.
    """
    services: Services = app.state.services
    gate: access.Gate = app.state.gate

    async def wrapped(scope: Any, receive: Any, send: Any) -> None:
        if scope.get("method") != "POST" or not (path := _PATH.fullmatch(scope["path"])):
            return await app(scope, receive, send)
        given = dict(scope["headers"])
        length, token = (
            given.get(b"content-length", b""),
            gate.remembered(given.get(b"authorization", b"")),
        )
        if not (
            token
            and token.role in access.WRITERS["roles"]
            and token.project in (None, path[1])
            and length.isdigit()
            and int(length) < SMALL_BYTES
        ):
            return await app(scope, receive, send)
        reply: tuple[int, Any, dict[str, str]]
        try:
            gate.count(token, is_platform=True)
            key = given.get(b"idempotency-key", b"").decode("latin-1")
            reply = 200, await accept(services, path[1], await _body(receive), key), {}
        except Exception as error:
            reply = refusal_for(error, scope["path"])
        return await _send(send, *reply)

    return wrapped


async def _body(receive: Any) -> bytes:
    parts = []
    while (message := await receive())["type"] == "http.request":
        parts.append(message["body"])
        if not message["more_body"]:
            return b"".join(parts)
    raise InputError("the connection ended before the body did")


async def _send(send: Any, status: int, content: Any, more: dict[str, str]) -> None:
    body = msgspec.json.encode(content)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    headers += [(name.lower().encode(), value.encode()) for name, value in more.items()]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _checked(body: bytes, key: str) -> tuple[int, bytes]:
    """How many events the body holds, and the entry for Redis."""
    decoded: list[Any] = decode_entry(b"json", body)
    if Refusal in map(type, decoded):
        place, refusal = next((n, e) for n, e in enumerate(decoded) if isinstance(e, Refusal))
        raise InputError(f"the event at index {place}: {refusal.reason}; none was sent")
    if key and not all(event.id for event in decoded):
        stem = hashlib.sha256(key.encode()).hexdigest()[:24]
        body = msgspec.json.encode([_with_id(e, f"{stem}-{n}") for n, e in enumerate(decoded)])
        if len(body) > limits.ENTRY_BYTES:
            most = f"{limits.ENTRY_BYTES:,} bytes"
            raise Refused(413, f"with their ids, the events take more than {most}; split them")
    return len(decoded), body


def _with_id(event: Any, stem: str) -> Any:
    """The content is part of the id, so a key that is used again by mistake loses no answer."""
    if event.id:
        return event
    content = zlib.crc32(msgspec.json.encode(event, order="sorted"))
    return msgspec.structs.replace(event, id=f"{stem}-{content:x}")

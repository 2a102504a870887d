"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar
from litestar.datastructures import State

from crowdd.web import config
from crowdd.web.access import Gate
from crowdd.web.openapi import openapi_config
from crowdd.web.parameters import refuse_unknown_parameters
from crowdd.web.problems import respond
from crowdd.web.routes import expert, pages, platform, projects, session, tasks, uploads, workers
from crowdd.web.services import Services

_MEDIA = "'self' http: https: data: blob:"  # A task's image or sound may be anywhere.
_HEADERS = [
    (
        b"content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        f"font-src 'self'; img-src {_MEDIA}; media-src {_MEDIA}; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'".encode(),
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
_TRIM_SECONDS = 30.0


def create_app(services: Services) -> Litestar:
    gate = Gate(services)
    subjects: list[Any] = [pages, session, projects, uploads, tasks, workers, platform, expert]
    return Litestar(
        [route for subject in subjects for route in subject.ROUTES],
        guards=[gate.guard, refuse_unknown_parameters],
        state=State({"services": services, "gate": gate}),
        exception_handlers={Exception: respond},
        request_max_body_size=config.BODY_BYTES,
        lifespan=[_dropping_idle_copies],
        openapi_config=openapi_config(),
        logging_config=None,
    )


def with_headers(app: Any) -> Any:
    """Every reply gets the same headers, refusals and files too."""

    async def wrapped(scope: Any, receive: Any, send: Any) -> None:
        async def sending(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        # Monitors often ask with HEAD. The server leaves out the body.
        if scope.get("method") == "HEAD" and scope["path"] in ("/", "/health"):
            scope = {**scope, "method": "GET"}
        await app(scope, receive, sending)

    return wrapped


@asynccontextmanager
async def _dropping_idle_copies(app: Litestar) -> AsyncIterator[None]:
    async def keep_trimming() -> None:
        while True:
            await asyncio.sleep(_TRIM_SECONDS)
            app.state.services.copies.trim()

    task = asyncio.create_task(keep_trimming())
    yield
    task.cancel()

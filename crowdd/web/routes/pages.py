"""What needs no token: the OpenAPI document, health, and the console's own files."""

from pathlib import Path
from typing import Any

from litestar import get
from litestar.params import FromPath
from litestar.response import File
from msgspec import Struct

from crowdd.store import members
from crowdd.web import access
from crowdd.web.openapi import document
from crowdd.web.problems import Refused
from crowdd.web.services import Call, services_of

STATIC = Path(__file__).parent.parent / "static"
_FILES = {f"/{p.relative_to(STATIC).as_posix()}": p for p in STATIC.rglob("*") if p.is_file()}


class Health(Struct, frozen=True):
    daemon: bool


@get("/health", opt=access.OPEN)
async def health(request: Call) -> Health:
    """200 while Redis can be reached, since events are taken even with no daemon running."""
    services = services_of(request)
    return Health(bool(await services.quick(members.heartbeat, services.server)))


@get("/openapi.json", opt=access.OPEN, include_in_schema=False)
async def openapi(request: Call) -> dict[str, Any]:
    return document(request.app)


@get("/", opt=access.OPEN, include_in_schema=False)
async def console() -> File:
    return _inline(STATIC / "index.html")


@get("/static/{file_path:path}", opt=access.OPEN, include_in_schema=False)
async def static_file(file_path: FromPath[str]) -> File:
    if file_path not in _FILES:
        raise Refused(404, "the console has no such file")
    return _inline(_FILES[file_path])


def _inline(path: Path) -> File:
    return File(path, filename=path.name, content_disposition_type="inline")


ROUTES = [health, openapi, console, static_file]

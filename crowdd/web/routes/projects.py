"""Projects, their settings and their rejected events."""

from typing import Any

import msgspec
from litestar import delete, get, patch, post
from litestar.params import JSONBody
from msgspec import Struct

from crowdd.errors import InputError, StoreError, quoted
from crowdd.registry import HOOKS, installed
from crowdd.settings import Settings
from crowdd.store import rejects
from crowdd.store.catalog import Status
from crowdd.store.connection import UnusableError
from crowdd.store.meta import NoProjectError
from crowdd.web import access
from crowdd.web.overview import Overview, overview_of
from crowdd.web.parameters import PROJECT, Body, Limit, Offset, ProjectName
from crowdd.web.services import Call, Services, services_of


class BrokenProject(Struct, frozen=True):
    name: str
    message: str


class ProjectList(Struct, frozen=True):
    projects: list[Overview]
    broken: list[BrokenProject]


class NewProject(Body, frozen=True):
    name: str
    settings: dict[str, Any]


class SettingsInForce(Struct, frozen=True):
    """settings has the defaults spelled out, and changed only what differs from them."""

    settings: dict[str, Any]
    changed: dict[str, Any]


class SettingsSchema(Struct, frozen=True):
    schema: dict[str, Any]
    strategies: dict[str, list[str]]
    kinds: list[str]


class Renames(Body, frozen=True):
    renames: dict[str, str]


class RejectRow(Struct, frozen=True):
    """whole: all of the event was kept, so that it can be sent again."""

    id: str
    entry: str
    reason: str
    event: str
    whole: bool


class RejectPage(Struct, frozen=True):
    total: int
    offset: int
    rejects: list[RejectRow]


class Resend(Body, frozen=True):
    ids: list[str] | None = None


class Resent(Struct, frozen=True):
    sent: int
    left: int


@get("/v1/projects", opt=access.READERS)
async def list_projects(request: Call) -> ProjectList:
    """Every project that the token reaches."""
    services = services_of(request)
    return await services.slow(_listed, services, access.caller_of(request))


@post("/v1/projects", opt=access.ADMINS)
async def create_project(request: Call, data: JSONBody[NewProject]) -> Overview:
    """Create a project. The settings are shaped like the TOML file."""
    services = services_of(request)
    access.caller_of(request).require(data.name)
    await services.slow(services.client.create, data.name, data.settings)
    return await services.quick(overview_of, services, data.name)


@get(PROJECT, opt=access.READERS)
async def status(request: Call, name: ProjectName) -> Status:
    """What `crowdd status --json` gives."""
    services = services_of(request)
    return await services.quick(services.client.status, name)


@get(f"{PROJECT}/overview", opt=access.READERS)
async def overview(request: Call, name: ProjectName) -> Overview:
    """The status, and what needs a person. It is cheap enough to poll."""
    services = services_of(request)
    return await services.quick(overview_of, services, name)


@delete(PROJECT, opt=access.ADMINS)
async def delete_project(request: Call, name: ProjectName) -> None:
    """Delete a project with all its answers."""
    services = services_of(request)
    await services.quick(services.client.delete, name)
    services.copies.drop(name)


@get(f"{PROJECT}/settings", opt=access.READERS)
async def settings(request: Call, name: ProjectName) -> SettingsInForce:
    """The latest settings."""
    services = services_of(request)
    return _in_force(await services.quick(services.client.settings, name))


@patch(f"{PROJECT}/settings", opt=access.ADMINS)
async def change_settings(
    request: Call, name: ProjectName, data: JSONBody[dict[str, Any]]
) -> SettingsInForce:
    """Change settings, such as `paused`. Tables are merged, and null restores a default."""
    services = services_of(request)
    return _in_force(await services.slow(services.client.configure, name, data))


@post(f"{PROJECT}/relabel", opt=access.ADMINS, status_code=200)
async def relabel(request: Call, name: ProjectName, data: JSONBody[Renames]) -> SettingsInForce:
    """Rename labels, or merge them into others."""
    services = services_of(request)
    return _in_force(await services.slow(services.client.relabel, name, data.renames))


@get("/v1/settings-schema", opt=access.READERS)
async def settings_schema(request: Call) -> SettingsSchema:
    """The JSON Schema of the settings, with the strategies and kinds that are installed."""
    registry = await services_of(request).slow(installed)
    return SettingsSchema(
        msgspec.json.schema(Settings),
        {hook: sorted(name for each, name in registry.offers if each == hook) for hook in HOOKS},
        ["labeling", "concept", *registry.answer_kinds],
    )


@get(f"{PROJECT}/rejects", opt=access.READERS)
async def list_rejects(
    request: Call, name: ProjectName, offset: Offset = 0, limit: Limit = 50
) -> RejectPage:
    """The refused events that are kept, newest first."""
    services = services_of(request)
    kept = list((await services.slow(rejects.kept, services.server, name)).values())[::-1]
    rows = [
        RejectRow(
            r.id,
            r.entry,
            r.reason,
            r.payload.decode(errors="backslashreplace"),
            rejects.is_whole(r),
        )
        for r in kept[offset : offset + limit]
    ]
    return RejectPage(len(kept), offset, rows)


@post(f"{PROJECT}/rejects/resend", opt=access.WRITERS, status_code=200)
async def resend_rejects(request: Call, name: ProjectName, data: JSONBody[Resend]) -> Resent:
    """Send refused events again: those with these ids, or all. left were not kept whole."""
    services = services_of(request)
    found = await services.slow(rejects.kept, services.server, name)
    kept = {reject.id for reject in found.values()}
    wanted = kept if data.ids is None else set(data.ids)
    if unknown := wanted - kept:
        raise InputError(f"{name} keeps no rejected event {quoted(min(unknown))}")
    sent = await services.slow(rejects.resend, services.server, name, wanted)
    return Resent(sent, len(wanted) - sent)


def _in_force(settings: Settings) -> SettingsInForce:
    return SettingsInForce(settings.in_force(), settings.to_dict())


def _listed(services: Services, caller: access.Caller) -> ProjectList:
    found = ProjectList([], [])
    for name in filter(caller.reaches, services.client.projects()):
        try:
            found.projects.append(overview_of(services, name))
        except NoProjectError:
            continue  # It was deleted just now.
        except UnusableError as error:
            # On a cluster, the other projects may be on nodes that work.
            found.broken.append(BrokenProject(name, error.brief))
        except StoreError as error:
            found.broken.append(BrokenProject(name, str(error)))
    return found


ROUTES = [
    list_projects,
    create_project,
    status,
    overview,
    delete_project,
    settings,
    change_settings,
    relabel,
    settings_schema,
    list_rejects,
    resend_rejects,
]

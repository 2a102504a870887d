"""Create, change, inspect and delete projects. None of this needs a daemon."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from crowdd import limits
from crowdd.engine.audit import audit_report
from crowdd.engine.project import Project
from crowdd.engine.results import Summary, summarise
from crowdd.engine.toolkit import Toolkit
from crowdd.errors import StoreError
from crowdd.registry import Registry
from crowdd.settings import Settings
from crowdd.store import keys, members, scripts, snapshots
from crowdd.store.connection import Server
from crowdd.store.keys import Keys
from crowdd.store.log import NoProjectError, ProjectLog, new_token, text_fields


class Status(Summary, frozen=True):
    """A project's counts as of its last commit, and how it is being served.

    lag: entries not yet processed. unread: outputs that are not acknowledged and trimmed.
    owner: the process that serves it, if any. halted: why its strategies are not running.
    lost_entries: input that someone else removed before it was read.
    """

    name: str
    lag: int
    unread: int
    owner: str | None
    halted: str | None
    lost_entries: int
    warnings: list[str]


def create(
    server: Server, name: str, project: Project, settings: Settings, staged: Sequence[str] = ()
) -> None:
    """Store a project under a new name. staged are ready-made input, output and reject streams."""
    log, blob = ProjectLog(server, name), snapshots.encode(project.dump())
    # Two copies, so that there is one to fall back on from the start.
    uploads = [log.upload_blob(blob).name for _ in range(2)]
    blob_keys = [log.keys.snapshot(upload) for upload in uploads]
    meta = {
        "format": snapshots.FORMAT,
        "epoch": new_token()[:8],
        "head": new_token(),
        "commit": 0,
        "cursor": "0-0",
        "snapshot": uploads[0],
        "previous": uploads[1],
        "settings": msgspec.json.encode(settings.to_dict()),
        "summary": msgspec.json.encode(summarise(project.ledger, audit_report(project.ledger))),
        "halted": "",
        "lost": 0,
        "gap": "",
    }
    # Listed first: a listed name without a project is harmless, but the reverse is never served.
    server.client.sadd(keys.PROJECTS, name)
    fields = [value for pair in meta.items() for value in pair]
    outcome = server.run(scripts.CREATE, [*log.keys.fixed, *blob_keys, *staged], *fields)
    if outcome == b"created":
        server.client.sadd(keys.PROJECTS, name)  # a delete may have run in between
        return
    server.client.unlink(*blob_keys, *staged)
    if outcome == b"exists":
        raise StoreError(f"project {name} exists already")
    raise StoreError(f"the streams of {name} hold entries already; restore under another name")


def settings_of(server: Server, name: str) -> Settings:
    """The latest settings, which a daemon may not have reached yet."""
    return Settings.from_dict(msgspec.json.decode(_stored_settings(server, name)))


def configure(
    server: Server, name: str, changes: Mapping[str, Any], registry: Registry
) -> Settings:
    while True:
        stored = _stored_settings(server, name)
        earlier = Settings.from_dict(msgspec.json.decode(stored))
        settings = earlier.changed(changes)
        settings.check_follows(earlier)
        if set(changes) != {"paused"}:  # one must be able to pause a project whose plugin is gone
            Toolkit(settings, registry)
        encoded = msgspec.json.encode(settings.to_dict())
        if server.run(scripts.CONFIGURE, Keys(name).fixed, stored, encoded):
            return settings


def delete(server: Server, name: str) -> None:
    own = Keys(name)
    while True:
        newest, previous = server.client.hmget(own.meta, "snapshot", "previous")
        if newest is None:
            server.client.srem(keys.PROJECTS, name)
            raise NoProjectError(name)
        blob_keys = [own.snapshot(snapshot.decode()) for snapshot in (newest, previous)]
        if server.run(scripts.DELETE, [*own.fixed, *blob_keys], newest):
            server.client.srem(keys.PROJECTS, name)
            return


def exists(server: Server, name: str) -> bool:
    return bool(server.client.exists(Keys(name).meta))


def require(server: Server, name: str) -> None:
    if not exists(server, name):
        raise NoProjectError(name)


def status(server: Server, name: str, alive: Sequence[str]) -> Status:
    if (reply := server.run(scripts.STATUS, Keys(name).fixed)) is None:
        raise NoProjectError(name)
    fields, lag, unread = reply
    meta = text_fields(dict(zip(fields[::2], fields[1::2], strict=True)))
    _check_format(meta["format"])
    summary = msgspec.json.decode(meta["summary"], type=Summary)
    owner = members.owner(name, alive)
    warnings = describe_losses(int(meta["lost"]), meta["gap"])
    if owner is None:
        warnings.append("no daemon is running; start one with `crowdd serve`")
    if unread > limits.UNREAD_OUTPUTS:
        warnings.append(
            f"{unread:,} outputs are not acknowledged by every consumer group; until they are, "
            "expired push and open queries and verification requests are not offered again"
        )
    return Status(
        **msgspec.structs.asdict(summary),
        name=name,
        lag=lag,
        unread=unread,
        owner=owner,
        halted=meta["halted"] or None,
        lost_entries=int(meta["lost"]),
        warnings=warnings,
    )


def describe_losses(lost: int, gap: str) -> list[str]:
    advice = "send those events again, and leave trimming to crowdd"
    found = []
    if lost:
        found.append(f"someone else trimmed {lost:,} unread entries from the input; {advice}")
    if gap:
        found.append(
            f"someone else trimmed the input, and entries after {gap} may be lost; {advice}"
        )
    return found


def _stored_settings(server: Server, name: str) -> bytes:
    stored, version = server.client.hmget(Keys(name).meta, "settings", "format")
    if stored is None:
        raise NoProjectError(name)
    _check_format(version)
    return bytes(stored)


def _check_format(version: str | bytes) -> None:
    if int(version) > snapshots.FORMAT:
        raise snapshots.NewerFormatError(int(version))

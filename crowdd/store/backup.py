"""A whole project as one blob: its ledger and belief, and what waits in its streams."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import msgspec

from crowdd.engine.project import Project
from crowdd.errors import StoreError
from crowdd.registry import Registry
from crowdd.settings import Settings
from crowdd.store import catalog, scripts, snapshots
from crowdd.store.connection import Entry, Server
from crowdd.store.keys import Keys
from crowdd.store.log import STAGED_SECONDS, NoProjectError, ProjectLog, new_token, text_fields

_ENTRIES_PER_WRITE = 2_000


def back_up(server: Server, name: str, registry: Registry) -> bytes:
    log = ProjectLog(server, name)
    if (reply := server.run(scripts.STREAMS, log.keys.fixed)) is None:
        raise NoProjectError(name)
    fields, unread, outputs, rejects, groups = reply
    meta = text_fields(dict(zip(fields[::2], fields[1::2], strict=True)))
    return snapshots.encode(
        {
            "name": name,
            "settings": meta["settings"],
            "project": log.load_at(meta, registry).dump(),
            "input": unread,
            "output": outputs,
            "rejects": rejects,
            "groups": [_resume_point(outputs, *group) for group in groups],
        }
    )


def restore(server: Server, blob: bytes, name: str | None, registry: Registry) -> str:
    """Store a backup as a new project, by default under its own name, which is returned."""
    state = snapshots.decode(blob)
    with snapshots.as_damage():
        name = name or state["name"]
        project = Project.restore(state["project"], registry, "")
        settings = Settings.from_dict(msgspec.json.decode(state["settings"]))
        streams = [state["input"], state["output"], state["rejects"]]
    if catalog.exists(server, name):
        raise StoreError(f"project {name} exists already; delete it, or restore under another name")
    staged = [f"{Keys(name).prefix}staged:{new_token()}" for _ in streams]
    # The input gets new ids, so that they lie past any cursor that a daemon still holds.
    streams[0] = [(b"*", fields) for _, fields in streams[0]]
    for key, entries in zip(staged, streams, strict=True):
        _stage(server, key, entries)
    for group, last_done in state["groups"]:
        server.client.xgroup_create(staged[1], group, last_done, mkstream=True)
        server.client.expire(staged[1], STAGED_SECONDS)
    catalog.create(server, name, project, settings, staged)
    return name


def _resume_point(
    outputs: Sequence[Entry], group: bytes, delivered: bytes, oldest_pending: bytes | None
) -> list[bytes]:
    """A restored group gets again all from its first output that was not acknowledged."""
    if oldest_pending is None:
        return [group, delivered]
    done = list(takewhile(lambda entry: entry[0] != oldest_pending, outputs))
    return [group, done[-1][0] if 0 < len(done) < len(outputs) else b"0-0"]


def _stage(server: Server, key: str, entries: Sequence[Any]) -> None:
    for start in range(0, len(entries), _ENTRIES_PER_WRITE):
        pipeline = server.client.pipeline(transaction=False)
        for entry_id, fields in entries[start : start + _ENTRIES_PER_WRITE]:
            pipeline.execute_command("XADD", key, entry_id, *fields)
        pipeline.expire(key, STAGED_SECONDS)
        pipeline.execute()

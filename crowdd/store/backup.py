"""A whole project as one blob: its ledger, content and belief, and what waits in its streams."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import msgspec

from crowdd.engine.ledger.content_log import ContentLog
from crowdd.engine.project import Project
from crowdd.errors import StoreError
from crowdd.registry import Registry
from crowdd.settings import Settings
from crowdd.store import catalog, scripts, snapshots
from crowdd.store.connection import VALUES_PER_COMMAND, Entry, Server
from crowdd.store.keys import Keys
from crowdd.store.log import STAGED_SECONDS, ProjectLog, new_token
from crowdd.store.meta import decode_meta
from crowdd.store.migrations import migrated_project

_ENTRIES_PER_WRITE = 2_000


def back_up(server: Server, name: str, registry: Registry) -> bytes:
    log = ProjectLog(server, name)
    reply = server.run(scripts.STREAMS, log.keys.fixed)
    meta = decode_meta(name, reply and reply[0])
    _, unread, outputs, rejects, groups = reply
    project = log.load_at(meta, registry)
    return snapshots.encode(
        {
            "name": name,
            "settings": meta.settings,
            "epoch": meta.epoch,
            "last_input": unread[-1][0].decode() if unread else meta.cursor,
            "project": project.dump(),
            "content": list(project.ledger.content.log.blocks()),
            "input": unread,
            "output": outputs,
            "rejects": rejects,
            "groups": [_resume_point(outputs, *group) for group in groups],
        }
    )


def restore(
    server: Server, blob: bytes, name: str | None, registry: Registry, replace: bool = False
) -> str:
    """Store a backup as a project, by default under its own name, which is returned."""
    version, state = snapshots.decode(blob)
    with snapshots.as_damage():
        name = name or state["name"]
        stored = migrated_project(state["project"], version)
        project = Project.restore(stored, registry, "", ContentLog.of(state.pop("content", ())))
        settings = Settings.from_stored(msgspec.json.decode(state["settings"]))
        streams = [state["input"], state["output"], state["rejects"]]
    if not replace and catalog.exists(server, name):
        raise StoreError(f"project {name} exists already; give --replace, or another --name")
    # The backup holds the input up to its last entry, if this is the stream that it came from.
    same_stream = server.client.hget(Keys(name).meta, "epoch") == state["epoch"].encode()
    input_after = state["last_input"] if same_stream else "0-0"
    staged = [f"{Keys(name).prefix}staged:{new_token()}" for _ in streams]
    # The input gets new ids, so that they lie past any cursor that a daemon still holds.
    streams[0] = [(b"*", fields) for _, fields in streams[0]]
    for key, entries in zip(staged, streams, strict=True):
        _stage(server, key, entries)
    for group, last_done in state["groups"]:
        server.client.xgroup_create(staged[1], group, last_done, mkstream=True)
        server.client.expire(staged[1], STAGED_SECONDS)
    catalog.create(server, name, project, settings, catalog.Restoring(staged, replace, input_after))
    return name


def _resume_point(
    outputs: Sequence[Entry], group: bytes, delivered: bytes, oldest_pending: bytes | None
) -> list[bytes]:
    """A restored group gets again all from its first output that was not acknowledged."""
    if outputs and oldest_pending is None:  # a new, empty stream may begin below any old id
        return [group, delivered]
    done = list(takewhile(lambda entry: entry[0] != oldest_pending, outputs))
    return [group, done[-1][0] if 0 < len(done) < len(outputs) else b"0-0"]


def _within_one_command(fields: Sequence[bytes]) -> Sequence[bytes]:
    """Of an entry with thousands of fields, the producer's own give way to the events."""
    if len(fields) <= VALUES_PER_COMMAND:
        return fields
    pairs = zip(fields[::2], fields[1::2], strict=True)
    events_first = sorted(pairs, key=lambda pair: pair[0] not in (b"json", b"msgpack"))
    return [value for pair in events_first[: VALUES_PER_COMMAND // 2] for value in pair]


def _stage(server: Server, key: str, entries: Sequence[Any]) -> None:
    for start in range(0, len(entries), _ENTRIES_PER_WRITE):
        pipeline = server.client.pipeline(transaction=False)
        for entry_id, fields in entries[start : start + _ENTRIES_PER_WRITE]:
            pipeline.execute_command("XADD", key, entry_id, *_within_one_command(fields))
        pipeline.expire(key, STAGED_SECONDS)
        pipeline.execute()

"""Create, inspect and delete projects. None of this needs a daemon."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from crowdd import limits
from crowdd.engine.audit.report import audit_report
from crowdd.engine.belief.chance import CHANCE_WARNING
from crowdd.engine.project import Project
from crowdd.engine.views.content import content_warnings
from crowdd.engine.views.summary import Summary, summarise
from crowdd.errors import ConflictError, one_of
from crowdd.settings import Settings
from crowdd.store import content, keys, members, scripts, snapshots
from crowdd.store.connection import Server
from crowdd.store.keys import Keys
from crowdd.store.log import STAGED_SECONDS, ProjectLog, new_token
from crowdd.store.meta import Meta, NoProjectError, damaged, decode_meta
from crowdd.store.migrations import FORMAT, from_1


class Status(Summary, frozen=True):
    """A project's counts as of its last commit, and how it is being served.

    lag: entries not yet processed. unread: outputs that are not acknowledged and trimmed.
    owner: the process that serves it, if any. halted: why its strategies are not running.
    lost_entries: input that someone else removed before it was read.
    redis_full: Redis is at its memory limit, and refuses new events.
    """

    name: str
    lag: int
    unread: int
    owner: str | None
    halted: str | None
    lost_entries: int
    warnings: list[str]
    redis_full: bool = False


class Restoring(NamedTuple):
    """What a restore adds to a create."""

    staged: Sequence[str] = ()  # These are ready-made input, output and reject streams.
    replace: bool = False
    input_after: str = "0-0"  # Input that waits under the name is kept from here on.


def create(
    server: Server,
    name: str,
    project: Project,
    settings: Settings,
    restoring: Restoring | None = None,
) -> None:
    staged, replace, input_after = restoring or Restoring()
    log, blob = ProjectLog(server, name), snapshots.encode(project.dump())
    # There are two copies, so that there is one to fall back on from the start.
    uploads = [log.upload_blob(blob).name for _ in range(2)]
    blob_keys = [log.keys.snapshot(upload) for upload in uploads]
    staged_content = f"{log.keys.prefix}staged:{new_token()}"
    content.stage(server, staged_content, project.ledger.content.log, STAGED_SECONDS)
    meta = Meta(
        format=FORMAT,
        epoch=new_token()[:8],
        head=new_token(),
        commit=0,
        cursor="0-0",
        snapshot=uploads[0],
        previous=uploads[1],
        settings=msgspec.json.encode(settings.to_stored()).decode(),
        summary=msgspec.json.encode(
            summarise(project.ledger, audit_report(project.ledger))
        ).decode(),
    )
    fields = [value for pair in msgspec.structs.asdict(meta).items() for value in pair]
    _, replaced = _snapshots_of(server, log.keys)
    # The name is listed first, since a project that is not listed would never be served.
    server.client.sadd(keys.PROJECTS, name)
    all_keys = [*log.keys.fixed, *blob_keys, log.keys.content, staged_content, *staged]
    outcome = server.run(
        scripts.CREATE, all_keys, "replace" if replace else "", input_after, *fields
    )
    if outcome == b"created":
        server.client.sadd(keys.PROJECTS, name)  # A delete may have run in between.
        server.client.unlink(*replaced)
        return
    server.client.unlink(*blob_keys, staged_content, *staged)
    if outcome == b"exists":
        raise ConflictError(f"project {name} exists already")
    server.client.srem(keys.PROJECTS, name)
    raise ConflictError(
        f"{log.keys.output} holds entries already; delete it, or choose another name"
    )


def settings_of(server: Server, name: str) -> Settings:
    """The latest settings, which a daemon may not have reached yet."""
    return stored_settings(server, name)[1]


def stored_settings(server: Server, name: str) -> tuple[str, Settings]:
    """The latest settings, as they are stored and parsed."""
    text = decode_meta(name, server.client.hgetall(Keys(name).meta)).settings
    try:
        return text, Settings.from_stored(msgspec.json.decode(text, type=dict))
    except msgspec.DecodeError as error:
        raise damaged(name, error) from None


def delete(server: Server, name: str) -> None:
    own = Keys(name)
    require(server, name)
    while True:
        newest, blob_keys = _snapshots_of(server, own)
        all_keys = [*own.fixed, own.content, own.claims, *blob_keys]
        if server.run(scripts.DELETE, all_keys, newest) is not None:
            server.client.srem(keys.PROJECTS, name)
            return


def add_input(server: Server, name: str, payload: bytes) -> bytes:
    """Add an entry of JSON to a project's input, in one round trip. Returns its id."""
    own = Keys(name)
    entry: bytes | None = server.run(scripts.ADD_TO_PROJECT, [own.meta, own.input], payload)
    if entry is None:
        raise NoProjectError(name)
    return entry


def exists(server: Server, name: str) -> bool:
    return bool(server.client.exists(Keys(name).meta))


def require(server: Server, name: str) -> None:
    if not exists(server, name):
        raise NoProjectError(name)


def _order_waits_for_workers(summary: Summary) -> bool:
    wants_answers = summary.target and summary.target.answers_to_finish and summary.open
    is_asking = summary.in_flight or summary.verifications_requested
    return bool(wants_answers) and not (is_asking or summary.paused or summary.finished)


def status(server: Server, name: str, alive: Sequence[str], crash_loop: str = "") -> Status:
    fields, lag, unread, full = server.run(scripts.STATUS, Keys(name).fixed) or (None, 0, 0, 0)
    meta = decode_meta(name, fields)
    try:
        summary = msgspec.convert(from_1.summary(msgspec.json.decode(meta.summary)), Summary)
    except (msgspec.DecodeError, LookupError, TypeError) as error:
        raise damaged(name, error) from None
    owner = members.owner(name, alive)
    warnings = describe_losses(meta.lost, meta.gap)
    if summary.at_chance:
        warnings.append(CHANCE_WARNING)
    for where, count in summary.ignored_fields.items():
        event, field = where.split()
        warnings.append(
            f"the field `{field}` of {count:,} {event} events was ignored, because its value has "
            "another type or is larger than docs/protocol.md allows; the events were accepted"
        )
    warnings += content_warnings(summary.content)
    if summary.stalled:
        warnings.append(
            f"work remains, but only benched workers are left to do it ({summary.benched:,}); "
            "the list of workers says why; add others, send worker.restore, or set screening=false"
        )
    if _order_waits_for_workers(summary):
        warnings.append(
            "the order wants more answers, and no worker is being asked; if no more will come, "
            "set answer_budget=0 to go on with the expert alone"
        )
    if summary.unmet_tasks:
        warnings.append(
            f"no available worker has the skills for {summary.unmet_tasks:,} of the tasks, such as "
            f"one that needs {one_of(summary.unmet_needs)}; give workers skills with worker.add"
        )
    if summary.erasures > meta.erased:
        warnings.append("a worker's erasure is not yet complete; a running daemon finishes it")
    if full:
        warnings.append(
            "Redis is out of memory and refuses new events; the daemon works off those that wait, "
            "and sends no query unasked; if this lasts, acknowledge outputs or raise maxmemory"
        )
    if crash_loop:
        warnings.append(crash_loop)
    elif owner is None:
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
        halted=meta.halted or None,
        lost_entries=meta.lost,
        warnings=warnings,
        redis_full=bool(full),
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


def _snapshots_of(server: Server, own: Keys) -> tuple[bytes, list[str]]:
    """The name of the newest, and the keys of both. It works on a damaged project too."""
    names = [name or b"" for name in server.client.hmget(own.meta, "snapshot", "previous")]
    return names[0], [own.snapshot(name.decode(errors="replace")) for name in names]

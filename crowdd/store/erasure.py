"""Take an erased worker's id out of what Redis holds beside the ledger, and wait for that."""

import json
import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import redis

from crowdd.engine.views.summary import Summary
from crowdd.errors import StoreError, quoted
from crowdd.store import members, rejects, scripts
from crowdd.store.connection import Server
from crowdd.store.keys import position
from crowdd.store.log import ProjectLog, Reject

_RESTART_SECONDS = 10.0  # A daemon that is starting gets this long to show up.
# These fields name something else, even if it is spelled like the worker.
_OTHER_NAMES = ("type", "task", "label", "worker", "gold", "time")


class Erasure(NamedTuple):
    """known: whether the project had such a worker.

    unread_outputs: how many outputs are still kept for the platform, any of which may name them.
    """

    known: bool
    unread_outputs: int


def erase(server: Server, name: str, event: bytes, seconds: float) -> Erasure:
    """Send a worker.erase, and return once a daemon has removed the id. Raises StoreError."""
    log, started = ProjectLog(server, name), time.monotonic()
    served_at = started
    before = _summary(log.read_meta().summary).erased_workers
    entry = server.run(scripts.ADD_INPUT, log.keys.fixed, event)
    while True:
        meta = log.read_meta()
        summary = _summary(meta.summary)
        if position(meta.cursor.encode()) >= position(entry) and meta.erased >= summary.erasures:
            return Erasure(summary.erased_workers > before, server.client.xlen(log.keys.output))
        is_served = members.owner(name, members.heartbeat(server)) is not None
        now = time.monotonic()
        served_at = now if is_served else served_at
        if now > min(started + seconds, served_at + _RESTART_SECONDS):
            why = f"after {seconds:g} s" if is_served else "since no daemon is running"
            raise StoreError(
                f"the erasure is queued but not done, {why}; it needs `crowdd serve`, and asking "
                "again tells when it is done"
            )
        time.sleep(0.05)


def clean_rejects(log: ProjectLog, workers: list[str]) -> None:
    """Drop the workers' own rejected events, and take their ids out of everyone else's."""
    for place, reject in rejects.kept(log.server, log.name).items():
        cleaned: Reject | None = reject
        for worker in workers:
            cleaned = cleaned and _without(cleaned, worker)
        if cleaned != reject:
            log.replace_reject(place, cleaned)


def drop_unused_snapshots(log: ProjectLog) -> None:
    """Those that a crash or a cancelled job left behind would otherwise stay for an hour."""
    # Where a proxy refuses to scan, they are left to expire.
    with suppress(redis.ResponseError):
        for key in log.server.client.scan_iter(log.keys.snapshot("*"), count=10_000):
            log.drop_unused_snapshot(key.decode())


def _summary(text: str) -> Summary:
    return msgspec.json.decode(text, type=Summary)


def _without(reject: Reject, worker: str) -> Reject | None:
    spellings = {worker, json.dumps(worker)[1:-1], json.dumps(worker, ensure_ascii=False)[1:-1]}
    any_spelling = b"|".join(re.escape(each.encode()) for each in spellings)
    mention = re.compile(rb"(?<![A-Za-z0-9])(?:%b)(?![A-Za-z0-9])" % any_spelling)
    reject = reject._replace(reason=reject.reason.replace(quoted(worker), quoted("erased")))
    if (event := _as_object(reject)) is None:
        # In msgpack, the bytes beside a name may look like letters. Its length must stay.
        pattern = re.compile(any_spelling) if reject.field == b"msgpack" else mention
        return reject._replace(payload=pattern.sub(lambda m: b"x" * len(m[0]), reject.payload))
    if _is_meant(event.get("worker"), worker):
        return None
    kept = dict(event)
    if isinstance(listed := kept.get("workers"), list):
        kept["workers"] = [each for each in listed if not _is_meant(each, worker)]
    for field, value in list(kept.items()):
        is_other_name = field in _OTHER_NAMES and not isinstance(value, list | dict)
        if not is_other_name and mention.search(json.dumps({field: value}).encode()):
            del kept[field]
    return reject if kept == event else reject._replace(payload=json.dumps(kept).encode())


def _is_meant(value: object, worker: str) -> bool:
    """A number such as 17.0 is refused as an id, but it still names worker 17."""
    is_whole = isinstance(value, float) and value.is_integer()
    return str(value) == worker or (is_whole and f"{value:.0f}" == worker)


def _as_object(reject: Reject) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(event := json.loads(reject.payload), dict):
            return event
    return None

"""One project's stored history: snapshots, and the journal of the steps since.

A journal entry holds the accepted events themselves, so recovery needs neither of the streams
that platforms can touch.
"""

import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from crowdd import limits
from crowdd.engine.ledger.content_log import ContentLog
from crowdd.engine.ledger.records import Step
from crowdd.engine.project import Project
from crowdd.engine.views.summary import Summary
from crowdd.errors import StoreError
from crowdd.registry import Registry
from crowdd.store import content, journal, scripts, snapshots
from crowdd.store.connection import Server
from crowdd.store.keys import Keys
from crowdd.store.meta import Meta, damaged, decode_meta
from crowdd.store.snapshots import DamagedError

CHUNK_BYTES = 2**17  # A snapshot is a list of these, so that no one command stalls Redis.
_CHUNKS_PER_READ = 32
STAGED_SECONDS = 3_600  # what a crash leaves half written expires after this
_JOURNAL_PAGE = 200
_BYTES_PER_EVENT = 1_000
_LOAD_ATTEMPTS = 5

_ENCODERS = {"json": msgspec.json.Encoder().encode, "msgpack": msgspec.msgpack.Encoder().encode}


class StaleError(StoreError):
    """Someone else has changed the project since this copy was loaded."""


class Reject(NamedTuple):
    """A refused event as it is kept. id is that of its `rejected` output."""

    id: str
    entry: str
    reason: str
    field: bytes
    payload: bytes

    def as_bytes(self) -> tuple[bytes, ...]:
        return self.id.encode(), self.entry.encode(), self.reason.encode(), self.field, self.payload


class Upload(NamedTuple):
    """A snapshot that is in Redis, but not yet pointed to."""

    name: str
    chunks: int


@dataclass(frozen=True)
class Commit:
    """Sending one again after a lost reply is safe."""

    step: Step
    cursor: bytes
    entries: int
    summary: Summary
    halted: str
    output_format: str
    rejects: Sequence[Reject]
    head: str = field(default_factory=lambda: new_token())


def new_token() -> str:
    return secrets.token_hex(6)


class ProjectLog:
    def __init__(self, server: Server, name: str) -> None:
        self.server, self.name, self.keys = server, name, Keys(name)
        self.head = ""
        self.commit_number = 0
        self.cursor = b"0-0"
        self.halted = ""
        self.lost_input = (0, "")  # entries that someone else removed unread, and an uncounted gap
        self.journalled = 0  # roughly, the work of folding in the steps since the snapshot
        self.redis_is_full = False  # as of the last commit or trim
        self.erased = 0  # The ids of this many erasures are gone from every key.
        self.fell_back = False
        self._good_snapshot = ""
        self._snapshots: list[str] = []
        self.epoch = ""
        self._last_checksum: bytes | None = None  # That of the step at which the load ended.
        self._content = ContentLog()  # It is that of the project that was loaded.
        self._stored_content = self._content.mark

    def load(self, registry: Registry) -> Project:
        """The project as of its last commit. A daemon may be committing meanwhile."""
        meta = self.read_meta()
        for _ in range(_LOAD_ATTEMPTS):
            try:
                return self.load_at(meta, registry)
            except DamagedError:
                before, meta = meta, self.read_meta()
                if meta.snapshot == before.snapshot:
                    raise
        raise StoreError(f"project {self.name} changes too fast to be read; try again")

    def load_at(self, meta: Meta, registry: Registry) -> Project:
        self.head, self.commit_number, self.halted = meta.head, meta.commit, meta.halted
        self.cursor, self.lost_input = meta.cursor.encode(), (meta.lost, meta.gap)
        self._snapshots, self.epoch = [meta.snapshot, meta.previous], meta.epoch
        self.erased = meta.erased
        id_prefix = f"{meta.epoch}{new_token()[:4]}"
        try:
            self.fell_back = False
            return self._recover(meta.snapshot, registry, id_prefix)
        except DamagedError:
            self.fell_back = True
        try:
            return self._recover(meta.previous, registry, id_prefix)
        except DamagedError as error:
            raise damaged(self.name, error) from None

    def follow(self, project: Project) -> bool:
        """Bring a project that this log loaded to the last commit. If it cannot, load it again."""
        meta = self.read_meta()
        if meta.head == self.head:
            return True
        # A failover can lose commits, and their numbers are then used again for other steps.
        known = self.commit_number
        if meta.epoch != self.epoch or meta.commit < known:
            return False
        if known and not (self._last_checksum and self._checksum_of(known) == self._last_checksum):
            return False
        self.head, self.commit_number = meta.head, meta.commit
        self.cursor = meta.cursor.encode()
        try:
            with snapshots.as_damage():
                self._replay(project, self._steps_after(known))
        except DamagedError:
            return False
        return True

    def commit(self, commit: Commit) -> None:
        """Write outputs, journal entry, new content and cursor together, or raise StaleError."""
        step = journal.encode_step(commit.step)
        outputs = list(map(_ENCODERS[commit.output_format], commit.step.outputs))
        rejects = commit.rejects[-limits.KEPT_REJECTS :]
        full, *losses = self._checked(
            scripts.COMMIT,
            [self.keys.content],
            commit.head,
            self.commit_number + 1,
            commit.cursor,
            commit.entries,
            step,
            zlib.crc32(step),
            _ENCODERS["json"](commit.summary),
            commit.halted,
            commit.output_format,
            limits.KEPT_REJECTS,
            *scripts.packed(outputs),
            *scripts.packed([value for reject in rejects for value in reject.as_bytes()]),
            content.encode(self._content.since(self._stored_content)),
            repeatable=True,
        )
        self.head, self.cursor, self.halted = commit.head, commit.cursor, commit.halted
        self.commit_number += 1
        self._stored_content = self._content.mark
        self.journalled += _weight(commit.step, step)
        self.redis_is_full = bool(full)
        if losses:
            self.lost_input = (losses[0], losses[1].decode())

    def upload(self, project: Project) -> Upload:
        """Write a snapshot of a project whose last step is committed."""
        return self.upload_blob(snapshots.encode(project.dump()), even_if_full=True)

    def upload_blob(self, blob: bytes, even_if_full: bool = False) -> Upload:
        name = f"{self.commit_number}-{new_token()}"
        key, starts = self.keys.snapshot(name), range(0, len(blob), CHUNK_BYTES)
        for start in starts:
            chunk = memoryview(blob)[start : start + CHUNK_BYTES]
            self.server.run(scripts.ADD_CHUNK, [key], chunk, STAGED_SECONDS, int(even_if_full))
        return Upload(name, len(starts))

    def switch_to(self, upload: Upload) -> bool:
        """Point to an uploaded snapshot, keep the last good one, and trim the journal below it."""
        kept, head = self._good_snapshot, new_token()
        dropped = [name for name in self._snapshots if name != kept]
        keys = [self.keys.snapshot(name) for name in (upload.name, *dropped)]
        args = (head, upload.name, kept, _commit_of(kept) + 1, upload.chunks)
        try:
            switched = self._checked(scripts.SWITCH_SNAPSHOT, keys, *args)
        except StaleError:
            self.server.client.unlink(keys[0])
            raise
        if switched:
            self.head, self._good_snapshot, self._snapshots = head, upload.name, [upload.name, kept]
        return bool(switched)

    def tidy(self) -> int:
        """Trim acknowledged outputs, and return how many are left."""
        unread, full, lost, gap = self._checked(scripts.TIDY, ())
        self.redis_is_full, self.lost_input = bool(full), (lost, gap.decode())
        return int(unread)

    def mark_halted(self, cause: str) -> None:
        self._checked(scripts.MARK_HALTED, (), cause)
        self.halted = cause

    def mark_erased(self, count: int) -> None:
        self._checked(scripts.MARK_ERASED, (), count)
        self.erased = count

    def replace_reject(self, place: bytes, reject: Reject | None) -> None:
        self._checked(scripts.REPLACE_REJECT, (), place, *(reject.as_bytes() if reject else ()))

    def drop_unused_snapshot(self, key: str) -> None:
        self._checked(scripts.DROP_UNUSED_SNAPSHOT, [key])

    def _checked(
        self, script: str, more_keys: Sequence[str], *args: Any, repeatable: bool = False
    ) -> Any:
        run = self.server.run_repeatable if repeatable else self.server.run
        reply = run(script, [*self.keys.fixed, *more_keys], self.head, *args)
        if reply is None:
            raise StaleError(f"project {self.name} has been changed by someone else")
        return reply

    def read_meta(self) -> Meta:
        return decode_meta(self.name, self.server.client.hgetall(self.keys.meta))

    def _recover(self, snapshot: str, registry: Registry, id_prefix: str) -> Project:
        client, key = self.server.client, self.keys.snapshot(snapshot)
        if client.type(key) != b"list":
            raise DamagedError("a snapshot is missing")
        blob = b"".join(
            chunk
            for first in range(0, client.llen(key), _CHUNKS_PER_READ)
            for chunk in client.lrange(key, first, first + _CHUNKS_PER_READ - 1)
        )
        # All is fetched before any is decoded, since a busy daemon soon trims the journal.
        self._last_checksum = self._checksum_of(_commit_of(snapshot))
        with snapshots.as_damage():
            steps = self._steps_after(_commit_of(snapshot))
        state = snapshots.decode_project(blob)
        del blob
        with snapshots.as_damage():
            blocks = content.read(self.server, self.keys, _commit_of(snapshot))
            project = Project.restore(state, registry, id_prefix, ContentLog.of(blocks))
            self.journalled = 0
            self._replay(project, steps)
        self._good_snapshot = snapshot
        self._content = project.ledger.content.log
        self._stored_content = self._content.mark
        return project

    def _replay(self, project: Project, steps: list[bytes]) -> None:
        for stored in steps:
            step = journal.decode_step(stored)
            project.replay_step(step)
            self.journalled += _weight(step, stored)

    def _checksum_of(self, number: int) -> bytes | None:
        """None if the journal no longer holds the step."""
        entry_id = f"{number}-0"
        entries = self.server.client.xrange(self.keys.journal, entry_id, entry_id) if number else []
        return entries[0][1].get(b"crc32") if entries else None

    def _steps_after(self, number: int) -> list[bytes]:
        steps = []
        while number < self.commit_number:
            page = self.server.client.xrange(
                self.keys.journal, f"{number + 1}-0", f"{self.commit_number}-0", _JOURNAL_PAGE
            )
            for entry_id, fields in page or [(b"", {})]:
                number += 1
                if entry_id != b"%d-0" % number:
                    raise DamagedError(f"step {number} is missing from the journal")
                if zlib.crc32(fields[b"step"]) != int(fields[b"crc32"]):
                    raise DamagedError(f"step {number} of the journal does not match its checksum")
                self._last_checksum = fields[b"crc32"]
                steps.append(fields[b"step"])
        return steps


def _commit_of(snapshot: str) -> int:
    return int(snapshot.partition("-")[0])


def _weight(step: Step, stored: bytes) -> int:
    """Large events count by their size, so that the journal does not keep content for long."""
    return 5 + max(len(step.inputs) + len(step.records), len(stored) // _BYTES_PER_EVENT)

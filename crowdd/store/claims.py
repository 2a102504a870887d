"""Which expert holds which request for a verification, and what each may still undo.

It is one hash for each project. A change is made on a copy of it, and written, together with the
event that goes with it, only if nobody else has written in between.
"""

import time
from collections.abc import Callable, Collection, Iterable
from typing import Literal, TypeVar

import msgspec

from crowdd.errors import ConflictError, InputError, StoreError, quoted
from crowdd.events import Inbound, VerificationUndo
from crowdd.store.connection import Server
from crowdd.store.keys import Keys, position
from crowdd.store.log import new_token

T = TypeVar("T")
CLAIM_SECONDS = 300
UNDOABLE = 50
_IDLE_SECONDS = 3_600  # An expert who is away this long is forgotten, with what they passed on.
_KEPT_SECONDS = 30 * 86_400
_SENT_SECONDS = 60  # No request works on a copy of the project that is older than this.
_ATTEMPTS = 100

# KEYS: the hash, the input, the meta. ARGV: the version that was read, the next one, the seconds to
# keep the hash, an event or "", the field for its entry, then fields with their value or "".
_WRITE = """
if redis.call('EXISTS', KEYS[3]) == 0 then return 1 end
if (redis.call('HGET', KEYS[1], 'version') or '') ~= ARGV[1] then return 0 end
local entry = ARGV[4] ~= '' and redis.call('XADD', KEYS[2], '*', 'json', ARGV[4])
redis.call('HSET', KEYS[1], 'version', ARGV[2])
for i = 6, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[i])
  else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
if entry then redis.call('HSET', KEYS[1], ARGV[5], '"' .. entry .. '"') end
return redis.call('EXPIRE', KEYS[1], ARGV[3])
"""
_PRUNED_PER_WRITE = 500


class Action(msgspec.Struct, frozen=True, array_like=True):
    """An expert's reply. digest tells a reply that is sent again from a different one."""

    task: str
    kind: Literal["answer", "unverifiable", "pass"]
    digest: str = ""


class Expert(msgspec.Struct):
    seen: float = 0.0
    held: list[str] = []
    passed: list[str] = []
    actions: list[Action] = []


class Claims:
    """The hash as it was read. cursor is the last input that the caller's copy has seen."""

    def __init__(self, fields: dict[str, bytes], epoch: str, cursor: bytes) -> None:
        self._epoch, self._cursor, self._now = epoch, position(cursor), time.time()
        self._experts: dict[str, Expert] = {}
        self._sent: dict[str, str] = {}  # By task, the input entry of the last event about it.
        self._undone: dict[str, float] = {}  # Their requests open once the daemon reads the undo.
        self.event: tuple[str, Inbound] | None = None
        # What was claimed in a project that has since been replaced no longer holds.
        if fields.get("epoch") == msgspec.json.encode(epoch):
            for field, value in fields.items():
                kind, _, name = field.partition(":")
                if kind == "expert":
                    self._experts[name] = msgspec.json.decode(value, type=Expert)
                elif kind == "sent":
                    self._sent[name] = msgspec.json.decode(value)
                elif kind == "undone":
                    self._undone[name] = msgspec.json.decode(value)

    def unanswered(self, requested: Iterable[str]) -> list[str]:
        """The tasks that need an expert, given the replies that the daemon has yet to read."""
        self._undone = {task: at for task, at in self._undone.items() if self._is_on_its_way(task)}
        waiting = [task for task in requested if not self._is_on_its_way(task)]
        return list(dict.fromkeys([*self._undone, *waiting]))

    def claim(self, name: str, unanswered: Collection[str], count: int) -> tuple[list[str], int]:
        """Up to count tasks, those held already first, and how many the expert could get."""
        expert = self._expert(name)
        taken, unanswered_now = self._held_by_others(name), set(unanswered)
        free = dict.fromkeys(task for task in unanswered if task not in taken)
        expert.passed = [task for task in expert.passed if task in unanswered_now]
        for task in expert.passed:
            free.pop(task, None)
        held = [task for task in expert.held if task in free]
        expert.held = list(dict.fromkeys([*held, *free]))[: max(count, len(held))]
        return expert.held[:count], len(free)

    def passed_by(self, name: str) -> int:
        return len(self._expert(name).passed)

    def forget_passes(self, name: str) -> None:
        """With no other expert, the project would wait for those tasks for ever."""
        self._expert(name).passed = []

    def reply(
        self, name: str, unanswered: Collection[str], action: Action, event: Inbound | None
    ) -> None:
        """Raises ConflictError unless the task is this expert's to answer."""
        expert, task = self._expert(name), action.task
        if task not in unanswered and action in expert.actions:
            return
        if task not in unanswered or task in self._held_by_others(name):
            raise ConflictError(
                f"task {quoted(task)} does not wait for you: another expert has it or has "
                "answered it, or it is no longer needed"
            )
        # A reply that someone else gave earlier is no longer theirs to undo.
        for other in self._experts.values():
            other.actions = [a for a in other.actions if a.task != task or a.kind == "pass"]
        self._forget(expert, task)
        expert.actions = [*expert.actions, action][-UNDOABLE:]
        if event is None:
            expert.passed.append(task)
        else:
            self._undone.pop(task, None)
            self.event = task, event

    def undo(
        self,
        name: str,
        unanswered: Collection[str],
        task: str | None,
        check: Callable[[Inbound], None],
    ) -> str:
        """Give the expert back the task of their last reply, or the one that they name.

        check raises InputError for an event that the project would refuse.
        """
        expert = self._expert(name)
        action = next((a for a in reversed(expert.actions) if task in (None, a.task)), None)
        if action is None:
            raise ConflictError("there is nothing to undo")
        task = action.task
        if action.kind != "pass":
            self._undone[task], self.event = self._now, (task, VerificationUndo(task))
            try:
                if not self._is_on_its_way(task):
                    check(VerificationUndo(task))
            except InputError as error:
                raise ConflictError(str(error)) from None
        elif task not in unanswered or task in self._held_by_others(name):
            raise ConflictError(f"another expert has taken task {quoted(task)} since")
        self._forget(expert, task)
        expert.held.insert(0, task)
        return task

    def release(self, name: str) -> None:
        self._expert(name).held = []

    def fields(self) -> dict[str, bytes]:
        """The hash as it should be, without what nobody needs any more."""
        values: dict[str, object] = {"epoch": self._epoch}
        for name, expert in self._experts.items():
            if expert.seen > self._now - _IDLE_SECONDS:
                values[f"expert:{name}"] = expert
        for task, entry in self._sent.items():
            if position(entry.encode())[0] > self._cursor[0] - 1_000 * _SENT_SECONDS:
                values[f"sent:{task}"] = entry
        values |= {f"undone:{task}": when for task, when in self._undone.items()}
        return {field: msgspec.json.encode(value) for field, value in values.items()}

    def _expert(self, name: str) -> Expert:
        """Any call renews the expert's claims, unless they have lapsed."""
        expert = self._experts.setdefault(name, Expert())
        if expert.seen <= self._now - CLAIM_SECONDS:
            expert.held = []
        expert.seen = self._now
        return expert

    def _held_by_others(self, name: str) -> set[str]:
        return {
            task
            for other, expert in self._experts.items()
            if other != name and expert.seen > self._now - CLAIM_SECONDS
            for task in expert.held
        }

    def _is_on_its_way(self, task: str) -> bool:
        return task in self._sent and position(self._sent[task].encode()) > self._cursor

    @staticmethod
    def _forget(expert: Expert, task: str) -> None:
        expert.held = [each for each in expert.held if each != task]
        expert.passed = [each for each in expert.passed if each != task]
        expert.actions = [each for each in expert.actions if each.task != task]


def change(server: Server, name: str, epoch: str, cursor: bytes, edit: Callable[[Claims], T]) -> T:
    """Apply an edit, which may be called more than once, and send the event that it leaves."""
    keys = Keys(name)
    for _ in range(_ATTEMPTS):
        before = {key.decode(): value for key, value in server.client.hgetall(keys.claims).items()}
        version = before.pop("version", b"")
        claims = Claims(before, epoch, cursor)
        result = edit(claims)
        after = claims.fields()
        changes = {field: value for field, value in after.items() if before.get(field) != value}
        changes |= dict.fromkeys(sorted(before.keys() - after.keys())[:_PRUNED_PER_WRITE], b"")
        task, event = claims.event or ("", None)
        if server.run(
            _WRITE,
            [keys.claims, keys.input, keys.meta],
            *(version, new_token(), _KEPT_SECONDS),
            *(msgspec.json.encode(event) if event else "", f"sent:{task}"),
            *(part for pair in changes.items() for part in pair),
        ):
            return result
    raise StoreError(f"too many experts are at work on {name} at once; try again")

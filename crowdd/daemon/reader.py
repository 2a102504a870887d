"""Read the input of all a process's projects at once, and wait when there is none."""

import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager

from crowdd.daemon.runner import ProjectRunner
from crowdd.daemon.states import State
from crowdd.store.batches import lone_answers
from crowdd.store.connection import Entry, Server

BUSY_SECONDS = 1.0  # A project counts as busy this long after its last input.
# While some projects are busy, the idle ones are read only at this interval.
SWEEP_SECONDS_PER_PROJECT = 1e-4
ENTRIES_PER_PROJECT = 8_000
# A read of many streams takes so many in all. A project's turn then fetches the rest of its batch.
ENTRIES_PER_READ = 32_000
ENTRIES_IN_ALL = 200_000  # While the inboxes hold more, no entry is read ahead.
BYTES_PER_PROJECT = 16 * 2**20
_SHORT_SLEEP_SECONDS = 0.002


class InputReader:
    """runners is the loop's own mapping. on_error is told of a stream that cannot be read."""

    def __init__(
        self,
        server: Server,
        runners: Mapping[str, ProjectRunner],
        on_error: Callable[[str, Exception], None],
    ) -> None:
        self._server, self._runners, self._on_error = server, runners, on_error
        self._busy_until: dict[str, float] = {}
        self._sweep_at = 0.0
        self._n_holding = self._n_held = 0  # So many inboxes hold so many entries.

    def read_all_next(self) -> None:
        self._sweep_at = 0.0

    def read(self, return_by: float, skipped: Container[str]) -> int:
        """Fill the inboxes, waiting until other work is due. Returns the entries read."""
        now, runners = time.monotonic(), self._runners
        self._busy_until = {
            name: until
            for name, until in self._busy_until.items()
            if name in runners and (until > now or runners[name].inbox.entries)
        }
        held = [n for name in self._busy_until if (n := len(runners[name].inbox.entries))]
        self._n_holding, self._n_held = len(held), sum(held)
        sweep = now >= self._sweep_at or not self._busy_until
        chosen = runners.values() if sweep else [runners[name] for name in self._busy_until]
        by_stream = {
            runner.log.keys.input: runner
            for runner in chosen
            if runner.inbox.wants_entries and runner.log.name not in skipped
        }
        if sweep:
            self._sweep_at = now + SWEEP_SECONDS_PER_PROJECT * len(runners)
        else:
            return_by = min(return_by, self._sweep_at)
        if n_entries := self._fill_those_with_large_entries(by_stream, now):
            return_by = now
        wait = max(min([return_by, *(runner.due_at for runner in runners.values())]) - now, 0.0)
        can_block = wait >= 0.001 and self._server.can_block(len(by_stream))
        all_caught_up = all(runner.inbox.caught_up for runner in by_stream.values())
        block_ms = round(wait * 1000) if can_block and all_caught_up else 0
        n_entries += self._fill(by_stream, block_ms, now) if by_stream else 0
        if not n_entries and not can_block:
            time.sleep(self._time_to_sleep(wait if all_caught_up else 0.0, bool(by_stream)))
        return n_entries

    @contextmanager
    def reading_ahead(self, current: ProjectRunner, following: ProjectRunner) -> Iterator[None]:
        """During one project's turn, have Redis fetch a batch for the next, which is behind."""
        inbox, inboxes = following.inbox, {current.inbox, following.inbox}
        elsewhere = self._n_held - sum(len(each.entries) for each in inboxes)
        has_room = 0 < len(inbox.entries) <= ENTRIES_PER_PROJECT and self._n_held < ENTRIES_IN_ALL

        def receive(entries: list[Entry]) -> None:
            """Redis is then busy with the commit, so decoding takes no time of its own."""
            self._deliver(following, entries, ENTRIES_PER_PROJECT, time.monotonic())
            inbox.decoded = lone_answers(inbox.entries)

        if has_room and not inbox.most_entries:
            key = following.log.keys.input
            with self._server.read_meanwhile(key, inbox.cursor, ENTRIES_PER_PROJECT, receive):
                yield
        else:
            yield
        self._n_held = elsewhere + sum(len(each.entries) for each in inboxes)

    def _fill_those_with_large_entries(
        self, by_stream: dict[str, ProjectRunner], now: float
    ) -> int:
        """Read a few of their entries, and take those that had some out of by_stream."""
        limits = {key: n for key, runner in by_stream.items() if (n := runner.inbox.most_entries)}
        if not limits:
            return 0
        n_entries = self._fill(
            {key: by_stream[key] for key in limits}, 0, now, min(limits.values())
        )
        for key in limits:
            if by_stream[key].inbox.entries or by_stream[key].inbox.most_entries:
                del by_stream[key]
        return n_entries

    def _fill(
        self,
        by_stream: Mapping[str, ProjectRunner],
        block_ms: int,
        now: float,
        most: int = ENTRIES_PER_PROJECT,
    ) -> int:
        count = min(most, max(ENTRIES_PER_READ // (len(by_stream) + self._n_holding), 10))
        cursors = {key: runner.inbox.cursor for key, runner in by_stream.items()}
        found, n_entries = self._server.read(cursors, count, block_ms), 0
        for key, runner in by_stream.items():
            entries = found.get(key)
            if isinstance(entries, Exception):
                self._on_error(runner.log.name, entries)
            elif entries:
                self._deliver(runner, entries, count, now)
                n_entries += len(entries)
            else:
                runner.inbox.most_entries = None
                if not runner.inbox.caught_up:
                    runner.receive([], caught_up=True)
        return n_entries

    def _deliver(self, runner: ProjectRunner, entries: list[Entry], asked: int, now: float) -> None:
        runner.inbox.most_entries = _how_many_fit(entries)
        runner.receive(entries, caught_up=len(entries) < asked)
        self._busy_until[runner.log.name] = now + BUSY_SECONDS
        self._n_held += len(entries)

    def _time_to_sleep(self, wait: float, polled: bool) -> float:
        """How long to sleep when Redis cannot block, or has no stream to wait on."""
        if not wait:
            now = time.monotonic()
            due = [runner for runner in self._runners.values() if runner.due_at <= now]
            only_waiting = due and all(runner.state is State.AWAITING_STEP for runner in due)
            return _SHORT_SLEEP_SECONDS if only_waiting else 0.0
        idle = 0.05 + 10 * SWEEP_SECONDS_PER_PROJECT * len(self._runners)
        return min(wait, _SHORT_SLEEP_SECONDS if self._busy_until else idle) if polled else wait


def _how_many_fit(entries: Sequence[Entry]) -> int | None:
    """How many entries like these one read may take, or None if they are small. It samples them."""
    sample = entries[:: -(len(entries) // 16 + 1)]
    size = sum(len(value) for _, fields in sample for value in fields) // len(sample)
    return BYTES_PER_PROJECT // size + 1 if size * ENTRIES_PER_PROJECT > BYTES_PER_PROJECT else None

"""Slow work in a forked process, which has the project without copying it.

A serving process has one thread, so forking it is safe.
"""

import os
import pickle
import signal
import tempfile
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

from crowdd.daemon.health import describe_exit, die_with_parent, map_health
from crowdd.daemon.timing import Stopwatch, Timings
from crowdd.errors import CrowddError
from crowdd.learning import embeddings

MOST_CHANGE_BYTES = 2**21  # A copy that is further behind is quicker to fork anew.


class Outcome(NamedTuple):
    value: Any
    failure: str | None
    timings: Timings


class Job:
    """what names the work in a failure. Work that others do not wait for runs at low priority."""

    def __init__(
        self, what: str, work: Callable[[], Any], stopwatch: Stopwatch, seconds: int, urgent: bool
    ) -> None:
        self.what, self.started, self._seconds = what, time.monotonic(), seconds
        self.running = True  # It is until poll has given the outcome.
        self._has_process, self._repeats = True, 0
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it lives as the job does
        self._health = map_health()
        self._pid = os.fork()
        if self._pid == 0:
            self._run(work, stopwatch, urgent)

    def poll(self) -> Outcome | None:
        """The outcome if the job has ended. Do not call it again after that."""
        if (code := self._exit_code()) is None:
            return None
        self.running = False
        try:
            if self._has_outcome:
                outcome: Outcome = self._read()
                return outcome
        finally:
            self._close()
        who = self.what
        if self._health.in_call:
            who = f"{self._health.strategy.decode(errors='replace')}, in {self.what},"
        if code == -signal.SIGALRM:
            return Outcome(None, f"{who} did not end within {self._seconds} s", {})
        return Outcome(None, f"{who} {describe_exit(code)}", {})

    def cancel(self) -> None:
        if self._has_process:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self.running = self._has_process = False
        self._close()

    @property
    def _has_outcome(self) -> bool:
        return bool(self._health.passes > self._repeats)

    def _close(self) -> None:
        self._file.close()

    def _exit_code(self) -> int | None:
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        self._has_process = pid == 0
        return None if self._has_process else os.waitstatus_to_exitcode(status)

    def _read(self) -> Any:
        """What the other process wrote. Only these two have the file, so it can be trusted."""
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            return pickle.load(file)

    def _write(self, value: Any) -> None:
        with open(self._file.fileno(), "wb", closefd=False) as file:
            file.seek(0)
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)

    def _run(self, work: Callable[[], Any], stopwatch: Stopwatch, urgent: bool) -> None:
        status = 1
        try:
            die_with_parent()
            # The alarm's default action ends even a call that never returns to Python.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            if not urgent:
                os.nice(10)
            stopwatch.report_to(self._health)
            self._serve(work, stopwatch)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def _serve(self, work: Callable[[], Any], stopwatch: Stopwatch) -> None:
        signal.alarm(self._seconds)
        embeddings.stop_after(self._seconds / 2)
        try:
            outcome = Outcome(work(), None, stopwatch.take())
        except CrowddError as error:
            outcome = Outcome(None, str(error), {})
        except KeyboardInterrupt:
            outcome = Outcome(None, str(stopwatch.interrupted()), {})
        self._write(outcome)
        signal.alarm(0)
        self._health.passes += 1


class RepeatableJob(Job):
    """Its process stays when the work is done, and can do it again on a copy that has caught up.

    A fork stops a large serving process for milliseconds, and slows it until each page that it
    writes to has been copied. Work that comes again and again should pay that only once.
    """

    def __init__(
        self,
        what: str,
        work: Callable[[], Any],
        follow: Callable[[bytes], None],
        stopwatch: Stopwatch,
        seconds: int,
    ) -> None:
        self._follow, self.done_at = follow, 0.0
        self._changes: list[bytes] = []
        self._room = MOST_CHANGE_BYTES
        self._pipe = os.pipe()  # The process waits on it, and each byte starts the work again.
        super().__init__(what, work, stopwatch, seconds, urgent=False)

    @property
    def can_repeat(self) -> bool:
        return self._room > 0 and not self._file.closed

    @property
    def is_over(self) -> bool:
        """Whether its process has ended. Ask only when it is not running."""
        if self._has_process and self._exit_code() is not None:
            self._close()
        return not self._has_process

    def tell(self, change: bytes) -> None:
        """Keep something that the copy must follow before it works again."""
        self._room -= len(change)
        self._changes.append(change)

    def repeat(self) -> None:
        self._write(self._changes)
        self._changes, self._room = [], MOST_CHANGE_BYTES
        self.started, self.running = time.monotonic(), True
        self._repeats += 1
        os.write(self._pipe[1], b".")

    def poll(self) -> Outcome | None:
        if not self._has_outcome:
            return super().poll()
        self.running, self.done_at = False, time.monotonic()
        outcome: Outcome = self._read()
        return outcome

    def dismiss(self) -> None:
        """End the process without waiting, since a large one takes a while to go."""
        if self._has_process:
            os.kill(self._pid, signal.SIGKILL)
        self._close()

    def _close(self) -> None:
        for end in () if self._file.closed else self._pipe:
            os.close(end)
        self._changes = []
        super()._close()

    def _serve(self, work: Callable[[], Any], stopwatch: Stopwatch) -> None:
        def work_again() -> Any:
            for change in self._read():
                self._follow(change)
            return work()

        super()._serve(work, stopwatch)
        while os.read(self._pipe[0], 1):
            super()._serve(work_again, stopwatch)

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
        self._result = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the job
        self._health = map_health()
        self._pid = os.fork()
        if self._pid == 0:
            self._run(work, stopwatch, urgent)

    @property
    def running(self) -> bool:
        return not self._result.closed

    def poll(self) -> Outcome | None:
        """The outcome if the job has ended. Do not call it again after that."""
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        if pid == 0:
            return None
        with self._result:
            code = os.waitstatus_to_exitcode(status)
            if code == 0 and self._result.tell():
                self._result.seek(0)
                outcome: Outcome = pickle.load(self._result)  # Our own child wrote it.
                return outcome
        who = self.what
        if self._health.in_call:
            who = f"{self._health.strategy.decode(errors='replace')}, in {self.what},"
        if code == -signal.SIGALRM:
            return Outcome(None, f"{who} did not end within {self._seconds} s", {})
        return Outcome(None, f"{who} {describe_exit(code)}", {})

    def cancel(self) -> None:
        if self.running:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._result.close()

    def _run(self, work: Callable[[], Any], stopwatch: Stopwatch, urgent: bool) -> None:
        status = 1
        try:
            die_with_parent()
            # The alarm's default action ends even a call that never returns to Python.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(self._seconds)
            if not urgent:
                os.nice(10)
            stopwatch.report_to(self._health)
            try:
                outcome = Outcome(work(), None, stopwatch.take())
            except CrowddError as error:
                outcome = Outcome(None, str(error), {})
            except KeyboardInterrupt:
                outcome = Outcome(None, str(stopwatch.interrupted()), {})
            pickle.dump(outcome, self._result, pickle.HIGHEST_PROTOCOL)
            self._result.flush()
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

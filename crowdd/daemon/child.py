"""The supervisor's handle on a serving process, which it starts, watches and starts again."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import msgspec

from crowdd.daemon import logs
from crowdd.daemon.blame import CrashHistory
from crowdd.daemon.config import Assignment, Config
from crowdd.daemon.health import SharedHealth, describe_exit, map_health

# Stalls are counted in ticks, not read off a clock, so that a daemon that was frozen whole does
# not blame a strategy when it thaws.
TICK_SECONDS = 0.25
# These multiply the limit for a call, since both may import a large library.
PREPARE_PATIENCE = 6
LOAD_PATIENCE = 12
UNHEALTHY_SECONDS = 60.0  # A process that makes no progress for this long is restarted.
# An operator or the kernel may send these.
_STATUSES_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM)
_HEALTHY_AFTER_SECONDS = 10.0  # A process that has run this long is out of its crash loop.


class ServingProcess:
    """One serving process, and its successors. It starts at once, and serves once assigned."""

    process: "subprocess.Popen[bytes]"
    member: str
    _config: Config
    _progress: tuple[int, int]
    _stalled: float

    def __init__(self) -> None:
        self._shared = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the daemon
        self._shared.truncate(ctypes.sizeof(SharedHealth))
        self.health = map_health(self._shared.fileno())
        self.restarts = 0
        self._crashes = CrashHistory()
        self._restart_at: float | None = None
        self._crash_loop = ("", 0.0)  # Users are given this warning until this time.
        self._start()

    def assign(self, config: Config, member: str) -> None:
        self._config, self.member = config, member
        descriptor, crashes = self._shared.fileno(), self._crashes
        assignment = Assignment(
            config, member, os.getpid(), descriptor, crashes.projects, crashes.plugins
        )
        assert self.process.stdin
        # The assignment holds the password, which other users could read in the arguments.
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            stdin.write(msgspec.json.encode(assignment))

    def end_if_unassigned(self) -> None:
        if self.process.stdin and not self.process.stdin.closed:
            with self.process:
                self.process.kill()

    @property
    def alive(self) -> bool:
        return bool(self.health.passes)

    @property
    def crash_loop(self) -> str:
        """A warning while the process keeps dying and nothing is known to be the cause."""
        warning, until = self._crash_loop
        return warning if time.monotonic() < until else ""

    def watch(self) -> None:
        """Call it once a tick."""
        if self._restart_at is None:
            self._check()
        if self._restart_at is not None and time.monotonic() >= self._restart_at:
            self._restart_at = None
            self.restarts += 1
            self._start()
            self.assign(self._config, self.member)

    def _check(self) -> None:
        health = self.health
        progress = (health.passes, health.calls)
        self._stalled = self._stalled + TICK_SECONDS if progress == self._progress else 0.0
        self._progress = progress
        factor = LOAD_PATIENCE if health.plugin else PREPARE_PATIENCE if health.preparing else 1
        patience = factor * self._config.hang_seconds
        if (status := self.process.poll()) is not None:
            self._end(describe_exit(status), from_outside=status in _STATUSES_FROM_OUTSIDE)
        elif self._stalled >= 1 and self._is_stopped():
            self._end("had its process stopped by a signal", from_outside=True)
        elif health.in_call and self._stalled >= patience:
            self._end(f"did not return within {patience:g} s", from_outside=False)
        elif not health.in_call and self._stalled >= UNHEALTHY_SECONDS:
            self._end(f"made no progress for {UNHEALTHY_SECONDS:g} s", from_outside=True)

    def _is_stopped(self) -> bool:
        pid, status = os.waitpid(self.process.pid, os.WNOHANG | os.WUNTRACED)
        return pid != 0 and os.WIFSTOPPED(status)

    def _end(self, what: str, from_outside: bool) -> None:
        self.process.kill()
        self.process.wait()
        now, crashes = time.monotonic(), self._crashes
        if project := crashes.record(self.health, what, from_outside, now):
            logs.error("project halted", project=project, cause=crashes.projects[project].cause)
        self.health.clear_activity()
        delay = 0.0 if project else crashes.restart_delay(now)
        self._restart_at = now + delay
        if delay:
            warning = f"serving process {self.member} keeps dying (it {what}); see the daemon's log"
            self._crash_loop = (warning, self._restart_at + _HEALTHY_AFTER_SECONDS)
        logs.warning("restarting a serving process", member=self.member, cause=what, after=delay)

    def _start(self) -> None:
        self._progress, self._stalled = (0, 0), 0.0
        command, kept = [sys.executable, "-P", "-m", "crowdd.daemon.main"], [self._shared.fileno()]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=kept)

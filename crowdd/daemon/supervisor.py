"""The daemon's first process. It runs no plugin, so it can always restart one that hangs."""

import ctypes
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

import msgspec
import redis

from crowdd.daemon import logs
from crowdd.daemon.config import Assignment, Blame, Config
from crowdd.daemon.health import SharedHealth, map_health
from crowdd.errors import StoreError
from crowdd.store import members
from crowdd.store.connection import REDIS_ERRORS, Server
from crowdd.store.embedded import EmbeddedRedis

# Stalls are counted in ticks, not read off a clock, so that a daemon that was frozen whole does
# not blame a strategy when it thaws.
TICK_SECONDS = 0.25
BEAT_SECONDS = 0.5
PREPARE_PATIENCE = 6  # times the limit for a call: preparing may import a large library
UNHEALTHY_SECONDS = 60.0  # without progress: a process gives up its projects, and is restarted
FAILED_START_SECONDS = 2.0  # before a process that could not even start is tried again
STOP_SECONDS = 25.0


class ServingProcess:
    """One serving process, and its successors."""

    process: "subprocess.Popen[bytes]"
    _progress: tuple[int, int]
    _stalled: float

    def __init__(self, config: Config, member: str) -> None:
        self._config, self.member = config, member
        self._shared = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the daemon
        self._shared.truncate(ctypes.sizeof(SharedHealth))
        self.health = map_health(self._shared.fileno())
        self.restarts = 0
        self._start(None)

    @property
    def alive(self) -> bool:
        return bool(self.health.passes)

    def watch(self) -> None:
        health, config = self.health, self._config
        progress = (health.passes, health.calls)
        self._stalled = self._stalled + TICK_SECONDS if progress == self._progress else 0.0
        self._progress = progress
        patience = config.hang_seconds * (PREPARE_PATIENCE if health.preparing else 1)
        if (status := self.process.poll()) is not None:
            if not self.alive and self._stalled < FAILED_START_SECONDS:
                return
            # Those two signals come from outside, and are no fault of a strategy.
            crashed = health.in_call and status not in (-signal.SIGKILL, -signal.SIGTERM)
            self._restart(f"ended its process with status {status}", blame=crashed)
        elif self._stalled >= 1 and self._is_stopped():
            self._restart("was stopped by a signal", blame=False)
        elif health.in_call and self._stalled >= patience:
            self._restart(f"did not return within {patience:g} s", blame=True)
        elif not health.in_call and self._stalled >= UNHEALTHY_SECONDS:
            self._restart("made no progress", blame=False)

    def _is_stopped(self) -> bool:
        pid, status = os.waitpid(self.process.pid, os.WNOHANG | os.WUNTRACED)
        return pid != 0 and os.WIFSTOPPED(status)

    def _restart(self, what: str, blame: bool) -> None:
        self.process.kill()
        self.process.wait()
        health, culprit = self.health, None
        if blame:
            cause = f"{health.strategy.decode(errors='replace')} {what}"
            culprit = Blame(health.project.decode(), health.head.decode(), cause)
            logs.error("project halted", project=culprit.project, cause=cause)
        logs.warning("restarting a serving process", member=self.member, cause=what)
        self.restarts += 1
        self._start(culprit)

    def _start(self, blame: Blame | None) -> None:
        self.health.passes = self.health.in_call = self.health.redis_up = False
        self._progress, self._stalled = (0, 0), 0.0
        descriptor = self._shared.fileno()
        assignment = Assignment(self._config, self.member, os.getpid(), descriptor, blame)
        command = [sys.executable, "-P", "-m", "crowdd.daemon.loop"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[descriptor])
        assert self.process.stdin
        # Not in the arguments, where other users could read the password.
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            stdin.write(msgspec.json.encode(assignment))


class Supervisor:
    def __init__(self, config: Config, embedded: EmbeddedRedis | None = None) -> None:
        self._config, self._embedded = config, embedded
        self.server = Server(config.url)
        self.children: list[ServingProcess] = []
        self._stopping = False
        self._stopped = threading.Event()
        self._warned: list[str] | None = None

    def reaches_redis(self) -> bool:
        return bool(self.children) and all(child.health.redis_up for child in self.children)

    def is_healthy(self) -> bool:
        return self.reaches_redis() and not any(child.health.redis_full for child in self.children)

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT."""
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(self, "_stopping", True))
        if sys.platform != "linux":
            logs.warning(
                "the daemon is supported only on Linux: it forks for background work, which "
                "NumPy may not survive here; run it in a container",
                platform=sys.platform,
            )
        self._refuse_wrong_credentials()
        name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(2)}"
        self.children = [
            ServingProcess(self._config, f"{name}:{n}") for n in range(self._config.processes)
        ]
        logs.info("serving", redis=self.server.address, processes=len(self.children), daemon=name)
        # In a thread, since a Redis that does not answer must not delay the watch for hangs.
        beating = threading.Thread(target=self._beat, daemon=True)
        beating.start()
        try:
            while not self._stopping:
                for child in self.children:
                    child.watch()
                time.sleep(TICK_SECONDS)
        finally:
            self._stop(beating)

    def _refuse_wrong_credentials(self) -> None:
        """Waiting would not mend those."""
        with suppress(*REDIS_ERRORS):
            try:
                members.heartbeat(self.server)
            except (redis.AuthenticationError, redis.exceptions.NoPermissionError) as error:
                raise StoreError(self.server.describe(error)) from None

    def _beat(self) -> None:
        while True:
            try:
                members.heartbeat(
                    self.server, [child.member for child in self.children if child.alive]
                )
                if self.server.rewrite_log_after_restart():
                    logs.info("Redis has just started, and is rewriting its append-only file")
                if self._warned is None:
                    self._warned = self.server.warnings()
                    for warning in self._warned:
                        logs.warning(warning)
            except REDIS_ERRORS as error:  # the serving processes report it
                self._warned = None
                if isinstance(error, redis.ReadOnlyError):
                    self.server.close()
                self._revive_embedded()
            if self._stopped.wait(BEAT_SECONDS):
                return

    def _revive_embedded(self) -> None:
        try:
            if self._embedded and self._embedded.ensure_running():
                logs.warning("started the embedded Redis again")
        except StoreError as error:
            logs.error("cannot start the embedded Redis", cause=str(error))

    def _stop(self, beating: threading.Thread) -> None:
        for child in self.children:
            child.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self.children:
            hanging_after = time.monotonic() + self._config.hang_seconds
            while child.process.poll() is None:
                if time.monotonic() > (hanging_after if child.health.in_call else deadline):
                    child.process.kill()
                time.sleep(0.02)
        self._stopped.set()
        beating.join(timeout=2)
        with suppress(*REDIS_ERRORS):
            members.leave(self.server, [child.member for child in self.children])
        logs.info("stopped")

"""The daemon's first process. It runs no plugin, so it can always restart one that hangs."""

import itertools
import os
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import redis

from crowdd.daemon import logs
from crowdd.daemon.child import TICK_SECONDS, ServingProcess
from crowdd.daemon.config import Config
from crowdd.errors import StoreError
from crowdd.store import members
from crowdd.store.connection import REDIS_ERRORS, Server
from crowdd.store.embedded import EmbeddedRedis

HEARTBEAT_SECONDS = 0.5
_BEATS_PER_LOOK = 4
STOP_SECONDS = 25.0  # The serving processes have this long to write their snapshots.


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

    def run(self, started: Sequence[ServingProcess] = ()) -> None:
        """Serve until SIGTERM or SIGINT. The caller may have started the serving processes."""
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
        children = list(started) or [ServingProcess() for _ in range(self._config.processes)]
        for number, child in enumerate(children):
            child.assign(self._config, f"{name}:{number}")
        self.children = children
        logs.info("serving", redis=self.server.address, processes=len(self.children), daemon=name)
        # Heartbeats have a thread, so that a silent Redis cannot delay the watch for hangs.
        heartbeats = threading.Thread(target=self._send_heartbeats, daemon=True)
        heartbeats.start()
        try:
            while not self._stopping:
                for child in self.children:
                    child.watch()
                time.sleep(TICK_SECONDS)
        finally:
            self._stop(heartbeats)

    def _refuse_wrong_credentials(self) -> None:
        """Fail at once for a wrong user or password, which waiting would not mend."""
        with suppress(*REDIS_ERRORS):
            try:
                members.heartbeat(self.server)
            except (redis.AuthenticationError, redis.exceptions.NoPermissionError) as error:
                raise StoreError(self.server.describe(error)) from None

    def _send_heartbeats(self) -> None:
        for beat in itertools.count():
            try:
                members.heartbeat(
                    self.server, [child.member for child in self.children if child.alive]
                )
                for warning in filter(None, (child.crash_loop for child in self.children)):
                    members.report_crash_loop(self.server, warning)
                # A restart of Redis nearly always fails a heartbeat, which clears the warnings.
                may_be_new = self._warned is None or beat % _BEATS_PER_LOOK == 0
                if may_be_new and self.server.rewrite_log_after_restart():
                    logs.info("Redis has just started, and is rewriting its append-only file")
                if self._warned is None:
                    self._warned = self.server.warnings()
                    for warning in self._warned:
                        logs.warning(warning)
            except REDIS_ERRORS as error:  # The serving processes report it.
                self._warned = None
                if isinstance(error, redis.ReadOnlyError):
                    self.server.close()
                self._restart_embedded()
            if self._stopped.wait(HEARTBEAT_SECONDS):
                return

    def _restart_embedded(self) -> None:
        try:
            if self._embedded and self._embedded.ensure_running():
                logs.warning("started the embedded Redis again")
        except StoreError as error:
            logs.error("cannot start the embedded Redis", cause=str(error))

    def _stop(self, heartbeats: threading.Thread) -> None:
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
        heartbeats.join(timeout=2)
        with suppress(*REDIS_ERRORS):
            members.leave(self.server, [child.member for child in self.children])
        logs.info("stopped")

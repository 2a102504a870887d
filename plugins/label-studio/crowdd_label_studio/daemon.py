"""Reach crowdd, and run its daemon when no one else does."""

import os
import signal
import subprocess
import sys
import time
from functools import cached_property

from crowdd import Client, CrowddError, Status
from crowdd_label_studio.terminal import notice


class Daemon:
    def __init__(self, redis_url: str | None) -> None:
        self._url = redis_url
        self._child: subprocess.Popen[bytes] | None = None

    @cached_property
    def client(self) -> Client:
        return Client(self._url)

    def close(self) -> None:
        if self._child:
            self._child.communicate()
        if "client" in vars(self):
            self.client.close()

    def caught_up(self, project: str) -> Status:
        """The project's status, once all that was sent to it is processed."""
        while True:
            status = self.client.status(project)
            if status.halted:
                raise CrowddError(f"crowdd has halted project {project}: {status.halted}")
            if status.owner is None:
                self._serve()
            elif not status.lag:
                return status
            time.sleep(0.05)

    def _serve(self) -> None:
        if self._child is None:
            notice("No crowdd daemon is running, so this command runs one until it ends.")
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                env={**os.environ, "CROWDD_REDIS_URL": self._url or ""},
                start_new_session=True,
            )
        elif self._child.poll() is not None:
            raise CrowddError("the daemon that this command started has ended; try `crowdd serve`")


def _serve_until_input_closes() -> None:
    """Run `crowdd serve` for as long as the connector lives, even if that ends by SIGKILL."""
    command = [sys.executable, "-P", "-m", "crowdd", "serve", "--log-level", "warning"]
    signal.signal(signal.SIGCHLD, lambda *_: sys.exit())
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as daemon:
        sys.stdin.read()
        daemon.terminate()


if __name__ == "__main__":
    _serve_until_input_closes()

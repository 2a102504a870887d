"""Take a stored project at a limit through a daemon with the default options."""

import contextlib
import threading
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from benchmarks.scale_crowds import any_answer
from crowdd import Client, events, limits
from tests.servers import Daemon, free_port

PATIENCE = 1_200
_SIGNS_OF_FAILURE = ("halted", "restarting", "failed", "cannot")
HEADER = "| First answers, s | Refit, s | Two snapshots, s | Restart, s | Daemon, MB | Redis, MB |"


class Platform:
    """It reads every output, and fails as soon as the project halts or its process is replaced."""

    def __init__(self, client: Client, daemon: Daemon, port: int) -> None:
        self.client, self._daemon, self._port = client, daemon, port
        self._queries: list[events.Query] = []
        settings = client.settings("p")
        self._is_concept, self._says = settings.kind == "concept", any_answer(settings)

    def ask_and_answer(self, worker: str) -> None:
        """A task is reopened in case all are decided."""
        self._answer()  # Queries that are still out would fill the slots of push mode.
        if not self._is_concept:
            self.client.send("p", [events.TaskReopen("t0")])
        self.client.send("p", [events.WorkerReady(worker, count=limits.QUERIES_PER_REQUEST)])
        self.wait(lambda: bool(self._queries))
        self._answer()
        self.wait(lambda: not self.client.status("p").lag)

    def _answer(self) -> None:
        asked, self._queries = self._queries, []
        self.client.send("p", [events.Answer(q.task, q.worker, **self._says) for q in asked])

    def refit(self) -> None:
        """A truth calls for one at once, where answers would have to be a fifth of the project."""
        before = self.counter("refits")
        self.client.send("p", [{"type": "verification", "task": "t1", **self._says}])
        if self._is_concept:  # Its backend follows a truth exactly, with no refit.
            self.wait(lambda: not self.client.status("p").lag)
        else:
            self.wait(lambda: self.counter("refits") > before)

    def snapshots(self) -> None:
        """An erasure has both stored snapshots replaced."""
        before = self.counter("snapshots")
        self.client.send("p", [events.WorkerErase("w3")])
        self.wait(lambda: self.counter("snapshots") >= before + 2)

    def counter(self, name: str) -> float:
        with urllib.request.urlopen(f"http://127.0.0.1:{self._port}/metrics") as reply:
            lines = reply.read().decode().splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(f"crowdd_{name}_"))

    def wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while True:
            deliveries = self.client.read("p", "platform", count=10_000, wait=0.2)
            self.client.ack("p", "platform", deliveries)
            self._queries += [event for _, event in deliveries if type(event) is events.Query]
            refused = [event for _, event in deliveries if type(event) is events.Rejected]
            assert not refused, refused
            log = self._daemon.log
            assert not any(sign in log for sign in _SIGNS_OF_FAILURE), log
            if is_done():
                return
            assert time.monotonic() < deadline, f"timed out\n{log}"


class PeakMemory(threading.Thread):
    """Of all the daemon's processes together, with each shared page counted once."""

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon=True)
        self._served_by, self.megabytes, self.ended = daemon, 0.0, threading.Event()

    def run(self) -> None:
        while not self.ended.wait(1):
            with contextlib.suppress(OSError, IndexError):  # A process ended meanwhile.
                self.megabytes = max(self.megabytes, _megabytes(self._served_by.process.pid))


def _megabytes(pid: int) -> float:
    process = Path(f"/proc/{pid}")
    own = int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024 / 1e6
    children = (process / f"task/{pid}/children").read_text().split()
    return own + sum(_megabytes(int(child)) for child in children)


def serve(url: str, log: Path) -> list[float]:
    """The seconds that each stage took, and the daemon's peak memory."""
    port, figures = free_port(), []

    def timed(stage: Callable[..., None], *arguments: str) -> None:
        started = time.monotonic()
        stage(*arguments)
        figures.append(time.monotonic() - started)

    with Client(url) as client, Daemon(url, log, "--metrics-port", port) as daemon:
        platform, memory = Platform(client, daemon, port), PeakMemory(daemon)
        memory.start()
        stored = client.status("p").spent
        timed(platform.ask_and_answer, "w0")
        timed(platform.refit)
        timed(platform.snapshots)
        assert daemon.stop() == 0
        assert (spent := client.status("p").spent) > stored
        daemon.start()
        timed(platform.ask_and_answer, "w1")
        assert client.status("p").spent > spent
        memory.ended.set()
    return [*figures, memory.megabytes]

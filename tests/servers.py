"""Real Redis servers and daemons for tests and benchmarks, all on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def wait_until(condition, seconds=60.0, what="the condition"):
    """Poll until condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def server_program():
    """CROWDD_TEST_SERVER names another build to test against, such as Valkey or Redis 6.2."""
    program = os.environ.get("CROWDD_TEST_SERVER")
    program = program or shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs redis-server on PATH")
    return program


class RedisProcess:
    def __init__(self, folder, *flags, port=None, config=None):
        self.folder, self.port = Path(folder), port or free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.url = f"redis://127.0.0.1:{self.port}"
        self._command = [server_program(), *([config] if config else [])]
        self._command += ["--bind", "127.0.0.1", "--port", self.port, "--dir", self.folder]
        self._command += ["--logfile", "redis.log", *(flags or ["--save", ""])]
        self.client = redis.Redis(
            "127.0.0.1", self.port, protocol=2, retry=Retry(NoBackoff(), 0), socket_timeout=30
        )
        self.start()

    def start(self):
        self.process = subprocess.Popen([str(part) for part in self._command])
        wait_until(self._answers, what="Redis to start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "redis.log").read_text()
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


class Daemon:
    """`crowdd serve` in a process group of its own."""

    command = "serve"

    def __init__(self, url, log, *flags, env=None):
        self._command = [sys.executable, "-m", "crowdd", self.command, *map(str, flags)]
        self._env = {**os.environ, "CROWDD_REDIS_URL": url or "", **(env or {})}
        self._log = Path(log)
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stderr=log, stdout=log, env=self._env, start_new_session=True
            )

    @property
    def log(self):
        return self._log.read_text()

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()

    def stop(self):
        """SIGTERM, and the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()


def plugin_on_path(folder, name, source):
    """Write a plugin with a real entry point, and return the environment that finds it."""
    info = Path(folder) / f"{name}-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[crowdd]\n{name} = {name}\n")
    (info.parent / f"{name}.py").write_text(source)
    return {"PYTHONPATH": str(folder)}


def outputs_of(client, project, kind, count=1):
    """Read and acknowledge outputs until count of this kind have come. Returns all that came."""
    seen = []

    def enough():
        deliveries = client.read(project, "tests", wait=0.2)
        client.ack(project, "tests", deliveries)
        seen.extend(delivery.event for delivery in deliveries)
        return sum(isinstance(event, kind) for event in seen) >= count

    wait_until(enough, what=f"{count} {kind}")
    return seen


def caught_up(client, project):
    """The status, once the project's input is processed."""
    return wait_until(lambda: (status := client.status(project)).lag == 0 and status, what="lag 0")

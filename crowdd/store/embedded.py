"""The private Redis that is used when no URL is given.

Whoever needs it starts it, and the last to leave stops it. Each user holds a shared lock.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs
import redis

from crowdd.errors import StoreError
from crowdd.store.connection import Server

HOW_TO_INSTALL = (
    "install one (`apt install redis-server`, `brew install valkey` or "
    "`conda install -c conda-forge valkey-server`)"
)
_SOCKET_PATH_BYTES = 100  # The kernel's limit is a little over this.
_START_SECONDS = 10.0

if sys.platform != "win32":
    import fcntl


def server_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def default_folder() -> Path:
    return Path(os.environ.get("CROWDD_DATA_DIR") or platformdirs.user_data_dir("crowdd"))


@contextmanager
def reach(url: str | None) -> Iterator[Server]:
    """The Redis at url, or at CROWDD_REDIS_URL, or else the embedded one."""
    with ExitStack() as stack:
        url = url or os.environ.get("CROWDD_REDIS_URL")
        url = url or stack.enter_context(closing(EmbeddedRedis())).url
        yield stack.enter_context(closing(Server(url)))


class EmbeddedRedis:
    """The server runs from when this is made until it is closed."""

    def __init__(self, folder: Path | None = None) -> None:
        if sys.platform == "win32":
            raise StoreError("on Windows, give a Redis URL with --redis or CROWDD_REDIS_URL")
        self.folder = (folder or default_folder()).absolute()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._users = (self.folder / "users.lock").open("w")
        except OSError as error:
            raise StoreError(f"cannot keep data in {self.folder}: {error.strerror}") from None
        with self._start_lock():
            fcntl.flock(self._users, fcntl.LOCK_SH)
            self._socket = self._socket_path()
        self.url = f"unix://{quote(str(self._socket))}"
        self._server = Server(self.url)
        try:
            self.ensure_running()
        except BaseException:
            self._users.close()
            raise

    def ensure_running(self) -> bool:
        """Start the server if it is not there, and say whether that was needed."""
        with self._start_lock():
            if self._is_running():
                return False
            self._start()
            return True

    def close(self) -> None:
        if self._users.closed:
            return
        with self._start_lock(), self._users, suppress(BlockingIOError, redis.RedisError):
            fcntl.flock(self._users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._server.client.shutdown()
        self._server.close()

    def _start(self) -> None:
        if (program := server_program()) is None:
            raise StoreError(
                "there is no redis-server or valkey-server on PATH; "
                f"{HOW_TO_INSTALL}, or give --redis URL"
            )
        log = self.folder / "redis.log"
        settings = {
            "port": 0,
            "unixsocket": self._socket,
            "unixsocketperm": 700,
            "dir": self.folder,
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "daemonize": "yes",
            "pidfile": self.folder / "redis.pid",
            "logfile": log,
            "loglevel": "warning",
        }
        flags = [part for name, value in settings.items() for part in (f"--{name}", str(value))]
        started = subprocess.run([program, *flags], capture_output=True, stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_running():
            if started.returncode or time.monotonic() > deadline:
                detail = started.stderr.decode(errors="replace").strip() or f"see {log}"
                raise StoreError(f"{program} did not start: {detail}")
            time.sleep(0.01)

    def _is_running(self) -> bool:
        """Whether a server is there. One that is loading its data is waited for."""
        while True:
            try:
                self._server.client.ping()
            except redis.BusyLoadingError:
                time.sleep(0.05)
            except redis.ConnectionError:
                return False
            except redis.RedisError:
                # It is slow or failing, but a second server would share its files.
                return True
            else:
                return True

    def _socket_path(self) -> Path:
        """redis.sock in the folder. If that path is too long, it is a link to a short one."""
        usual = self.folder / "redis.sock"
        if len(bytes(usual)) <= _SOCKET_PATH_BYTES:
            return usual
        home = usual.readlink().parent if usual.is_symlink() else None
        if home is None or not home.is_dir() or home.stat().st_uid != os.getuid():
            usual.unlink(missing_ok=True)
            usual.symlink_to(Path(tempfile.mkdtemp(prefix="crowdd-")) / "redis.sock")
        return usual.readlink()

    @contextmanager
    def _start_lock(self) -> Iterator[None]:
        with (self.folder / "start.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

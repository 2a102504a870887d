"""Read a stored project through a copy that follows its journal, so that it is loaded once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from crowdd.engine.views.reader import Reader
from crowdd.registry import Registry
from crowdd.store.connection import Server
from crowdd.store.log import ProjectLog

KEPT_PROJECTS = 4  # Each copy is as large as the daemon's, so only those read last are kept.


class Follower:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._copies: dict[str, tuple[ProjectLog, Reader]] = {}  # The one read last comes last.
        self._lock = threading.Lock()

    @contextmanager
    def reading(self, name: str, registry: Registry) -> Iterator[Reader]:
        """The project as of its last commit. Threads take turns."""
        with self._lock:
            with self._server.plain_errors():
                self._copies[name] = _, reader = self._up_to_date(name, registry)
            if len(self._copies) > KEPT_PROJECTS:
                del self._copies[next(iter(self._copies))]
            yield reader

    def _up_to_date(self, name: str, registry: Registry) -> tuple[ProjectLog, Reader]:
        # The copy is taken out first, so that an error cannot leave it half updated.
        log, reader = self._copies.pop(name, (None, None))
        if log and reader and reader.project.registry is registry and log.follow(reader.project):
            return log, reader
        log = ProjectLog(self._server, name)
        return log, Reader(log.load(registry))

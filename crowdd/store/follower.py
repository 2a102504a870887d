"""Read a stored project through a copy that follows its journal, so that it is loaded once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from crowdd.engine.views.reader import Reader
from crowdd.registry import Registry
from crowdd.store.connection import Server
from crowdd.store.log import ProjectLog

KEPT_PROJECTS = 4  # Each copy is as large as the daemon's, so only those read last are kept.


class Copy:
    """One thread at a time may use it."""

    def __init__(self, server: Server, name: str) -> None:
        self.log = ProjectLog(server, name)
        self.reader: Reader | None = None

    def up_to_date(self, registry: Registry) -> Reader:
        """The project as of its last commit."""
        # The reader is taken out first, so that an error cannot leave it half updated.
        reader, self.reader = self.reader, None
        with self.log.server.plain_errors():
            if not (
                reader and reader.project.registry is registry and self.log.follow(reader.project)
            ):
                reader = None  # The old copy is let go before the new one takes as much again.
                self.log = ProjectLog(self.log.server, self.log.name)
                reader = Reader(self.log.load(registry))
        self.reader = reader
        return reader


class Follower:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._copies: dict[str, Copy] = {}  # The one read last comes last.
        self._lock = threading.Lock()

    @contextmanager
    def reading(self, name: str, registry: Registry) -> Iterator[Reader]:
        """The project as of its last commit. Threads take turns."""
        with self._lock:
            copy = self._copies.pop(name, None) or Copy(self._server, name)
            reader = copy.up_to_date(registry)
            self._copies[name] = copy
            if len(self._copies) > KEPT_PROJECTS:
                del self._copies[next(iter(self._copies))]
            yield reader

"""After a worker.erase, replace all that Redis holds of the project from before it."""

from crowdd.engine.ledger.erasures import Erasures
from crowdd.store import erasure, scripts
from crowdd.store.log import ProjectLog


class Purge:
    """Every piece can be done again, so a daemon that takes over simply starts anew.

    The id is in the kept rejects, in the last entry read, and in both snapshots and the journal
    that goes with them.
    """

    def __init__(self, log: ProjectLog, erasures: Erasures) -> None:
        self._log, self._erasures = log, erasures
        # How many erasures the older and the newer snapshot are known to include.
        self._in_snapshots = (log.erased, log.erased)
        self._in_upload = log.erased
        self._started = log.erased
        self._cursor_at_start = log.cursor

    @property
    def is_due(self) -> bool:
        return self._erasures.requested > self._log.erased

    @property
    def wants_snapshot(self) -> bool:
        return self._erasures.requested > self._in_snapshots[0]

    def start(self) -> None:
        """Call it before any snapshot: once the journal is gone, so are the names."""
        if names := self._erasures.names_to_remove:
            erasure.clean_rejects(self._log, names)
            self._erasures.forget_names()
        if self._erasures.requested > self._started:
            # The last entry that was read stays in the input, so an empty one must follow it.
            self._log.server.run(scripts.ADD_INPUT, self._log.keys.fixed, b"[]")
            self._started, self._cursor_at_start = self._erasures.requested, self._log.cursor

    def note_upload(self) -> None:
        self._in_upload = self._erasures.requested

    def note_switch(self) -> None:
        self._in_snapshots = (self._in_snapshots[1], self._in_upload)

    def finish(self) -> None:
        """Say that the erasures are done, if they are. No snapshot may be on its way."""
        log = self._log
        if self.is_due and not self.wants_snapshot and log.cursor != self._cursor_at_start:
            erasure.drop_unused_snapshots(log)
            log.tidy()
            log.mark_erased(self._started)

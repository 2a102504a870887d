"""The workers of a project, and what is known of them from outside it."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdd import events, limits
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.part import checks, handles
from crowdd.engine.ledger.roster import Roster
from crowdd.engine.ledger.rules import Rules
from crowdd.errors import InputError, quoted, suggestion


class Workers(Roster):
    name = "workers"

    def __init__(self, rules: Rules, changes: Changes) -> None:
        super().__init__()
        self._rules, self._changes = rules, changes
        self.excluded = self.column("excluded", self, np.bool_)
        self.erased = self.column("erased", self, np.bool_)
        self.record_answers = self.column("record_answers", self, np.float64)
        self.record_accuracy = self.column("record_accuracy", self, np.float64)
        self.types: dict[int, dict[str, float]] = {}
        self.n_excluded = self.n_erased = 0

    @property
    def most(self) -> int:
        return limits.WORKERS

    def set_excluded(self, worker: int, excluded: bool) -> None:
        self.n_excluded += excluded - self.excluded.cells[worker]
        self.excluded.cells[worker] = excluded
        self._changes.note_workers()

    def erase(self, worker: int) -> str:
        """Give a worker a name that follows only from how many were erased, and return it."""
        if not self.erased.cells[worker]:
            self.erased.cells[worker] = True
            self.n_erased += 1
            names = (f"erased-{number}" for number in itertools.count(self.n_erased))
            name = next(name for name in names if name not in self.index)
            del self.index[self.names[worker]]
            self.names[worker], self.index[name] = name, worker
            self._changes.note_workers()
        return self.names[worker]

    @checks(events.WorkerAdd)
    def _check_prior(self, event: events.WorkerAdd) -> None:
        if event.types is not None:
            known = self._rules.settings.all_expert_types
            for name in event.types:
                if name not in known:
                    raise InputError(f"no expert type {quoted(name)}; {suggestion(name, known)}")
            if not any(event.types.values()):
                raise InputError("types must give some expert type a probability above 0")
        self._rules.kind.check_worker(event)

    @handles(events.WorkerAdd)
    def _take_prior(self, event: events.WorkerAdd, now: float) -> None:
        worker = self.admit(event.worker)
        if event.record is not None:
            self.record_answers.cells[worker] = event.record.answers
            self.record_accuracy.cells[worker] = event.record.accuracy
        if event.types is not None:
            self.types[worker] = event.types
        if event.record is not None or event.types is not None:
            self._changes.count()
            self._changes.mark_as_truth()

    @handles(events.WorkerReady, events.WorkerExclude, events.WorkerRestore)
    def _named(
        self, event: events.WorkerReady | events.WorkerExclude | events.WorkerRestore, now: float
    ) -> None:
        self.admit(event.worker)

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "types": list(self.types.items())}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.types = dict(state["types"])
        self.n_excluded = int(self.excluded.values.sum())
        self.n_erased = int(self.erased.values.sum())

    def _added(self, row: int) -> None:
        self._changes.note_workers()

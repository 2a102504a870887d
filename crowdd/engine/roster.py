"""The tasks and the workers of a project."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

import numpy as np

from crowdd import events
from crowdd.engine.tables import Column, Table

STATUSES: tuple[events.Status, ...] = get_args(events.Status)
OPEN, DECIDED, VERIFIED, UNRESOLVED = range(4)
REASONS: tuple[events.StopReason, ...] = get_args(events.StopReason)
BY_CONFIDENCE, BY_VERIFICATION, BY_MAXIMUM, BY_BUDGET, BY_NO_WORKERS = range(5)


class Names(Sequence[str]):
    """A list of names that strategies cannot change."""

    def __init__(self, names: list[str]) -> None:
        self._names = names

    def __getitem__(self, position: Any) -> Any:
        return self._names[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _Roster(Table):
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.index: dict[str, int] = {}
        self.votes = Column(self, np.int32)
        self.in_flight = Column(self, np.int32)

    def add(self, name: str) -> int:
        row = self.index[name] = self.append()
        self.names.append(name)
        return row

    def name_all(self, names: Sequence[str]) -> None:
        """Fill an empty roster."""
        self.grow_to(len(names))
        self.names = list(names)
        self.index = dict(zip(names, range(len(names)), strict=True))

    def ranks(self) -> Any:
        """Each row's place when the names are sorted."""
        ranks = np.empty(self.size, np.int64)
        ranks[sorted(range(self.size), key=self.names.__getitem__)] = np.arange(self.size)
        return ranks

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "names": self.names}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.name_all(state["names"])
        super().restore(state)


class Tasks(_Roster):
    """A task is present unless it was removed, or all that told of it has been retracted."""

    def __init__(self) -> None:
        super().__init__()
        self.present = Column(self, np.bool_)
        self.declared = Column(self, np.bool_)
        self.removed = Column(self, np.bool_)
        self.standing = Column(self, np.int32)  # votes, those of excluded workers included
        self.changed_at = Column(self, np.int64)  # the ledger's version at its last change
        self.least = Column(self, np.int32)  # answers that a task.reopen asked for
        self.pool = Column(self, np.int32, -1)  # how many workers may be asked; -1 for all
        self.reached = Column(self, np.int32)  # how many of those have had the task
        self.skipped = Column(self, np.bool_)
        self.truth = Column(self, np.int32, -1)
        self.verified = Column(self, np.int32, -1)  # the truth, while the task is present
        self.unverifiable = Column(self, np.bool_)

        # The last published decision.
        self.status = Column(self, np.int8)
        self.label = Column(self, np.int32, -1)
        self.reason = Column(self, np.int8)
        self.confidence = Column(self, np.float64)
        self.threshold = Column(self, np.float64)
        self.decided_at = Column(self, np.float64)
        self.decided_on = Column(self, np.int32)  # votes
        self.rule = Column(self, np.int32)  # its place in Ledger.rules

        self.by_status = [0] * len(STATUSES)  # present tasks only

    @property
    def count(self) -> int:
        return sum(self.by_status)

    def open_mask(self) -> Any:
        return self.present.values & (self.status.values == OPEN)

    def set_status(self, task: int, status: int) -> None:
        if self.present.cells[task]:
            self.by_status[self.status.cells[task]] -= 1
            self.by_status[status] += 1
        self.status.cells[task] = status

    def review_presence(self, task: int) -> bool:
        """Bring present up to date, and say whether the task has just appeared."""
        known = self.declared.cells[task] or self.standing.cells[task] > 0
        present = known and not self.removed.cells[task]
        self.verified.cells[task] = self.truth.cells[task] if present else -1
        if present == self.present.cells[task]:
            return False
        self.present.cells[task] = present
        self.by_status[self.status.cells[task]] += 1 if present else -1
        return bool(present)

    def make_present(self, tasks: Any) -> None:
        """For absent tasks that have just got a vote."""
        self.present.values[tasks] = True
        self.verified.values[tasks] = self.truth.values[tasks]
        for status, count in enumerate(np.bincount(self.status.values[tasks]).tolist()):
            self.by_status[status] += count

    def recount(self) -> None:
        statuses = self.status.values[self.present.values]
        self.by_status = np.bincount(statuses, minlength=len(STATUSES)).tolist()

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.recount()


class Workers(_Roster):
    def __init__(self) -> None:
        super().__init__()
        self.excluded = Column(self, np.bool_)
        self.record_answers = Column(self, np.float64)
        self.record_accuracy = Column(self, np.float64)
        self.types: dict[int, dict[str, float]] = {}
        self.n_excluded = 0

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "types": list(self.types.items())}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.types = dict(state["types"])
        self.n_excluded = int(self.excluded.values.sum())

"""What tasks and workers have in common: a name for each row, and a limit to their number."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from crowdd.engine.ledger.part import Part
from crowdd.engine.ledger.tables import Table
from crowdd.errors import InputError


def check_limit(what: str, count: int, most: int) -> None:
    if count > most:
        raise InputError(f"this project may hold {most:,} {what} at most; start another")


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


class Roster(Part, Table, ABC):
    def __init__(self) -> None:
        Part.__init__(self)
        Table.__init__(self)
        self.names: list[str] = []
        self.index: dict[str, int] = {}

    @property
    @abstractmethod
    def most(self) -> int:
        """How many rows there may be."""

    @abstractmethod
    def _added(self, row: int) -> None:
        """Tell the other parts of a new row."""

    def check_names(self, names: Iterable[str]) -> None:
        """Raise InputError unless all of these that are new could be added."""
        if new := [name for name in dict.fromkeys(names) if name not in self.index]:
            self._check_new(new)

    def admit(self, name: str) -> int:
        """The row of a name, which is added if it is new. Raises InputError."""
        if (row := self.index.get(name)) is None:
            self._check_new([name])
            row = self._add(name)
        return row

    def add_names(self, names: Sequence[str]) -> None:
        """Add new names at once. The caller has checked them, and notes the change."""
        self.index.update(zip(names, range(self.size, self.size + len(names)), strict=True))
        self.names += names
        self.grow_to(len(self.names))

    def ranks(self) -> Any:
        """Each row's place when the names are sorted."""
        ranks = np.empty(self.size, np.int64)
        ranks[sorted(range(self.size), key=self.names.__getitem__)] = np.arange(self.size)
        return ranks

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "names": self.names}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.add_names(state["names"])
        super().restore(state)

    def _check_new(self, names: list[str]) -> None:
        check_limit(self.name, self.size + len(names), self.most)

    def _add(self, name: str) -> int:
        row = self.index[name] = self.append()
        self.names.append(name)
        self._added(row)
        return row


def admit_pair(tasks: Roster, workers: Roster, task: str, worker: str) -> tuple[int, int]:
    """The rows of a task and a worker. If either is refused, neither is added."""
    task_row, worker_row = tasks.index.get(task), workers.index.get(worker)
    if task_row is None or worker_row is None:
        tasks.check_names([task])
        workers.check_names([worker])
        return tasks.admit(task), workers.admit(worker)
    return task_row, worker_row

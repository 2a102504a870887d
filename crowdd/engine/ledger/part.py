"""A part of the ledger: some state, the events that change it, and its stored form."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, TypeVar

from numpy.typing import DTypeLike

from crowdd.engine.ledger.tables import Column, Table

Method = TypeVar("Method", bound=Callable[..., None])


def handles(*kinds: type) -> Callable[[Method], Method]:
    """Mark a method that is called with each accepted or published event of these kinds, and now.

    Only the first part to handle an event may refuse it, and only before it changes anything.
    """
    return _marker("handles", kinds)


def handles_runs(*kinds: type) -> Callable[[Method], Method]:
    """As handles, for records that come by the thousand. The method is given a list of them."""
    return _marker("handles_runs", kinds)


def checks(*kinds: type) -> Callable[[Method], Method]:
    """Mark a method that may refuse an event with InputError, before any part handles it."""
    return _marker("checks", kinds)


def _marker(role: str, kinds: tuple[type, ...]) -> Callable[[Method], Method]:
    def mark(method: Method) -> Method:
        vars(method)[role] = kinds
        return method

    return mark


class Part:
    """Only a part's own methods change its state. It is given the earlier parts that it reads.

    The names in its dump are the stored format, whatever its attributes are called.
    """

    name: ClassVar[str]  # Its key in a snapshot.

    def __init__(self) -> None:
        self._stored_columns: dict[str, Column] = {}

    def column(self, name: str, table: Table, dtype: DTypeLike, fill: float = 0) -> Column:
        """A column that grows with a table, and is stored with this part under the name."""
        column = self._stored_columns[name] = Column(table, dtype, fill)
        return column

    def dump(self) -> dict[str, Any]:
        """Plain values and arrays, which may share memory with the part."""
        return {name: column.values for name, column in self._stored_columns.items()}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take what dump gave. A column that the stored project lacks keeps its fill."""
        for name, column in self._stored_columns.items():
            if name in state:
                if len(state[name]) != len(column.values):
                    raise ValueError(f"the column {name} of {self.name} has the wrong length")
                column.values[:] = state[name]

    def restore_default(self) -> None:
        """Called in place of restore if the stored project is older than this part."""

    def marked(self, role: str) -> Iterator[tuple[type, Callable[..., None]]]:
        """Each kind of event that the part has marked for this role, with the method."""
        part: type = type(self)
        return ((kind, getattr(self, name)) for kind, name in _marked_names(part, role))


@cache
def _marked_names(part: type, role: str) -> list[tuple[type, str]]:
    members = [item for cls in part.__mro__[:-1] for item in vars(cls).items()]
    return [(kind, name) for name, member in members for kind in getattr(member, role, ())]

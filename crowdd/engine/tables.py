"""Growing numpy columns that are also quick to reach one cell at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


class Column:
    """One value a row. cells is a memoryview, several times as fast as numpy for one cell."""

    __slots__ = ("_buffer", "_fill", "_read_only", "_table", "cells")
    cells: Any

    def __init__(self, table: "Table", dtype: DTypeLike, fill: float = 0) -> None:
        self._table = table
        self._fill = fill
        self._buffer: NDArray[Any] = np.empty(0, dtype)
        self.reserve(0)

    @property
    def values(self) -> NDArray[Any]:
        return self._buffer[: self._table.size]

    @property
    def view(self) -> NDArray[Any]:
        """The values, read-only."""
        return self._read_only[: self._table.size]

    def reserve(self, capacity: int) -> None:
        # Zeros take no memory until they are written.
        buffer = np.zeros(capacity, self._buffer.dtype)
        if self._fill:
            buffer[:] = self._fill
        buffer[: self._table.size] = self.values
        self._buffer = buffer
        self._read_only = read_only(buffer)
        self.cells = buffer.data


class Table:
    """Columns of equal length, which a subclass declares as attributes."""

    def __init__(self) -> None:
        self.size = 0
        self._capacity = 0

    def append(self) -> int:
        row = self.size
        if row == self._capacity:
            self._reserve(max(64, row + row // 2))
        self.size = row + 1
        return row

    def grow_to(self, size: int) -> None:
        if size > self._capacity:
            self._reserve(size + size // 4 + 64)
        self.size = size

    def dump(self) -> dict[str, Any]:
        return {"size": self.size, **{name: c.values for name, c in self._columns().items()}}

    def restore(self, state: Mapping[str, Any]) -> None:
        if any(len(state[name]) != state["size"] for name in self._columns()):
            raise ValueError("the columns differ in length")
        self.grow_to(state["size"])
        for name, column in self._columns().items():
            column.values[:] = state[name]

    def _reserve(self, capacity: int) -> None:
        for column in self._columns().values():
            column.reserve(capacity)
        self._capacity = capacity

    def _columns(self) -> dict[str, Column]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Column)}

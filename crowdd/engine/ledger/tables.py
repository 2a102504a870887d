"""Growing numpy columns that are also quick to reach one cell at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from crowdd.arrays import read_only


class Column:
    """One value a row. cells is a memoryview, several times as fast as numpy for one cell."""

    __slots__ = ("_buffer", "_fill", "_read_only", "_table", "cells")
    cells: Any

    def __init__(self, table: "Table", dtype: DTypeLike, fill: float = 0) -> None:
        self._table = table
        self._fill = fill
        self._buffer: NDArray[Any] = np.full(table.size, fill, dtype)
        self.reserve(table.capacity)
        table.columns.append(self)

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
    """Rows that are only ever added. Any part of the ledger may keep a column on any table."""

    def __init__(self) -> None:
        self.size = 0
        self.capacity = 0
        self.columns: list[Column] = []
        self.after_growth: list[Callable[[], None]] = []

    def append(self) -> int:
        row = self.size
        self.grow_to(row + 1)
        return row

    def grow_to(self, size: int) -> None:
        if size > self.capacity:
            self.capacity = size + size // 4 + 64
            for column in self.columns:
                column.reserve(self.capacity)
        self.size = size
        for callback in self.after_growth:
            callback()

"""A table of text in which each column holds its distinct values once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from crowdd.errors import InputError, quoted, suggestion
from crowdd.files.text import column_key, tidy
from crowdd.plugin import BoolArray, IntArray

Place = Callable[[str], str]  # where a value first stands in its file


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds values[codes[i]]. Work is done once a value, not once a row."""

    name: str
    values: list[str]
    codes: IntArray

    @classmethod
    def of(cls, name: str, cells: Sequence[str]) -> "Column":
        builder = ColumnBuilder()
        builder.extend(cells, len(cells))
        return builder.column(name)

    def cells(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def mapped(self, change: Callable[[str], str]) -> "Column":
        """The column with each value changed. Values that become equal are merged."""
        changed = list(map(change, self.values))
        if changed == self.values:
            return self
        merged = Column.of(self.name, changed)
        return Column(self.name, merged.values, merged.codes[self.codes])

    def where(self, test: Callable[[str], object]) -> BoolArray:
        """(rows,): whose value passes the test."""
        return np.array([bool(test(value)) for value in self.values], dtype=bool)[self.codes]

    def holds_its_name(self) -> BoolArray:
        """(rows,): where the header comes again, as it does in files that were joined."""
        name = self.name.lower()
        return self.where(lambda value: value.lower() == name)

    def take(self, rows: BoolArray | IntArray) -> "Column":
        """Those rows, with only the values that they hold, in the order of first appearance."""
        codes = self.codes[rows]
        first = np.full(len(self.values), len(codes))
        np.minimum.at(first, codes, np.arange(len(codes)))
        order = np.argsort(first)[: np.count_nonzero(first < len(codes))]
        renumbered = np.zeros(len(self.values), dtype=np.int32)
        renumbered[order] = np.arange(len(order))
        return Column(self.name, [self.values[code] for code in order.tolist()], renumbered[codes])

    def is_unique(self) -> bool:
        """Whether no value but the blank comes twice."""
        return all(count < 2 or not tidy(value) for value, count in self.counts().items())

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes, minlength=len(self.values))
        return dict(zip(self.values, counts.tolist(), strict=True))


class ColumnBuilder:
    """Gathers a column chunk by chunk, so that a file is never held as rows."""

    def __init__(self, blank_rows: int = 0) -> None:
        self._codes: defaultdict[str, int] = defaultdict(count().__next__)
        self._chunks: list[IntArray] = []
        self.extend([""] * blank_rows, blank_rows)

    def extend(self, cells: Iterable[str], size: int) -> None:
        self._chunks.append(np.fromiter(map(self._codes.__getitem__, cells), np.int32, size))

    def column(self, name: str) -> Column:
        return Column(name, list(self._codes), np.concatenate(self._chunks))


@dataclass(frozen=True, eq=False)
class Table:
    """The rows below a header. rows holds their numbers as a spreadsheet or an editor shows them.

    header names every column of the file, and columns holds those that were read.
    """

    source: str
    header: list[str]
    columns: list[Column]
    rows: IntArray
    unit: str = "row"
    header_row: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, index: int) -> str:
        """Where a row is, as a message begins."""
        return f"{self.source}, {self.unit} {self.rows[index]}"

    def placer(self, column: Column, rows: IntArray) -> Place:
        """For a column whose cells come from these rows."""

        def place(value: str) -> str:
            first = np.argmax(column.codes == column.values.index(value))
            return f"{self.source}, {self.unit} {rows[first]}"

        return place

    @cached_property
    def _by_key(self) -> dict[str, list[Column]]:
        by_key: dict[str, list[Column]] = {}
        for column in self.columns:
            by_key.setdefault(column_key(column.name), []).append(column)
        return by_key

    def find(self, *names: str) -> Column | None:
        """The column with the first of these names that the table has."""
        for name in names:
            found = self._by_key.get(column_key(name), [])
            if len(found) > 1:
                found = [each for each in found if each.name == name] or found
            if len(found) > 1:
                raise InputError(f"{self.source}: {len(found)} columns are called {quoted(name)}")
            if found:
                return found[0]
        return None

    def named(self, name: str) -> Column:
        """The column of this name, which the table must have."""
        if column := self.find(name):
            return column
        hint = suggestion(name, filter(None, self.header))
        raise InputError(f"{self.source} has no column {quoted(name)}; {hint}")

    def blank(self) -> BoolArray:
        """(rows,): those with nothing in any column that was read."""
        blank = np.ones(len(self), dtype=bool)
        for column in self.columns:
            if blank.any():
                blank &= ~column.where(tidy)
        return blank

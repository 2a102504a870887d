"""A table of text in which each column holds its distinct values once."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.errors import InputError, quoted, suggestion
from crowdd.files.cells import cell_text
from crowdd.files.text import column_key, tidy
from crowdd.plugin import BoolArray, IntArray

Place = Callable[[str], str]  # where a value first stands in its file
Record = dict[str, Any]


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

    @classmethod
    def of_values(cls, name: str, values: Sequence[Any], codes: IntArray) -> "Column":
        """Row i holds values[codes[i]] as text. The values may be of any type, and may repeat."""
        texts = cls.of(name, list(map(cell_text, values)))
        return cls(name, texts.values, texts.codes[codes])

    @classmethod
    def stacked(cls, name: str, columns: Sequence["Column"]) -> "Column":
        """The rows of one column after those of another."""
        texts = cls.of(name, [value for column in columns for value in column.values])
        starts = np.cumsum([0, *(len(column.values) for column in columns)])
        codes = [column.codes + start for column, start in zip(columns, starts, strict=False)]
        return cls(name, texts.values, texts.codes[np.concatenate(codes)])

    @classmethod
    def joined(cls, columns: Sequence["Column"], *, skip_blanks: bool = False) -> "Column":
        """One id from several columns, such as "doc-1 | 4". A very long one is shortened."""
        codes = np.zeros(len(columns[0].codes), dtype=np.int64)
        for column in columns:
            _, first, codes = np.unique(
                codes * len(column.values) + column.codes, return_index=True, return_inverse=True
            )
        parts = zip(*(column.take(first).mapped(tidy).cells() for column in columns), strict=True)
        kept = (
            list(filter(None, each)) if skip_blanks or not any(each) else each for each in parts
        )
        names = [_shortened(" | ".join(each)) for each in kept]
        return cls.of_values(" | ".join(column.name for column in columns), names, codes)

    @classmethod
    def constant(cls, name: str, value: str, rows: int) -> "Column":
        return cls(name, [value], np.zeros(rows, dtype=np.int32))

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
        return np.fromiter(map(bool, map(test, self.values)), bool, len(self.values))[self.codes]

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

    def is_empty(self) -> bool:
        return not any(map(tidy, self.values))

    def varies_within(self, group: "Column") -> bool:
        """Whether two rows of one group hold different values. Blanks do not count."""
        column = self.mapped(tidy)
        filled = column.where(bool) & group.where(tidy)
        last = np.zeros(len(group.values), dtype=column.codes.dtype)
        last[group.codes[filled]] = column.codes[filled]
        return bool((last[group.codes] != column.codes)[filled].any())

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes, minlength=len(self.values))
        return dict(zip(self.values, counts.tolist(), strict=True))


def _shortened(name: str) -> str:
    if len(name) <= limits.NAME_LENGTH:
        return name
    return f"{name[:200]}...{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def distinct_values(cells: Sequence[Any]) -> tuple[list[Any], IntArray]:
    """Values of any type, and each cell's index into them. Lists and the like become text."""
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(index.__getitem__, cells), np.int32, len(cells))
    except TypeError:
        return distinct_values(list(map(cell_text, cells)))
    return list(index), codes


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

    header names every column of the file, and columns holds those that were read. key is the
    column of the keys, if the file was one JSON object. If the file is one of several, owner is
    its name as a worker.
    """

    source: str
    header: list[str]
    columns: list[Column]
    rows: IntArray
    unit: str = "row"
    header_row: int = 0
    key: Column | None = None
    owner: str | None = None
    _indices: IntArray | None = None  # of the rows, in the table that these were taken from

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, index: int) -> str:
        """Where a row is, as a message begins."""
        return f"{self.source}, {self.name_row(index)}"

    def name_row(self, index: int) -> str:
        return f"{self.unit} {self.rows[index]}"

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

    def joined(self, names: Sequence[str]) -> Column:
        """The column of this name or, for several, one id made of them all."""
        columns = list(map(self.named, names))
        return columns[0] if len(columns) == 1 else Column.joined(columns)

    def with_columns(self, columns: Sequence[Column]) -> "Table":
        """The same rows with other columns."""
        key = self.key if self.key in columns else None
        return replace(self, header=[each.name for each in columns], columns=[*columns], key=key)

    def take(self, rows: BoolArray | IntArray) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        key = self.key and columns[self.columns.index(self.key)]
        indices = (np.arange(len(self)) if self._indices is None else self._indices)[rows]
        return replace(self, columns=columns, rows=self.rows[rows], key=key, _indices=indices)

    def counted_rows(self) -> Column:
        """Ids for rows that have none: the file's rows counted from 0, whichever were taken."""
        indices = np.arange(len(self)) if self._indices is None else self._indices
        return Column.of("", list(map(str, indices.tolist())))

    def with_header_as_row(self) -> "Table":
        """For a table whose first row is data. The columns are called 0, 1, 2 and so on."""
        columns = [
            Column.stacked(str(index), [Column.constant("", column.name, 1), column])
            for index, column in enumerate(self.columns)
        ]
        rows = np.insert(self.rows, 0, self.header_row)
        indices = None if self._indices is None else np.insert(self._indices + 1, 0, 0)
        return replace(self.with_columns(columns), rows=rows, header_row=0, _indices=indices)

    def expanded(self, records: Iterable[tuple[int, Record]]) -> "Table":
        """A row for each (index of a row here, object), for answers that are nested in a cell.

        Its columns are the objects' fields, and then those of this table with other names.
        """
        inner = table_of_records(self.source, iter(records), self.unit)
        outer = self.take(inner.rows)
        taken = set(map(column_key, inner.header))
        inherited = [each for each in outer.columns if column_key(each.name) not in taken]
        return outer.with_columns([*inner.columns, *inherited])

    def blank(self) -> BoolArray:
        """(rows,): those with nothing in any column that was read."""
        blank = np.ones(len(self), dtype=bool)
        for column in sorted(self.columns, key=lambda each: len(each.values)):
            if blank.any():
                blank &= ~column.where(tidy)
        return blank


def table_of_records(source: str, records: Iterator[tuple[int, Record]], unit: str) -> Table:
    """A table with a row for each (number, object), and a column for each field of any of them."""
    builders: dict[str, ColumnBuilder] = {}
    numbers: list[int] = []
    while chunk := list(islice(records, 500)):
        for name in dict.fromkeys(chain.from_iterable(record for _, record in chunk)):
            if name not in builders:
                builders[name] = ColumnBuilder(len(numbers))
        if len(builders) * (len(numbers) + len(chunk)) > 4 * limits.ANSWERS:
            raise InputError(f"{source} has too many records, or too many different fields")
        for name, builder in builders.items():
            builder.extend([cell_text(record.get(name)) for _, record in chunk], len(chunk))
        numbers.extend(number for number, _ in chunk)
    columns = [builder.column(name) for name, builder in builders.items()]
    for column in columns:
        if re.search(r"[\ud800-\udfff]", "".join(column.values)):
            column.values[:] = [v.encode(errors="backslashreplace").decode() for v in column.values]
    return Table(source, list(builders), columns, np.array(numbers, dtype=np.int64), unit)

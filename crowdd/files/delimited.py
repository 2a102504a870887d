"""From the lines of a CSV or TSV file to its rows, and from rows to columns."""

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, filterfalse, islice, repeat
from operator import itemgetter

import numpy as np

from crowdd import limits
from crowdd.errors import InputError
from crowdd.files.table import Column, ColumnBuilder
from crowdd.files.text import tidy, unguarded
from crowdd.plugin import IntArray

CHUNK_ROWS = 500  # larger chunks of rows outlive the garbage collector's young generation

Row = list[str]
Wanted = bool | Callable[[str], str]  # whether to keep a column, or what to keep of each cell


def split(source: str, lines: Iterable[str], separator: str, before: int = 0) -> Iterator[Row]:
    """before is the number of the file's lines above these."""
    last_line: deque[str] = deque(maxlen=1)
    lines = filterfalse(last_line.append, lines)
    # Strict, or one stray quote would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    ended = 0
    while True:
        try:
            for row in reader:
                ended = reader.line_num
                yield row
            return
        except csv.Error as error:
            if separator != "\t" or reader.line_num > ended + 1:
                raise InputError(
                    f"{source}, line {before + ended + 1}: a quoted field does not end as it "
                    f'should ({error}); a quote inside quotes is written ""'
                ) from None
        # Plain TSV has no quoting, so a text in it may well begin with a quote.
        ended = reader.line_num
        yield last_line[0].rstrip("\r\n").split("\t")


class Body:
    """Gathers the rows below a header, the first of which has the number first."""

    def __init__(self, source: str, header: Row, keep: Sequence[Wanted], first: int) -> None:
        self._source, self._header, self._keep = source, header, keep
        self._builders = {index: ColumnBuilder() for index, wanted in enumerate(keep) if wanted}
        self._first = self._next = first
        self._empty_lines: list[int] = []

    def add_rows(self, rows: Iterator[Row]) -> None:
        width = len(self._header)
        while chunk := list(islice(rows, CHUNK_ROWS)):
            if set(map(len, chunk)) != {width}:
                for number, row in enumerate(chunk, self._next):
                    self._square(row, number)
            self._add({i: map(itemgetter(i), chunk) for i in self._builders}, len(chunk))

    def add_lines(self, blocks: Iterator[list[str]], separator: str) -> None:
        """Blocks of lines, above which the file has no quote, so that each line was a row."""
        width = len(self._header)
        for lines in blocks:
            text = "".join(lines)
            if '"' in text:
                rest = chain(lines, chain.from_iterable(blocks))
                self.add_rows(split(self._source, rest, separator, self._next - 1))
                return
            # One split of a whole block takes a third of the time that a row at a time does.
            text = text.replace("\r\n", "\n").removesuffix("\n").replace("\n", separator)
            is_even = set(map(str.count, lines, repeat(separator))) == {width - 1}
            if (
                is_even
                and width > 1
                and "\r" not in text
                and f"{separator} " not in separator + text
            ):
                cells = text.split(separator)
                self._add({i: cells[i::width] for i in self._builders}, len(lines))
            else:
                self.add_rows(split(self._source, lines, separator, self._next - 1))

    def columns(self) -> tuple[list[Column], IntArray]:
        """The columns that were wanted, and the number of each row."""
        columns = [each.column(self._header[index]) for index, each in self._builders.items()]
        columns = [c.mapped(unguarded) if "'" in "".join(c.values) else c for c in columns]
        numbers = np.arange(self._first, self._next)
        if not self._empty_lines:
            return columns, numbers
        kept = np.delete(np.arange(len(numbers)), self._empty_lines)
        return [column.take(kept) for column in columns], numbers[kept]

    def _add(self, cells: dict[int, Iterable[str]], rows: int) -> None:
        for index, builder in self._builders.items():
            condense = self._keep[index]
            builder.extend(
                map(condense, cells[index]) if callable(condense) else cells[index], rows
            )
        self._next += rows
        if self._next - self._first > limits.ANSWERS:
            raise InputError(f"{self._source} has more than {limits.ANSWERS:,} rows")

    def _square(self, row: Row, number: int) -> None:
        width = len(self._header)
        # The fence that closes a table copied from Markdown is no row either.
        if len(row) < 2 and "".join(row).strip() in ("", "```"):
            self._empty_lines.append(number - self._first)
        if any(map(tidy, row[width:])):
            raise InputError(
                f"{self._source}, row {number}: {len(row)} fields, where the header has {width}; "
                "put a value that holds the separator in quotes"
            )
        row.extend([""] * (width - len(row)))

"""From a CSV, TSV, xlsx, JSON, JSON Lines or Parquet file to a table, whatever it is about."""

import csv
import io
import re
import sys
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from crowdd.errors import InputError, one_of, quoted, suggestion
from crowdd.files.delimited import Body, Row, Wanted, split
from crowdd.files.json_records import json_table
from crowdd.files.table import Table
from crowdd.files.text import column_key, tidy, unguarded

HEAD_ROWS = 100  # the header is looked for among these
BLOCK_CHARACTERS = 2**16
FIELD_CHARACTERS = 2**26

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[]{])')
_UNREADABLE = {
    b"\x1f\x8b": "is compressed; unpack it, or pipe it in and give - as the file",
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file; save it as xlsx or CSV",
}


@dataclass(frozen=True)
class Reader:
    """Reads a table whose header is the row with the most of known_names.

    wanted(header) says of each column whether to keep it. progress hears how much is read, of what.
    header names the columns of a file that has no header.
    """

    known_names: Collection[str]
    encoding: str | None = None
    sheet: str | None = None
    wanted: Callable[[Row], Sequence[Wanted]] | None = None
    progress: Callable[[float, float], None] | None = None
    encoding_flag: str = "--encoding"
    header: Sequence[str] = ()

    def read(self, path: str | Path) -> Table:
        """The table in a file, or with "-" on standard input. Raises InputError."""
        piped = str(path) == "-"
        source = "standard input" if piped else str(path)
        try:
            with nullcontext(sys.stdin.buffer) if piped else Path(path).open("rb") as stream:
                return self._read(source, stream, 0 if piped else Path(path).stat().st_size)
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror or error}") from None
        except UnicodeError:
            raise InputError(
                f"{source} is not {self.encoding or 'UTF-8'} text; name its encoding with "
                f"{self.encoding_flag}, such as cp1252 or utf-16"
            ) from None

    def _read(self, source: str, stream: BinaryIO, size: int) -> Table:
        buffered = io.BufferedReader(stream)  # type: ignore[type-var]
        start = buffered.peek(4)[:4]
        for signature, problem in _UNREADABLE.items():
            if start.startswith(signature):
                raise InputError(f"{source} {problem}")
        if start == b"PK\x03\x04":
            return self._from_workbook(source, buffered.read())
        if start == b"PAR1":
            from crowdd.files.parquet import parquet_table

            self._refuse_header(source)
            return parquet_table(source, buffered.read(), lambda h: [*map(bool, self._wanted(h))])
        try:
            text = io.TextIOWrapper(buffered, self.encoding or "utf-8-sig", newline="")
        except LookupError:
            raise InputError(f"--encoding {quoted(str(self.encoding))} is unknown") from None
        with text:
            head = [line.removeprefix("\ufeff") for line in islice(text, 10 * HEAD_ROWS)]
            if head and "\0" in head[0][:2]:
                raise UnicodeError
            blocks = self._blocks(text, size)
            lines = chain(head, chain.from_iterable(blocks))
            named_json = source.lower().endswith((".json", ".jsonl", ".ndjson"))
            if named_json or _JSON_START.match("".join(line[:100] for line in head)):
                self._refuse_header(source)
                return json_table(source, lines, self.known_names)
            csv.field_size_limit(FIELD_CHARACTERS)
            separator = max(",\t;|", key=lambda each: self._fit(head, each))
            if any('"' in line for line in head):
                return self._from_rows(source, split(source, lines, separator))
            return self._from_rows(source, split(source, head, separator), blocks, separator)

    def _wanted(self, header: Row) -> Sequence[Wanted]:
        return self.wanted(header) if self.wanted else [True] * len(header)

    def _refuse_header(self, source: str) -> None:
        if self.header:
            raise InputError(
                f"{source} has names for its columns, so --header does not apply; "
                "say which is which with --task-column, --worker-column and --label-column"
            )

    def _blocks(self, text: io.TextIOWrapper, size: int) -> Iterator[list[str]]:
        done = 0
        while block := text.readlines(BLOCK_CHARACTERS):
            if self.progress and size:
                self.progress(done := done + BLOCK_CHARACTERS, size)
            yield block

    def _fit(self, lines: list[str], separator: str) -> tuple[int, int, int]:
        """How well a separator suits: by the names that it uncovers, then by even rows."""
        rows: list[Row] = []
        with suppress(csv.Error):
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows.extend(islice(reader, HEAD_ROWS))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, even_rows = widths.most_common(1)[0] if widths else (0, 0)
        names = max((self._names_in(row) for row in rows if len(row) > 1), default=0)
        return names, even_rows, width

    def _names_in(self, row: Row) -> int:
        return len({column_key(cell[:100]) for cell in row}.intersection(self.known_names))

    def _from_workbook(self, source: str, content: bytes) -> Table:
        from crowdd.files.workbook import sheets_of

        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "[Content_Types].xml" not in archive.namelist() and not source.endswith(".ods"):
                raise InputError(f"{source} is a zip archive; unpack it, and give the folder")
        sheets = sheets_of(source, content)
        if self.sheet is not None:
            if self.sheet not in sheets:
                hint = suggestion(self.sheet, sheets)
                raise InputError(f"{source} has no sheet {quoted(self.sheet)}; {hint}")
            return self._from_rows(f"{source}, sheet {quoted(self.sheet)}", sheets[self.sheet]())
        fits = {}
        for name, rows in sheets.items():
            head = [row for row in islice(rows(), HEAD_ROWS) if sum(map(bool, row)) > 1]
            fits[name] = (max(map(self._names_in, head), default=0), bool(head))
        best = [name for name, fit in fits.items() if fit == max(fits.values())]
        if len(best) > 1 and fits[best[0]][1]:
            raise InputError(f"{source} has several tables; choose with --sheet: {one_of(best)}")
        if sum(filled for _, filled in fits.values()) > 1:
            source += f", sheet {quoted(best[0])}"
        return self._from_rows(source, sheets[best[0]]() if best else iter([]))

    def _header_index(self, head: list[Row]) -> int:
        """The row with the most known names, or else the first that is not a title."""
        names = [self._names_in(row) for row in head]
        if max(names) > 1:
            return names.index(max(names))
        filled = [{i for i, cell in enumerate(row) if tidy(cell)} for row in head]
        used = set().union(*filled)
        seen = Counter(cell for row in head for cell in set(row))
        has_ids = len({row[0] for row in head if row}) == len(head) and len({*map(len, head)}) == 1
        for index, (row, cells) in enumerate(zip(head, filled, strict=True)):
            if cells and len(row) > 1:
                if all(seen[row[i]] > 1 for i in (has_ids and cells - {0}) or cells):
                    # There is no header, so empty rows above this one are data too.
                    return index if any(filled[:index]) else list(map(len, head)).index(len(row))
                if used - {0} <= cells or (len(used - cells) == 1 and len(cells) > 4):
                    return index
        return max(range(len(head)), key=lambda index: (names[index], len(filled[index])))

    def _from_rows(
        self,
        source: str,
        rows: Iterator[Row],
        more_lines: Iterable[list[str]] = (),
        separator: str = ",",
    ) -> Table:
        head = list(islice(rows, HEAD_ROWS))
        if not any(tidy(cell) for row in head for cell in row):
            where = f" in its first {HEAD_ROWS} rows" if len(head) == HEAD_ROWS else ""
            raise InputError(f"{source} is empty{where}")
        start = _first_full_row(head) if self.header else self._header_index(head)
        header = [tidy(unguarded(cell)) for cell in head[start]]
        if self.header:
            if self._names_in(header) > 1:
                self._refuse_header(source)
            if len(header) < len(self.header) or any(header[len(self.header) :]):
                raise InputError(
                    f"{source} has {len(header)} columns, and --header names {len(self.header)}"
                )
            header, start = list(self.header), start - 1
        body = Body(source, header, self._wanted(header), start + 2)
        body.add_rows(chain(head[start + 1 :], rows))
        body.add_lines(iter(more_lines), separator)
        columns, numbers = body.columns()
        return Table(source, header, columns, numbers, header_row=0 if self.header else start + 1)


def _first_full_row(head: list[Row]) -> int:
    """Where a table with no header starts: a title above it has one cell."""
    return next((i for i, row in enumerate(head) if sum(map(bool, map(tidy, row))) > 1), 0)


def read_table(path: str | Path, names: Sequence[str]) -> list[tuple[str, list[str]]]:
    """The named columns of a small table: for each row that is not blank, its place and cells.

    A place, such as "records.csv, row 3", is how a message about that row begins.
    """
    table = Reader({column_key(name) for name in names}).read(path)
    columns = [table.named(name).mapped(tidy).cells() for name in names]
    rows = enumerate(zip(*columns, strict=True))
    return [(table.place(index), list(cells)) for index, cells in rows if any(cells)]

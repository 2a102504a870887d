"""Writing files whole, and tables in which users' text stays text."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from crowdd.errors import InputError
from crowdd.files.text import guarded, visible

Cell = str | int | float | None

SHEET_ROWS = 1_048_576  # the most that a spreadsheet holds
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # any separator that a spreadsheet may split at
_NEEDS_CARE = re.compile(r'[",;\t\r\n]|\0[-=+@\'\s]')  # in cells that each follow a NUL
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")


@contextmanager
def whole_file(path: str | Path | None) -> Iterator[BinaryIO]:
    """A stream whose bytes replace the file at path only if the block ends without an error.

    None and "-" are standard output. Devices and pipes are written in place.
    """
    if path is None or str(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = Path(path)
    try:
        if _DESCRIPTOR.fullmatch(str(target)) or (target.exists() and not target.is_file()):
            with target.open("ab") as stream:
                yield stream
        else:
            with _replacing(target.resolve()) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".crowdd-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_table(
    path: str | Path | None, header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    """Write CSV, or by the path's suffix TSV, xlsx or Parquet. No cell is ever a formula."""
    suffix = Path(path or "").suffix.lower()
    with whole_file(path) as stream:
        if suffix == ".xlsx":
            _write_sheet(stream, header, list(islice(rows, SHEET_ROWS)))
        elif suffix == ".parquet":
            from crowdd.files.parquet import write_parquet

            write_parquet(stream, header, rows)
        else:
            _write_delimited(stream, chain([header], rows), "\t" if suffix == ".tsv" else ",")


def _write_delimited(stream: BinaryIO, rows: Iterator[Sequence[Cell]], separator: str) -> None:
    on_terminal = stream.isatty()
    while chunk := list(islice(rows, 500)):
        columns = map(_fields, zip(*chunk, strict=True))
        text = "\n".join(map(separator.join, zip(*columns, strict=True))) + "\n"
        stream.write((visible(text) if on_terminal else text).encode(errors="backslashreplace"))


def _fields(column: Sequence[Cell]) -> list[str]:
    distinct = set(column)
    texts = [cell for cell in distinct if isinstance(cell, str)]
    if len(texts) == len(distinct) and not _NEEDS_CARE.search("\0".join(["", *texts])):
        return list(map(str, column))
    written = {cell: _field(cell) for cell in distinct}
    return list(map(written.__getitem__, column))


def _field(cell: Cell) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    text = guarded(cell)
    # csv.writer leaves semicolons, tabs and lone carriage returns unquoted.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_sheet(stream: BinaryIO, header: Sequence[str], rows: list[Sequence[Cell]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(rows) >= SHEET_ROWS:
        raise InputError(f"a spreadsheet holds {SHEET_ROWS:,} rows at most; write CSV instead")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("crowdd")
    sheet.freeze_panes = "A2"

    def text_cell(text: str) -> object:
        cell = WriteOnlyCell(sheet, visible(guarded(text) if text[:1] == "'" else text))
        cell.data_type = "s"
        cell.number_format = "@"  # still text after someone edits it
        return cell

    for row in chain([header], rows):
        sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    workbook.save(stream)

"""Find the tasks, their text and their features in a table or an .npz file."""

import math
import re
import zipfile
import zlib
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from crowdd import limits
from crowdd.engine.ledger.content_log import Vectors
from crowdd.errors import InputError, one_of, quoted
from crowdd.files.delimited import Wanted
from crowdd.files.fields import GOLD, LABEL, TASK, WORKER, is_named
from crowdd.files.frame_table import FrameTable
from crowdd.files.reading import Reader
from crowdd.files.side_files import flagged_task
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key, counted, tidy

_TEXT = ("text", "content", "body", "sentence", "document", "review", "comment", "prompt")
_VECTOR = ("features", "embedding", "embeddings", "vector")
# A model that learned from one of these would be given the answer.
_ANSWERS = (*GOLD, *LABEL.tiers[0], "labels", "class", "target", "answer", *WORKER.tiers[0])
_INDEX = re.compile(r"|unnamed\d+|index")  # pandas writes its row numbers under these names.
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class FoundContent(NamedTuple):
    """A row for each of table's. features has NaN for an empty cell."""

    table: Table
    task: Column
    texts: list[str] | None
    features: Vectors | None
    feature_names: Sequence[str]
    description: str
    notices: list[str]


def from_npz(path: Path) -> FoundContent:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > 3 * limits.CONTENT_BYTES:
                raise InputError(f"{path} holds more than a project may take")
        with np.load(path, allow_pickle=False) as arrays:
            if not {"task", "features"} <= set(arrays):
                raise InputError(
                    f"{path} needs the arrays task and features, and has: {one_of(list(arrays))}"
                )
            tasks, features = arrays["task"], arrays["features"]
        names = [each.decode() if isinstance(each, bytes) else str(each) for each in tasks.flat]
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        advice = "; save the tasks with .astype(str)" if "allow_pickle" in str(error) else ""
        raise InputError(f"cannot read {path} as an .npz file: {error}{advice}") from None
    if features.ndim != 2 or features.dtype.kind not in "biuf" or len(features) != len(names):
        raise InputError(
            f"{path}: features must be numbers, with a row for each of the {len(names):,} tasks; "
            f"it is {features.dtype} with the shape {features.shape}"
        )
    task = Column.of("task", names)
    table = Table(str(path), ["task"], [task], np.arange(len(names)), unit="index")
    with np.errstate(over="ignore"):
        vectors = features.astype(np.float32, copy=False)
    width = vectors.shape[1]
    return FoundContent(table, task, None, vectors, _numbered(width), counted(width, "feature"), [])


def from_table(path: Path, encoding: str | None, task_columns: Sequence[str]) -> FoundContent:
    numbers = _Numbers(task_columns)
    table = Reader(numbers.named, encoding, wanted=numbers.wanted).read(path)
    return _found_in(table, numbers, task_columns)


def from_frame(frame: Any, task_columns: Sequence[str]) -> tuple[FoundContent, FrameTable]:
    numbers = _Numbers(task_columns)
    read = FrameTable(frame, "tasks", numbers.take_series)
    return _found_in(read.table, numbers, task_columns), read


def _found_in(table: Table, numbers: "_Numbers", task_columns: Sequence[str]) -> FoundContent:
    if task := flagged_task(table, task_columns):
        keys = [table.named(name) for name in task_columns]
    elif task := table.key or table.find(*TASK.names):
        keys = [task]
    else:
        raise InputError(
            f"{table.source} has no task column; it needs task,text, or task and a column for "
            f"each feature, and has: {one_of(filter(None, table.header))}"
        )
    others = [
        c for c in table.columns if c not in keys and not _INDEX.fullmatch(column_key(c.name))
    ]
    answers = [column for column in others if is_named(column, _ANSWERS)]
    usable = [column for column in others if column not in answers]
    text, vector = table.find(*_TEXT), table.find(*_VECTOR)
    if not (text or vector) and len(usable) == 1 and numbers.is_mostly_text(usable[0]):
        text = usable[0]
    features, names, parts = None, [], [f"text in {quoted(text.name)}"] if text else []
    if vector:
        features = _from_lists(table, vector)
        names, used = _numbered(features.shape[1]), [text, vector]
    elif text:
        used = [text]
    elif usable:
        check_width(table, len(usable))
        features = np.empty((len(table), len(usable)), np.float32)
        for place, column in enumerate(usable):
            features[:, place] = numbers.of(table, column)
        names, used = [f"column {quoted(column.name)}" for column in usable], list(usable)
    else:
        raise InputError(f"{table.source} has neither a text column nor columns of features")
    parts += [counted(len(names), "feature")] if names else []
    unused = [column.name for column in others if column not in set(used)]
    notices = [f"{table.source}: did not learn from {one_of(unused)}."] if unused else []
    description = ", ".join([f"task in {quoted(task.name)}", *parts])
    return FoundContent(
        table, task, text.cells() if text else None, features, names, description, notices
    )


class _Numbers:
    """Takes numbers out of the cells as a file is read. As text they would fill the memory."""

    _TAKEN = "\0"  # It stands in a cell whose number was taken.

    def __init__(self, task_columns: Sequence[str]) -> None:
        self.named = {*TASK.names, *_TEXT, *_VECTOR, *map(column_key, task_columns)}
        self._by_place: dict[int, array[float] | Vectors] = {}

    def wanted(self, header: list[str]) -> list[Wanted]:
        keys = list(map(column_key, header))
        others = [k for k in keys if not (k in self.named or k in _ANSWERS or _INDEX.fullmatch(k))]
        # A lone column may be text under any name, in which a number must stay as it is.
        may_be_text = len(others) == 1 or any(key in _TEXT for key in keys)
        return [may_be_text or key in self.named or self._taker(n) for n, key in enumerate(keys)]

    def take_series(self, place: int, name: str, series: Any) -> Column | None:
        """None unless a frame's series holds a feature as plain numbers."""
        if column_key(name) in self.named:
            return None
        values = np.asarray(series)
        if values.dtype.kind not in "biuf" or values.ndim > 1:
            return None
        with np.errstate(over="ignore"):
            self._by_place[place] = values.astype(np.float32)
        return Column.of_values(name, [self._TAKEN], np.zeros(len(values), np.int64))

    def is_mostly_text(self, column: Column) -> bool:
        is_text = column.where(lambda cell: cell != self._TAKEN and _number(cell) is None)
        return bool(2 * is_text.sum() > column.where(lambda c: c == self._TAKEN or tidy(c)).sum())

    def of(self, table: Table, column: Column) -> Vectors:
        """Raises InputError for a cell that is no number."""
        cells = [cell for cell in column.values if cell != self._TAKEN]
        place = table.placer(column, table.rows)
        for cell in cells:
            if _number(cell) is None:
                advice = "write it as a plain number, such as 1234.5"
                if self.is_mostly_text(column) and any(map(str.isalpha, cell)):
                    advice = "remove the column, or call it text to learn from it alone"
                raise InputError(
                    f"{place(cell)}: {quoted(cell)} in the column {quoted(column.name)} is not a "
                    f"number; {advice}"
                )
        with_comma = [cell for cell in cells if "," in cell]
        if with_comma and all(_THOUSANDS.fullmatch(tidy(cell)) for cell in with_comma):
            raise InputError(
                f"{place(with_comma[0])}: the comma in {quoted(with_comma[0])} may mark thousands "
                "or decimals; save the numbers with a decimal point and no separator"
            )
        by_code = [math.nan if cell == self._TAKEN else _number(cell) for cell in column.values]
        values = np.array(by_code)[column.codes]
        if (taken := column.where(self._TAKEN.__eq__)).any():
            values[taken] = self._by_place.pop(table.columns.index(column))
        with np.errstate(over="ignore"):
            return values.astype(np.float32)

    def _taker(self, place: int) -> Callable[[str], str]:
        self._by_place[place] = numbers = array("f")

        def take(cell: str) -> str:
            try:
                numbers.append(float(cell))
            except ValueError:
                return cell.replace(self._TAKEN, "")
            return self._TAKEN

        return take


def _number(cell: str) -> float | None:
    """NaN for an empty cell, and None for one that holds no number."""
    cell = tidy(cell)
    with suppress(ValueError):
        return float(cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell or "nan")
    return {"true": 1.0, "false": 0.0}.get(cell.lower())


def _from_lists(table: Table, column: Column) -> Vectors:
    place, rows = table.placer(column, table.rows), {}
    for code, cell in enumerate(column.values):
        if tidy(cell) and cell != column.name:
            try:
                with np.errstate(over="ignore"):
                    # A table of JSON keeps its numbers as text.
                    numbers = msgspec.json.decode(cell, type=list[float], strict=False)
                    rows[code] = np.array(numbers, np.float32)
            except msgspec.DecodeError:
                raise InputError(f"{place(cell)}: {quoted(cell)} is no list of numbers") from None
    width = len(next(iter(rows.values()), ()))
    check_width(table, width)
    by_code = np.full((len(column.values), width), np.nan, np.float32)
    for code, row in rows.items():
        if len(row) != width:
            raise InputError(
                f"{place(column.values[code])}: {counted(len(row), 'feature')}, where the first "
                f"task has {width:,}"
            )
        by_code[code] = row
    vectors: Vectors = by_code[column.codes]
    return vectors


def check_width(table: Table, width: int) -> None:
    if width > limits.VECTOR_LENGTH:
        raise InputError(
            f"{table.source} has {width:,} features; {limits.VECTOR_LENGTH:,} is the most"
        )


def _numbered(width: int) -> list[str]:
    return [f"feature {number}" for number in range(1, width + 1)]

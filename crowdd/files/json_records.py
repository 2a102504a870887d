"""JSON and JSON Lines as a table with a row for each object."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from crowdd.errors import InputError
from crowdd.files.cells import DECODER
from crowdd.files.fields import TASK
from crowdd.files.table import Record, Table, table_of_records
from crowdd.files.text import column_key

_SPACE = re.compile(r"\s*")
_MOST_CELLS_WITH_GAPS = 2_000_000  # past this, a column for each key would be mostly blanks


def json_table(source: str, lines: Iterable[str], known_names: Collection[str]) -> Table:
    """A file that is one object may wrap its records, hold its columns, or be keyed by task."""
    try:
        documents = _documents("".join(lines))
        head = list(islice(documents, 2))
        keyed = None
        if len(head) == 1 and isinstance(whole := head[0], dict):
            inner = _as_pandas_writes(whole, known_names) or _wrapped(whole)
            keyed = None if inner else _keyed(_unwrapped(whole), known_names)
            head = [inner or keyed or whole]
        table = table_of_records(source, _numbered(source, chain(head, documents)), "record")
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{source}: the JSON is nested too deeply") from None
    if not table.columns:
        raise InputError(f"{source} is empty: it has no records")
    return replace(table, key=table.columns[0]) if keyed else table


def _documents(text: str) -> Iterator[Any]:
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = DECODER.raw_decode(text, space.end())
        yield document


def _numbered(source: str, documents: Iterable[Any]) -> Iterator[tuple[int, Record]]:
    items = chain.from_iterable(each if isinstance(each, list) else [each] for each in documents)
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"{source}, record {number}: expected an object with named fields")
        yield number, item


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


def _wrapped(whole: Record) -> list[Record] | None:
    """The records of {"count": 2, "answers": [...]}."""
    lists = [each for each in whole.values() if _is_list_of_objects(each)]
    # A lone task of Label Studio has one such list too.
    is_task = "data" in whole and ("annotations" in whole or "completions" in whole)
    is_annotation = "result" in whole and "completed_by" in whole
    return lists[0] if len(lists) == 1 and not (is_task or is_annotation) else None


def _unwrapped(whole: Record) -> Record:
    """The inner object of {"version": 1, "data": {"t1": {...}, "t2": {...}}}."""
    inner = [each for each in whole.values() if isinstance(each, list | dict)]
    if len(inner) != 1 or not isinstance(inner[0], dict) or len(inner[0]) < 2:
        return whole
    return inner[0] if all(isinstance(each, list | dict) for each in inner[0].values()) else whole


def _as_pandas_writes(whole: Record, known_names: Collection[str]) -> list[Record] | None:
    """The records of a frame that was written by column, by row number, or split."""
    header, rows = whole.get("columns"), whole.get("data")
    if isinstance(header, list) and isinstance(rows, list):
        if all(isinstance(row, list) and len(row) == len(header) for row in rows):
            return [dict(zip(map(str, header), row, strict=True)) for row in rows]
        return None
    columns = list(whole.values())
    is_by_row = _is_list_of_objects(columns) and all(map(str.isdigit, whole))
    if is_by_row and any(
        column_key(name) in TASK.names[: -len(TASK.tiers[-1])] for name in columns[0]
    ):
        return columns
    if len(columns) < 2 or not any(column_key(name) in known_names for name in whole):
        return None
    if all(isinstance(each, dict) and each.keys() == columns[0].keys() for each in columns):
        columns = [[each[row] for row in columns[0]] for each in columns]
    if not all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
        return None
    return [dict(zip(whole, row, strict=True)) for row in zip(*columns, strict=True)]


def _keyed(whole: Record, known_names: Collection[str]) -> list[Record] | None:
    """The records of {"t1": ..., "t2": ...}, each beginning with its key."""
    values = [each for each in whole.values() if each is not None]
    if all(isinstance(each, dict) for each in values):
        names = set(chain.from_iterable(values))
        cells = len(names) * len(values)
        is_keyed_again = all(_is_list_of_objects([*each.values()]) for each in values if each)
        is_keyed_again &= not any(column_key(name) in known_names for name in names)
        if is_keyed_again or cells > max(_MOST_CELLS_WITH_GAPS, 10 * sum(map(len, values))):
            return [{"key": key, "votes": each} for key, each in whole.items()]
        name = "key"
        while name in names:
            name += "'"
        return [{name: key, **(each or {})} for key, each in whole.items()]
    if all(isinstance(each, list) for each in values):
        name = "votes" if any(len(each) > 1 for each in values) else "label"
        return [{"key": key, name: each} for key, each in whole.items()]
    is_flat = not any(isinstance(each, list | dict) for each in values)
    if is_flat and sum(column_key(name) in known_names for name in whole) < 2:
        return [{"key": key, "label": each} for key, each in whole.items()]
    return None

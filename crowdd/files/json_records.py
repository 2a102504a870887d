"""JSON and JSON Lines as a table with a row for each object."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.errors import InputError
from crowdd.files.table import ColumnBuilder, Table
from crowdd.files.text import column_key

Record = dict[str, Any]

# Numbers keep their spelling, so a long id loses no digit. NaN is how pandas writes a gap.
DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
_SPACE = re.compile(r"\s*")
_LABEL_STUDIO_FIELDS = ("completed_by", "was_cancelled", "ground_truth", "created_at", "updated_at")
QUESTION_PREFIX = "result."  # of the columns made from Label Studio's nested results


def json_table(source: str, lines: Iterable[str]) -> Table:
    try:
        return _table(source, _records(source, "".join(lines)))
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{source}: the JSON is nested too deeply") from None


def cell_text(value: Any) -> str:
    """A JSON value as a cell: text as it is, null as a blank, anything else as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _documents(text: str) -> Iterator[Any]:
    end = 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = DECODER.raw_decode(text, space.end())
        yield document


def _records(source: str, text: str) -> Iterator[tuple[int, Record]]:
    documents = _documents(text)
    head = list(islice(documents, 2))
    if len(head) == 1 and isinstance(head[0], dict) and "annotations" not in head[0]:
        lists = [each for each in head[0].values() if _is_list_of_objects(each)]
        head = lists if len(lists) == 1 else head  # such as {"answers": [...]}
    items = chain.from_iterable(
        each if isinstance(each, list) else [each] for each in chain(head, documents)
    )
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"{source}, record {number}: expected an object with named fields")
        annotations = item.get("annotations")
        if "data" in item and isinstance(annotations, list):
            if not all(map(_is_annotation, annotations)):
                raise InputError(f"{source}, record {number}: not a task as Label Studio writes it")
            yield from ((number, _annotation_row(item, each)) for each in annotations)
        else:
            yield number, item


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(x, dict) for x in value)


def _is_annotation(value: Any) -> bool:
    return isinstance(value, dict) and (
        not value.get("result") or _is_list_of_objects(value["result"])
    )


def _annotation_row(task: Record, annotation: Record) -> Record:
    """One annotation of Label Studio's full export, with a column for each question."""
    row: Record = {name: annotation.get(name) for name in _LABEL_STUDIO_FIELDS}
    row["id"] = task.get("id")
    for result in annotation.get("result") or []:
        if "from_name" in result:  # a relation between regions has none
            row.setdefault(f"{QUESTION_PREFIX}{result['from_name']}", []).append(
                result.get("value")
            )
    return row


def _table(source: str, records: Iterator[tuple[int, Record]]) -> Table:
    builders: dict[str, ColumnBuilder] = {}
    numbers: list[int] = []
    while chunk := list(islice(records, 500)):
        for name in dict.fromkeys(chain.from_iterable(record for _, record in chunk)):
            if name not in builders:
                builders[name] = ColumnBuilder(len(numbers))
        if len(builders) * (len(numbers) + len(chunk)) > 4 * limits.ANSWERS:
            raise InputError(f"{source} has too many records, or too many different fields")
        for name, builder in builders.items():
            cells = [record.get(name) for _, record in chunk]
            if column_key(name) in ("completedby", "annotator"):
                cells = [each.get("id") if isinstance(each, dict) else each for each in cells]
            builder.extend(map(cell_text, cells), len(chunk))
        numbers.extend(number for number, _ in chunk)
    if not numbers:
        raise InputError(f"{source} is empty: it has no records, or no annotations")
    columns = [builder.column(name) for name, builder in builders.items()]
    for column in columns:
        if re.search(r"[\ud800-\udfff]", "".join(column.values)):
            column.values[:] = [v.encode(errors="backslashreplace").decode() for v in column.values]
    return Table(source, list(builders), columns, np.array(numbers), unit="record")

"""Label Studio's full JSON export, old and new, and the annotations it writes to a storage."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from crowdd.errors import InputError
from crowdd.files.formats.label_studio_predictions import (
    COPIED,
    PREDICTIONS,
    held_by,
    take_predictions,
)
from crowdd.files.formats.label_studio_values import value_of
from crowdd.files.formats.shared.anonymous import make_anonymous
from crowdd.files.formats.shared.questions import marked_question, prefixed
from crowdd.formats import (
    LEVEL_SEPARATOR,
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    cell_text,
    is_true,
    parsed,
)

_RESULT = "result."
_DATA = "data."
_UPLOADED = re.compile(r"/data/upload/(\d+/)?([0-9a-f]{8}-)?")


class LabelStudio(FileFormat):
    name = "label-studio"
    task_column = "id"
    worker_column = "completed_by"
    time_columns = ("updated_at", "created_at")

    def recognises(self, table: Table, options: FileOptions) -> bool:
        if {"result", "completed_by", "task"} <= set(table.header):
            return True
        lists = "data" in table.header and table.find("annotations", "completions")
        if not lists:
            return False
        first: Any = next((each for each in map(parsed, lists.values) if each), [{}])
        annotation = first[0] if isinstance(first, list) else None
        return isinstance(annotation, dict) and (
            not annotation or bool({"result", "completed_by"} & annotation.keys())
        )

    def read(self, table: Table, options: FileOptions) -> Fields:
        with_data = bool(options.task_column or table.owner or options.kind == "pairwise")
        tasks, table = (
            table,
            table.with_columns([]).expanded(_annotations(table, with_data, options)),
        )
        if not len(table):
            raise InputError(f"{tasks.source} has no annotations")
        label, question = marked_question(table, options, prefixed(table, _RESULT), _RESULT)
        fields = self.fields(table, options, label, question)
        fields.description = "Label Studio export"
        fields.found_in["label"] = 'in "result"'
        fields.left_out["skipped"] = table.named("was_cancelled").where(is_true)
        if not options.ignore_predictions:
            take_predictions(fields, table, question, one_label)
        if not options.task_column:
            fields.content = shown(list(prefixed(table, _DATA).values())) if with_data else None
            if fields.task.is_empty():
                fields.task, fields.tasks_are_counted = table.counted_rows(), True
        imported = _were_imported(fields)
        if imported:
            fields.notices.append(
                "The annotations are marked ground_truth, as an import leaves them, so they were "
                "counted as votes. Give true labels with --gold."
            )
        elif not options.ignore_gold:
            fields.take_as_gold(table.named("ground_truth"))
        one_account = imported and len(fields.worker.values) == 1 and not fields.task.is_unique()
        if (fields.worker.is_empty() or one_account) and not options.worker_column:
            _name_workers_otherwise(fields)
        return fields


def _annotations(
    table: Table, with_data: bool, options: FileOptions
) -> Iterator[tuple[int, dict[str, Any]]]:
    """A row for each annotation, with a column for each question."""
    names = ("id", "data", "annotations", "completions", "task", "predictions")
    columns = [table.find(name) for name in names]
    blank = [""] * len(table)
    rows = zip(*(column.cells() if column else blank for column in columns), strict=True)
    for index, (task_id, data, annotations, completions, task, predictions) in enumerate(rows):
        listed = parsed(annotations or completions or "[]")
        if "result" in table.header:  # one annotation, which holds its task
            own = {each.name: each.values[each.codes[index]] for each in table.columns}
            listed = [{name: parsed(cell) or cell for name, cell in own.items()}]
            listed[0]["result"] = parsed(own["result"])
            holder = parsed(task) or {"id": task}
            task_id, data = holder.get("id"), cell_text(holder.get("data"))
            predictions = cell_text(holder.get("predictions"))
        if not isinstance(listed, list) or not all(map(_is_annotation, listed)):
            raise InputError(f"{table.place(index)}: not a task as Label Studio writes it")
        inputs = parsed(data) if with_data else None
        inputs = inputs if isinstance(inputs, dict) else {}
        about = inputs | {_DATA + name: each for name, each in inputs.items()} | {"id": task_id}
        about[PREDICTIONS] = held_by(predictions, listed)
        for place, annotation in enumerate(listed, 1):
            yield index, about | _row(annotation, options) | {"place": place}


def _is_annotation(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    result = value.get("result") or []
    return isinstance(result, list) and all(isinstance(each, dict) for each in result)


def _row(annotation: dict[str, Any], options: FileOptions) -> dict[str, Any]:
    row = {name: annotation.get(name) for name in ("ground_truth", "created_at", "updated_at")}
    row["was_cancelled"] = annotation.get("was_cancelled") or annotation.get("skipped")
    row["completed_by"] = person(annotation.get("completed_by"))
    # A person who accepts a prediction takes some time over it.
    is_copy = annotation.get("parent_prediction") and annotation.get("lead_time") is None
    row[COPIED] = "yes" if is_copy else ""
    values: dict[str, list[Any]] = {}
    for result in annotation.get("result") or []:
        if "from_name" in result:  # a relation between regions has none
            values.setdefault(f"{_RESULT}{result['from_name']}", []).append(result.get("value"))
    if options.has_values:
        return row | {name: value_of(each, options.kind) for name, each in values.items()}
    return row | {name: one_label(each) for name, each in values.items()}


def person(value: Any) -> Any:
    return value.get("id", value.get("email")) if isinstance(value, dict) else value


def one_label(values: list[Any]) -> Any:
    """The label of a Pairwise, a Taxonomy or nested Choices. Any other values stay as they are."""
    if len(values) != 1 or not isinstance(values[0], dict) or len(values[0]) != 1:
        return values
    [(control, chosen)] = values[0].items()
    if control == "selected":
        return chosen
    if control not in ("taxonomy", "choices") or not isinstance(chosen, list) or not chosen:
        return values
    paths = [each if isinstance(each, list) else [each] for each in chosen]
    deepest = max(paths, key=len)
    if all(path == deepest[: len(path)] for path in paths):  # the others are its parents
        return LEVEL_SEPARATOR.join(map(cell_text, deepest))
    return {"choices": chosen}


def shown(inputs: list[Column]) -> Column | None:
    """A task's data, less the project and the random prefix that an upload adds to a name."""
    inputs = sorted(inputs, key=lambda column: column.name)
    plain = [column.mapped(lambda cell: _UPLOADED.sub("", cell)) for column in inputs]
    return Column.joined(plain) if plain else None


def _were_imported(fields: Fields) -> bool:
    """A person can mark one annotation of a task as the truth, but an import marks them all."""
    voting = ~fields.left_out["skipped"] & fields.label.where(bool)
    flagged = fields.table.named("ground_truth").where(is_true) & voting
    per_task = np.bincount(fields.task.codes[flagged])
    several = np.count_nonzero(per_task > 1)
    are_most = several > 2 and 2 * several > np.count_nonzero(per_task)
    return bool(flagged.any() and (flagged[voting].all() or are_most))


def _name_workers_otherwise(fields: Fields) -> None:
    table = fields.table
    if table.owner and fields.task.is_unique():
        fields.worker = Column.constant("", table.owner, len(table))
        fields.found_in["worker"] = "by file name"
    else:
        make_anonymous(fields, np.array(list(map(int, table.named("place").cells()))))

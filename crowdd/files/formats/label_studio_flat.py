"""Label Studio's CSV, TSV and JSON_MIN exports, which do not tell questions from inputs."""

import shlex
from itertools import pairwise
from typing import Any

import numpy as np

from crowdd.errors import InputError, quoted
from crowdd.files.formats.label_studio import one_label, person, shown
from crowdd.files.formats.label_studio_values import value_of
from crowdd.files.formats.shared import names
from crowdd.files.formats.shared.questions import asked_for, is_input, unmarked_question
from crowdd.formats import (
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    cell_text,
    column_key,
    is_named,
    parsed,
    tidy,
)


class LabelStudioFlat(FileFormat):
    name = "label-studio-flat"
    marks = ("id", "annotator", "annotation_id", "lead_time")
    task_column = "id"
    worker_column = "annotator"
    time_columns = ("updated_at", "created_at")

    def read(self, table: Table, options: FileOptions) -> Fields:
        own = (*self.marks, *self.time_columns, *options.task_column, "agreement", "history")
        others = [c for c in table.columns if not is_named(c, tuple(map(column_key, own)))]
        task = table.joined(options.task_column or [self.task_column])
        named = asked_for(table, options)
        label = table.named(named) if named else None
        if not options.task_column:
            _refuse_overwritten_id(table, task, [each for each in others if each is not label])
        notices: list[str] = []
        if label is None:
            # A task that no one has annotated still has a row, which holds only its inputs.
            annotated = table.named("annotation_id").where(tidy)
            candidates = [each for each in others if each.take(~annotated).is_empty()]
            label = unmarked_question(table, task, candidates or others, notices)
        fields = self.fields(table, options, _answers(label, options), label.name)
        fields.description = "Label Studio export"
        fields.notices += notices
        fields.worker = fields.worker.mapped(lambda cell: cell_text(person(parsed(cell) or cell)))
        if table.owner and not options.task_column:
            fields.content = shown([c for c in others if c is not label and _is_shown(c, task)])
        return fields


def _is_shown(column: Column, task: Column) -> bool:
    return all(map(tidy, column.values)) and is_input(column, task)


def _refuse_overwritten_id(table: Table, task: Column, others: list[Column]) -> None:
    """The CSV has the user's own field called id in place of the task's, and it may repeat."""
    worker = table.named("annotator")
    annotated = worker.where(tidy) & ~task.holds_its_name()
    task, worker = task.take(annotated), worker.take(annotated)
    answers = len(task.codes)
    for column in (each.take(annotated) for each in others):
        if not (all(map(tidy, column.values)) and column.varies_within(task)):
            continue
        tasks = len(Column.joined([task, column]).values)
        pairs = task.codes.astype(np.int64) * len(worker.values) + worker.codes
        is_finer = not task.varies_within(column) and len(task.values) > 1
        # Free text that workers wrote also varies, but no two of them write the same.
        is_shared = 1.5 * tasks <= answers and tasks > len(task.values) + 1
        is_named_so = bool(names.INPUT_WORDS.intersection(names.words(column.name)[-1:]))
        repeats = len(np.unique(pairs)) < answers
        if (is_named_so and (repeats or is_shared)) or (
            is_finer and repeats and 1.5 * tasks <= answers
        ):
            flags = "" if is_finer else "--task-column id "
            raise InputError(
                f"{table.source}: rows with the same id differ in {quoted(column.name)}, so a "
                "field of your own called id seems to have replaced Label Studio's. Pass "
                f"{flags}--task-column {shlex.quote(column.name)}, or export as JSON"
            )


def _answers(column: Column, options: FileOptions) -> Column:
    """The answers as the full JSON export gives them.

    The flat exports write a lone choice or text bare, and a lone path through nested Choices as a
    list of words.
    """
    held = dict(zip(column.values, map(parsed, column.values), strict=True))
    paths = _paths_in(held)

    def answer(cell: str) -> str:
        if (value := held[cell]) is None:  # It is one choice, even if it has a comma.
            return cell_text([cell]) if options.kind == "multi" and tidy(cell) else cell
        regions = value if isinstance(value, list) else [value]
        if cell in paths:
            regions = [{"choices": [value]}]
        if options.has_values:
            return cell_text(value_of(regions, options.kind))
        return chosen if isinstance(chosen := one_label(regions), str) else cell

    return column.mapped(answer)


def _paths_in(held: dict[str, Any]) -> set[str]:
    """The cells that are paths. A choice for each region is written as a list of words too.

    But those come in any order, and stand bare where there is one region.
    """
    lists = {
        cell: value
        for cell, value in held.items()
        if isinstance(value, list) and value and all(isinstance(each, str) for each in value)
    }
    steps = {step for words in lists.values() for step in pairwise(words)}
    are_regions = any((later, earlier) in steps or later in held for earlier, later in steps)
    return set() if are_regions else set(lists)

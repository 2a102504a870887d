"""Files of true labels: gold, the truth of a replay, and the review sheet once it is filled in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files import labels as labeling
from crowdd.files.fields import GOLD, KNOWN_NAMES, LABEL, TASK, is_named
from crowdd.files.names import no_task_in_common, spelled_as_in_answers
from crowdd.files.reading import Reader
from crowdd.files.row_filter import RowFilter
from crowdd.files.table import Column, Place, Table
from crowdd.files.text import column_key, counted, tidy
from crowdd.files.values import ValueCells
from crowdd.plugin import BoolArray

AUDIT = "audit"
SKIP, PLAN = "skip", "plan"  # the other columns of a sheet for a target
SHEET_HINTS = ("suggested", "confidence", "answers")  # the review sheet's other columns
_MARKS = dict.fromkeys(("true", "yes", "y", "x", "1", AUDIT, SKIP), True) | dict.fromkeys(
    ("false", "no", "n", "0", ""), False
)


@dataclass(frozen=True, eq=False)
class Gold:
    """True labels by task. audits are those of the tasks that were drawn at random."""

    truths: dict[str, str]
    labels: list[str]  # those that were given, then any that only this file has
    audits: set[str]
    summary: str
    notices: list[str]
    skipped: set[str]  # the tasks that the expert cannot verify
    plans: list[str]


def plan_name(target: float, digest: str) -> str:
    """It starts with a word, so that no spreadsheet takes it for a number or a date."""
    return f"target-{target!r}-{digest[:10]}"


def target_of_plan(name: str) -> float | None:
    found = re.fullmatch(r"target-(\d\.\d+)-\w+", name)
    return float(found[1]) if found else None


def read_gold(
    source: str | Path | Table,
    tasks: Sequence[str],
    labels: Sequence[str],
    *,
    declared: bool,
    other_tasks: bool = False,
    encoding: str | None = None,
    task_columns: Sequence[str] = (),
    values: ValueCells | None = None,
) -> Gold:
    """Read true labels, spelling tasks and labels as the answers do. Raises InputError.

    Unless the labels are declared, the file may add to them. Unless other_tasks, rows about
    any but the given tasks are left out. task_columns name the tasks, if the file has them.
    With values, the truths are of that kind, and come back as text.
    """
    names = KNOWN_NAMES | {AUDIT, *map(column_key, task_columns)}
    flags = "--encoding (or for this file alone, --gold-encoding)"
    reader = Reader(names, encoding, encoding_flag=flags)
    table = source if isinstance(source, Table) else reader.read(source)
    task, label = _columns(table, task_columns)
    if values is None:
        label = label.mapped(lambda value: value if value in labels else labeling.unwrapped(value))
    audit, plans = _marks(table, AUDIT), _plans(table)
    notices: list[str] = []
    task = spelled_as_in_answers(task.mapped(tidy), tasks, table, notices)

    skipped = set(task.take(_marks(table, SKIP)).values) if plans else set()
    known, gaps = set(tasks), [*filter(labeling.is_gap, label.values)]
    given = [*filter(values.usable_text, gaps)] if values else labeling.match_labels(gaps, labels)
    rows = RowFilter(~table.blank(), table.name_row)
    rows.leave_out("repeating the header", task.holds_its_name() & label.holds_its_name())
    unfilled = rows.leave_out("with no label", ~label.where(tidy))
    rows.leave_out(
        "with NA or the like, which is none of the labels",
        label.where(lambda value: value not in given and labeling.is_gap(value)),
    )
    rows.leave_out("with no task", ~task.where(bool))
    if not other_tasks:
        strangers = rows.leave_out("for tasks with no answer", ~task.where(known.__contains__))
        if strangers.any() and not rows.kept.any():
            raise InputError(no_task_in_common(table, task.take(strangers).values[0], tasks))
    used = rows.kept.nonzero()[0]
    task, label = task.take(used), label.take(used)

    place = table.placer(label, table.rows[used])
    if values is None:
        labels = _with_own_labels(label, labels, declared, place, notices)
        meaning = labeling.declared_labels(label.values, labels, place, notices)
    else:
        values.learn_labels(label.values, table.source, notices)
        label = values.texts(label, place)
        meaning = dict(zip(label.values, label.values, strict=True))
    truths: dict[str, str] = {}
    for index, name, value in zip(used.tolist(), task.cells(), label.cells(), strict=True):
        if truths.setdefault(name, meaning[value]) != meaning[value]:
            raise InputError(
                f"{table.place(index)}: task {quoted(name)} is {quoted(value)} here, but "
                f"{quoted(truths[name])} further up; keep one of the two"
            )
    audits = set(task.take(audit[used]).values)
    if audits and (blank := int((audit & unfilled).sum())):
        notices.append(
            f"The audit has {counted(blank, 'row')} with no label. Its bound holds only if "
            "they were not left for being hard."
        )
    as_audit = f", {len(audits):,} as a random audit" if audits else ""
    summary = f"{table.source}: {rows.used(table.unit)}{as_audit}.{rows.reasons()}"
    return Gold(truths, list(labels), audits, summary, notices, skipped, plans)


def _with_own_labels(
    label: Column, labels: Sequence[str], declared: bool, place: Place, notices: list[str]
) -> Sequence[str]:
    labeling.refuse_unless_single(label.values, labels, place)
    if declared or not labeling.match_labels(label.values, labels):
        return labels
    for value, near in labeling.likely_slips(label.values, labels).items():
        raise InputError(
            f"{place(value)}: no worker gave the label {quoted(value)}; {near} "
            "If it is a label of its own, list them all with --labels"
        )
    return labeling.with_new_labels(labels, label.values, notices)


def _columns(table: Table, task_columns: Sequence[str]) -> tuple[Column, Column]:
    task: Column | None
    if task_columns and all(map(table.find, task_columns)):
        task = table.joined(task_columns)
    else:
        task = table.key or table.find(*TASK.names, "HITId", "ASSIGNMENT:task_id", "subject_ids")
    label = table.find(*GOLD, *LABEL.names)
    others = [c for c in table.columns if c.name and not is_named(c, (AUDIT, *SHEET_HINTS))]
    if task in others and label is None and len(others) == 2:
        label = next(column for column in others if column is not task)
    if task is None or label is None:
        raise InputError(
            f"{table.source} has no {'task' if task is None else 'label'} column; it needs the "
            f"header task,label, and has: {one_of(column.name for column in others)}"
        )
    return task, label


def _plans(table: Table) -> list[str]:
    column = table.find(PLAN)
    names = column.mapped(lambda cell: tidy(cell).casefold()).values if column else []
    return [name for name in names if target_of_plan(name)]


def _marks(table: Table, name: str) -> BoolArray:
    column = table.find(name)
    if column is None:
        return np.zeros(len(table), dtype=bool)
    marks = column.mapped(labeling.label_key)
    for mark in marks.values:
        if mark not in _MARKS:
            place = table.placer(marks, table.rows)
            raise InputError(f"{place(mark)}: {name} is {quoted(mark)}; write yes or no")
    return marks.where(_MARKS.get)

"""Files of true labels: gold, the truth of a replay, and the review sheet once it is filled in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.errors import InputError, one_of, quoted
from crowdd.files import labels as labeling
from crowdd.files.fields import GOLD, KNOWN_NAMES, LABEL, TASK, is_named
from crowdd.files.names import no_task_in_common, spelled_as_in_answers
from crowdd.files.options import FileOptions
from crowdd.files.reading import Reader
from crowdd.files.row_filter import RowFilter
from crowdd.files.side_files import flagged_task, unasked_rows
from crowdd.files.table import Column, Place, Table
from crowdd.files.text import column_key, counted, tidy
from crowdd.files.values import ValueCells
from crowdd.plugin import BoolArray

AUDIT = "audit"
SKIP, PLAN = "skip", "plan"  # the other columns of a sheet for a target
SHEET_HINTS = ("suggested", "confidence", "answers")  # the review sheet's other columns
_FEWEST_CONTRADICTIONS = 4  # Fewer may be the hard tasks on which a whole crowd errs.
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
    options: FileOptions = FileOptions(),  # noqa: B008 (frozen)
    *,
    declared: bool,
    other_tasks: bool = False,
    values: ValueCells | None = None,
) -> Gold:
    """Read true labels, spelling tasks and labels as the answers do. Raises InputError.

    Unless the labels are declared, the file may add to them. Unless other_tasks, rows about
    any but the given tasks are left out. options are those that the answers were read with.
    With values, the truths are of that kind, and come back as text.
    """
    names = KNOWN_NAMES | {AUDIT, *map(column_key, options.task_column)}
    flags = "--encoding (or for this file alone, --gold-encoding)"
    reader = Reader(names, options.gold_encoding or options.encoding, encoding_flag=flags)
    table = source if isinstance(source, Table) else reader.read(source)
    task, label = _columns(table, options)
    rows, notices = RowFilter(~table.blank(), table.name_row), list[str]()
    rows.leave_out("repeating the header", task.holds_its_name() & label.holds_its_name())
    rows.leave_out_each(unasked_rows(table, options, (task, label), notices))
    if values is None:
        label = label.mapped(lambda value: value if value in labels else labeling.unwrapped(value))
    audit, plans = _marks(table, AUDIT), _plans(table)
    task = spelled_as_in_answers(task.mapped(tidy), tasks, table, notices)

    skipped = set(task.take(_marks(table, SKIP)).values) if plans else set()
    known, gaps = set(tasks), [*filter(labeling.is_gap, label.values)]
    given = [*filter(values.usable_text, gaps)] if values else labeling.match_labels(gaps, labels)
    unfilled = rows.leave_out("with no label", ~label.where(tidy))
    rows.leave_out_no_answers(label, options.no_answer)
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
        label = values.texts(label, place, notices)
        meaning = dict(zip(label.values, label.values, strict=True))
    truths: dict[str, str] = {}
    for index, name, value in zip(used.tolist(), task.cells(), label.cells(), strict=True):
        if truths.setdefault(name, meaning[value]) != meaning[value]:
            raise InputError(
                f"{table.place(index)}: task {quoted(name)} is {quoted(value)} here, but "
                f"{quoted(truths[name])} further up; keep one of the two"
                + (", or list both in one cell" if values and values.is_list else "")
            )
    audits = set(task.take(audit[used]).values)
    if audits and (blank := int((audit & unfilled).sum())):
        notices.append(
            f"The audit has {counted(blank, 'row')} with no label. Its bound holds only if "
            "they were not left for being hard."
        )
    as_audit = f", {len(audits):,} as a random audit" if audits else ""
    where = "" if is_named(label, ("label", "value")) else f" (label in {quoted(label.name)})"
    summary = f"{table.source}{where}: {rows.used(table.unit)}{as_audit}.{rows.reasons()}"
    return Gold(truths, list(labels), audits, summary, notices, skipped, plans)


def doubt_about(truths: Mapping[str, str], answers: AnswerColumns, source: str) -> str:
    """A sentence if the truths contradict the crowd where it is sure, as shifted ids make them."""
    label_of = np.full(len(answers.task_names), -1)
    label_of[answers.task] = answers.label
    is_unanimous = np.bincount(answers.task, minlength=len(label_of)) > 1
    is_unanimous[answers.task[label_of[answers.task] != answers.label]] = False
    said = {
        task: answers.label_names[label_of[place]]
        for place in np.flatnonzero(is_unanimous).tolist()
        if (task := answers.task_names[place]) in truths
    }
    against = [task for task, label in said.items() if truths[task] != label]
    if len(against) < max(_FEWEST_CONTRADICTIONS, len(said) / 3):
        return ""
    return (
        f"{source} contradicts the workers on {len(against):,} of the {len(said):,} tasks where "
        f"they all agree (first: {quoted(against[0])}). Check that it names the tasks and the "
        "labels as the answers do."
    )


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


def _columns(table: Table, options: FileOptions) -> tuple[Column, Column]:
    task = flagged_task(table, options.task_column) or table.key
    task = task or table.find(*TASK.names, "HITId", "ASSIGNMENT:task_id", "subject_ids")
    others = [c for c in table.columns if c.name and not is_named(c, (AUDIT, *SHEET_HINTS))]
    flagged = filter(None, (options.label_column, options.question))
    asked = [name for name in flagged if table.find(name) in others]
    label = table.find(*GOLD, "label", *asked, *LABEL.names)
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

"""Files of true labels: gold, the truth of a replay, and the review sheet once it is filled in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crowdd.errors import InputError, one_of, quoted
from crowdd.files import labels as labeling
from crowdd.files.fields import GOLD, KNOWN_NAMES, LABEL, TASK, is_named
from crowdd.files.names import checked_names, match_names
from crowdd.files.reading import Reader
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key, counted, tidy

AUDIT = "audit"
SHEET_HINTS = ("suggested", "confidence", "answers")  # the review sheet's other columns
_MARKS = dict.fromkeys(("true", "yes", "y", "x", "1", AUDIT), True) | dict.fromkeys(
    ("false", "no", "n", "0", ""), False
)


@dataclass(frozen=True, eq=False)
class Gold:
    """True labels by task. audits are those of the tasks that were drawn at random."""

    truths: dict[str, str]
    labels: list[str]  # those that were given, then any that only this file has
    audits: set[str] = field(default_factory=set)
    summary: str = ""
    notices: list[str] = field(default_factory=list)


def read_gold(
    path: str | Path,
    tasks: Sequence[str],
    labels: Sequence[str],
    *,
    declared: bool,
    encoding: str | None = None,
    task_column: str | None = None,
) -> Gold:
    """Read true labels, spelling tasks and labels as the answers do. Raises InputError.

    Unless the labels are declared, the file may add to them. task_column is a name that the
    tasks' column may have besides the usual ones.
    """
    names = KNOWN_NAMES | {AUDIT, column_key(task_column or "task")}
    flags = "--encoding (or for this file alone, --gold-encoding)"
    table = Reader(names, encoding, encoding_flag=flags).read(path)
    task, label = _columns(table, task_column)
    task, label = task.mapped(tidy), label.mapped(labeling.unwrapped)
    audit = _audit_marks(table)
    present = ~table.blank() & ~task.where(lambda value: value.lower() == task.name.lower())
    given = labeling.match_labels(label.values, labels)
    left_out = {}
    for reason, mask in {
        "with no label": ~label.where(tidy),
        "with NA or the like, which is none of the labels": label.where(
            lambda value: value not in given and labeling.is_gap(value)
        ),
        "with no task": ~task.where(bool),
    }.items():
        left_out[reason] = present & mask
        present = present & ~mask
    used = present.nonzero()[0]
    task, label = task.take(used), label.take(used)

    def place_in(column: Column) -> labeling.Place:
        return lambda value: table.place(used[column.cells().index(value)])

    notices: list[str] = []
    task = _as_the_answers_have(task, tasks, place_in(task), notices)
    labeling.refuse_unless_single(label.values, labels, place_in(label))
    if not declared and labeling.match_labels(label.values, labels):
        labels = labeling.with_new_labels(labels, label.values, notices)
    meaning = labeling.declared_labels(label.values, labels, place_in(label), notices)
    gold = Gold({}, list(labels), notices=notices)
    for index, name, value in zip(used.tolist(), task.cells(), label.cells(), strict=True):
        if gold.truths.setdefault(name, meaning[value]) != meaning[value]:
            raise InputError(
                f"{table.place(index)}: task {quoted(name)} is {quoted(value)} here, but "
                f"{quoted(gold.truths[name])} further up; keep one of the two"
            )
        if audit[index]:
            gold.audits.add(name)
    if gold.audits and (skipped := sum(audit[i] for i in left_out["with no label"].nonzero()[0])):
        notices.append(
            f"The audit has {counted(skipped, 'row')} with no label. Its bound holds only if "
            "they were not left for being hard."
        )
    reasons = [f"{mask.sum():,} {reason}" for reason, mask in left_out.items() if mask.any()]
    rows = len(used) + sum(int(mask.sum()) for mask in left_out.values())
    summary = f"{table.source}: used {len(used):,} of {counted(rows, table.unit)}"
    summary += f", {len(gold.audits):,} as a random audit." if gold.audits else "."
    return replace(gold, summary=summary + (f" Left out: {', '.join(reasons)}." if reasons else ""))


def _columns(table: Table, task_column: str | None) -> tuple[Column, Column]:
    task = (table.find(task_column) if task_column else None) or table.find(
        *TASK.names, "HITId", "ASSIGNMENT:task_id", "subject_ids"
    )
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


def _audit_marks(table: Table) -> list[bool]:
    column = table.find(AUDIT)
    if column is None:
        return [False] * len(table)
    marks = column.mapped(labeling.label_key).cells()
    for index, mark in enumerate(marks):
        if mark not in _MARKS:
            raise InputError(f"{table.place(index)}: audit is {quoted(mark)}; write yes or no")
    return [_MARKS[mark] for mark in marks]


def _as_the_answers_have(
    task: Column, known: Iterable[str], place: labeling.Place, notices: list[str]
) -> Column:
    checked_names(task, "task", place, [])
    respelled = match_names(task.values, list(known))
    if respelled:
        value, name = next(iter(respelled.items()))
        notices.append(
            f"Matched {counted(len(respelled), 'task')} to the same number in the answers, "
            f"such as {quoted(value)} to {quoted(name)}."
        )
    return task.mapped(lambda value: respelled.get(value, value))

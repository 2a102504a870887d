"""A worker who seems to answer the same task again and again: mostly a wrong task column."""

import re
import shlex
from collections import defaultdict
from itertools import combinations

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.combining import Combined
from crowdd.files.fields import GOLD, STATUS, TIMES, Fields, is_named
from crowdd.files.table import Column
from crowdd.files.text import column_key, counted, tidy
from crowdd.plugin import BoolArray, IntArray

_WORTH_A_LOOK = 0.1  # the share of repeats from which the other columns are searched for a cause
_MOST_QUESTIONS = 30
# Columns that describe an answer, and so may differ when a worker answers the same task again.
_SAME_TASK_AGAIN = re.compile(
    r"round|attempt|version|revision|session|time|date|confidence|seconds|device|^(pass|try)$|edat$"
)
_ABOUT_A_TICK = re.compile(r"time|date|edat$|confidence|seconds|^(rank|order|position)$")
_NAMES_A_LABEL = re.compile(r"(id|code|key|index|name|text|number)$")
_WAY_OUT = "If the workers really answered again, pass --allow-repeats"


class MoreColumnsNeededError(Exception):
    """The repeats can be judged only with columns that were not read."""


def check_repeats(combined: Combined, used: BoolArray, allowed: bool, notices: list[str]) -> None:
    """Raises InputError if the repeats are more likely answers to different tasks or questions."""
    fields = combined.fields
    task, worker, label = (each.codes[used] for each in (fields.task, fields.worker, fields.label))
    repeats = len(task) - _distinct(task, worker)
    if not repeats:
        return
    if not allowed and repeats >= max(_WORTH_A_LOOK * len(task), 2):
        for part, start in zip(combined.parts, combined.starts, strict=False):
            _check_one_file(part, used[start : start + len(part.task.codes)])
        changed = _distinct(task, worker, label) - (len(task) - repeats)
        if len(combined.parts) > 1 and repeats > 0.4 * len(task) and changed > 0.1 * repeats:
            raise InputError(
                f"{repeats:,} of {counted(len(task), 'answer')} would be dropped, as another file "
                "has the same worker on the same task. If the files hold different tasks, name a "
                "column that tells them apart with --task-column; if each is another person's, "
                + (
                    "pass --worker-per-file"
                    if fields.rows is None
                    else "name its answers with --label-column"
                )
                + f". {_WAY_OUT}"
            )
    notices.append(
        f"Found {counted(repeats, 'repeat')} of a worker on a task. A worker has one vote a "
        'task: the latest, unless the settings say repeats = "first".'
    )


def check_rows_to_join(
    combined: Combined, used: BoolArray, task_is_named: bool, notices: list[str]
) -> None:
    """Raises InputError if a column shows that a worker's rows on a task are not one list.

    Once the user has named the task's column, it is only a notice.
    """
    for fields, start in zip(combined.parts, combined.starts, strict=False):
        table, own = fields.table, used[start : start + len(fields.task.codes)]
        if fields.rows is not None or (np.diff(table.rows) == 0).any():
            continue  # The columns describe a row, which holds several answers.
        if len(table.columns) < len(table.header):
            raise MoreColumnsNeededError
        task, worker, label = (
            each.take(own) for each in (fields.task, fields.worker, fields.label)
        )
        answers = _distinct(task.codes, worker.codes)
        for column in (
            each.take(own) for each in table.columns if each.name not in ("", label.name)
        ):
            is_label = (
                len(column.values) == len(label.values) == _distinct(column.codes, label.codes)
            )
            name = column_key(column.name)
            if (is_label and _NAMES_A_LABEL.search(name)) or _ABOUT_A_TICK.search(name):
                continue
            splits = _distinct(task.codes, worker.codes, column.codes) > 1.1 * answers
            if splits and 1.5 * _distinct(task.codes, column.codes) <= len(task.codes):
                found = (
                    f"{table.source}: a worker's rows on one {quoted(task.name)} differ in "
                    f"{quoted(column.name)}. If only some of them count, choose those with --where."
                )
                key, other = (f"--task-column {shlex.quote(c.name)}" for c in (task, column))
                if not task_is_named:
                    raise InputError(
                        f"{found} If both name the task, pass {key} {other}; if the rows are one "
                        f"answer, pass {key}. {_WAY_OUT}"
                    )
                notices.append(found)


def _distinct(*columns: IntArray) -> int:
    """How many different rows the columns make."""
    rows = columns[0].astype(np.int64)
    for index, codes in enumerate(columns[1:]):
        if index:
            rows = np.unique(rows, return_inverse=True)[1]
        rows = rows * (int(codes.max(initial=0)) + 1) + codes
    rows.sort()
    return int(np.count_nonzero(rows[1:] != rows[:-1])) + bool(len(rows))


def _check_one_file(fields: Fields, used: BoolArray) -> None:
    task, worker, label = (each.take(used) for each in (fields.task, fields.worker, fields.label))
    answers = len(task.codes)
    repeats = answers - _distinct(task.codes, worker.codes)
    if repeats < max(_WORTH_A_LOOK * answers, 2):
        return
    if len(fields.table.columns) < len(fields.table.header):
        raise MoreColumnsNeededError
    rows = np.flatnonzero(used) if fields.rows is None else fields.rows[used]
    spoken_for = {task.name, worker.name, label.name, *worker.values, ""}
    others = [
        column.take(rows)
        for column in fields.table.columns
        if column.name not in spoken_for
        and not is_named(column, (*TIMES, *GOLD, STATUS))
        and not _SAME_TASK_AGAIN.search(column_key(column.name))
    ]
    causes = [
        column
        for column in others
        if all(map(tidy, column.values))
        and answers - _distinct(task.codes, worker.codes, column.codes) <= 0.1 * repeats
    ]
    # A serial number ends the repeats too, but it leaves each task with one answer.
    shared = [each for each in causes if 1.5 * _distinct(task.codes, each.codes) <= answers]
    if repeats < 0.3 * answers:
        # By chance, any column may differ in a few repeats. A true cause splits few tasks.
        overlap = (answers - repeats) / len(task.values)
        shared = [c for c in shared if 0.6 * overlap * _distinct(task.codes, c.codes) <= answers]
    changed = _distinct(task.codes, worker.codes, label.codes) - (answers - repeats)
    # Exactly half is also a second round, but then a column says so, or few answers change.
    is_dated = fields.time or any(
        _SAME_TASK_AGAIN.search(column_key(n)) for n in fields.table.header
    )
    are_half = 2 * repeats == answers and changed > max(0.3 * repeats, 3) and not is_dated
    if shared:
        advice = _advice(task, min(shared, key=lambda each: len(each.values)), label)
    elif are_half or (2 * repeats > answers and (causes or changed)):
        names = one_of(each.name for each in others if len(each.values) > 1)
        advice = "Name the task's column with --task-column, repeated if it takes several"
        advice += f", from: {names}" if names else ""
    else:
        return
    raise InputError(
        f"{fields.table.source}: {repeats:,} of {counted(answers, 'answer')} would be dropped as "
        f"repeats of a worker on a task, so {quoted(task.name)} alone does not seem to name the "
        f"task. {advice}. {_WAY_OUT}"
    )


def _advice(task: Column, cause: Column, label: Column) -> str:
    for question, item in ((cause, task), (task, cause)):
        if len(item.values) > 3 and _has_labels_of_its_own(question, label):
            flags = f"--where {shlex.quote(f'{question.name}={question.values[0]}')}"
            flags += "" if item is task else f" --task-column {shlex.quote(item.name)}"
            return (
                f"{quoted(question.name)} holds several questions ({one_of(question.values, 8)}); "
                f"take one at a time, as with {flags}"
            )
    names = [*task.name.split(" | "), cause.name]
    is_enough = not task.varies_within(cause) and len(cause.values) > len(task.values)
    flags = " ".join(
        f"--task-column {shlex.quote(n)}" for n in (names[-1:] if is_enough else names)
    )
    advice = f"{quoted(cause.name)} tells them apart: pass {flags}"
    if len(cause.values) <= _MOST_QUESTIONS and not is_enough:
        one = shlex.quote(f"{cause.name}={cause.values[0]}")
        advice += f" or, if it names the question, take one at a time, as with --where {one}"
    return advice


def _has_labels_of_its_own(question: Column, label: Column) -> bool:
    """Whether some two of a column's values have no label in common, as two questions would."""
    if not 1 < len(question.values) <= min(_MOST_QUESTIONS, len(label.codes) / 6):
        return False
    labels = defaultdict(set)
    for asked, said in set(zip(question.codes.tolist(), label.codes.tolist(), strict=True)):
        labels[asked].add(said)
    return any(
        one.isdisjoint(other) and len(one) + len(other) > 2
        for one, other in combinations(labels.values(), 2)
    )

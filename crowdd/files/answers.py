"""From a file of answers, in any layout, to columns that the engine can load."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from crowdd.engine.answer_columns import AnswerColumns
from crowdd.errors import InputError, one_of, quoted, suggestion
from crowdd.files import labels as labeling
from crowdd.files.fields import KNOWN_NAMES, Fields
from crowdd.files.layouts import OTHER_QUESTIONS, PLATFORM_NAMES, find_fields, wanted_columns
from crowdd.files.names import checked_names, note_spreadsheet_errors
from crowdd.files.options import FileOptions
from crowdd.files.reading import Reader
from crowdd.files.sieve import Sieve
from crowdd.files.table import Column, Place
from crowdd.files.text import column_key, counted, tidy
from crowdd.files.times import read_times
from crowdd.plugin import BoolArray


@dataclass(frozen=True, eq=False)
class AnswerFile:
    """A file's answers, the gold that it carries by task, and what to tell the user."""

    answers: AnswerColumns
    gold: dict[str, str]
    left_out: dict[str, int]
    summary: str
    notices: list[str]


def read_answers(
    path: str | Path,
    options: FileOptions = FileOptions(),  # noqa: B008 (frozen)
    labels: Sequence[str] = (),
    features: Sequence[str] = (),
    progress: Callable[[float, float], None] | None = None,
) -> AnswerFile:
    """Read a file. Labels that are not given are inferred; features are the only tasks allowed."""
    flags = (options.task_column, options.label_column, *options.worker_column)
    names = KNOWN_NAMES | PLATFORM_NAMES | {column_key(name) for name in flags if name}
    wanted = partial(wanted_columns, options)
    table = Reader(names, options.encoding, options.sheet, wanted, progress).read(path)
    blank = table.blank()
    if blank.all():
        raise InputError(f"{table.source} has no rows below its header")
    fields = find_fields(table, options)
    fields.task, fields.worker = fields.task.mapped(tidy), fields.worker.mapped(tidy)
    fields.label = fields.label.mapped(lambda v: v if v in labels else labeling.unwrapped(v))
    is_wide = fields.rows is not None
    rows = table.rows if fields.rows is None else fields.rows
    sieve = Sieve(np.ones(len(rows), dtype=bool) if is_wide else ~blank, rows, table.unit)
    _leave_out_all_but_votes(sieve, fields, options.no_answer)
    if not (used := sieve.kept).any():
        raise InputError(f"{table.source} has no answers to use.{sieve.reasons()}")

    notices = fields.notices
    task, worker, label = (part.take(used) for part in (fields.task, fields.worker, fields.label))
    place = partial(table.placer, rows=rows[used])
    label_names, meaning = _labels_of(label, labels, place(label), fields, table.source)
    label_codes = np.array([label_names.index(meaning[value]) for value in label.values])
    if features:
        task = _as_features(task, features, place(task))
    else:
        task = checked_names(task, "task", place(task), notices)
    worker = checked_names(worker, "worker", place(worker), notices)
    time = read_times(fields.time.take(used), fields.month_first, notices) if fields.time else None
    gold = {} if options.ignore_gold else _carried_gold(fields, used, task, label_names, labels)
    answers = AnswerColumns(
        task.values,
        worker.values,
        label_names,
        task.codes,
        worker.codes,
        label_codes[label.codes],
        time,
    )
    _note_repeats(answers, notices)
    summary = (
        f"{table.source} ({fields.description}): {sieve.used('cell' if is_wide else table.unit)}, "
        f"with {counted(len(task.values), 'task')}, {counted(len(worker.values), 'worker')} and "
        f"{counted(len(label_names), 'label')} ({one_of(label_names, 12)}).{sieve.reasons()}"
    )
    summary += f" It has gold for {counted(len(gold), 'task')}." if gold else ""
    return AnswerFile(answers, gold, sieve.left_out, summary, notices)


def _leave_out_all_but_votes(sieve: Sieve, fields: Fields, no_answer: Sequence[str]) -> None:
    if (header := fields.worker.holds_its_name()).any():
        sieve.leave_out("repeating the header", header & fields.task.holds_its_name())
    for reason, mask in fields.left_out.items():
        sieve.leave_out(reason, mask)
    sieve.leave_out("with no label", ~fields.label.where(tidy))
    for text in no_answer:
        said = labeling.match_labels(fields.label.values, [text])
        sieve.leave_out(f"saying {quoted(text)}", fields.label.where(said.__contains__))
    sieve.leave_out("with no task", ~fields.task.where(bool))
    sieve.leave_out("with no worker", ~fields.worker.where(bool))


def _labels_of(
    label: Column, declared: Sequence[str], place: Place, fields: Fields, source: str
) -> tuple[list[str], dict[str, str]]:
    labeling.refuse_unless_single(label.values, declared, place, fields.choice_separator)
    if declared:
        meaning = labeling.declared_labels(label.values, declared, place, fields.notices)
        return list(declared), meaning
    note_spreadsheet_errors(label.values, "label", place, fields.notices)
    return labeling.infer_labels(label.counts(), source, fields.notices)


def _as_features(task: Column, features: Sequence[str], place: Place) -> Column:
    meaning = labeling.match_labels(task.values, features)
    for name in task.values:
        if name not in meaning:
            hint = suggestion(name, features)
            raise InputError(f"{place(name)}: {quoted(name)} is not a feature; {hint}")
    return task.mapped(meaning.__getitem__)


def _carried_gold(
    fields: Fields, used: BoolArray, task: Column, labels: list[str], declared: Sequence[str]
) -> dict[str, str]:
    """The file's own gold. A label that only gold has joins labels, unless they are declared."""
    if fields.gold is None:
        return {}
    column = fields.gold.mapped(labeling.unwrapped)
    stated = column.where(tidy) & fields.task.where(bool) & ~column.holds_its_name()
    if OTHER_QUESTIONS in fields.left_out:
        stated &= ~fields.left_out[OTHER_QUESTIONS]
    column = column.take(stated)
    meaning = labeling.match_labels(column.values, labels)
    if meaning and not declared:
        several = labeling.not_single([*labels, *column.values], fields.choice_separator)
        doubtful = several | labeling.likely_slips(column.values, labels)
        single = [v for v in column.values if v not in doubtful and not labeling.is_gap(v)]
        labels[:] = labeling.with_new_labels(labels, single, fields.notices)
        meaning = labeling.match_labels(column.values, labels)

    final_name = np.full(len(fields.task.values), -1)
    final_name[fields.task.codes[used]] = task.codes
    truths: dict[str, set[str | None]] = {}
    for code, value in dict.fromkeys(
        zip(fields.task.codes[stated].tolist(), column.codes.tolist(), strict=True)
    ):
        name = task.values[final_name[code]] if final_name[code] >= 0 else fields.task.values[code]
        truths.setdefault(name, set()).add(meaning.get(column.values[value]))
    gold = {
        name: only for name, found in truths.items() if len(found) == 1 and (only := found.pop())
    }
    if unusable := [name for name in truths if name not in gold]:
        fields.notices.append(
            f"Did not use the gold in {quoted(column.name)} for {counted(len(unusable), 'task')} "
            f"(first: {quoted(unusable[0])}): it is not one single label of the answers'."
        )
    return gold


def _note_repeats(answers: AnswerColumns, notices: list[str]) -> None:
    pairs = np.sort(answers.task.astype(np.int64) * len(answers.worker_names) + answers.worker)
    if repeats := int(np.count_nonzero(pairs[1:] == pairs[:-1])):
        notices.append(
            f"Found {counted(repeats, 'repeat')} of a worker on a task. A worker has one vote a "
            'task: the latest, unless the settings say repeats = "first".'
        )

"""From files of answers, in any format, to columns that the engine can load."""

import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.errors import InputError, one_of, quoted, suggestion
from crowdd.events import Prediction
from crowdd.files import labels as labeling
from crowdd.files.carried_gold import carried_gold
from crowdd.files.carried_predictions import carried_predictions
from crowdd.files.combining import Combined, check_own_labels, combine
from crowdd.files.comparison_columns import SIDE_NAMES, advice_on_pairs
from crowdd.files.comparisons import ComparisonFile, comparisons_in
from crowdd.files.detection import Formats, refuse_own_results
from crowdd.files.fields import Fields
from crowdd.files.folders import files_in, owners
from crowdd.files.history import earlier_copies
from crowdd.files.kind_hints import advice_on_kind, doubt_about_classes
from crowdd.files.names import checked_names, note_spreadsheet_errors
from crowdd.files.options import FileOptions
from crowdd.files.reading import Reader
from crowdd.files.repeats import MoreColumnsNeededError, check_repeats, check_rows_to_join
from crowdd.files.row_filter import RowFilter
from crowdd.files.table import Column, Place, Table
from crowdd.files.text import comma_separated, counted, tidy
from crowdd.files.times import read_times
from crowdd.files.values import ValueCells


@dataclass(frozen=True, eq=False)
class AnswerFile:
    """A file's answers, the gold that it carries by task, and what to tell the user.

    source is how a message names the file, or the files.
    """

    answers: AnswerColumns
    gold: dict[str, str]
    left_out: dict[str, int]
    summary: str
    notices: list[str]
    source: str
    columns: dict[str, str | None]  # of the task, worker and label, where each is in one column
    controls: frozenset[str] = frozenset()  # the tasks whose gold makes them control tasks
    predictions: Sequence[Prediction] = ()
    comparisons: ComparisonFile | None = None  # where the answers compare two items


def no_answers(source: str, labels: Sequence[str]) -> AnswerFile:
    """What stands in for the answers when there are predictions alone."""
    none = np.empty(0, np.int32)
    columns = dict.fromkeys(("task", "worker", "label"))
    return AnswerFile(
        AnswerColumns([], [], labels, none, none, none), {}, {}, "", [], source, columns
    )


def read_answers(
    paths: str | Path | Sequence[Path],
    options: FileOptions = FileOptions(),  # noqa: B008 (frozen)
    labels: Sequence[str] = (),
    features: Sequence[str] = (),
    progress: Callable[[float, float], None] | None = None,
    other_inputs: Collection[Path] = (),
    values: ValueCells | None = None,
) -> AnswerFile:
    """Read files and folders. other_inputs, such as gold, are passed over in a folder."""
    notices: list[str] = []
    given = [Path(paths)] if isinstance(paths, str | Path) else paths
    files = files_in(given, notices, other_inputs)
    formats = Formats(options)
    header = list(map(tidy, comma_separated(options.header or "")))
    in_pairs = values is not None and values.are_comparisons
    known = formats.known_names().union(SIDE_NAMES if in_pairs else ())
    reader = Reader(known, options.encoding, options.sheet, None, progress, header=header)
    # Columns that no answer needs are passed over, and read after all to explain many repeats.
    can_read_again = all(each.is_file() for each in files)
    lean = replace(reader, wanted=formats.wanted) if can_read_again and not in_pairs else reader
    tables = _tables(lean, files, notices)
    try:
        file = answers_in(tables, options, labels, features, values)
    except MoreColumnsNeededError:
        file = answers_in(_tables(reader, files, []), options, labels, features, values)
    file.notices[:0] = notices
    return file


def _tables(reader: Reader, files: Sequence[Path], notices: list[str]) -> list[Table]:
    tables = list(map(reader.read, files))
    if reader.sheet and not any(", sheet " in table.source for table in tables):
        notices.append("--sheet had no effect: only an xlsx file has sheets.")
    if len(tables) == 1:
        return tables
    return [replace(table, owner=name) for table, name in zip(tables, owners(files), strict=True)]


def answers_in(
    tables: Sequence[Table],
    options: FileOptions,
    labels: Sequence[str] = (),
    features: Sequence[str] = (),
    values: ValueCells | None = None,
) -> AnswerFile:
    """Labels that are not given are inferred. Features, if given, are the only tasks allowed.

    With values, the answers are of that kind, and label_names holds each as text.
    """
    source = tables[0].source
    source += f" and {counted(len(tables) - 1, 'more file')}" if tables[1:] else ""
    if options.worker_per_file and (len(tables) < 2 or options.worker_column):
        raise InputError("--worker-per-file takes several files, and no --worker-column")
    if values is not None and values.are_comparisons:
        found = comparisons_in(tables, options, source)
        told = (found.left_out, found.summary, found.notices, source, found.columns)
        return AnswerFile(found.answers, found.gold, *told, comparisons=found)
    if options.left_column or options.right_column:
        raise InputError("--left-column and --right-column need --kind pairwise")
    advice = "" if options.kind or labels else advice_on_pairs(tables[0].header)
    try:
        file = _by_task(tables, source, options, labels, features, values)
    except InputError as error:
        raise InputError(
            f"{str(error).removesuffix('.')}. {advice}" if advice else str(error)
        ) from None
    file.notices.extend(filter(None, [advice]))
    return file


def _by_task(
    tables: Sequence[Table],
    source: str,
    options: FileOptions,
    labels: Sequence[str],
    features: Sequence[str],
    values: ValueCells | None,
) -> AnswerFile:
    combined = _found_in(tables, options)
    fields, notices = combined.fields, combined.fields.notices
    if values is None:
        fields.label = fields.label.mapped(lambda v: v if v in labels else labeling.unwrapped(v))
    elif values.is_list and "" not in options.no_answer:
        _fill_blanks(fields)
    rows = RowFilter(np.ones(len(fields.task.codes), dtype=bool), combined.name_row)
    _leave_out_all_but_votes(rows, fields, options.no_answer)
    if values is not None:
        rows.leave_out("with NA or the like", fields.label.where(values.is_gap))
    if not (used := rows.kept).any():
        raise InputError(f"{source} has no answers to use.{rows.reasons()}")

    task, worker, label = (part.take(used) for part in (fields.task, fields.worker, fields.label))
    place = combined.placer(label, used)
    if values is None:
        _refuse_unless_single(label, task, labels, place, fields)
        check_repeats(combined, used, options.allow_repeats, notices)
        label_names, meaning = _labels_of(label, labels, place, notices, source)
        label_codes = np.array([label_names.index(meaning[value]) for value in label.values])
        held = f"{counted(len(label_names), 'label')} ({one_of(label_names, 12)})"
        doubt = "" if labels or options.kind else doubt_about_classes(label, task)
    else:
        values.learn_settings(label.counts(), source)
        label = values.texts(label, place, notices)
        doubt = advice_on_kind(label.values, values.name)
        notices += values.doubts(label.values)
        if not options.allow_repeats and (lists := values.joined_ticks(task, worker, label)):
            check_rows_to_join(combined, used, bool(options.task_column), notices)
            first = earlier_copies(task.codes, worker.codes) == 0
            used, doubt = used.copy(), ""
            used[np.flatnonzero(used)] = first
            task, worker, label = (part.take(first) for part in (task, worker, lists))
            notices.append(
                "No row has more than one entry, so a worker's rows on a task were joined into one "
                "answer. If a later row corrects an earlier one, pass --allow-repeats."
            )
        check_repeats(combined, used, options.allow_repeats, notices)
        label_names, label_codes = label.values, np.arange(len(label.values))
        held = values.described()
    notices += filter(None, [doubt])
    if features:
        task = _as_features(task, features, combined.placer(task, used))
    else:
        task = checked_names(task, "task", combined.placer(task, used), notices)
    worker = checked_names(worker, "worker", combined.placer(worker, used), notices)
    time = read_times(fields.time.take(used), fields.month_first, notices) if fields.time else None
    gold = {}
    if not options.ignore_gold:
        gold = carried_gold(fields, used, task, label_names, labels, values, options.no_answer)
    answers = AnswerColumns(
        task.values,
        worker.values,
        label_names,
        task.codes,
        worker.codes,
        label_codes[label.codes],
        time,
    )
    parts = {"task": task, "worker": worker, "label": label}
    columns = {r: None if r in fields.found_in and c.name else c.name for r, c in parts.items()}
    marked = task.take(fields.control.where(bool)[used]).values if fields.control else []
    controls = frozenset(gold.keys() & marked)
    predictions = []
    if fields.predictions and not (options.ignore_predictions or features or values):
        predictions = carried_predictions(task, fields.predictions.take(used), label_names, notices)
    summary = (
        f"{source} ({_description(combined)}): {rows.used(_unit_of(fields))}, "
        f"with {counted(len(task.values), 'task')}, {counted(len(worker.values), 'worker')} and "
        f"{held}.{rows.reasons()}{_what_it_carries(fields, gold, controls, predictions)}"
    )
    return AnswerFile(
        answers, gold, rows.left_out, summary, notices, source, columns, controls, predictions
    )


def _unit_of(fields: Fields) -> str:
    if (np.diff(fields.table.rows) == 0).any():  # The answers were nested in their rows.
        return "answer"
    return fields.table.unit if fields.rows is None else "cell"


def _what_it_carries(
    fields: Fields, gold: Collection[str], controls: Collection[str], predictions: list[Prediction]
) -> str:
    text = ""
    if gold and fields.gold:
        text += f" It has gold for {counted(len(gold), 'task')}, in {quoted(fields.gold.name)}."
    if controls:
        text += f" {len(controls):,} of those are control tasks, and get no label."
    if models := list(dict.fromkeys(each.model for each in predictions)):
        text += f" It has {counted(len(predictions), 'prediction')} by {one_of(models, 6)}."
    return text


def _found_in(tables: Sequence[Table], options: FileOptions) -> Combined:
    blanks = {table: table.blank() for table in tables}
    empty = [table for table, blank in blanks.items() if blank.all()]
    filled = [t.take(~b) if b.any() else t for t, b in blanks.items() if t not in empty]
    if not filled:
        raise InputError(f"{tables[0].source} has no rows below its header")
    for table in filled:
        refuse_own_results(table)
    combined = combine(list(map(Formats(options).read, filled)), options.worker_per_file)
    check_own_labels(combined, options)
    combined.fields.notices += [f"{t.source} has no rows." for t in empty]
    return combined


def _description(combined: Combined) -> str:
    """The format, and which columns were taken as what. Files that are alike are told once."""
    described = []
    for part in combined.parts:
        columns = {"task": part.task, "worker": part.worker, "label": part.label, "time": part.time}
        found = {r: f"in {quoted(c.name)}" for r, c in columns.items() if c and not c.is_empty()}
        if part.tasks_are_counted:
            found["task"] = f"by {part.table.unit}, counted from 0"
        roles = ", ".join(f"{role} {where}" for role, where in (found | part.found_in).items())
        asked = part.question and part.question != part.label.name
        question = f", question {quoted(part.question or '')}" if asked else ""
        described.append(f"{part.description}{question}: {roles}")
    return "; ".join(dict.fromkeys(described))


def _fill_blanks(fields: Fields) -> None:
    blank = ~fields.label.where(tidy) & fields.task.where(bool) & fields.worker.where(bool)
    for no_vote in fields.left_out.values():
        blank &= ~no_vote
    # In a table with a column for each worker, a blank is a task that the worker never saw.
    if blank.any() and fields.rows is None:
        codes = np.where(blank, len(fields.label.values), fields.label.codes)
        fields.label = Column.of_values(fields.label.name, [*fields.label.values, "[]"], codes)
        fields.notices.append(
            f"Read {counted(int(blank.sum()), 'blank answer')} as nothing chosen. If they are "
            "missing instead, pass --no-answer ''."
        )


def _leave_out_all_but_votes(rows: RowFilter, fields: Fields, no_answer: Sequence[str]) -> None:
    if (header := fields.label.holds_its_name()).any() or fields.worker.holds_its_name().any():
        header |= fields.worker.holds_its_name()
        rows.leave_out("repeating the header", header & fields.task.holds_its_name())
    rows.leave_out_each(fields.left_out)
    rows.leave_out("with no label", ~fields.label.where(tidy))
    fields.notices += rows.leave_out_no_answers(fields.label, no_answer)
    rows.leave_out("with no task", ~fields.task.where(bool))
    rows.leave_out("with no worker", ~fields.worker.where(bool))


def _refuse_unless_single(
    label: Column, task: Column, declared: Sequence[str], place: Place, fields: Fields
) -> None:
    advice = ""
    if len(task.values) == len(task.codes) and fields.label in fields.table.columns:
        flag = f"--votes-column {shlex.quote(label.name)}"
        advice = f"If these are the votes of several workers, pass {flag}. "
    if on_kind := advice_on_kind(label.values, "labeling"):
        advice += f"{on_kind} "
    labeling.refuse_unless_single(label.values, declared, place, fields.choice_separator, advice)


def _labels_of(
    label: Column, declared: Sequence[str], place: Place, notices: list[str], source: str
) -> tuple[list[str], dict[str, str]]:
    if declared:
        return list(declared), labeling.declared_labels(label.values, declared, place, notices)
    note_spreadsheet_errors(label.values, "label", place, notices)
    try:
        names, meaning = labeling.infer_labels(label.counts(), source, notices)
    except InputError as error:
        raise InputError(f"{error}. {advice_on_kind(label.values, 'labeling')}".strip()) from None
    notices += labeling.gap_notices(names, "a label")
    return names, meaning


def _as_features(task: Column, features: Sequence[str], place: Place) -> Column:
    meaning = labeling.match_labels(task.values, features)
    for name in task.values:
        if name not in meaning:
            hint = suggestion(name, features)
            raise InputError(f"{place(name)}: {quoted(name)} is not a feature; {hint}")
    return task.mapped(meaning.__getitem__)

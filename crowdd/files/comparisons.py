"""From tables of comparisons to answers and truths that the engine can load."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crowdd import limits
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.errors import InputError, one_of, quoted
from crowdd.files import comparison_columns as columns
from crowdd.files.detection import Formats, refuse_own_results, rows_asked_for
from crowdd.files.fields import GOLD, KNOWN_NAMES, LABEL, QUESTIONS, TIMES, WORKER, Fields
from crowdd.files.file_format import FileFormat
from crowdd.files.gold import Gold
from crowdd.files.history import earlier_copies
from crowdd.files.labels import is_gap
from crowdd.files.names import checked_names, match_names
from crowdd.files.options import FileOptions, unused_flag
from crowdd.files.reading import Reader
from crowdd.files.row_filter import RowFilter
from crowdd.files.side_files import unasked_rows
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key, counted, tidy
from crowdd.files.times import read_times
from crowdd.kinds.comparisons import OUTCOMES, Comparison, check_item, comparison_named
from crowdd.plugin import BoolArray, IntArray

_OCCASIONS = ("task", "taskid", "promptid", "questionid", "queryid", "prompt", "question", "query")
_CRITERIA = ("criterion", "aspect", "attribute")
_NO_WORKER = "unknown"
_MOST_REPEATS = 0.1  # Past this share they are more likely answers to different prompts.


@dataclass(frozen=True, eq=False)
class ComparisonFile:
    """In answers a task is a comparison. are_numbered: some had no id, and were given a number."""

    answers: AnswerColumns
    items: list[str]
    are_numbered: bool
    left_out: dict[str, int]
    summary: str
    notices: list[str]
    columns: dict[str, str | None]
    gold: dict[str, str]


@dataclass(frozen=True, eq=False)
class _Found:
    """The rows of one table that are comparisons, with every column cut to those."""

    left: Column
    right: Column
    outcome: IntArray
    fields: Fields
    kept: BoolArray
    rows: RowFilter

    def name_row(self, index: int) -> str:
        return _place(self.fields, int(np.flatnonzero(self.kept)[index]))


def comparisons_in(tables: Sequence[Table], options: FileOptions, source: str) -> ComparisonFile:
    notices: list[str] = []
    parts = [_answers_of(table, options, notices) for table in tables]
    if not (filled := [part for part in parts if part.kept.any()]):
        raise InputError(f"{source} has no answers to use.{parts[0].rows.reasons()}")
    starts = np.cumsum([0, *(len(part.outcome) for part in filled)])

    def name_row(index: int) -> str:
        number = int(starts.searchsorted(index, "right")) - 1
        return filled[number].name_row(index - starts[number])

    def stacked(role: str) -> Column:
        blank = [Column.constant("", "", len(part.kept)) for part in filled]
        found = [getattr(p.fields, role) or none for p, none in zip(filled, blank, strict=True)]
        cut = [each.take(part.kept) for each, part in zip(found, filled, strict=True)]
        return Column.stacked(found[0].name, cut).mapped(tidy)

    left, right = (Column.stacked("", [getattr(p, s) for p in filled]) for s in ("left", "right"))
    items, first, second = columns.checked_items(left, right, name_row, notices)
    worker, occasion = stacked("worker"), stacked("task")
    worker = checked_names(worker, "worker", lambda name: source, notices)
    task = _named(items, first, second, occasion, worker.codes, name_row)
    _check_repeats(task, worker, occasion, filled[0].fields.table, options, notices)
    has_time = any(part.fields.time for part in filled)
    time = read_times(stacked("time"), filled[0].fields.month_first, notices) if has_time else None
    outcome = np.concatenate([part.outcome for part in filled])
    answers = AnswerColumns(
        task.values, worker.values, OUTCOMES, task.codes, worker.codes, outcome, time
    )
    used = "; ".join(f"{p.rows.used(p.fields.table.unit)}{p.rows.reasons()[:-1]}" for p in parts)
    fields, ties = filled[0].fields, int((outcome == 2).sum())
    named = {"left": filled[0].left, "right": filled[0].right, "value": fields.label}
    named |= {"worker": fields.worker, "task": fields.task}
    roles = ", ".join(f"{role} in {quoted(c.name)}" for role, c in named.items() if c.name)
    summary = (
        f"{source} (comparisons: {roles}): {used.replace(' Left', '. Left')}. It has "
        f"{counted(len(items), 'item')}, {counted(len(worker.values), 'worker')} and "
        f"{counted(ties, 'tie')}."
    )
    notices += _note_islands(items, first, second)
    gold = (
        {} if options.ignore_gold else _carried_gold(stacked("gold"), left, right, task, name_row)
    )
    return ComparisonFile(
        answers,
        items,
        "" in occasion.values,
        filled[0].rows.left_out,
        summary,
        list(dict.fromkeys(notices)),
        {role: column.name or None for role, column in named.items()},
        gold,
    )


def read_verdicts(
    source: Path | Table, items: Collection[str] | None, options: FileOptions
) -> Gold:
    """An expert's comparisons, such as a review sheet. With items, those of others are left out."""
    reader = Reader(KNOWN_NAMES | columns.SIDE_NAMES, options.gold_encoding or options.encoding)
    table = source if isinstance(source, Table) else reader.read(source)
    flagged = (options.left_column, options.right_column, *options.task_column)
    layout = FileOptions(
        left_column=options.left_column,
        right_column=options.right_column,
        task_column=options.task_column,
    )
    if not all(table.find(name) for name in flagged if name):
        layout = FileOptions()
    notices: list[str] = []
    asked = filter(None, (options.label_column, options.question))
    fields = _fields_of(table, layout, (*GOLD, "value", *asked))
    fields.left_out |= unasked_rows(table, options, (fields.label,), notices)
    found = _comparisons_of(fields, replace(layout, no_answer=options.no_answer), items, [])
    names, first, second = columns.checked_items(found.left, found.right, found.name_row, notices)
    respelled = match_names(names, list(items or ()))
    names = [respelled.get(name, name) for name in names]
    occasion = found.fields.task.take(found.kept).mapped(tidy)
    task = _named(names, first, second, occasion, np.zeros_like(first), found.name_row)
    truths: dict[str, str] = {}
    for row, (name, outcome) in enumerate(zip(task.cells(), found.outcome.tolist(), strict=True)):
        if truths.setdefault(name, OUTCOMES[outcome]) != OUTCOMES[outcome]:
            raise InputError(
                f"{found.name_row(row)}: this comparison has another value further up; "
                "keep one of the two"
            )
    summary = f"{table.source}: {found.rows.used(table.unit)}.{found.rows.reasons()}"
    return Gold(truths, [], set(), summary, notices, set(), [])


def _answers_of(table: Table, options: FileOptions, notices: list[str]) -> _Found:
    refuse_own_results(table)
    if (formats := Formats(options)).is_from_a_platform(table):
        fields = formats.read(table)
        notices += fields.notices
    else:
        if flag := unused_flag(options, FileFormat.obeys):
            raise InputError(f"{table.source} holds comparisons, to which {flag} does not apply")
        table, told = rows_asked_for(table, options.where)
        notices += told
        fields = _of_one_question(table, options)
        fields.gold, fields.time = table.find(*GOLD), table.find(*TIMES)
        fields.leave_out_by_status(table.find("status"), "discarded")
        if not fields.worker.name and not table.owner:
            notices.append(
                f"{table.source} has no worker column, so all its answers count as one worker's."
            )
    if options.worker_per_file and table.owner:
        fields.worker = Column.constant("", table.owner, len(fields.task.codes))
    return _comparisons_of(fields, options, None, notices)


def _of_one_question(table: Table, options: FileOptions) -> Fields:
    """Items may be compared on several criteria, each in rows or in a column of its own.

    Unless --question is given, a column called question holds the prompts.
    """
    asked = table.find(*(name for name in QUESTIONS if options.question or name in _CRITERIA))
    if asked is None or asked.is_empty() or asked in map(table.find, options.task_column):
        if options.question and options.label_column:
            raise InputError(f"{table.source} has no column of questions for --question")
        return _fields_of(
            table, replace(options, label_column=options.label_column or options.question), ()
        )
    fields = _fields_of(
        table.with_columns([c for c in table.columns if c is not asked]), options, ()
    )
    fields.take_one_question(asked, options.question)
    return fields


def _fields_of(table: Table, options: FileOptions, preferred: tuple[str, ...]) -> Fields:
    """The task is the platform's id of a comparison, and is blank where there is none."""
    sides = [*(columns.sides_of(table, options) or ())]
    rest = table.with_columns([column for column in table.columns if column not in sides])
    worker = table.joined(options.worker_column) if options.worker_column else WORKER.find(rest)
    task = table.joined(options.task_column) if options.task_column else rest.find(*_OCCASIONS)
    label = table.named(options.label_column) if options.label_column else None
    label = label or rest.find(*preferred, "value", *columns.PREFERRED) or LABEL.find(rest)
    if label is None and tuple(column_key(side.name) for side in sides) in columns.WINNER_FIRST:
        label = Column("", sides[0].values, sides[0].codes)
    if label is None:
        raise LABEL.unclear(table, [c for c in rest.columns if c not in (worker, task)])
    return Fields(
        "comparisons",
        table,
        task or Column.constant("", "", len(table)),
        worker or Column.constant("", table.owner or _NO_WORKER, len(table)),
        label,
    )


def _comparisons_of(
    fields: Fields, options: FileOptions, items: Collection[str] | None, notices: list[str]
) -> _Found:
    sides = columns.sides_of(fields.table, options)
    if sides and fields.rows is not None:
        sides = sides[0].take(fields.rows), sides[1].take(fields.rows)
    left, right = (side.mapped(tidy) for side in sides or columns.sides_named_by(fields.task))
    said, blank = fields.label.mapped(tidy), fields.table.blank()
    rows = RowFilter(
        ~(blank if fields.rows is None else blank[fields.rows]),
        lambda row: _place(fields, row).removeprefix(f"{fields.table.source}, "),
    )
    if sides:
        rows.leave_out("repeating the header", left.holds_its_name() & right.holds_its_name())
    rows.leave_out_each(fields.left_out)
    names = {*left.values, *right.values}
    rows.leave_out("with no value", said.where(lambda v: not v or (is_gap(v) and v not in names)))
    notices += rows.leave_out_no_answers(said, options.no_answer)
    rows.leave_out("without two items", ~(left.where(bool) & right.where(bool)))
    rows.leave_out("with no worker", ~fields.worker.where(tidy))
    one, other = Column.stacked("", [left, right]).codes.reshape(2, -1)
    rows.leave_out("comparing an item with itself", one == other)
    if items is not None:
        known = {*items, *match_names(filter(None, names), list(items))}.__contains__
        rows.leave_out("for items with no answer", ~(left.where(known) & right.where(known)))
    left, right, said = (each.take(rows.kept) for each in (left, right, said))
    found = _Found(left, right, np.empty(0, np.int64), fields, rows.kept, rows)
    if not rows.kept.any():
        return found
    return replace(found, outcome=columns.outcomes_of(said, left, right, found.name_row))


def _place(fields: Fields, row: int) -> str:
    return fields.table.place(row if fields.rows is None else int(fields.rows[row]))


def _named(
    items: list[str],
    left: IntArray,
    right: IntArray,
    occasion: Column,
    worker: IntArray,
    name_row: columns.NameRow,
) -> Column:
    """Each row's comparison. Without an id, a worker's answers on two items are numbered."""
    for place, item in enumerate(items):
        try:
            check_item(item)
        except InputError as error:
            row = int(np.argmax((left == place) | (right == place)))
            raise InputError(f"{name_row(row)}: {error}") from None
    ids = list(map(_as_occasion, occasion.values))
    number = (1 + earlier_copies(left, right, worker, occasion.codes)) * ~occasion.where(bool)
    pair = np.unique(left.astype(np.int64) * len(items) + right, return_inverse=True)[1]
    keys = pair * (len(ids) + len(left) + 1) + np.where(number, len(ids) + number, occasion.codes)
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    parts = zip(
        *(each[firsts].tolist() for each in (left, right, number, occasion.codes)), strict=True
    )
    names = [Comparison(items[a], items[b], n or ids[own]).name for a, b, n, own in parts]
    return Column.of_values(occasion.name, names, codes).take(np.arange(len(codes)))


def _as_occasion(cell: str) -> int | str:
    """A prompt may stand for its own id, and is then cut short."""
    if comparison := comparison_named(cell):
        return comparison.occasion
    if len(Comparison("", "", cell).name) <= limits.ITEM_NAME_LENGTH:
        return cell
    return f"{cell[:40]}...{hashlib.sha256(cell.encode()).hexdigest()[:16]}"


def _check_repeats(
    task: Column,
    worker: Column,
    occasion: Column,
    table: Table,
    options: FileOptions,
    notices: list[str],
) -> None:
    if not (repeats := int(np.count_nonzero(earlier_copies(task.codes, worker.codes)))):
        return
    if repeats >= max(_MOST_REPEATS * len(task.codes), 2) and not options.allow_repeats:
        others = one_of((name for name in table.header if name), 60)
        raise InputError(
            f"{table.source}: {repeats:,} of {counted(len(task.codes), 'answer')} would be lost, "
            f"since a worker compared the same two items twice under one {quoted(occasion.name)}. "
            "Name the worker with --worker-column, or all the columns that tell the comparisons "
            f"apart with --task-column, from: {others}. If the workers really answered again, "
            "pass --allow-repeats"
        )
    notices.append(
        f"Found {counted(repeats, 'repeat')} of a worker on two items under one "
        f'{quoted(occasion.name)}. The latest counts, unless the settings say repeats = "first".'
    )


def _note_islands(items: list[str], left: IntArray, right: IntArray) -> list[str]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(left)), (left, right)), (len(items), len(items)))
    count, group = connected_components(graph, directed=False)
    if count == 1:
        return []
    apart = f"{quoted(items[0])} and {quoted(items[int(np.argmax(group != group[0]))])}"
    return [
        f"The items fall into {count:,} groups that were never compared with one another, such as "
        f"those of {apart}. Ranks across groups assume that the groups are equally good."
    ]


def _carried_gold(
    gold: Column, left: Column, right: Column, task: Column, name_row: columns.NameRow
) -> dict[str, str]:
    if not len(rows := np.flatnonzero(gold.where(lambda cell: cell and not is_gap(cell)))):
        return {}
    gold, left, right = (each.take(rows) for each in (gold, left, right))
    outcomes = columns.outcomes_of(gold, left, right, lambda row: name_row(int(rows[row])))
    return dict(zip(task.take(rows).cells(), map(OUTCOMES.__getitem__, outcomes), strict=True))

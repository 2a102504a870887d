"""A row for each task and a column for each worker, with or without a header."""

import shlex
from collections import Counter
from dataclasses import replace

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.formats.long_table import LongTable
from crowdd.files.formats.row_per_worker import refuse_if_rows_may_be_workers
from crowdd.files.formats.shared import evidence, headerless, names
from crowdd.files.formats.shared.half_keys import check_the_key
from crowdd.files.formats.shared.spread import (
    ColumnRoles,
    Vocabulary,
    column_roles,
    listed,
    melted,
    with_word,
    without_totals,
    worker_flags,
)
from crowdd.formats import (
    LABEL,
    QUESTIONS,
    TASK,
    WORKER,
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    column_key,
    is_named,
    label_key,
    tidy,
)

_QUESTION_COLUMNS = (*QUESTIONS, "field", "dimension", "variable")


class WideTable(FileFormat):
    name = "wide"
    general = True
    obeys = ("task_column", "worker_column", "question", "wide")

    def recognises(self, table: Table, options: FileOptions) -> bool:
        if options.wide or len(options.worker_column) > 1:
            return True
        if options.worker_column or options.label_column:
            return False
        if worker := WORKER.find(table):  # one worker's column may be called expert or reviewer
            return not table.find(*LABEL.names) and _holds_labels(worker, table)
        workers = names.series_in(table.header) | {*filter(names.is_workers_name, table.header)}
        return len(workers) > 1 or not LABEL.find(table)

    def read(self, table: Table, options: FileOptions) -> Fields:
        certain = bool(options.wide or options.worker_column or options.format)
        original, has_header, notices = table, True, list[str]()
        if not options.worker_column:
            _refuse_a_long_table(table)
        if not (options.task_column or options.worker_column) and _starts_with_answers(table):
            table, has_header = table.with_header_as_row(), False
        table = _with_distinct_names(without_totals(table, notices), options)
        used_up = [column_key(each.partition("=")[0]) for each in options.where]
        filled = [c for c in table.columns if not c.is_empty() and not is_named(c, tuple(used_up))]
        vocabulary = Vocabulary(filled, options)
        task = _task_of(table, filled, vocabulary, options)
        asked = _question_column(filled, task, vocabulary, options)
        taken = {*map(table.named, options.task_column), task, asked}
        candidates = [column for column in filled if column not in taken]
        found = column_roles(candidates, vocabulary)
        if options.worker_column:
            found.answers = [table.named(name) for name in options.worker_column]
            if options.question and not asked:
                found.answers = with_word(table, found.answers, options.question)
        else:
            if options.question and not asked:
                found = column_roles(with_word(table, candidates, options.question), vocabulary)
            counts = evidence.counts_of_the_others(found.answers)
            found.answers = [column for column in found.answers if column not in counts]
            evidence.refuse_counts(table, found.answers or candidates, vocabulary)
            if not certain and not _looks_wide(task, asked, filled, found.answers):
                return LongTable().read(original, options)
            if not certain and has_header and not options.task_column:
                refuse_if_rows_may_be_workers(table, task, found.answers)
            _settle_doubts(table, found, certain, notices)
            evidence.refuse_several_questions(table, found.answers, vocabulary)
            if not certain and has_header and not table.key:
                repeating = vocabulary.sharing(found.answers, exactly=True)
                if options.kind == "number" or (options.has_values and repeating != found.answers):
                    evidence.refuse_unrelated(table, found.answers)
                else:
                    evidence.refuse_unless_agreeing(table, found.answers)

        fields = _fields(table, task, found, notices)
        if asked and fields.rows is not None:
            fields.take_one_question(asked.take(fields.rows), options.question)
        fields.question = fields.question or options.question
        if not has_header:
            notices.append("There is no header, so the workers are the columns, counted from 0.")
        kept = {*found.answers, found.gold}
        unused = [column for column in candidates if column not in kept]
        if task and not (options.task_column or task.is_unique()):
            check_the_key(fields, unused, fields.rows)
        if unused and not options.worker_column:
            notices.append(
                f"Left out {listed(unused)}, unlike the workers' columns. "
                "To choose the workers, repeat --worker-column."
            )
            if task is None and (ids := [c for c in unused if c.is_unique() and c.name]):
                flag = f"--task-column {shlex.quote(ids[0].name)}"
                notices.append(f"If {quoted(ids[0].name)} names the tasks, pass {flag}.")
        return fields


def _refuse_a_long_table(table: Table) -> None:
    headerless.refuse_long_table_with_no_header(table)
    worker = table.find(*WORKER.tiers[0], *WORKER.tiers[1])
    task = table.find(*TASK.names)
    is_long = table.find(*LABEL.names) or (task and not task.is_unique())
    if worker and is_long and not worker.is_unique() and not _holds_labels(worker, table):
        raise InputError(
            f"{table.source} names its workers in {quoted(worker.name)}, so it is a long table; "
            "leave out --wide"
        )


def _holds_labels(column: Column, table: Table) -> bool:
    others = [each for each in table.columns[:50] if each is not column and not each.is_unique()]
    held = [set(each.values) for each in others]
    return sum(2 * len(each.intersection(column.values)) > len(column.values) for each in held) > 1


def _starts_with_answers(table: Table) -> bool:
    """Whether what was taken for the header is the first task."""
    first = table.columns[0]
    if not table.header_row or is_named(first, TASK.names):
        return False
    if not any(table.header):
        return True
    few = [column for column in table.columns if len(column.values) <= 2000]
    holders = Counter(key for column in few for key in set(map(label_key, column.values)))
    for name in table.header:
        is_word = name.casefold() in names.INPUT_WORDS | names.ID_WORDS
        if (
            (is_word or names.is_attributes_name(name))
            and label_key(name) not in holders
            and name.isidentifier()
        ):
            return False
    holds_ids = first.is_unique() and (
        not first.name
        or 2 * sum(holders[label_key(v)] > 1 for v in first.values) < len(first.values)
    )
    cells = [label_key(cell) for cell in table.header[holds_ids:] if cell]
    # Workers called 1, 2, 3 are a header, even where the labels are 1, 2, 3.
    numbers = list(filter(str.isdigit, cells))
    counting = len(numbers) > 2 and any(
        numbers == [str(start + step) for step in range(len(numbers))] for start in (0, 1)
    )
    labels = sum(cell in holders for cell in cells)
    return (labels > len(cells) / 2 and not counting) or (
        labels > 0 and len(set(cells)) < len(cells)
    )


def _with_distinct_names(table: Table, options: FileOptions) -> Table:
    """With --wide, columns that have one name are told apart as w, w (2) and so on."""
    seen: Counter[str] = Counter()
    columns = []
    for column in table.columns:
        seen[column.name] += 1
        if column.name and seen[column.name] > 1 and not column.is_empty():
            if not (options.wide or options.worker_column):
                raise InputError(
                    f"{table.source}: {table.header.count(column.name)} columns are called "
                    f"{quoted(column.name)}; if each is a worker, pass --wide"
                )
            column = replace(column, name=f"{column.name} ({seen[column.name]})")
        columns.append(column)
    return table.with_columns(columns)


def _task_of(
    table: Table, filled: list[Column], vocabulary: Vocabulary, options: FileOptions
) -> Column | None:
    if options.task_column or table.key:
        return table.joined(options.task_column) if options.task_column else table.key
    named = table.find(*TASK.names)
    if named and named.is_unique():
        return named
    free = [column for column in filled if column.name not in options.worker_column]
    sharing = set(vocabulary.sharing(filled))
    if options.has_values and _numbers_the_rows(filled[0], filled):
        sharing.discard(filled[0])
    first = [c for c in free[:1] if c is filled[0] and (not c.name or c not in sharing)]
    first = [c for c in first if c.where(tidy).all() or not names.is_attributes_name(c.name)]
    ids = [column for column in free if column.name and names.is_ids_name(column.name)]
    is_key = len(ids) > 1 and not any(each.is_unique() for each in ids)
    if (
        is_key
        and not (options.question or table.find(*_QUESTION_COLUMNS))
        and Column.joined(ids).is_unique()
    ):
        return Column.joined(ids)
    if named and not is_named(named, TASK.tiers[-1] + TASK.tiers[-2]):
        return named
    is_asked = any(is_named(column, _QUESTION_COLUMNS) for column in filled) or options.question
    unique = [column for column in (*first, *ids) if column.is_unique()]
    repeated = [c for c in (*first, *ids) if is_asked and not is_named(c, _QUESTION_COLUMNS)]
    return next(iter((*unique, *repeated)), named)


def _numbers_the_rows(column: Column, columns: list[Column]) -> bool:
    """Ids beside measurements are whole numbers that rise, or have nothing to do with them."""
    cells = column.cells()
    if names.is_workers_name(column.name) or not all(c.isdecimal() and len(c) < 19 for c in cells):
        return False
    rises = len(cells) > 4 and bool((np.diff(list(map(int, cells))) > 0).all())
    return rises or (column.is_unique() and evidence.is_unrelated(column, columns))


def _question_column(
    filled: list[Column], task: Column | None, vocabulary: Vocabulary, options: FileOptions
) -> Column | None:
    """The column that says which question a row answers."""
    others = [c for c in filled if c is not task and c.name not in options.task_column]
    named = [column for column in others if is_named(column, _QUESTION_COLUMNS)]
    if options.question:
        wanted = column_key(options.question)
        few = [column for column in (*named, *others) if len(column.values) <= 1000]
        return next(
            (c for c in few if wanted in map(column_key, c.values)), next(iter(named), None)
        )
    if task is None or task.is_unique():
        return None
    sharing = vocabulary.sharing(others)
    unnamed = [
        column
        for column in others
        if column not in sharing
        and len(column.values) <= min(30, len(column.codes) / 3)
        and not names.is_ids_name(column.name)
        and not vocabulary.is_numeric(column)
        and Column.joined([task, column]).is_unique()
    ]
    return next((column for column in (*named, *unnamed) if column.varies_within(task)), None)


def _looks_wide(
    task: Column | None, asked: Column | None, filled: list[Column], workers: list[Column]
) -> bool:
    """False for what could as well be a long table, in which tasks repeat or pairs never do."""
    if len(workers) < 2:
        return False
    if task is not None:
        return (
            bool(asked) or task.is_unique() or all(names.is_workers_name(c.name) for c in workers)
        )
    if names.mostly([column.name for column in workers], names.is_workers_name):
        return True
    if any(c not in workers and not names.is_attributes_name(c.name) for c in filled[:2]):
        return False
    pairs = filled[0].codes.astype(np.int64) * len(filled[1].values) + filled[1].codes
    numbered = all(value.isdigit() for value in filled[0].values)
    return not (numbered and len(filled) > 2 and len(np.unique(pairs)) > 0.8 * len(pairs))


def _settle_doubts(table: Table, found: ColumnRoles, certain: bool, notices: list[str]) -> None:
    """A column with labels of its own is a worker who always disagrees, or a fact about a task."""
    if len(found.answers) < 2:
        raise InputError(
            f"{table.source} does not look like a wide table: no two columns hold the same labels. "
            "If each worker has a column, name them all with --worker-column"
        )
    place = {column: index for index, column in enumerate(table.columns)}
    shapes = {names.shape(column.name) for column in found.answers}
    found.doubtful = [each for each in found.doubtful if names.shape(each.name) in shapes]
    series = names.series_in(column.name for column in found.answers if names.stem(column.name))
    # Beside r1, r2 and r3, a column with another kind of name needs evidence of its own.
    outsiders = [
        c for c in found.answers if c.name not in series and not names.is_workers_name(c.name)
    ]
    if len(set(map(names.stem, series))) == 1 and len(outsiders) <= 2:
        members = [column for column in found.answers if column not in outsiders]
        for column in outsiders:
            if len(members) > 2 and evidence.repeats_the_majority(column, members):
                found.answers.remove(column)
                notices.append(f"{quoted(column.name)} always has the others' commonest label.")
            else:
                notices.append(
                    f"Counted {quoted(column.name)} as a worker, though its name is unlike theirs. "
                    f"If it is none, pass {worker_flags(members)}."
                )
    elif certain and found.doubtful:
        found.answers = sorted([*found.answers, *found.doubtful], key=place.__getitem__)
        notices.append(
            f"Counted {listed(found.doubtful)} as workers, with no label that another gave. "
            "To choose the workers, repeat --worker-column."
        )
    elif among := [c for c in found.doubtful if place[c] > place[found.answers[0]]]:
        raise InputError(
            f"{table.source}: {one_of(c.name for c in among)} has no label that the workers gave. "
            f"If it is a worker too, pass --wide; if not, pass {worker_flags(found.answers)}"
        )


def _fields(table: Table, task: Column | None, found: ColumnRoles, notices: list[str]) -> Fields:
    row, index, label = melted(found.answers)
    workers = [tidy(c.name) or f"column {table.columns.index(c) + 1}" for c in found.answers]
    found_in = {"worker": f"in the names of {listed(found.answers)}", "label": "in their cells"}
    if task and (task is table.key or not task.name):
        found_in["task"] = "in the outer keys" if table.key else "in the first column"
    return Fields(
        "wide table",
        table,
        (task or table.counted_rows()).take(row),
        Column.of_values("worker", workers, index),
        label,
        gold=found.gold.take(row) if found.gold and found.gold not in found.answers else None,
        rows=row,
        found_in=found_in,
        notices=notices,
        tasks_are_counted=task is None,
    )

"""Wide tables: a row for each task and a column for each worker, with or without a header."""

from collections import Counter

import numpy as np

from crowdd.errors import one_of, quoted
from crowdd.files import fields as known
from crowdd.files.fields import TASK, Fields, is_named
from crowdd.files.labels import is_gap, label_key
from crowdd.files.options import FileOptions
from crowdd.files.table import Column, Table
from crowdd.files.text import counted, tidy

_VERDICTS = ("label", "majority", "majorityvote", "consensus", "final", "finallabel")


def wide_fields(table: Table, options: FileOptions, *, certain: bool) -> Fields | None:
    """The answers of a wide table. Unless certain, None for a table that does not look like one.

    Workers' columns are told from ids and text by what they share: most of a worker's cells hold
    a label that some other column holds too.
    """
    filled, columns_with = _survey(table)
    named = options.task_column or options.worker_column
    headerless = not named and _starts_with_answers(table, columns_with)
    task = gold = None
    if headerless:
        table = _with_header_as_row(table)
        filled, columns_with = _survey(table)
    else:
        task = table.named(options.task_column) if options.task_column else table.find(*TASK.names)
        gold = table.find(*known.GOLD)
    if task is None and filled and _holds_ids(filled[0], columns_with):
        task = None if filled[0].name in options.worker_column else filled[0]

    candidates = [c for c in filled if c not in (task, gold) and not is_named(c, known.TIMES)]
    workers = [
        column
        for column in candidates
        if _shares_labels(column, columns_with) and not is_named(column, _VERDICTS)
    ]
    if options.worker_column:
        workers = candidates = [table.named(name) for name in options.worker_column]
    elif certain:
        workers = workers if len(workers) > 1 else candidates
    elif len(workers) < 2 or not _looks_wide(task, filled, workers):
        return None
    if not workers:
        return None

    for column in workers:
        if column.name and not options.worker_column:
            table.named(column.name)  # refuses a name that two columns have
    fields = _melted(table, task, workers, gold)
    gaps = (v for v in fields.label.values if is_gap(v) and tidy(v) not in options.no_answer)
    if gap := next(gaps, None):
        fields.notices.append(
            f"Read {quoted(gap)} as a label. If it marks a gap, pass --no-answer {tidy(gap)}."
        )
    if task is None:
        fields.notices.append("No column names the tasks, so they are the rows, counted from 0.")
    if headerless:
        fields.notices.append("There is no header, so the workers are the columns, counted from 0.")
    if ignored := sorted({each.name for each in candidates} - {each.name for each in workers}):
        fields.notices.append(
            f"Left out {counted(len(ignored), 'column')} unlike the workers' columns: "
            f"{one_of(ignored)}. To choose the workers, repeat --worker-column."
        )
    return fields


def _survey(table: Table) -> tuple[list[Column], Counter[str]]:
    """The columns that are not empty, and in how many of them each value occurs."""
    filled = [column for column in table.columns if any(map(tidy, column.values))]
    keys = (key for column in filled for key in set(map(label_key, column.values)))
    return filled, Counter(filter(None, keys))


def _starts_with_answers(table: Table, columns_with: Counter[str]) -> bool:
    """Whether what was taken for the header is the first task."""
    first = table.columns[0]
    if not table.header_row or is_named(first, TASK.names):
        return False
    if not any(table.header):
        return True
    cells = table.header[1:] if _holds_ids(first, columns_with) else table.header
    names = [label_key(cell) for cell in cells if cell]
    # Workers called 1, 2, 3 are a header, even where the labels are 1, 2, 3.
    counting = len(names) > 2 and any(
        names == [str(start + step) for step in range(len(names))] for start in (0, 1)
    )
    return sum(name in columns_with for name in names) > len(names) / 2 and not counting


def _with_header_as_row(table: Table) -> Table:
    columns = [
        Column.of(str(index), [column.name, *column.cells()])
        for index, column in enumerate(table.columns)
    ]
    rows = np.insert(table.rows, 0, table.header_row)
    return Table(table.source, [column.name for column in columns], columns, rows)


def _shares_labels(column: Column, columns_with: Counter[str]) -> bool:
    counts = {value: count for value, count in column.counts().items() if tidy(value)}
    shared = sum(count for value, count in counts.items() if columns_with[label_key(value)] > 1)
    return 2 * shared >= sum(counts.values())


def _holds_ids(column: Column, columns_with: Counter[str]) -> bool:
    return column.is_unique() and (not column.name or not _shares_labels(column, columns_with))


def _looks_wide(task: Column | None, filled: list[Column], workers: list[Column]) -> bool:
    """False for what could as well be a long table, in which tasks repeat or pairs never do."""
    if task is not None:
        return task.is_unique()
    if len(workers) < len(filled):
        return False
    pairs = filled[0].codes.astype(np.int64) * len(filled[1].values) + filled[1].codes
    numbered = all(value.isdigit() for value in filled[0].values)
    return not (numbered and len(filled) > 2 and len(np.unique(pairs)) > 0.8 * len(pairs))


def _melted(
    table: Table, task: Column | None, workers: list[Column], gold: Column | None
) -> Fields:
    """One answer for each cell that is filled in, row by row."""
    task = task or Column("row", list(map(str, range(len(table)))), np.arange(len(table)))
    answered = [np.flatnonzero(column.where(tidy)) for column in workers]
    row = np.concatenate(answered)
    worker = np.repeat(np.arange(len(workers)), list(map(len, answered)))
    spellings = Column.of("label", [value for column in workers for value in column.values])
    starts = np.cumsum([0, *(len(column.values) for column in workers)])
    label = np.concatenate(
        [c.codes[rows] + start for c, rows, start in zip(workers, answered, starts, strict=False)]
    )
    order = np.argsort(row, kind="stable")
    row = row[order]
    names = Column.of("worker", [column.name for column in workers])
    return Fields(
        "wide table",
        task.take(row),
        Column("worker", names.values, names.codes[worker[order]]),
        Column("label", spellings.values, spellings.codes[label[order]]),
        gold=gold and gold.take(row),
        rows=table.rows[row],
    )

"""A long table that has no header, which must not be read as a wide one."""

from itertools import combinations

import numpy as np

from crowdd.errors import InputError
from crowdd.formats import TASK, WORKER, Column, Table, is_named, tidy


def refuse_long_table_with_no_header(table: Table) -> None:
    """In a long table, tasks and workers each come again and again, but each pair comes once."""
    if not table.header_row or not 3 <= len(table.columns) <= 8:
        return
    if any(is_named(column, (*TASK.names, *WORKER.names)) for column in table.columns):
        return
    if not any(column.name in column.values for column in table.columns):
        return
    whole = table.with_header_as_row()
    whole = whole.take(~whole.blank())
    rows = len(whole)
    repeating = [
        c for c in whole.columns if 1.5 * len(c.values) <= rows and all(map(tidy, c.values))
    ]
    guesses = [
        (_agreement(task, label), task, worker, label)
        for pair in combinations(repeating, 2)
        if len(Column.joined(pair).values) >= 0.9 * rows and rows > 3
        for task, worker in (pair, pair[::-1])
        for label in whole.columns
        if label not in pair and 1 < len(label.values) <= rows / 2 and _may_be_long(pair, label)
    ]
    if not guesses:
        return
    # Labels mostly come last, and they agree more within a task than within a worker.
    # A column that always agrees is more likely the truth.
    _, *roles = max(guesses, key=lambda g: (int(g[3].name) > int(g[2].name), g[0] < 0.999, g[0]))
    named = dict(zip(roles, ("task", "worker", "label"), strict=True))
    header = ",".join(named.get(column, f"other{column.name}") for column in whole.columns)
    raise InputError(
        f"{table.source} looks like a long table with no header. It needs a header, or its "
        f"columns named in order, probably as --header {header}"
    )


def _may_be_long(pair: tuple[Column, Column], label: Column) -> bool:
    """Three workers' columns would hold the same labels, and about as many of them."""
    if all(set(each.values).isdisjoint(label.values) for each in pair):
        return True
    return max(len(each.values) for each in pair) >= 2 * len(label.values)


def _agreement(group: Column, label: Column) -> float:
    """How much more often than chance two rows of one group have the same label."""
    same = np.bincount(Column.joined([group, label]).codes).astype(float)
    sizes, shares = np.bincount(group.codes).astype(float), np.bincount(label.codes)
    chance = ((shares / shares.sum()) ** 2).sum()
    return float(((same @ (same - 1)) / max(sizes @ (sizes - 1), 1) - chance) / (1 - chance))

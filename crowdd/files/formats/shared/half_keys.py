"""A task column that is only half of the key, as doc_id is beside query_id.

In a large crowd that causes few repeats of a worker on a task, so it needs a check of its own.
"""

import shlex
from collections.abc import Sequence

import numpy as np

from crowdd.errors import InputError, quoted
from crowdd.files.formats.shared import names
from crowdd.formats import Column, Fields
from crowdd.plugin import IntArray

_MOST_REPEATS = 0.4  # More than this share are judged later, with advice of their own.
_LEAST_LEAD = 0.15  # in the share of pairs of answers that agree


def check_the_key(fields: Fields, others: Sequence[Column]) -> None:
    """Raises InputError if one of the other columns splits the tasks into tasks of their own."""
    task, worker, rows = fields.task, fields.worker, len(fields.table)
    for column in others:
        is_part = names.is_task_parts_name(column.name)
        if column is fields.label or not (is_part or names.is_ids_name(column.name)):
            continue
        if len(column.values) > rows / 1.5 or not column.varies_within(task):
            continue
        if _pairs(task, worker) > _MOST_REPEATS * rows:
            return
        # A true part splits many tasks, and leaves each piece with several answers.
        is_split = 1.3 * len(task.values) <= len(_sizes(task, column)) <= rows / 1.5
        splits = f"{quoted(column.name)} differs among the answers on one {quoted(task.name)}"
        flags = " ".join(f"--task-column {shlex.quote(c.name)}" for c in (task, column))
        advice = f"If both name the task, pass {flags}; if not, give only the first"
        if is_part and is_split:
            raise InputError(f"{fields.table.source}: {splits}. {advice}")
        if len(column.values) > rows / 2 or not column.varies_within(worker):
            continue
        if _agree_more_within(column, task, fields.label):
            raise InputError(
                f"{fields.table.source}: answers on one {quoted(task.name)} agree much more if "
                f"they also share {quoted(column.name)}. {advice}"
            )
        if is_split:
            fields.notices.append(f"{splits}, and they were pooled. {advice}.")


def _agree_more_within(column: Column, task: Column, label: Column) -> bool:
    pairs, agreeing = _pairs(task, column), _pairs(task, column, label)
    other_pairs, other_agreeing = _pairs(task) - pairs, _pairs(task, label) - agreeing
    if not (fewest := min(pairs, other_pairs)):
        return False
    return agreeing / pairs - other_agreeing / other_pairs > max(_LEAST_LEAD, 2 / fewest**0.5)


def _pairs(*columns: Column) -> int:
    """How many pairs of rows are the same in all these columns."""
    sizes = _sizes(*columns)
    return int(sizes @ (sizes - 1)) // 2


def _sizes(*columns: Column) -> IntArray:
    """The sizes of the groups of rows that are the same in all these columns."""
    rows = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        rows = np.unique(rows * len(column.values) + column.codes, return_inverse=True)[1]
    return np.bincount(rows)

"""A task column that is only half of the key, as doc_id is beside query_id.

In a large crowd that causes few repeats of a worker on a task, so it needs a check of its own.
"""

import shlex
from collections.abc import Sequence

import numpy as np

from crowdd.errors import InputError, quoted
from crowdd.files.formats.shared import names
from crowdd.formats import Column, Fields, is_named, tidy
from crowdd.plugin import IntArray

_MOST_REPEATS = 0.4  # More than this share are judged later, with advice of their own.
_LEAST_LEAD = 0.15  # in the share of pairs of answers that agree


def check_the_key(fields: Fields, others: Sequence[Column], rows: IntArray | None = None) -> None:
    """Raises InputError, or adds a notice, if one of the other columns may name the task too.

    rows holds each answer's row in the other columns, unless they have a row for each answer.
    """
    if not (others := [each for each in others if _may_name_tasks(each, fields.task)]):
        return
    votes = ~np.any([~fields.label.where(tidy), *fields.left_out.values()], axis=0)
    task, worker, label = (each.take(votes) for each in (fields.task, fields.worker, fields.label))
    for column in (each.take(votes if rows is None else rows[votes]) for each in others):
        is_part = names.is_task_parts_name(column.name)
        if not (is_part or len(column.values) <= len(task.codes) / 2):
            continue
        if not column.varies_within(task):
            continue
        if not is_part and len(column.values) == len(label.values) == len(_sizes(column, label)):
            continue  # It is the label's code, as species_id is beside the species.
        if _pairs(task, worker) > _MOST_REPEATS * len(task.codes):
            return
        # A true part splits many tasks, and leaves each piece with several answers.
        sizes = _sizes(task, column)
        is_split = 1.3 * len(task.values) <= len(sizes) <= len(task.codes) / 1.5
        # One that never varies within a worker is more likely their team.
        is_id = (is_part or names.is_ids_name(column.name)) and column.varies_within(worker)
        splits = f"{quoted(column.name)} differs among the answers on one {quoted(task.name)}"
        first, second = (f"--task-column {shlex.quote(each.name)}" for each in (task, column))
        advice = f"If both name the task, pass {first} {second}; if not, pass {first}"
        if is_part and is_split and not is_named(task, ("task",)):
            raise InputError(f"{fields.table.source}: {splits}. {advice}")
        # An id under which no one ever disagrees may be that of the option which they chose.
        may_be_option = not is_part and len(sizes) == len(_sizes(task, column, label))
        if is_id and not may_be_option and _agree_more_within(column, task, label):
            raise InputError(
                f"{fields.table.source}: answers on one {quoted(task.name)} agree much more if "
                f"they also share {quoted(column.name)}. {advice}"
            )
        # The answers to a second question split a task too, but into uneven pieces.
        if is_part or (is_split and (is_id or sizes.std() < 0.3 * sizes.mean())):
            fields.notices.append(f"{splits}, and they were pooled. {advice}.")


def _may_name_tasks(column: Column, task: Column) -> bool:
    if names.is_task_parts_name(column.name):
        return True
    is_answer = not names.ANSWER_WORDS.isdisjoint(names.words(column.name))
    is_other = is_answer or names.is_attributes_name(column.name) or not column.name
    return not (is_other or is_named(task, ("task",)))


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

"""Gold that comes inside a file of answers, as a platform's test questions do."""

from collections.abc import Mapping, Sequence

import numpy as np

from crowdd.errors import quoted
from crowdd.files import labels as labeling
from crowdd.files.fields import OTHER_QUESTIONS, Fields
from crowdd.files.table import Column
from crowdd.files.text import counted, tidy
from crowdd.files.values import ValueCells
from crowdd.plugin import BoolArray


def carried_gold(
    fields: Fields,
    used: BoolArray,
    task: Column,
    labels: list[str],
    declared: Sequence[str],
    values: ValueCells | None,
    no_answer: Sequence[str],
) -> dict[str, str]:
    """The file's own gold. A label that only gold has joins labels, unless they are declared."""
    if fields.gold is None:
        return {}
    column = fields.gold if values else fields.gold.mapped(labeling.unwrapped)
    stated = column.where(tidy) & fields.task.where(bool) & ~column.holds_its_name()
    stated &= ~column.where(labeling.match_labels(column.values, no_answer).__contains__)
    if OTHER_QUESTIONS in fields.left_out:
        stated &= ~fields.left_out[OTHER_QUESTIONS]
    column = column.take(stated)
    meaning: Mapping[str, str | None]
    if values is None:
        meaning = _gold_labels(column.values, fields, labels, declared)
    else:
        values.learn_labels(column.values, fields.table.source, fields.notices)
        meaning = {cell: values.usable_text(cell) for cell in column.values}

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
            f"(first: {quoted(unusable[0])}): it is not one single "
            + (f"{values.name} value." if values else "label of the answers'.")
        )
    return gold


def _gold_labels(
    cells: list[str], fields: Fields, labels: list[str], declared: Sequence[str]
) -> dict[str, str]:
    """The label of each cell. Those that only gold has are added to labels, in place."""
    if labeling.match_labels(cells, labels) and not declared:
        several = labeling.not_single([*labels, *cells], fields.choice_separator)
        doubtful = several | labeling.likely_slips(cells, labels)
        gaps = labeling.likely_gaps([*labels, *cells])
        single = [v for v in cells if v not in doubtful and v not in gaps]
        labels[:] = labeling.with_new_labels(labels, single, fields.notices)
    return labeling.match_labels(cells, labels)

"""The layouts of a file of predictions, and the numbers in them."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crowdd import limits
from crowdd.errors import InputError, one_of, quoted
from crowdd.files import labels as labeling
from crowdd.files.cells import cell_text, parsed
from crowdd.files.fields import GOLD, LABEL, TASK, WORKER, Role, is_named
from crowdd.files.side_files import flagged_task
from crowdd.files.table import Column, Table
from crowdd.files.text import NUMBER, tidy
from crowdd.plugin import FloatArray

MODEL = Role("model", ("modelname", "modelid", "modelversion"))
_MODELS_OTHER_NAMES = ("llm", "classifier", "system", "source", *WORKER.names)
_SAID = ("predicted", "pred", "model", "llm")
# Beside a column that is named as the model's, one called label holds the truth.
PREDICTED = Role(
    "prediction",
    (*_SAID[:2], "ypred", *(who + what for who in _SAID for what in ("label", "class", "answer"))),
    *LABEL.tiers,
)
PROBABILITY = Role("probability", ("confidence", "prob", "proba", "conf"), ("score", "p"))
NAMES = frozenset(
    (*TASK.names, *MODEL.names, *PREDICTED.names, *PROBABILITY.names, "probabilities")
)
_PREFIX = re.compile(r"(probability|proba|prob|score|p)[\s_.:-]+(?=.)", re.IGNORECASE)
_FORMS = (
    "it needs the header task,model,label,probability (model and probability may be left out), "
    "or task and a column of probabilities for each label"
)


class Layout(NamedTuple):
    """Either label is a column, or by_label has a column of probabilities for each label."""

    task: Column
    model: Column | None
    label: Column | None
    probability: Column | None
    by_label: dict[str, Column]


def layout_of(table: Table, labels: Sequence[str], task_columns: Sequence[str]) -> Layout:
    """labels are those known so far. Raises InputError."""
    named = [column for column in table.columns if column.name]
    if nested := table.find("probabilities"):
        named = [each for each in named if each is not nested] + _spread(nested, table)
    if task := flagged_task(table, task_columns):
        named = [each for each in named if each not in map(table.find, task_columns)]
    else:
        task = table.key or TASK.find(table)
    if task is None:
        raise InputError(f"{table.source} has no task column; {_FORMS}. It has: {_names(named)}")
    model = MODEL.find(table) or _telling_models_apart(table, task)
    rest = [each for each in named if each not in (task, model) and not is_named(each, GOLD)]
    numeric = [each for each in rest if _holds_numbers(each)]
    prefixed = {c.name[found.end() :]: c for c in numeric if (found := _PREFIX.match(c.name))}
    candidates = prefixed if len(prefixed) > 1 else {each.name: each for each in numeric}
    known = labeling.match_labels(candidates, labels)
    roles = (*PREDICTED.names, *PROBABILITY.names)
    by_label = {n: c for n, c in candidates.items() if n in known or not is_named(c, roles)}
    label = PREDICTED.find(table)
    if label is None:
        is_wide = len(by_label) > 1
    else:
        # Beside a column with the likeliest label, the others must be named for its values.
        said = {tidy(value) for value in label.values} - {"", label.name}
        is_wide = len(by_label) > 1 and len(labeling.match_labels(said, [*by_label])) == len(said)
    if is_wide:
        if len({*map(labeling.folded, by_label)}) < len(by_label) or (
            len(prefixed) < 2 and len(candidates) < len(numeric)
        ):
            raise InputError(f"{table.source} has two columns for one label: {_names(numeric)}")
        return Layout(task, model, None, None, by_label)
    if label is None:
        raise InputError(f"{table.source} has no label column; {_FORMS}. It has: {_names(named)}")
    probability = PROBABILITY.find(table)
    if probability is None and (unused := [c for c in by_label.values() if _has_fractions(c)]):
        raise InputError(
            f"{table.source}: cannot tell whether {_names(unused)} holds the probability; "
            "call that column probability, or else remove it"
        )
    return Layout(task, model, label, probability, {})


def _telling_models_apart(table: Table, task: Column) -> Column | None:
    """Without it, one model's predictions would replace another's."""
    found = (column for column in table.columns if is_named(column, _MODELS_OTHER_NAMES))
    return next((column for column in found if column.varies_within(task)), None)


def _spread(column: Column, table: Table) -> list[Column]:
    """A column for each label, from one that holds objects such as {"cat": 0.9, "dog": 0.1}."""
    objects = []
    for value in column.values:
        if not isinstance(found := parsed(value) if tidy(value) else {}, dict):
            raise InputError(
                f"{table.placer(column, table.rows)(value)}: probabilities must name their "
                'labels, such as {"cat": 0.9, "dog": 0.1}'
            )
        objects.append(found)
    names = dict.fromkeys(name for each in objects for name in each)
    if len(names) > limits.LABELS:
        raise InputError(f"{table.source} names more than {limits.LABELS:,} labels")
    return [
        Column.of_values(cell_text(name), [each.get(name) for each in objects], column.codes)
        for name in names
    ]


def probabilities(column: Column, table: Table) -> FloatArray:
    """(rows,): NaN where a cell is blank. Raises InputError for one that is no probability."""
    numbers = np.empty(len(column.values))
    for code, value in enumerate(column.values):
        number = numbers[code] = _number(value)
        if not 0 <= number <= 1 + 1e-6 and tidy(value).lower() not in ("", "na", "null"):
            hint = "; write a percentage with its % sign" if 1 < number <= 100 else ""
            raise InputError(
                f"{table.placer(column, table.rows)(value)}: {quoted(value)} under "
                f"{quoted(column.name)} is not a probability from 0 to 1{hint}"
            )
    return np.minimum(numbers, 1)[column.codes]


def _number(value: str) -> float:
    """A probability has no thousands, so a comma is a decimal one."""
    text = tidy(value).replace(",", ".")
    digits = tidy(text.removesuffix("%"))
    if not NUMBER.fullmatch(digits):
        return math.nan
    return float(digits if digits == text else float(digits) / 100)


def _holds_numbers(column: Column) -> bool:
    """Whether most of its first values do, so that a bad cell is reported and not passed over."""
    values = [each for each in column.values[:50] if tidy(each) not in ("", column.name)]
    return 2 * sum(not math.isnan(_number(each)) for each in values) >= max(len(values), 1)


def _has_fractions(column: Column) -> bool:
    numbers = [_number(each) for each in column.values[:50]]
    return any(0 < each < 1 for each in numbers) and not any(each > 1 for each in numbers)


def _names(columns: Sequence[Column]) -> str:
    return one_of(column.name for column in columns)

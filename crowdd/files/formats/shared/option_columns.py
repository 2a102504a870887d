"""A question that is spread over a column for each option, such as tree.oak and tree.elm."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from crowdd.formats import Column, cell_text, label_key
from crowdd.plugin import BoolArray

_ON = frozenset(("true", "1", "yes", "on", "x", "checked"))
_OFF = frozenset(("false", "0", "no", "off", "unchecked"))


def with_options_joined(columns: Mapping[str, Column]) -> dict[str, Column]:
    """The columns by question, with those of each question's options made into one."""
    groups: defaultdict[str, dict[str, Column]] = defaultdict(dict)
    for name, column in columns.items():
        question, *option = re.split(r":::" if ":::" in name else r"\.", name, maxsplit=1)
        if option and not option[0].startswith("_"):
            groups[question][option[0]] = column
    questions = dict(columns)
    for question, group in groups.items():
        options = {name: column for name, column in group.items() if _is_option(name, column)}
        if not options:
            continue
        if np.sum([column.where(label_key) for column in group.values()], axis=0).max() < 2:
            options = group  # whatever the others hold, each stands in place of an option
        elif {"yes", "no"} <= set().union(*map(_keys, options.values())) and not one_of_many(
            options
        ):
            continue  # a grid of separate questions
        [(first, column), *more] = options.items()
        if question not in columns and (more or label_key(first) in _keys(column) - _ON - _OFF):
            questions = {n: c for n, c in questions.items() if c not in options.values()}
            questions[question] = chosen_option(question, options)
    return questions


def one_of_many(options: Mapping[str, Column]) -> bool:
    """Whether these are flags of which no row has two set, and nearly every row has one."""
    if len(options) < 2 or not all(map(is_flag, options.values())):
        return False
    set_in_row = np.sum([c.where(lambda v: label_key(v) in _ON) for c in options.values()], axis=0)
    return bool(set_in_row.max() == 1 and set_in_row.mean() > 0.8)


def is_flag(column: Column) -> bool:
    return len(column.values) < 10 and _keys(column) <= _ON | _OFF


def holds_only(column: Column, option: str) -> bool:
    """Whether it has the option's own name where that was chosen, and nothing else."""
    return len(column.values) < 10 and _keys(column) == {label_key(option)}


def chosen_option(question: str, options: Mapping[str, Column]) -> Column:
    """Each row's option. Several in one row are a list, which is not one label."""
    filled = np.array([column.where(label_key) for column in options.values()])
    # Potato fills in only the option that was chosen, and its value may well be "no" or 0.
    is_sparse = filled.sum(axis=0).max() < 2
    are_named = all(holds_only(c, name) or c.is_empty() for name, c in options.items())

    def is_chosen(name: str, column: Column) -> BoolArray:
        off = _OFF - {label_key(name), "0"} if is_sparse or are_named else _OFF
        return column.mapped(label_key).where(lambda key: key and key not in off)

    chosen = np.array([is_chosen(name, column) for name, column in options.items()])
    patterns, codes = np.unique(np.packbits(chosen.T, axis=1), axis=0, return_inverse=True)
    names = list(options)
    picked = [[names[i] for i in np.flatnonzero(np.unpackbits(each))] for each in patterns]
    labels = [cell_text(each) if len(each) > 1 else "".join(each) for each in picked]
    return Column.of_values(f"{question}.*", labels, codes.ravel())


def _keys(column: Column) -> set[str]:
    return set(map(label_key, column.values)) - {""}


def _is_option(option: str, column: Column) -> bool:
    """It is a flag, or it holds one value where it was chosen and is blank elsewhere."""
    if len(column.values) >= 10:
        return False
    has_blanks = not all(map(label_key, column.values))
    return is_flag(column) or holds_only(column, option) or (len(_keys(column)) == 1 and has_blanks)

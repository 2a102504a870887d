"""Find, in a table of comparisons, the two items of each row and which of them was preferred."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.labels import label_key
from crowdd.files.names import checked_names
from crowdd.files.options import FileOptions
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key
from crowdd.kinds.comparisons import LEFT, OUTCOMES, RIGHT, SPELLINGS, comparison_named
from crowdd.plugin import IntArray

_THINGS = ("", "item", "model", "system", "option", "player", "response", "image")
_ENDS = (("left", "right"), ("a", "b"), ("1", "2"), ("first", "second"))
# The surest come first. In the last ones the better item is always the first.
WINNER_FIRST = (("winner", "loser"), ("chosen", "rejected"), ("better", "worse"))
_SIDES = (
    *(
        (thing + one, thing + other)
        for one, other in _ENDS
        for thing in _THINGS
        if thing or one != "1"
    ),
    *((one + thing, other + thing) for one, other in _ENDS[::3] for thing in (*_THINGS, "id")),
    *WINNER_FIRST,
)
PREFERRED = ("winner", "preferred", "preference", "chosen", "selected", "better", "result")
SIDE_NAMES = frozenset((*PREFERRED, *(name for pair in _SIDES for name in pair if len(name) > 1)))
_PLATFORM_PREFIX = re.compile(r"^(input|data)[.:]")

NameRow = Callable[[int], str]


def side_names(header: Sequence[str]) -> tuple[str, str] | None:
    by_key = {_PLATFORM_PREFIX.sub("", column_key(name)): name for name in header}
    found = (pair for pair in _SIDES if by_key.keys() >= {*pair})
    return next(((by_key[one], by_key[other]) for one, other in found), None)


def advice_on_pairs(header: Sequence[str]) -> str:
    """A sentence for a table that is read as another kind, if its header is that of pairs."""
    sides, keys = side_names(header), set(map(column_key, header))
    if sides is None or min(map(len, sides)) == 1 or not keys.isdisjoint(("top", "bottom")):
        return ""
    names = " and ".join(map(quoted, sides))
    return f"With {names} it looks like comparisons; to rank the items, pass --kind pairwise."


def sides_of(table: Table, options: FileOptions) -> tuple[Column, Column] | None:
    """None if the table has no such columns, but its tasks are crowdd's names of comparisons."""
    if bool(options.left_column) != bool(options.right_column):
        raise InputError("give both --left-column and --right-column")
    if options.left_column and options.right_column:
        return table.named(options.left_column), table.named(options.right_column)
    if names := side_names([column.name for column in table.columns]):
        return table.named(names[0]), table.named(names[1])
    if (task := table.find("task")) and any(map(comparison_named, task.values)):
        return None
    raise InputError(
        f"{table.source} has no columns left and right for the two items of a comparison; name "
        "them with --left-column and --right-column, from: "
        + one_of(filter(None, table.header), 60)
    )


def sides_named_by(task: Column) -> tuple[Column, Column]:
    named = [comparison_named(name) or ("", "") for name in task.values]
    left, right = (Column.of_values("", [n[side] for n in named], task.codes) for side in (0, 1))
    return left, right


def checked_items(
    left: Column, right: Column, name_row: NameRow, notices: list[str]
) -> tuple[list[str], IntArray, IntArray]:
    """The items' names, and each row's two places among them."""
    both = Column.stacked("", [left, right])
    rows = len(left.codes)

    def place(name: str) -> str:
        return name_row(int(np.argmax(both.codes == both.values.index(name))) % rows)

    items = checked_names(both, "item", place, notices)
    return items.values, items.codes[:rows], items.codes[rows:]


def outcomes_of(said: Column, left: Column, right: Column, name_row: NameRow) -> IntArray:
    """Each row's place in OUTCOMES. A whole table names either the better item or its side."""
    keys = Column.stacked("", [said, left, right])
    exact, loose = (each.codes.reshape(3, -1) for each in (keys, keys.mapped(label_key)))
    by_item = np.select([exact[0] == exact[1], exact[0] == exact[2]], [0, 1], -1)
    is_loose = (by_item < 0) & (loose[1] != loose[2])
    by_item[is_loose & (loose[0] == loose[1])], by_item[is_loose & (loose[0] == loose[2])] = 0, 1

    words = {column_key(word): outcome for word, outcome in SPELLINGS.items()}
    ties = said.where(lambda cell: words.get(column_key(cell)) == OUTCOMES[2])
    others = {"a": LEFT, "b": RIGHT, "first": LEFT, "second": RIGHT}
    others |= {column_key(left.name): LEFT, column_key(right.name): RIGHT}
    # Where items are called A and B, one slip must not turn every value into a side.
    for name in others.keys() - map(column_key, (*left.values, *right.values)):
        words[name] = others[name]
    meant = [words.get(column_key(cell)) for cell in said.values]
    by_side = np.array([OUTCOMES.index(each) if each else -1 for each in meant])[said.codes]
    by_item[(by_item < 0) & ties] = 2
    # The reading that fits most rows must fit all.
    outcomes = by_item if (by_item >= 0).sum() >= (by_side >= 0).sum() else by_side
    for row in np.flatnonzero(outcomes < 0)[:1].tolist():
        cell, one, other = (quoted(each.values[each.codes[row]]) for each in (said, left, right))
        expected = f"{one} nor {other}" if outcomes is by_item else '"left" nor "right"'
        raise InputError(
            f'{name_row(row)}: the value {cell} is neither {expected} nor "tie". Write the '
            "better item's name in every row, or its side in every row"
        )
    return outcomes

"""Whether columns that hold the same labels are workers who answer one question."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.formats.shared import names
from crowdd.files.formats.shared.spread import (
    Vocabulary,
    are_counts,
    listed,
    melted,
    number_in,
    terms_of,
    worker_flags,
)
from crowdd.formats import Column, Table, cell_text, is_gap, label_key, parsed


def agreement(columns: Sequence[Column], *, down: bool = False) -> tuple[float, int]:
    """Fleiss's kappa between the cells of a row, or down a column, and the pairs it rests on."""
    row, index, label = melted(columns)
    row = index if down else row
    label = label.mapped(label_key)
    voting = ~label.where(is_gap)
    row, codes = row[voting], label.codes[voting]
    sizes = np.bincount(row).astype(float)
    same = np.unique(row * len(label.values) + codes, return_counts=True)[1].astype(float)
    pairs = sizes @ (sizes - 1)
    chance = ((np.bincount(codes) / max(len(codes), 1)) ** 2).sum()
    if not pairs or chance > 0.7:  # where nearly all cells are the same, kappa says nothing
        return 1.0, 0
    return float((same @ (same - 1) / pairs - chance) / (1 - chance)), int(pairs // 2)


def refuse_several_questions(table: Table, columns: list[Column], vocabulary: Vocabulary) -> None:
    """Names such as ana_tree and bo_sharp, or groups of columns with labels of their own."""
    if questions := _questions_in_names(columns):
        raise InputError(
            f"{table.source} has columns for {len(questions)} questions; take one at a time with "
            f"--question, from: {one_of(questions)}. If each column is a worker, name them all "
            "with --worker-column"
        )
    groups = [
        group
        for group in vocabulary.groups(columns)
        if len(group) > 1 and sum(vocabulary.uses[column].total() for column in group) > 7
    ]
    if len(groups) > 1:
        raise InputError(
            f"{table.source} seems to hold several questions: {listed(groups[0], 6)} have no label "
            f"in common with {listed(groups[1], 6)}. Take one at a time, as with "
            f"{worker_flags(groups[0])}"
        )


def _questions_in_names(columns: list[Column]) -> list[str]:
    """If the names pair every worker with every question, the questions."""
    split = {column: names.words(column.name) for column in columns}
    if len(columns) > 500 or not all(len(each) > 1 for each in split.values()):
        return []
    longest = min(map(len, split.values()))
    for cut in (*range(1, longest), *range(-1, -longest, -1)):
        axes: list[defaultdict[str, list[Column]]] = [defaultdict(list), defaultdict(list)]
        for column, words in split.items():
            axes[0][" ".join(words[:cut])].append(column)
            axes[1][" ".join(words[cut:])].append(column)
        if min(map(len, axes)) > 1 and len(axes[0]) * len(axes[1]) == len(columns):
            # The columns of one question agree more than those of one worker.
            best = max(axes, key=lambda axis: np.mean([agreement(g)[0] for g in axis.values()]))
            return list(best)
    return []


def refuse_counts(table: Table, columns: list[Column], vocabulary: Vocabulary) -> None:
    columns = [
        c for c in columns if vocabulary.is_numeric(c) and names.may_be_a_labels_name(c.name)
    ]
    if are_counts(columns) and not names.mostly([c.name for c in columns], names.is_workers_name):
        raise InputError(
            f"{table.source}: {listed(columns, 12)} seem to hold vote counts or shares for each "
            "label, not workers' answers. To read whole counts as votes, pass --format "
            "vote-counts; if they are workers, name each with --worker-column"
        )


def refuse_listed_counts(table: Table, column: Column) -> None:
    """A cell such as [4, 0, 1] or {"oak": 4, "ash": 1} may count the votes for each label."""
    cells = [parsed(column.values[code]) for code in column.codes[:200].tolist()]
    if all(isinstance(each, list) and len(each) == len(cells[0]) for each in cells):
        cells = [dict(enumerate(each)) for each in cells]
    if not all(isinstance(each, dict) for each in cells):
        return
    keys = list(dict.fromkeys(key for each in cells for key in each))
    if len(keys) > 100 or names.mostly(list(map(str, keys)), names.is_workers_name):
        return
    if are_counts([Column.of("", [cell_text(each.get(key)) for each in cells]) for key in keys]):
        raise InputError(
            f"{table.source}: {quoted(column.name)} seems to hold vote counts or shares for each "
            "label, not votes. Give each label a column of its own, and pass --format "
            "vote-counts; if they are votes, name the column with --votes-column"
        )


def refuse_unless_agreeing(table: Table, columns: list[Column]) -> None:
    """Columns that are not named like workers must at least agree like them."""
    header = [column.name for column in columns]
    is_series = names.series_in(header) == set(header) and all(map(names.stem, header))
    if is_series or names.mostly(header, names.is_workers_name):
        return
    kappa, pairs = agreement(columns)
    if (
        pairs >= 15
        and kappa < (0 if pairs < 60 else min(0.1, 3 / np.sqrt(pairs)))
        and not _any_two_agree(columns)
    ):
        raise InputError(
            f"{table.source}: {listed(columns, 12)} agree no more than chance, so they may be "
            "attributes or separate questions, not workers. If they are workers, pass --wide; "
            "if they count the votes for each label, pass --format vote-counts"
        )


def is_unrelated(column: Column, columns: Sequence[Column]) -> bool:
    """A worker's value is nearer to the others in its row than to those in another row."""
    rows = np.random.default_rng(0).permutation(len(column.codes))[:400]
    own, *others = (
        [label_key(each.values[code]) for code in each.codes[rows].tolist()]
        for each in [column, *(c for c in columns if c is not column)][:9]
    )
    leads = [
        _nearness(mine, beside) - _nearness(mine, elsewhere)
        for other in others
        for mine, beside, elsewhere in zip(own, other, other[1:], strict=False)
        if all(key and not is_gap(key) for key in (mine, beside, elsewhere))
    ]
    signs = np.sign([lead for lead in leads if lead])
    return len(signs) >= 20 and bool(signs.mean() < min(0.3, 0.1 + 2 / np.sqrt(len(signs))))


def refuse_unrelated(table: Table, columns: list[Column]) -> None:
    """Columns of values that are not named like workers must at least follow each other."""
    series = names.series_in(column.name for column in columns)
    doubted = [c for c in columns if c.name not in series and not names.is_workers_name(c.name)]
    if unrelated := [column for column in doubted[:50] if is_unrelated(column, columns)]:
        rest = [column for column in columns if column not in unrelated]
        raise InputError(
            f"{table.source}: the values in {listed(unrelated, 12)} do not follow the others in "
            "their rows. If every column is a worker, pass --wide; if not, "
            + (f"pass {worker_flags(rest)}" if rest[1:] else "name each with --worker-column")
        )


def _nearness(one: str, other: str) -> float:
    first, second = number_in(one), number_in(other)
    if first is not None and second is not None:
        return -abs(first - second)
    mine, theirs = terms_of(one), terms_of(other)
    return len(mine & theirs) / (len(mine | theirs) or 1)


def _any_two_agree(columns: list[Column]) -> bool:
    """One contrary worker can cancel the agreement of a small team."""
    found = (agreement(pair) for pair in combinations(columns, 2)) if len(columns) < 8 else ()
    return any(kappa > max(0.5, 3 / np.sqrt(pairs)) for kappa, pairs in found if pairs)


def counts_of_the_others(columns: list[Column]) -> list[Column]:
    """The last columns, if each says how many of those before them gave some label."""
    if not 2 < len(columns) < 30 or len(columns[0].codes) < 4:
        return []
    keyed = [column.mapped(label_key) for column in columns]
    if not all(
        value.isascii() and value.isdigit() and len(value) < 3 for value in keyed[-1].values
    ):
        return []
    for first in range(2, len(columns)):
        labels = {value for column in keyed[:first] for value in column.values if value}
        tallies = [
            sum(column.where(label.__eq__).astype(int) for column in keyed[:first])
            for label in sorted(labels)[:30]
        ]
        # A count must reach 2 somewhere, or it could be a worker who says 0 and 1.
        if all(_is_one_of(each, tallies) for each in keyed[first:]) and any(
            set(each.values) - {"0", "1"} for each in keyed[first:]
        ):
            return columns[first:]
    return []


def _is_one_of(column: Column, tallies: list[Any]) -> bool:
    numbers = np.array(
        [int(v) if v.isascii() and v.isdigit() and len(v) < 3 else -1 for v in column.values]
    )
    return any(np.array_equal(numbers[column.codes], each) for each in tallies)


def repeats_the_majority(column: Column, others: Sequence[Column]) -> bool:
    """Whether a column always has a commonest label of the others, also where they disagree."""
    row, index, label = melted([column, *others])
    label = label.mapped(label_key)
    cells = row * len(label.values) + label.codes
    found, votes = np.unique(cells[index > 0], return_counts=True)
    most = np.zeros(len(column.codes), dtype=np.int64)
    np.maximum.at(most, found // len(label.values), votes)
    disputed = np.bincount(found // len(label.values), minlength=len(most)) > 1
    winners = found[votes == most[found // len(label.values)]]
    own = cells[(index == 0) & (most[row] > 0)]
    return bool(disputed[row[index == 0]].sum() > 1 and np.isin(own, winners).all())

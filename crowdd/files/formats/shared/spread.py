"""Tables whose answers are spread over columns: which columns those are, and their cells."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.formats.shared import names
from crowdd.formats import NUMBER, Column, FileOptions, Table, counted, is_gap, label_key, tidy
from crowdd.plugin import IntArray

_AMOUNT = re.compile(r"[0-9]{1,12}(\.[0-9]*)?(e-[0-9]{1,2})?")
_THOUSANDS_MARK = re.compile(r"(?<=\d)([.,](?=\d{3}[.,])|[ '](?=\d{3}))")
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


class Vocabulary:
    """What each column says, apart from gaps. Columns of answers say the same few things."""

    def __init__(self, columns: Sequence[Column], options: FileOptions) -> None:
        silent = {"", *map(label_key, options.no_answer)}
        self.uses: dict[Column, Counter[str]] = {}
        self._has_values = options.has_values
        for column in columns:
            uses = self.uses[column] = Counter()
            for value, count in column.counts().items():
                if count and (key := label_key(value)) not in silent and not is_gap(key):
                    uses[key] += count

    def sharing(self, columns: Sequence[Column], *, exactly: bool = False) -> list[Column]:
        """Those of which at least half the cells hold a value that another of them holds too.

        Values seldom come twice, so for them a word or an order of magnitude in common is enough.
        """
        terms = {column: self._terms(column, exactly) for column in columns}
        holders = Counter(term for each in terms.values() for term in set().union(*each.values()))

        def shared(column: Column) -> int:
            keys = (k for k, own in terms[column].items() if any(holders[t] > 1 for t in own))
            return sum(self.uses[column][key] for key in keys)

        return [c for c in columns if (uses := self.uses[c]) and 2 * shared(c) >= uses.total()]

    def _terms(self, column: Column, exactly: bool = False) -> dict[str, tuple[str, ...]]:
        if exactly or not self._has_values:
            return {key: (key,) for key in self.uses[column]}
        return {key: (key, *terms_of(key)) for key in self.uses[column]}

    def groups(self, columns: Sequence[Column]) -> list[list[Column]]:
        """The columns, split so that no two groups have a value in common."""
        groups: list[tuple[set[str], list[Column]]] = []
        for column in columns:
            keys, members = set[str]().union(*self._terms(column).values()), [column]
            for group in [each for each in groups if not keys.isdisjoint(each[0])]:
                groups.remove(group)
                keys, members = keys | group[0], group[1] + members
            groups.append((keys, members))
        place = {column: index for index, column in enumerate(columns)}
        ordered = [sorted(members, key=place.__getitem__) for _, members in groups]
        return sorted(ordered, key=lambda members: place[members[0]])

    def labels(self, columns: Sequence[Column]) -> set[str]:
        return {key for column in columns for key in self.uses[column]}

    def is_numeric(self, column: Column) -> bool:
        return all(number_in(key) is not None for key in self.uses[column])

    def never_repeats(self, column: Column) -> bool:
        return len(self.uses[column]) == self.uses[column].total()


def number_in(key: str) -> float | None:
    """Roughly, to tell which columns are alike. The kind reads the answers, or refuses them."""
    text = _THOUSANDS_MARK.sub("", key.strip("$€£% ")).replace(",", ".")
    return float(text) if NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def terms_of(key: str) -> set[str]:
    """A number's order of magnitude, or the words of any other cell."""
    if (number := number_in(key)) is not None:
        power = math.floor(math.log10(abs(number) or 1))
        may_be_thousands = re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", key)
        return {f"about 1e{power}", f"about 1e{power + 3 * bool(may_be_thousands)}"}
    return set(re.findall(r"[^\W\d]\w*", key[:500]))


@dataclass
class ColumnRoles:
    """Columns by role. doubtful ones hold few values, but none that the answers hold."""

    answers: list[Column]
    gold: Column | None = None
    doubtful: list[Column] = field(default_factory=list)


def column_roles(columns: Sequence[Column], vocabulary: Vocabulary) -> ColumnRoles:
    """Tell the answers from gold, verdicts, counts, ids and text, by name and then by content."""
    people = names.people_among([column.name for column in columns])
    others = [column for column in columns if column.name not in people]
    golds = [column for column in others if names.is_golds_name(column.name)]
    figures = [c for c in others if names.is_figures_name(c.name) and vocabulary.is_numeric(c)]
    is_out = {*golds, *figures, *(c for c in columns if _holds_ids(c, vocabulary))}
    rest = [column for column in columns if column not in is_out]
    plain = [
        column
        for column in rest
        if column.name in people
        or not (names.is_verdicts_name(column.name) or names.is_attributes_name(column.name))
    ]
    if len(vocabulary.sharing(plain)) < 2:  # pred_a and pred_b, or ana_final and bo_final
        uses = Counter(word for column in rest for word in set(names.words(column.name)))
        alike = [
            c for c in rest if any(uses[w] > 1 for w in set(names.words(c.name)) - {"is", "has"})
        ]
        kept = {*plain, *vocabulary.sharing(alike)}
        plain = [column for column in rest if column in kept]
    core = _without_other_kinds(vocabulary.sharing(plain), vocabulary)
    in_core, labels = set(core), vocabulary.labels(core)
    stems = {names.stem(column.name) for column in core or plain} - {None, ()}
    series = names.series_in(column.name for column in plain)
    numeric = {vocabulary.is_numeric(column) for column in core}
    parts = {part.strip() for label in labels for part in re.split(r"[,;|]", label)}
    forms = set(map(_form, labels))
    found = ColumnRoles([], golds[0] if golds else None)
    for column in plain:
        uses = vocabulary.uses[column]
        is_one_of_them = column.name in series and names.stem(column.name) in stems
        is_varied = vocabulary.never_repeats(column) or len(uses) > max(
            uses.total() / 2, 2 * len(labels)
        )
        # In a few rows a worker may well never repeat a label.
        is_text = is_varied and not (len(column.codes) < 13 and {*map(_form, uses)} <= forms)
        if column in in_core or is_one_of_them or not uses:
            found.answers.append(column)
        elif is_text or vocabulary.is_numeric(column) not in numeric:
            continue
        elif not (labels | parts).isdisjoint(uses) or names.is_workers_name(column.name):
            found.answers.append(column)
        else:
            found.doubtful.append(column)
    return found


def _form(label: str) -> str:
    """What stays of a text with each word as "a" and each number as "0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", label))


def _holds_ids(column: Column, vocabulary: Vocabulary) -> bool:
    is_named_so = names.is_ids_name(column.name) and not names.is_workers_name(column.name)
    if is_named_so and names.ID_WORDS.intersection(names.words(column.name)):
        return True
    if not (vocabulary.uses[column] and vocabulary.never_repeats(column)):
        return False
    if column.name and is_named_so:
        return True
    keys = list(vocabulary.uses[column])
    return len(keys) > 5 and any(keys == [str(n + i) for i in range(len(keys))] for n in (0, 1))


def _without_other_kinds(columns: list[Column], vocabulary: Vocabulary) -> list[Column]:
    """Two columns of the same text, or of counts, share their values too."""
    groups = vocabulary.groups(columns)
    if len(groups) > 1:
        groups = [g for g in groups if not all(map(vocabulary.never_repeats, g))] or groups
    worded = [group for group in groups if not all(map(vocabulary.is_numeric, group))]
    if worded and len(groups) > len(worded):
        labels = vocabulary.labels([column for group in worded for column in group])
        spoken = {word for label in labels for word in names.words(label)}
        groups = [
            group
            for group in groups
            if group in worded
            or not (are_counts(group) or all(spoken & {*names.words(c.name)} for c in group))
        ]
    kept = {column for group in groups for column in group}
    return [column for column in columns if column in kept]


def are_counts(columns: Sequence[Column]) -> bool:
    """Whether these count the votes for each label. Then one is high where the others are low."""
    if len(columns) < 2 or len(columns) * len(columns[0].codes) > 5e7:
        return False
    keys = [[label_key(value) or "0" for value in column.values] for column in columns]
    if not all(_AMOUNT.fullmatch(key) for each in keys for key in each):
        return False
    cells = np.array(
        [np.array(k, dtype=float)[c.codes] for k, c in zip(keys, columns, strict=True)]
    )
    blanks = np.mean([~column.where(tidy) for column in columns], axis=0)
    cells = cells[:, (blanks < 1) & cells.any(axis=0) | (blanks == 0)]
    rows, spread = cells.shape[1], cells.var(axis=1).sum() if cells.size else 0
    if rows < 3 or not spread:
        return False
    is_full = not blanks[blanks < 1].any()
    # A table leaves a count of none blank or writes 0, but not both. A few flags prove nothing.
    if (not is_full and any("0" in column.values for column in columns)) or (
        cells.max() <= 1 and rows < 6 and (cells % 1 == 0).all()
    ):
        return False
    unevenness = cells.sum(axis=0).var() / spread
    return bool(unevenness < 1e-3 or (is_full and rows > 4 and unevenness < 0.6))


def melted(columns: Sequence[Column]) -> tuple[IntArray, IntArray, Column]:
    """For each cell that is filled in, row by row: its row, its column's index, and itself."""
    answered = [np.flatnonzero(column.where(tidy)) for column in columns]
    row = np.concatenate(answered)
    index = np.repeat(np.arange(len(columns)), list(map(len, answered)))
    parts = [Column("", c.values, c.codes[rows]) for c, rows in zip(columns, answered, strict=True)]
    cells = Column.stacked("label", parts)
    order = np.argsort(row, kind="stable")
    return row[order], index[order], Column("label", cells.values, cells.codes[order])


def without_totals(table: Table, notices: list[str]) -> Table:
    """People add a row of totals or means below a sheet, and its cells are no answers."""
    kept, first = len(table), table.columns[0]
    while kept > 2 and first.values[first.codes[kept - 1]].strip(" :").casefold() in _TOTALS:
        kept -= 1
    # A word that comes higher up too is a label.
    if kept == len(table) or first.codes[kept] in first.codes[:kept]:
        return table
    notices.append(f"Left out {counted(len(table) - kept, 'row')} of totals at the end.")
    return table.take(np.arange(kept))


def listed(columns: Sequence[Column], limit: int = 30) -> str:
    shown = one_of((each.name or "unnamed" for each in columns), limit)
    return f"{counted(len(columns), 'column')} ({shown})"


def worker_flags(columns: Sequence[Column]) -> str:
    flags = [f"--worker-column {shlex.quote(column.name)}" for column in columns]
    return " ".join(flags[:12]) + (" and so on" if flags[12:] else "")


def with_word(table: Table, columns: Sequence[Column], question: str) -> list[Column]:
    """The columns whose names hold the question, as ana_tree and bo_tree hold tree."""
    wanted = f" {' '.join(names.words(question))} "
    if found := [c for c in columns if wanted in f" {' '.join(names.words(c.name))} "]:
        return found
    raise InputError(
        f"{table.source} has no question {quoted(question)}: no column of questions holds it, and "
        "no column of answers has it in its name"
    )

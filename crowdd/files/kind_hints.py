"""Notice that a file's answers look like another kind than the one in use, and say which."""

import re
from collections.abc import Sequence

import numpy as np

from crowdd.files.cells import parsed
from crowdd.files.labels import is_gap, likely_gaps, not_single
from crowdd.files.table import Column
from crowdd.files.text import NUMBER, tidy
from crowdd.plugin import BoolArray, IntArray

_LOOKED_AT = 2_000
_MOST_GRADES = 11
_LOOKS = {
    "labeling": "single labels",
    "multi": "lists of labels",
    "rating": "grades on a scale",
    "number": "measurements",
    "spans": "spans of a text",
    "boxes": "boxes",
    "text": "free text",
}
# What these kinds take may rightly look like the others: a grade is a number, and so on.
_TAKES_TOO = {
    "rating": ("labeling",),
    "number": ("rating",),
    "text": ("labeling", "multi"),
}
_SPAN_AS_LIST = re.compile(r"\[\s*[\[(]\W?\d+\W?,\s*\W?\d+\W?,")  # as in [[0, 4, "person"]]
_DIGIT = re.compile(r"\d")
_SCALE_WORDS = re.compile("rating|score|stars|grade|likert", re.IGNORECASE)


def likely_kind(cells: Sequence[str]) -> str:
    """cells: the distinct answers."""
    cells = [tidy(cell) for cell in cells[:_LOOKED_AT] if tidy(cell) and not is_gap(cell)]
    nested = " ".join(cell[:500] for cell in cells if isinstance(parsed(cell), list | dict))
    for kind, keys in (("boxes", ("width", "height")), ("spans", ("start", "end"))):
        if all(re.search(f"[\"']{key}[\"']", nested) for key in keys):
            return kind
    if _SPAN_AS_LIST.search(nested):
        return "spans"
    numbers = [cell.replace(",", ".") for cell in cells]
    if len(cells) > 2 and all(map(NUMBER.fullmatch, numbers)):
        distinct = set(map(float, numbers))
        is_scale = len(distinct) <= _MOST_GRADES and all((2 * n).is_integer() for n in distinct)
        return "labeling" if len(distinct) < 3 else "rating" if is_scale else "number"
    is_prose = len(cells) > 2 and np.median([len(cell.split()) for cell in cells]) >= 4
    if nested or any("|" in cell for cell in cells):
        return "multi"
    return "text" if is_prose else "multi" if not_single(cells) else "labeling"


def advice_on_kind(cells: Sequence[str], in_use: str) -> str:
    """A sentence, or nothing if the kind in use fits or is not one of crowdd's own."""
    kind = likely_kind(cells)
    if in_use not in _LOOKS or kind in (in_use, *_TAKES_TOO.get(in_use, ())):
        return ""
    if kind == "labeling" and in_use == "number" and all(map(_DIGIT.search, cells[:_LOOKED_AT])):
        return ""  # These are numbers with units.
    return _advice(kind)


def doubt_about_classes(label: Column, task: Column) -> str:
    """The same for answers that could be read as labels. Numbers and sentences often are."""
    gaps = likely_gaps(label.values)
    kind = likely_kind([cell for cell in label.values if cell not in gaps])
    if kind in ("rating", "number"):
        is_doubtful = not _are_class_numbers(label, task)
    else:
        # The labels of a project come again and again, on many tasks.
        is_doubtful = kind == "text" and len(label.values) > len(task.values)
    if not is_doubtful:
        return ""
    return f"Took the answers as classes with no order or nearness. {_advice(kind)}"


def _advice(kind: str) -> str:
    return f"The answers look like {_LOOKS[kind]}; if so, pass --kind {kind}."


def _are_class_numbers(label: Column, task: Column) -> bool:
    """Classes are numbered on from 0 or 1, and workers confuse far ones as well as near ones."""
    numbers = np.array([_number(cell) for cell in label.values])
    distinct = np.unique(numbers[~np.isnan(numbers)])
    is_count = distinct[0] in (-1, 0, 1) and (np.diff(distinct) == 1).mean() > 0.8
    if not is_count or _SCALE_WORDS.search(label.name):
        return False
    order = np.argsort(task.codes[:100_000], kind="stable")
    given, same_task = numbers[label.codes[order]], np.diff(task.codes[order]) == 0
    if not _all_neighbours_are_confused(distinct.searchsorted(given), same_task, len(distinct)):
        return True
    gaps = np.abs(np.diff(given))
    # A file may be sorted by its truths, so neighbouring tasks are no measure of chance.
    by_chance = np.abs(np.diff(np.random.default_rng(0).permutation(given)))
    within, across = gaps[same_task & (gaps > 0)], by_chance[by_chance > 0]
    if min(len(within), len(across)) < 20 or len(distinct) < 4:
        return True
    return bool((within == 1).mean() < (across == 1).mean() + 0.1 + len(within) ** -0.5)


def _all_neighbours_are_confused(place: IntArray, same_task: BoolArray, n_places: int) -> bool:
    """Classes that are listed by family are confused with neighbours too, but not across families.

    On a scale, no two neighbouring grades are confused far less often than chance would have it.
    """
    first, second = place[:-1][same_task], place[1:][same_task]
    uses = np.bincount(np.concatenate([first, second]), minlength=n_places + 1)[:n_places]
    by_chance = uses[:-1] * uses[1:] / max(uses.sum(), 1)
    lower = np.minimum(first, second)[np.abs(first - second) == 1]
    confused = np.bincount(lower, minlength=n_places)[: n_places - 1]
    # A careful crowd confuses all grades seldom, so the others set the measure.
    expected = by_chance * confused.sum() / max(by_chance.sum(), 1)
    return not ((expected > 20) & (confused < expected / 4)).any()


def _number(cell: str) -> float:
    text = tidy(cell).replace(",", ".")
    return float(text) if NUMBER.fullmatch(text) else np.nan

"""The kind of answer that is any number of the project's labels."""

import ast
import contextlib
import json
import re
from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Any

from crowdd.plugin import AnswerKind, SettingsError, quoted
from crowdd.strategies.kinds.spelling import commonest_spellings, folded, spellings

Places = tuple[int, ...]

# Those that a label is least likely to hold come first.
_DELIMITERS = "|\n\t;,"
_RARE_DELIMITERS = ("/", "+", "&", " and ", " ")
_ANY_DELIMITER = re.compile(f"[{_DELIMITERS}]")
_REPEATED_FLAG = re.compile(r"(?<!\.)([01]).*(?<!\.)\1")
_BRACKETS = ("[]", "{}", "()")


class Multi(AnswerKind):
    """A list of all the labels that apply, which may be empty."""

    name = "multi"
    baseline = "label-majority"
    fewest_labels = 1
    is_list = True
    examples = (["a"], ["b", "c"], [])

    MOST_ENTRIES = 2_000  # in one list, repeats included
    LONGEST_CELL = 100_000
    # With more labels than this, a result leaves out those that are all but impossible.
    MOST_LISTED = 32

    def prepare(self) -> None:
        if self.tolerance_is_percent or not self.tolerance.is_integer():
            raise SettingsError("its tolerance is a whole number of labels that may be wrong")
        self._spellings = spellings(self.labels)

    def check(self, value: Any) -> Places:
        if not isinstance(value, list | tuple):
            raise ValueError(f"the value must be a list of labels, not {quoted(str(value))}")
        if len(value) > self.MOST_ENTRIES:
            raise ValueError(f"a list may have {self.MOST_ENTRIES:,} entries at most")
        return tuple(sorted(set(map(self.label_index, value))))

    def plain(self, stored: Places) -> list[str]:
        return [self.labels[place] for place in stored]

    def distance(self, estimate: Places, truth: Places) -> float:
        return float(len(set(estimate).symmetric_difference(truth)))

    def placeholder(self) -> Places:
        return ()

    def details_if_true(self, truth: Places) -> Mapping[str, Any]:
        listed = range(len(self.labels)) if len(self.labels) <= self.MOST_LISTED else truth
        return {"probabilities": {self.labels[place]: float(place in truth) for place in listed}}

    def parse(self, text: str) -> list[str]:
        if len(text) > self.LONGEST_CELL:
            raise ValueError(f"a cell may have {self.LONGEST_CELL:,} characters at most")
        names = _written_list(text)
        if names is None:
            names = _split(text, self._spellings)
        known = self._spellings
        return [known.get(name) or known.get(folded(name), name) for name in names]

    def text(self, stored: Places) -> str:
        names = self.plain(stored)
        joined = "|".join(names)
        with contextlib.suppress(ValueError):
            if names and self.parse(joined) == names:
                return joined
        # An empty cell would be taken for a missing answer.
        return json.dumps(names, ensure_ascii=False)

    @classmethod
    def settings_for(cls, cells: Sequence[str]) -> dict[str, Any]:
        names: Counter[str] = Counter()
        typed: dict[str, int] = {}
        for cell, count in Counter(cells).items():
            with contextlib.suppress(ValueError):
                listed = _written_list(cell) if len(cell) <= cls.LONGEST_CELL else []
                if listed is None:
                    typed[cell] = count
                names.update(dict.fromkeys(listed or (), count))
        delimiter = next((each for each in _DELIMITERS if any(each in c for c in typed)), None)
        delimiter = delimiter or _rare_delimiter(typed)
        pieces: Counter[str] = Counter()
        for cell, count in typed.items():
            inner = _unbracketed(cell) if _ANY_DELIMITER.search(cell) else cell
            pieces.update(dict.fromkeys(_pieces(inner, delimiter), count))
        known = {folded(name) for name in (*names, *pieces)}
        for piece, count in pieces.items():
            # In a file of "a|b", the cell "a, b" is two labels if both also stand alone.
            parts = _pieces(_ANY_DELIMITER.sub("|", _unbracketed(piece)), "|")
            is_list = piece not in names and all(folded(part) in known for part in parts)
            names.update(dict.fromkeys(parts if is_list else [piece], count))
        labels = sorted(commonest_spellings(names).items())
        if {key for key, _ in labels} <= {"0", "1"} and any(map(_REPEATED_FLAG.search, cells)):
            raise ValueError(
                "the answers seem to hold a 0 or a 1 for each label; give each label a column of "
                "its own, or list the names of those that were chosen"
            )
        return {"labels": [label for key, label in labels if key]}


def _written_list(text: str) -> list[str] | None:
    """The names in a JSON or Python list, or in Label Studio's {"choices": [...]}."""
    text = "[]" if text.strip() == "set()" else text.strip()
    if text[:1] + text[-1:] not in _BRACKETS:
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    if isinstance(value, dict) and value:
        value = value.get("choices")
    elif isinstance(value, str | int | float):
        return None
    is_list = isinstance(value, list | tuple | set | dict)
    if not is_list or any(type(each) not in (str, int, float) for each in value):
        raise ValueError(f"{quoted(text)} is not a list of labels")
    return [each if isinstance(each, str) else folded(str(each)) for each in value]


def _split(text: str, known: Container[str]) -> list[str]:
    """Split no further than it takes to find labels, since a label may hold a delimiter."""
    text = text.strip()
    if text in known or folded(text) in known:
        return [text]
    if (inner := _unbracketed(text)) != text and _unbracketed(inner) == inner:
        names = _split(inner, known)
        if all(folded(name) in known for name in names):
            return names
    if delimiter := next((each for each in _DELIMITERS if each in text), None):
        return [name for piece in _pieces(text, delimiter) for name in _split(piece, known)]
    for rare in _RARE_DELIMITERS:
        if (names := _pieces(text, rare)) and all(folded(name) in known for name in names):
            return names
    return [text] if text else []


def _rare_delimiter(cells: Collection[str]) -> str:
    """Labels often hold these too, so one counts only if most cells with it join other cells."""
    alone = set(map(folded, cells))
    for rare in _RARE_DELIMITERS:
        lists = [names for cell in cells if len(names := _pieces(cell, rare)) > 1]
        if 2 * sum(alone.issuperset(map(folded, names)) for names in lists) > len(lists):
            return rare
    return "|"


def _unbracketed(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in _BRACKETS[:2] else text


def _pieces(text: str, delimiter: str) -> list[str]:
    return [piece for piece in map(str.strip, text.split(delimiter)) if piece]

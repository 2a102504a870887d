"""Put the grades of a file in their order, from lowest to highest."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from crowdd.plugin import quoted
from crowdd.strategies.kinds.numerals import number_text, read_number
from crowdd.strategies.kinds.spelling import commonest_spellings, folded

_NUMBERED = re.compile(r"([+-]?\d{1,9}(?:[.,]\d{1,2})?)(?![\d.,]*\d)\s*\D.*|\D+\(([+-]?\d{1,9})\)")
_STARS = re.compile(r"([★⭐*]+)☆*")
# Usual codes for no answer, and how far from the other grades each must be to pass for one.
_CODES = {-1.0: 2, 9.0: 3, -9.0: 3}
_MOST_FILLED = 21  # A scale longer than this is filled in only where its grades are dense.


def _two_sided(low: str, high: str) -> str:
    strong, weak = ("very", "strongly", "extremely", "completely"), ("somewhat", "slightly")

    def side(word: str) -> list[str]:
        return ["/".join(f"{each} {word}" for each in group) for group in (weak, strong)]

    middle = f"neutral/undecided/mixed/neither/neither {high} nor {low}/neither {low} nor {high}"
    (weakly_low, strongly_low), (weakly_high, strongly_high) = side(low), side(high)
    return ",".join([strongly_low, low, weakly_low, middle, weakly_high, high, strongly_high])


# Each runs from its lowest grade to its highest. A slash joins names of the same grade.
_SCALES = [
    [grade.split("/") for grade in scale.split(",")]
    for scale in (
        _two_sided("disagree", "agree"),
        _two_sided("dissatisfied", "satisfied"),
        _two_sided("unsatisfied", "satisfied"),
        _two_sided("negative", "positive"),
        _two_sided("unlikely", "likely"),
        _two_sided("difficult", "easy"),
        "terrible/awful,very poor/very bad,poor/bad,below average,fair/average/ok/okay/neutral,"
        "above average,good,very good/great,excellent,perfect/outstanding",
        "none,very low,low,medium/moderate,high,very high,critical",
        "none,mild,moderate,severe,very severe",
        "never,rarely/seldom,sometimes/occasionally,often/frequently,usually/very often,always",
        "not at all,slightly,somewhat/moderately,very,extremely",
        "irrelevant/not relevant,slightly relevant,somewhat relevant/partially relevant,relevant,"
        "very relevant/highly relevant",
        "very small,small,medium,large,very large",
        "no,maybe,yes",
    )
]


def grade_number(text: str) -> float | None:
    """The number that a grade is, if it is one."""
    try:
        number = read_number(text)
    except ValueError:
        return None
    return number + 0.0 if abs(number) <= 1e15 else None


def ordered_grades(cells: Sequence[str], most: int) -> list[str]:
    """Raises ValueError if their order cannot be known."""
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        counts[" ".join(cell.split())] += count
    counts.pop("", None)
    numbers = {text: number for text in counts if (number := grade_number(text)) is not None}
    # Often only the ends of a scale have words, as in "1 (worst)", "2", "3", "4" and "5 (best)".
    worded = [_own_number(text) for text in counts if text not in numbers]
    is_worded = bool(worded) and {*worded}.isdisjoint([None, *numbers.values()])
    # A stray word among numbers is refused later, with its place.
    if 2 * sum(counts[text] for text in numbers) >= counts.total() and not is_worded:
        given = sorted(set(numbers.values()))
        _refuse_a_stray(given, counts.total())
        return [number_text(each) for each in _filled(given, most)]
    names = list(commonest_spellings(counts).values())
    readings = [[_own_number(name) for name in names]]
    readings += [[_place(folded(name), scale) for name in names] for scale in _SCALES]
    for places in readings:
        if (
            len(known := [each for each in places if each is not None])
            == len(set(known))
            == len(names)
        ):
            return [name for _, name in sorted(zip(known, names, strict=True))]
    listed = ", ".join(map(quoted, sorted(names)[:8])) + (", ..." if len(names) > 8 else "")
    raise ValueError(
        f"the order of the grades {listed} is not known; give the labels, from lowest to highest"
    )


def _refuse_a_stray(numbers: list[float], answers: int) -> None:
    """A code such as 99 for "no opinion" would pass for a grade, and spoil every mean it is in."""
    if len(numbers) < 4:
        return
    for stray, rest in ((numbers[-1], numbers[:-1]), (numbers[0], numbers[1:])):
        gap = min(abs(stray - rest[0]), abs(stray - rest[-1]))
        # Among many answers, the grades between would have been given too.
        is_unbroken = rest[-1] - rest[0] == len(rest) - 1 and answers >= 50
        is_code = is_unbroken and gap >= _CODES.get(stray, math.inf)
        if is_code or gap > 2 * (rest[-1] - rest[0]):
            others = f"{number_text(rest[0])} to {number_text(rest[-1])}"
            raise ValueError(
                f"the grade {number_text(stray)} is far from all others ({others}); "
                "give the labels if it is on the scale, and else correct it or name it as no answer"
            )


def _filled(numbers: list[float], most: int) -> list[float]:
    """With the grades that nobody gave: 1, 3 and 5 are on the scale from 1 to 5."""
    if len(numbers) == 1:
        return sorted([numbers[0], numbers[0] + (-1 if numbers[0] >= 2 else 1)])
    hundredths = [round(number * 100) for number in numbers]
    if not numbers or any(each / 100 != n for each, n in zip(hundredths, numbers, strict=True)):
        return numbers
    step = math.gcd(*hundredths)
    length = (hundredths[-1] - hundredths[0]) // step + 1
    widest_gap = max(high - low for low, high in pairwise(hundredths)) // step
    if length > most or (length > _MOST_FILLED and widest_gap > length / 4):
        return numbers
    return [(hundredths[0] + place * step) / 100 for place in range(length)]


def _own_number(name: str) -> float | None:
    """That of a grade such as "4 - good", "Good (4)" or four stars."""
    if stars := _STARS.fullmatch(name.replace("\N{VARIATION SELECTOR-16}", "")):
        return len(stars[1])
    numbered = _NUMBERED.fullmatch(name[:200])
    return grade_number(numbered[1] or numbered[2] if numbered else name)


def _place(name: str, scale: list[list[str]]) -> float | None:
    name = name.replace("_", " ").replace("-", " ")
    return next((place for place, names in enumerate(scale) if name in names), None)

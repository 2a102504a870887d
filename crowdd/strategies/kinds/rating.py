"""The kind of answer that is one grade of an ordered scale."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from crowdd.plugin import AnswerKind, FloatArray, SettingsError, quoted
from crowdd.strategies.kinds.grade_order import grade_number, ordered_grades
from crowdd.strategies.kinds.spelling import folded, spellings


class Rating(AnswerKind):
    """One of the labels, which are grades in order, such as 1 to 5.

    scale: where each grade stands. That is its own number, or among words 1, 2, 3 and so on.
    unit: the length on that scale in which the tolerance is given.
    is_lenient: whether a grade other than the true one can be right.
    """

    name = "rating"
    baseline = "median"
    fewest_labels = 2
    examples = ("a", "b", "c")
    # It is a share of the whole scale, so with ten grades or fewer only the true one is right.
    default_tolerance = "10%"

    MOST_GRADES = 101

    def prepare(self) -> None:
        if len(self.labels) > self.MOST_GRADES:
            raise SettingsError(
                f"a scale may have {self.MOST_GRADES} grades at most, not {len(self.labels):,}; "
                'for a finer one use the kind "number"'
            )
        numbers = [number for number in map(grade_number, self.labels) if number is not None]
        self._is_numeric = len(numbers) == len(self.labels)
        if not self._is_numeric:
            numbers = [float(place + 1) for place in range(len(self.labels))]
        steps = [high - low for low, high in pairwise(numbers)]
        if min(steps) <= 0 <= max(steps):
            raise SettingsError("its labels are numbers, so list them in order, each once")
        self._numbers = numbers
        self.scale: FloatArray = np.array(numbers)
        self.unit = float(np.ptp(self.scale)) if self.tolerance_is_percent else 1.0
        self.is_lenient = min(map(abs, steps)) <= self.tolerance * self.unit * (1 + 1e-9)
        self._by_number = {n: place for place, n in enumerate(numbers) if self._is_numeric}
        self._spellings = spellings(self.labels)

    def check(self, value: Any) -> int:
        number = grade_number(value) if isinstance(value, str) else value
        if type(number) in (int, float) and number in self._by_number:
            return self._by_number[number]
        if type(value) not in (str, int, float):
            raise ValueError(f"the value must be one grade, not {quoted(str(value))}")
        return self.label_index(value)

    def plain(self, stored: int) -> str | float:
        if not self._is_numeric:
            return self.labels[stored]
        number = self._numbers[stored]
        return int(number) if number.is_integer() else number

    def distance(self, estimate: int, truth: int) -> float:
        return abs(self._numbers[estimate] - self._numbers[truth]) / self.unit

    def placeholder(self) -> int:
        return (len(self.labels) - 1) // 2

    def details_if_true(self, truth: int) -> Mapping[str, Any]:
        chances = {label: float(place == truth) for place, label in enumerate(self.labels)}
        return {"mean": self._numbers[truth], "probabilities": chances}

    def parse(self, text: str) -> str | float:
        known = self._spellings
        return self.plain(self.check(known.get(text) or known.get(folded(text), text)))

    def text(self, stored: int) -> str:
        return self.labels[stored]

    @classmethod
    def settings_for(cls, cells: Sequence[str]) -> dict[str, Any]:
        """Raises ValueError if the order of the grades cannot be known."""
        return {"labels": ordered_grades(cells, cls.MOST_GRADES)}

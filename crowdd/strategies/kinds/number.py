"""The kind of answer that is a number."""

import contextlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crowdd.plugin import AnswerKind, StrategyOptions
from crowdd.strategies.kinds.numerals import DecimalMark, decimal_mark_of, number_text, read_number


class Number(AnswerKind):
    """A number, such as a count, a price or an age."""

    name = "number"
    baseline = "median"
    default_tolerance = "10%"
    examples = (1.5, 20, -300)

    LARGEST = 1e15  # Up to here every whole number is exact.
    # A percent tolerance measures an error as a share of the truth, which may be 0.
    MOST_RELATIVE_ERROR = 100.0

    class Options(StrategyOptions, frozen=True):
        decimal_mark: DecimalMark | None = None

    def check(self, value: Any) -> float:
        if type(value) in (int, float) and math.inf > abs(value) > self.LARGEST:
            raise ValueError(f"the value must lie between -{self.LARGEST:g} and {self.LARGEST:g}")
        return self.number(value)

    def distance(self, estimate: float, truth: float) -> float:
        error = abs(estimate - truth)
        if not self.tolerance_is_percent or not error:
            return error
        return error / max(abs(truth), error / self.MOST_RELATIVE_ERROR)

    def placeholder(self) -> float:
        return 0.0

    def details_if_true(self, truth: float) -> Mapping[str, Any]:
        return {"interval": [truth, truth]}

    def parse(self, text: str) -> float:
        return read_number(text, self.options.decimal_mark)

    def text(self, stored: float) -> str:
        return number_text(stored).replace(".", self.options.decimal_mark or ".")

    @classmethod
    def settings_for(cls, cells: Sequence[str]) -> dict[str, Any]:
        """The tolerance is a round number near a quarter of the range of the middle half."""
        counts = Counter(cells)
        mark = decimal_mark_of(counts)
        if mark == "." and not any("," in cell for cell in counts):
            mark = None
        settings: dict[str, Any] = {"kind_options": {"decimal_mark": mark}} if mark else {}
        readable: Counter[float] = Counter()
        for cell, count in counts.items():
            with contextlib.suppress(ValueError):
                readable[cls.number(read_number(cell, mark))] += count
        numbers = np.repeat(list(readable), list(readable.values()))
        # Where most answers are the same, a wider middle has to serve.
        for tail in (0.25, 0.1, 0.02) if len(numbers) else ():
            low, high = np.quantile(numbers, [tail, 1 - tail], method="nearest")
            if 1e-200 < high - low <= 2 * cls.LARGEST:
                return settings | {"tolerance": _round_number((high - low) / 4)}
        return settings


def _round_number(size: float) -> float:
    """The nearest of ..., 0.5, 1, 2, 5, 10, ..."""
    power = math.floor(math.log10(size))
    near = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10))
    return min(near, key=lambda each: abs(math.log(each / size)))

"""The values of a project that ranks items: a comparison's outcome, and an item's score."""

from typing import Any

from crowdd.plugin import AnswerKind, Stored

LEAD = {"left": 1.0, "right": -1.0, "tie": 0.0}


class PairwiseKind(AnswerKind):
    """Which of two items is better, or a tie. The result is a ranking of the items."""

    name = "pairwise"
    baseline = "win-rate"

    def check(self, value: Any) -> Stored:
        if not isinstance(value, str):
            return self.number(value, "a score")
        if value not in LEAD:
            raise ValueError('an outcome is "left", "right" or "tie"')
        return value

    def distance(self, estimate: Stored, truth: Stored) -> float:
        if isinstance(estimate, str) != isinstance(truth, str):
            return 1.0
        if isinstance(estimate, str):
            return abs(LEAD[estimate] - LEAD[truth]) / 2
        return float(abs(estimate - truth))

    def placeholder(self) -> Stored:
        return 0.0

    def parse(self, text: str) -> Any:
        return text if text in LEAD else super().parse(text)

    def text(self, stored: Stored) -> str:
        return str(stored)

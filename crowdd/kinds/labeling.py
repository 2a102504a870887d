"""A project in which each task has one of a few labels."""

from collections.abc import Callable
from functools import cached_property

from crowdd.kinds.kind import Kind, check_range
from crowdd.plugin import Belief, Change, Choice, FloatArray, IntArray, Problem


class Labeling(Kind):
    delivers_labels = True

    @cached_property
    def problem(self) -> Problem:
        return Problem("labeling", self.settings.label_names)

    def checked_choice(self, values: IntArray, probability: float | None) -> Choice:
        check_range(values, len(self.label_index))
        return Choice(values)

    def belief_given(
        self, belief: Belief, change: Change, rescore: Callable[[Change], FloatArray]
    ) -> FloatArray:
        row: FloatArray = rescore(change)[0]
        return row

"""A project in which each task has one of a few labels."""

from functools import cached_property

from crowdd.kinds.kind import Kind, check_range
from crowdd.plugin import Choice, IntArray, Problem


class Labeling(Kind):
    delivers_labels = True
    takes_predictions = True

    @cached_property
    def problem(self) -> Problem:
        return Problem("labeling", self.settings.label_names)

    def checked_choice(self, values: IntArray, choice: Choice) -> Choice:
        check_range(values, len(self.label_index))
        return Choice(values)

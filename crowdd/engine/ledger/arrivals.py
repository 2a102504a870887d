"""When each answer reached crowdd. A step's answers share one time, so only that is kept."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdd.engine.ledger.answers import Answers
from crowdd.engine.ledger.part import Part
from crowdd.engine.ledger.tables import Table
from crowdd.plugin import FloatArray


class Arrivals(Part):
    name = "arrivals"

    def __init__(self, answers: Answers) -> None:
        super().__init__()
        self._answers, self._batches = answers, Table()
        self._end = self.column("end", self._batches, np.int32)  # The row after the batch's last.
        self._time = self.column("time", self._batches, np.float64)

    def note(self, now: float) -> None:
        """The answers since the last call came at this time, which is NaN if it is not known."""
        batches = self._batches
        if self._answers.size > (self._end.cells[batches.size - 1] if batches.size else 0):
            batch = batches.append()
            self._end.cells[batch], self._time.cells[batch] = self._answers.size, now

    @property
    def latest(self) -> float:
        """When the last answer came, or NaN."""
        return float(self._time.values[-1]) if self._batches.size else np.nan

    def times(self) -> FloatArray:
        """(answers,) Unix seconds, or NaN."""
        return np.repeat(self._time.values, np.diff(self._end.values, prepend=0))

    def restore(self, state: Mapping[str, Any]) -> None:
        self._batches.grow_to(len(state["end"]))
        super().restore(state)

    def restore_default(self) -> None:
        self.note(np.nan)

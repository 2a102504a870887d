"""The account of which rows of a file were used, and why the others were not."""

import numpy as np

from crowdd.files.text import counted
from crowdd.plugin import BoolArray, IntArray


class Sieve:
    """A row is counted under the first reason that leaves it out. rows are the rows' numbers."""

    def __init__(self, present: BoolArray, rows: IntArray, unit: str) -> None:
        self.kept = present.copy()
        self.left_out: dict[str, int] = {}
        self._present = int(present.sum())
        self._rows, self._unit = rows, unit
        self._words: list[str] = []

    def leave_out(self, reason: str, mask: BoolArray) -> BoolArray:
        """Returns the rows that this took out."""
        taken = mask & self.kept
        if count := int(taken.sum()):
            first = f"{'' if count == 1 else 'first: '}{self._unit} {self._rows[np.argmax(taken)]}"
            self.left_out[reason] = count
            self._words.append(f"{count:,} {reason} ({first})")
            self.kept &= ~taken
        return taken

    def used(self, noun: str) -> str:
        return f"used {self.kept.sum():,} of {counted(self._present, noun)}"

    def reasons(self) -> str:
        """A sentence to append, if anything was left out."""
        return f" Left out: {', '.join(self._words)}." if self._words else ""

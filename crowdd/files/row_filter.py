"""The account of which rows of a file were used, and why the others were not."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from crowdd.errors import quoted
from crowdd.files.labels import match_labels
from crowdd.files.table import Column
from crowdd.files.text import counted
from crowdd.plugin import BoolArray


class RowFilter:
    """A row is counted under the first reason that leaves it out.

    name_row turns a row's index into words such as "row 17".
    """

    def __init__(self, present: BoolArray, name_row: Callable[[int], str]) -> None:
        self.kept = present.copy()
        self.left_out: dict[str, int] = {}
        self._present = int(present.sum())
        self._name_row = name_row
        self._words: list[str] = []

    def leave_out(self, reason: str, mask: BoolArray) -> BoolArray:
        """Returns the rows that this took out."""
        taken = mask & self.kept
        if count := int(taken.sum()):
            first = f"{'' if count == 1 else 'first: '}{self._name_row(int(np.argmax(taken)))}"
            self.left_out[reason] = count
            self._words.append(f"{count:,} {reason} ({first})")
            self.kept &= ~taken
        return taken

    def leave_out_each(self, masks: Mapping[str, BoolArray]) -> None:
        for reason, mask in masks.items():
            self.leave_out(reason, mask)

    def leave_out_no_answers(self, label: Column, texts: Sequence[str]) -> list[str]:
        """Obey --no-answer. Returns a notice for each text that no row says."""
        notices = []
        for text in filter(None, texts):
            said = match_labels(label.values, [text])
            self.leave_out(f"saying {quoted(text)}", label.where(said.__contains__))
            if not said:
                notices.append(f"--no-answer had no effect: no answer says {quoted(text)}.")
        return notices

    def used(self, noun: str) -> str:
        return f"used {self.kept.sum():,} of {counted(self._present, noun)}"

    def reasons(self) -> str:
        """A sentence to append, if anything was left out."""
        return f" Left out: {', '.join(self._words)}." if self._words else ""

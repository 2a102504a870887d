"""What spans and boxes share: an answer is a list of labelled marks, and is judged by its F1."""

import ast
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import msgspec
import numpy as np

from crowdd.plugin import AnswerKind, BoolArray, SettingsError, Stored, quoted
from crowdd.strategies.kinds.spelling import commonest_spellings, folded, spellings
from crowdd.strategies.lazy import linear_sum_assignment

_LONGEST_PYTHON_LIST = 200_000  # Characters. Python's parser needs far more memory than JSON's.


class Marks(AnswerKind):
    """The stored form is a sorted tuple of marks, each a tuple that ends in its label's place.

    noun: what one mark is called. It is also the label in a file whose marks have none.
    most_marks: how many an answer may have.
    """

    fewest_labels = 1
    is_list = True
    noun: ClassVar[str]
    most_marks: ClassVar[int] = 1_000

    def prepare(self) -> None:
        if not 0 <= self.tolerance < 1:
            raise SettingsError("tolerance is 1 minus the F1, so it must be from 0 to below 1")
        if not 0 < self.options.overlap <= 1:
            raise SettingsError("the option overlap must be above 0 and at most 1")
        self._spellings = spellings(self.labels)

    @abstractmethod
    def position(self, fields: Mapping[str, Any]) -> tuple[Any, ...]:
        """The stored form of a mark without its label. Raise ValueError to refuse it."""

    @classmethod
    @abstractmethod
    def fields_of(cls, mark: Any) -> Mapping[str, Any]:
        """A mark's fields by name. Raise ValueError if it has another shape."""

    @abstractmethod
    def hits(self, estimate: Stored, truth: Stored) -> int:
        """How many marks of the two lists, neither of them empty, can be paired one to one."""

    def check(self, value: Any) -> Stored:
        if not isinstance(value, list | tuple):
            raise ValueError(f"the value must be a list of {self.name}, not {quoted(str(value))}")
        if len(value) > self.most_marks:
            raise ValueError(
                f"an answer may have {self.most_marks:,} {self.name} at most, not {len(value):,}"
            )
        marks = set()
        for place, mark in enumerate(value, 1):
            try:
                fields = self.fields_of(mark)
                marks.add((*self.position(fields), self._label_of(fields.get("label"))))
            except ValueError as error:
                raise ValueError(f"{self.noun} {place}: {error}") from None
        return tuple(sorted(marks))

    def _label_of(self, label: Any) -> int:
        if type(label) is str and label in self._label_index:
            return self._label_index[label]
        if label is not None:
            return self.label_index(label)
        if len(self.labels) > 1:
            raise ValueError('"label" is missing')
        return 0

    def placeholder(self) -> Stored:
        return ()

    def details_if_true(self, truth: Stored) -> Mapping[str, Any]:
        return {"probabilities": [1.0] * len(truth), "doubtful": []}

    def distance(self, estimate: Stored, truth: Stored) -> float:
        if estimate == truth:
            return 0.0
        if not estimate or not truth:
            return 1.0
        return 1 - 2 * self.hits(estimate, truth) / (len(estimate) + len(truth))

    def parse(self, text: str) -> Any:
        marks = _list_in(text, self.name)
        if not isinstance(marks, list | tuple):
            return marks
        return [self._respelled(mark) for mark in marks]

    def _respelled(self, mark: Any) -> Any:
        """The mark with its label as the project spells it. check names whatever else is wrong."""
        try:
            label = (fields := self.fields_of(mark)).get("label")
        except ValueError:
            return mark
        if not isinstance(label, str) or label in self._label_index:
            return mark
        return {**fields, "label": self._spellings.get(folded(label), label)}

    @classmethod
    def settings_for(cls, cells: Sequence[str]) -> dict[str, Any]:
        labels: Counter[str] = Counter()
        for cell in set(cells):
            with suppress(ValueError, TypeError):
                for mark in _list_in(cell, cls.name):
                    label = cls.fields_of(mark).get("label")
                    if type(label) in (str, int):
                        labels[str(label).strip()] += 1
        labels.pop("", None)
        return {"labels": sorted(commonest_spellings(labels).values()) or [cls.noun]}


def most_pairs(matches: BoolArray) -> int:
    """The size of the largest one-to-one pairing of rows and columns that match."""
    rows, columns = linear_sum_assignment(matches, maximize=True)
    return int(np.count_nonzero(matches[rows, columns]))


def _list_in(text: str, what: str) -> Any:
    """pandas saves a list as Python writes it, and a spreadsheet leaves an empty one blank."""
    text = text.strip()
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text or "[]")
    if len(text) <= _LONGEST_PYTHON_LIST:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text)
    raise ValueError(f"{quoted(text)} is not a JSON list of {what}")

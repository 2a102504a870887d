"""The numbers under which answers, truths and decisions are kept in the ledger's columns.

The engine calls any such number a label, and compares two only through `wrong`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgpack
import numpy as np
from numpy.typing import DTypeLike

from crowdd import limits
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.records import NewValues, SettingsChanged
from crowdd.engine.ledger.rules import Rules
from crowdd.errors import InputError
from crowdd.plugin import BoolArray, FloatArray, IntArray, Stored

_KEPT_DISTANCES = 200_000


class Labels(Part):
    """Where an answer is one of the project's labels, its number is its place among them."""

    name = "values"
    dtype: ClassVar[DTypeLike] = np.int16

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._rules = rules
        self.forms: list[Stored] = []

    def checked(self, label: str | None, value: Any) -> Stored:
        """The stored form of what an event says. Raises InputError, and changes nothing."""
        return self._rules.kind.checked(label, value)

    def check_room(self, forms: Sequence[Stored]) -> None:
        """Raises InputError if a new project could not hold all these."""

    def admit(self, stored: Stored) -> int:
        """The number of a stored form, which is given one if it is new."""
        number: int = stored
        return number

    def admit_all(self, forms: Sequence[Stored]) -> IntArray:
        return np.fromiter(map(self.admit, forms), np.int64, len(forms))

    def form(self, number: int) -> Stored:
        return number

    def text(self, number: int) -> str:
        return self._rules.kind.text(self.form(number))

    def texts(self, numbers: IntArray) -> list[str]:
        names = self._rules.settings.label_names
        return [names[number] for number in numbers.tolist()]

    def plain(self, number: int) -> Any:
        """The value as JSON has it, or None for a label."""
        return None

    def wrong(self, labels: IntArray, truths: IntArray) -> BoolArray:
        """Which labels have a truth, and miss it."""
        mask: BoolArray = (labels != truths) & (truths != -1)
        return mask

    def distances(self, labels: IntArray, truths: IntArray) -> FloatArray:
        return self.wrong(labels, truths).astype(np.float64)

    def draft(self) -> "Labels":
        """A numbering for one step, which can number estimates without changing the ledger."""
        return self

    def copy(self) -> "Labels":
        """A numbering that can grow by itself."""
        return self

    def unsaved(self, labels: IntArray) -> NewValues | None:
        """The note that would give the ledger those of these labels that it lacks."""
        return None

    def saved(self, labels: IntArray) -> IntArray:
        """Their numbers in the ledger, once that note is recorded."""
        return labels


class Values(Labels):
    """Each distinct value is kept once, and numbered in the order that it came."""

    dtype = np.int32

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self._numbers: dict[Stored, int] = {}
        self._bytes = 0
        # Screening and the audit ask for the same ones again and again.
        self._distances: dict[tuple[int, int], float] = {}

    def checked(self, label: str | None, value: Any) -> Stored:
        stored = super().checked(label, value)
        if self._bytes > limits.VALUES_BYTES and stored not in self._numbers:
            raise _no_room()
        return stored

    def check_room(self, forms: Sequence[Stored]) -> None:
        if len(msgpack.packb(forms)) > limits.VALUES_BYTES:
            raise _no_room()

    def admit(self, stored: Stored) -> int:
        if (number := self._numbers.get(stored)) is None:
            number = self._numbers[stored] = len(self.forms)
            self.forms.append(stored)
            self._bytes += len(msgpack.packb(stored))
        return number

    def plain(self, number: int) -> Any:
        return self._rules.kind.plain(self.form(number))

    def find(self, stored: Stored) -> int | None:
        return self._numbers.get(stored)

    def form(self, number: int) -> Stored:
        return self.forms[number]

    def texts(self, numbers: IntArray) -> list[str]:
        texts = {number: self.text(number) for number in set(numbers.tolist())}
        return [texts[number] for number in numbers.tolist()]

    def wrong(self, labels: IntArray, truths: IntArray) -> BoolArray:
        mask, is_right = super().wrong(labels, truths), self._rules.kind.is_right
        pairs = list(zip(labels[mask].tolist(), truths[mask].tolist(), strict=True))
        verdicts = {pair: not is_right(*map(self.form, pair)) for pair in set(pairs)}
        mask[mask] = [verdicts[pair] for pair in pairs]
        return mask

    def distances(self, labels: IntArray, truths: IntArray) -> FloatArray:
        known, distance = self._distances, self._rules.kind.distance
        if len(known) > _KEPT_DISTANCES:
            known.clear()
        pairs = list(zip(labels.tolist(), truths.tolist(), strict=True))
        for pair in set(pairs).difference(known):
            known[pair] = distance(*map(self.form, pair))
        return np.fromiter(map(known.__getitem__, pairs), np.float64, len(pairs))

    def draft(self) -> "Labels":
        return _Draft(self._rules, self)

    def copy(self) -> "Labels":
        values = Values(self._rules)
        values.forms, values._numbers = [*self.forms], {**self._numbers}
        return values

    @handles(NewValues)
    def _add(self, note: NewValues, now: float) -> None:
        for stored in unpacked(note.packed):
            self.admit(stored)

    @handles(SettingsChanged)
    def _forget_distances(self, change: SettingsChanged, now: float) -> None:
        self._distances.clear()

    def dump(self) -> dict[str, Any]:
        return {"forms": msgpack.packb(self.forms)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.forms += unpacked(state["forms"])
        self._numbers = {stored: number for number, stored in enumerate(self.forms)}
        # The count must be exact, or the journal's last answers could be refused on recovery.
        header = msgpack.Packer().pack_array_header(len(self.forms))
        self._bytes = len(state["forms"]) - len(header)


class _Draft(Values):
    """What the ledger lacks is numbered from -2 down, since -1 stands for no label."""

    def __init__(self, rules: Rules, ledger_values: Values) -> None:
        super().__init__(rules)
        self._kept = ledger_values

    def admit(self, stored: Stored) -> int:
        number = self._kept.find(stored)
        return -2 - super().admit(stored) if number is None else number

    def form(self, number: int) -> Stored:
        return self._kept.forms[number] if number >= 0 else self.forms[-2 - number]

    def unsaved(self, labels: IntArray) -> NewValues | None:
        forms = [self.form(number) for number in dict.fromkeys(labels[labels < -1].tolist())]
        forms = [stored for stored in forms if self._kept.find(stored) is None]
        return NewValues(msgpack.packb(forms)) if forms else None

    def saved(self, labels: IntArray) -> IntArray:
        return self.admit_all([self.form(number) for number in labels.tolist()])


def _no_room() -> InputError:
    most = f"{limits.VALUES_BYTES:,} bytes"
    return InputError(f"a project may hold {most} of values at most; split the tasks among several")


def values_for(rules: Rules) -> Labels:
    return Values(rules) if rules.kind.has_values else Labels(rules)


def unpacked(packed: bytes) -> Sequence[Stored]:
    """Stored forms, which are made of tuples."""
    forms: Sequence[Stored] = msgpack.unpackb(packed, use_list=False)
    return forms

"""How a comparison is named, and what an answer to it says.

Its name is JSON text: the item shown on the left, the one on the right, and its occasion. That is
the platform's own task id, or else a number that tells repeats apart.
"""

from typing import Any, NamedTuple

import msgspec

from crowdd import limits
from crowdd.errors import InputError, quoted

LEFT, RIGHT, TIE = OUTCOMES = ("left", "right", "tie")
MIRRORED = {LEFT: RIGHT, RIGHT: LEFT, TIE: TIE}
_TIES = (TIE, "tied", "draw", "equal", "same", "both", "neither", "=", "tie (bothbad)")
SPELLINGS = {LEFT: LEFT, RIGHT: RIGHT} | dict.fromkeys(_TIES, TIE)
_MOST_REPEATS = 2**31 - 1

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(tuple[str, str, int | str]).decode


class Comparison(NamedTuple):
    left: str
    right: str
    occasion: int | str

    @property
    def name(self) -> str:
        return _encode(self).decode()

    @property
    def mirrored(self) -> "Comparison":
        return Comparison(self.right, self.left, self.occasion)

    def check(self) -> None:
        """Raise InputError if no project could hold it."""
        if self.left == self.right:
            raise InputError(f"{quoted(self.left)} cannot be compared with itself")
        check_item(self.left)
        check_item(self.right)
        if isinstance(self.occasion, str):
            _check_length("a task's id", self.occasion)
        elif not 0 < self.occasion <= _MOST_REPEATS:
            raise InputError(f"a comparison's number must be from 1 to {_MOST_REPEATS:,}")

    def outcome(self, label: str | None, value: Any) -> str:
        """Where an item is called like a side, a value means the item and a label the side."""
        if label in OUTCOMES and value is None:
            return label
        said = label if value is None else value
        if isinstance(said, list) and sorted(map(_as_name, said)) == sorted(self[:2]):
            return TIE
        if (said := _as_name(said)) in self[:2]:
            return LEFT if said == self.left else RIGHT
        if (outcome := SPELLINGS.get(said.strip().lower())) is None:
            items = f"{quoted(self.left)} nor {quoted(self.right)}"
            raise InputError(f'the value {quoted(said)} is neither {items} nor "tie"')
        return outcome

    def preferred(self, outcome: str) -> str:
        return {LEFT: self.left, RIGHT: self.right, TIE: TIE}[outcome]


def comparison_named(name: str) -> Comparison | None:
    if not name.startswith('["'):
        return None
    try:
        found = Comparison(*_decode(name))
    except msgspec.DecodeError:
        return None
    return found if found.name == name else None


def check_item(name: str) -> None:
    if not name:
        raise InputError("an item needs a name")
    _check_length("an item's name", name)
    if comparison_named(name):
        raise InputError(f"{quoted(name)} is the name of a comparison, and not of an item")


def _check_length(what: str, name: str) -> None:
    """As JSON spells it, in which a character takes up to six."""
    most = limits.ITEM_NAME_LENGTH
    if 6 * len(name) > most and len(_encode(name).decode()) - 2 > most:
        raise InputError(f"{what} may have {most} characters at most, unlike {quoted(name)}")


def _as_name(value: Any) -> str:
    return str(int(value)) if type(value) is float and value.is_integer() else str(value)

"""What one step of the engine leaves behind. Applying these to a ledger repeats the step."""

from typing import Any, get_args

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from crowdd.engine.ledger.order_records import OrderNote
from crowdd.events import Inbound, Outbound
from crowdd.plugin import FloatArray, IntArray
from crowdd.settings import Settings


class Configure(Struct, frozen=True, tag="configure"):
    """New settings, whole, as Settings.to_stored gives them."""

    settings: dict[str, Any]


class SettingsChanged(Struct, frozen=True):
    """What the parts of the ledger are told once new settings are in force. It is not stored."""

    earlier: Settings


class Relabeled(Struct, frozen=True):
    """What the parts are told, before SettingsChanged, if labels were renamed or merged."""

    earlier_names: tuple[str, ...]
    new_index: IntArray  # (earlier labels,)
    size: int  # The number of labels from now on.

    def labels(self, earlier: IntArray) -> IntArray:
        """Stored labels as they are numbered now. A -1 for none stays."""
        return np.where(earlier < 0, -1, self.new_index[earlier])

    def probabilities(self, earlier: FloatArray) -> FloatArray:
        """A (rows, labels) array with the columns of merged labels added up."""
        merged = np.zeros((len(earlier), self.size))
        np.add.at(merged.T, self.new_index[: earlier.shape[1]], earlier.T)
        return merged


class Checkpoint(Struct, frozen=True, tag="checkpoint"):
    """A random audit, with what was believed of its tasks before their truth was known.

    The tasks were drawn from population unverified ones; verified more were known already.
    model names the backend whose uncalibrated probabilities these are.
    """

    time: float
    answers: int
    population: int
    verified: int
    model: str
    tasks: list[str]
    labels: list[int]
    packed_probabilities: bytes

    @property
    def probabilities(self) -> FloatArray:
        """(tasks, labels at the time)."""
        return np.frombuffer(self.packed_probabilities, "<f8").reshape(len(self.tasks), -1)


class ChanceFinding(Struct, frozen=True, tag="chance"):
    """The crowd's answers have come to agree no more than guesses would, or have ceased to."""

    at_chance: bool


class NewValues(Struct, frozen=True, tag="values"):
    """The stored forms of estimates that a later note names by their number, as msgpack."""

    packed: bytes


# This is a stored format. Another set of fields needs another kind of note.
REVIEW_ENTRY = [
    ("worker", "<i4"),
    ("votes", "<i4"),  # How many the worker had then.
    ("skill", "<f4"),
    ("doubt", "<f4"),
    ("doubt_by_truths", "<f4"),
    ("overpriced", "<f4"),
    ("slump", "<f4"),
    ("first_row", "<i4"),  # The answer from which the present skill holds.
    ("compared", "<i2"),
    ("agreed", "<i2"),
    ("by_chance", "<f4"),
    ("favourite", "<i2"),
    ("favourite_share", "<f4"),
]


class WorkerReview(Struct, frozen=True, tag="review"):
    """What screening concluded from some workers' latest answers."""

    packed: bytes

    @property
    def entries(self) -> NDArray[np.void]:
        return np.frombuffer(self.packed, np.dtype(REVIEW_ENTRY))


Input = Inbound | Configure
# The journal keeps these, but the platform is not sent them.
Note = Checkpoint | ChanceFinding | NewValues | OrderNote | WorkerReview
Record = Outbound | Note
_NOTES = frozenset(get_args(Note))  # A set is several times as quick as isinstance.


class Step(Struct, frozen=True):
    """The inputs that were accepted at one time, and what the engine did about them."""

    now: float
    inputs: list[Input]
    records: list[Record]

    @property
    def outputs(self) -> list[Outbound]:
        return [record for record in self.records if type(record) not in _NOTES]  # type: ignore[misc]

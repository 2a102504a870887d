"""What the journal keeps of the plan for a target accuracy. Tasks are given by their index."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from crowdd.events import AuditDesign
from crowdd.plugin import FloatArray, IntArray


class AnswerPlan(Struct, frozen=True, tag="answer_plan"):
    """Which answers are bought: from least to most a task, until its doubt is this low.

    While scouting and in the pilot, the scouts get `depth` answers, and no task closes by the plan.
    """

    phase: Literal["scouting", "pilot", "answering", "checking"]
    least: int
    most: int
    doubt: float
    scouts: list[int]
    depth: int
    paid: list[
        int
    ]  # For each scout, the answers that some other task had when the rule was chosen.
    tasks: int  # The size of the order when the scouts were drawn.
    terms: bytes  # The settings for which the plan was made.

    @property
    def has_rule(self) -> bool:
        return self.phase in ("answering", "checking")


class _Labels(Struct, frozen=True):
    """Tasks, their labels, and the model's chance that each is wrong, before any is checked."""

    packed_tasks: bytes
    packed_labels: bytes
    packed_doubts: bytes

    @property
    def tasks(self) -> IntArray:
        return np.frombuffer(self.packed_tasks, "<i4")

    @property
    def labels(self) -> IntArray:
        return np.frombuffer(self.packed_labels, "<i4")

    @property
    def doubts(self) -> FloatArray:
        return np.frombuffer(self.packed_doubts, "<f4").astype(float)


class CheckRound(_Labels, frozen=True, tag="check_round"):
    """Checks that were requested together."""

    at_random: bool


class FrozenLabels(_Labels, frozen=True, tag="frozen_labels"):
    """An audit begins. The labels are in their order, most confident first."""

    design: AuditDesign
    packed_draws: bytes

    @property
    def draws(self) -> IntArray:
        """The places in the order that were drawn; each stage's sample is the first of them."""
        return np.frombuffer(self.packed_draws, "<i4")


class Outlook(Struct, frozen=True, tag="outlook"):
    """The project's answers and checks as they are expected to stand once the target is proved."""

    answers: int
    checks: int | None  # None if no number of checks would prove it.


class LeftOut(Struct, frozen=True, tag="left_out"):
    """Tasks that are no part of the order, though their answers still teach the model."""

    tasks: list[int]


OrderNote = AnswerPlan | CheckRound | FrozenLabels | Outlook | LeftOut


def packed(values: NDArray[Any]) -> bytes:
    return values.astype("<f4" if values.dtype.kind == "f" else "<i4").tobytes()

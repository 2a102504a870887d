"""Kinds of answer whose value is more than one label, and the backends that serve them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdd.errors import SettingsError, one_of, quoted
from crowdd.plugin.bases import InferenceBackend, StrategyOptions
from crowdd.plugin.data import Belief, Change, Evidence, FloatArray

# The stored form of a value: a number, a string, or tuples of such, nested. Equal values must have
# equal stored forms, so sort what has no order.
Stored = Any
_ROUNDING = 1e-9


class AnswerKind(ABC):
    """What an answer of this kind is. The first line of the docstring says so to users.

    name: the value of the setting `kind`, and the name of the kind's default backend.
    baseline: the name of the plain backend that crowdd's results are compared with.
    fewest_labels: 0 if the kind takes no labels, and otherwise how many it needs.
    is_list: whether a value is a list that may be empty, so that a blank cell is an answer.
    examples: three values that are far apart, with the labels a, b and c, for `plugins check`.
    default_tolerance: the setting `tolerance`, unless the project has its own.
    Options: what the table `kind_options` of the settings may hold.
    """

    name: ClassVar[str]
    baseline: ClassVar[str] = "medoid"
    fewest_labels: ClassVar[int] = 0
    is_list: ClassVar[bool] = False
    examples: ClassVar[Sequence[Any]] = ()
    default_tolerance: ClassVar[float | str] = 0.0
    Options: ClassVar[type[StrategyOptions]] = StrategyOptions

    def __init__(
        self,
        labels: Sequence[str] = (),
        tolerance: float | str | None = None,
        options: StrategyOptions | None = None,
    ) -> None:
        self.labels = tuple(labels)
        self.options: Any = self.Options() if options is None else options
        given = self.default_tolerance if tolerance is None else tolerance
        self.tolerance_is_percent = isinstance(given, str)
        self.tolerance = float(given[:-1]) / 100 if isinstance(given, str) else float(given)
        self._label_index = {name: place for place, name in enumerate(self.labels)}
        if labels and not self.fewest_labels:
            raise SettingsError("it takes no labels")
        if len(labels) < self.fewest_labels:
            raise SettingsError(f"it needs labels, at least {self.fewest_labels}")
        self.prepare()

    def prepare(self) -> None:  # noqa: B027 - Most kinds need nothing.
        """Called when a project is configured. Raise SettingsError to refuse its settings."""

    @abstractmethod
    def check(self, value: Any) -> Stored:
        """The stored form of a value from JSON. Raise ValueError, with the cause, to refuse it."""

    def plain(self, stored: Stored) -> Any:
        """The value as JSON has it. check must turn it back into the same stored form."""
        return stored

    @abstractmethod
    def distance(self, estimate: Stored, truth: Stored) -> float:
        """The loss of delivering this estimate: 0 if it is the truth, in the tolerance's units."""

    @abstractmethod
    def placeholder(self) -> Stored:
        """The estimate of a task about which nothing is known, such as an empty list."""

    def details_if_true(self, truth: Stored) -> Mapping[str, Any]:
        """The details of a verified task, with the keys that the backend's estimates have."""
        return {}

    def is_right(self, estimate: Stored, truth: Stored) -> bool:
        return self.distance(estimate, truth) <= self.tolerance * (1 + _ROUNDING)

    def parse(self, text: str) -> Any:
        """The value that a cell of a table holds. Raise ValueError to refuse it."""
        try:
            return msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            raise ValueError(f"{quoted(text)} is not JSON") from None

    def text(self, stored: Stored) -> str:
        """The value as a cell of a table. parse must turn it back into the same value."""
        return msgspec.json.encode(self.plain(stored)).decode()

    @classmethod
    def settings_for(cls, cells: Sequence[str]) -> dict[str, Any]:
        """The settings, such as labels, for a file with these answers and no settings of its own.

        A cell that cannot be read is passed over here, and refused later with its place.
        """
        return {}

    def label_index(self, label: Any) -> int:
        """The place of a label among the project's. A whole number stands for its digits."""
        is_whole = type(label) is int or (type(label) is float and label.is_integer())
        name = str(int(label)) if is_whole else label
        if not isinstance(name, str) or name not in self._label_index:
            raise ValueError(f"label {quoted(str(name))} is not one of {one_of(self.labels)}")
        return self._label_index[name]

    @staticmethod
    def number(value: Any, what: str = "the value") -> float:
        """value as a float, if it is a finite number."""
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError(f"{what} must be a number, not {quoted(str(value))}")
        if not math.isfinite(value):
            raise ValueError(f"{what} must be a finite number, not {value}")
        return float(value) + 0.0


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a backend makes of some tasks, one entry for each.

    values: the best value, in its stored form. A task without votes needs one too.
    confidence: the chance that it is right within the tolerance.
    expected_loss: its expected distance from the truth. Selectors ask first where this is high.
    details: further results for users, such as {"interval": [1.5, 2.5]}, as JSON has them.
    """

    values: Sequence[Stored]
    confidence: FloatArray
    expected_loss: FloatArray
    details: Sequence[Mapping[str, Any]] | None = None


@dataclass(frozen=True, eq=False)
class CrowdModel:
    """What a backend has learned of the workers and of the tasks in general. crowdd stores it.

    worker_quality: (workers,), from 0 to 1. Expert selectors prefer those of higher quality.
    """

    worker_quality: FloatArray
    newcomer_quality: float = 0.7
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)


class ValueBackend(InferenceBackend):
    """A backend for a kind of answer with values. The kind is problem.answer_kind.

    A vote's label and a verified task's truth are places in evidence.values.
    traits: the keys of those (workers,) arrays that the reports on workers show, such as "bias".
    """

    kinds: ClassVar[tuple[str, ...]] = ("values",)
    traits: ClassVar[tuple[str, ...]] = ()

    @property
    def kind(self) -> Any:
        return self.problem.answer_kind

    @abstractmethod
    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        """The model given all evidence, which may be empty."""

    @abstractmethod
    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        """For the tasks of the change, from its votes alone and at their cost.

        It must not look at these tasks' truths, which crowdd puts in itself. Tasks, workers and
        values may have been added since the model was learned: only worker_quality has grown.
        """

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        """crowdd calls learn and estimate itself. This is for trying a backend on arrays."""
        model, votes = self.learn(evidence, rng), evidence.votes
        whole = Change(np.arange(evidence.n_tasks), votes, votes.task)
        confidence = np.asarray(self.estimate(model, evidence, whole).confidence)
        return Belief(
            confidence[:, None], model.worker_quality, model.newcomer_quality, model.arrays
        )

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        model = CrowdModel(belief.worker_quality, belief.newcomer_quality, belief.arrays)
        return np.asarray(self.estimate(model, evidence, change).confidence)[:, None]

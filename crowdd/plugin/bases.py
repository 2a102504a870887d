"""The base class for each hook's strategies."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct

from crowdd.plugin.data import (
    Admission,
    Belief,
    Change,
    Choice,
    ConceptModel,
    Evidence,
    FloatArray,
    IntArray,
    Pick,
    Problem,
    Standing,
    View,
    Votes,
)


class StrategyOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of a strategy's Options: typed fields with defaults, set in the project's TOML."""


class Strategy:
    """What all strategies share. The first line of the docstring shows in `crowdd plugins list`.

    name: what settings call it.
    kinds: the project kinds it serves. "values" stands for every kind whose answers are values.
    needs: arrays that the backend must provide, such as "joint", "types" or "confusion".
    slow: whether a call may take long, so that the daemon makes it in another process.
    cache: picklable work to reuse between calls. It may be emptied at any time.
    """

    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]] = ("labeling", "concept")
    needs: ClassVar[tuple[str, ...]] = ()
    Options: ClassVar[type[StrategyOptions]] = StrategyOptions
    slow: bool = False

    def __init__(self, problem: Problem, options: StrategyOptions | None = None) -> None:
        self.problem = problem
        self.options: Any = self.Options() if options is None else options
        self.cache: dict[str, Any] = {}
        self.prepare()

    def prepare(self) -> None:
        """Called when a project is configured. Raise SettingsError to refuse the problem."""

    @property
    def concept(self) -> ConceptModel:
        """The model of a concept project."""
        if self.problem.concept is None:
            raise TypeError("a labeling project has no concept model")
        return self.problem.concept


class InferenceBackend(Strategy, ABC):
    """Turns evidence into a belief. Only fit is required.

    provides: the keys of Belief.arrays that other strategies may rely on. "types" is
        (workers, types); "joint" has an axis of 3 for each feature; "confusion" is
        (workers at the fit, truth, answer).
    sequential: fit gets the votes in order of arrival, not sorted by task and worker name.
    calibrates_itself: fit learns from truths how sure to be, so audits must not correct it again.
    """

    provides: ClassVar[tuple[str, ...]] = ()
    sequential: ClassVar[bool] = False
    calibrates_itself: ClassVar[bool] = False

    @abstractmethod
    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        """The belief given all evidence, which may be empty."""

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        """(changed tasks, labels): their probabilities between fits, at the cost of the change.

        Tasks and workers may have been added since the fit. The belief's probabilities and
        worker_quality have grown with them; its arrays have not. This default weighs each vote
        by its worker's quality.
        """
        n_labels = len(self.problem.labels)
        accuracy = np.clip(belief.worker_quality[change.votes.worker], 1 / n_labels + 0.01, 0.95)
        logits = np.zeros((len(change.tasks), n_labels))
        weights = np.log(accuracy * (n_labels - 1) / (1 - accuracy))
        np.add.at(logits, (change.position, change.votes.label), weights)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities: FloatArray = odds / odds.sum(axis=1, keepdims=True)
        return probabilities


class IncrementalBackend(InferenceBackend):
    """A backend whose whole belief follows each answer, in place of rescore and regular refits.

    After an edit, a retraction, an exclusion or a verification, crowdd calls fit instead.
    """

    @abstractmethod
    def update(
        self, belief: Belief, evidence: Evidence, added: Votes, rng: np.random.Generator
    ) -> Belief:
        """The belief after the added votes, which the evidence includes, and any new workers."""


class FeatureSelector(Strategy, ABC):
    """Chooses the tasks (in a concept project, the features) to ask about next."""

    @abstractmethod
    def select(
        self, view: View, tasks: IntArray, count: int, rng: np.random.Generator
    ) -> IntArray | Sequence[Pick]:
        """Between 1 and count different ones of tasks, which is never empty, best first."""


class ExpertSelector(Strategy, ABC):
    """Chooses whom to ask in push mode, and in every mode who is worth asking at all."""

    @abstractmethod
    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        """One of workers, which is never empty."""

    def screen(self, view: View, standing: Standing) -> Admission:
        """Whether to "ask" a worker, let them "wait" this once, or "bench" them.

        With screening on, it is called whenever a worker asks for work, and after each review of
        their answers. A benched worker returns as soon as the result is not "bench".
        """
        # The gap between the two levels keeps a worker from going back and forth.
        if max(standing.doubt, standing.overpriced) >= (0.8 if standing.benched else 0.98):
            return "bench"
        return "wait" if standing.value is not None and standing.value < 0.8 else "ask"


class Recommender(Strategy, ABC):
    """Turns a belief into labels, or into a configuration."""

    @abstractmethod
    def recommend(self, view: View, tasks: IntArray, rng: np.random.Generator) -> Choice:
        """A value for each of tasks. In a concept project these are always all the features."""


class VerificationSelector(Strategy, ABC):
    """Chooses the tasks that an expert should verify in the next round."""

    @abstractmethod
    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        """Up to count different ones of tasks, which is never empty, best first."""

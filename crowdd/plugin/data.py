"""What strategies are given and what they return.

Tasks, workers and labels are indices from 0. Every array that a strategy is given is read-only.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crowdd.arrays import row_maxima

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.signedinteger[Any]]
BoolArray = NDArray[np.bool_]
Admission = Literal["ask", "wait", "bench"]


@dataclass(frozen=True, eq=False)
class ConceptModel:
    """A concept project's settings as arrays. Values are ordered T, F, DC.

    Without "don't care" there are still three columns, and DC has prior 0.
    A configuration x is feasible when constraint_matrix @ x <= constraint_bounds.
    """

    feature_prior: FloatArray  # (features, 3)
    type_names: tuple[str, ...]
    type_prior: FloatArray  # (types,)
    responses: FloatArray  # (types, truth, answer)
    costs: FloatArray  # (features,)
    constraint_matrix: FloatArray  # (rows, features); a budget is one of the rows
    constraint_bounds: FloatArray  # (rows,)

    @cached_property
    def type_quality(self) -> FloatArray:
        """(types,): how well each type tells T from F, from 0 for the worst to 1 for the best."""
        overlap = np.sqrt(self.responses[:, 0] * self.responses[:, 1]).sum(axis=1)
        spread = np.ptp(overlap)
        quality = (overlap.max() - overlap) / spread if spread > 1e-12 else np.ones(len(overlap))
        quality.flags.writeable = False
        return quality

    def feasible(self, configuration: NDArray[Any]) -> bool:
        """Whether a (features,) array of 0 and 1 meets the constraints, up to rounding."""
        slack = 1e-9 * np.maximum(1, np.abs(self.constraint_bounds))
        return bool(
            (self.constraint_matrix @ configuration <= self.constraint_bounds + slack).all()
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """What stays fixed while a strategy lives. Strategies are made anew when it changes."""

    kind: str
    labels: tuple[str, ...]
    concept: ConceptModel | None = None
    answer_kind: Any = None  # The AnswerKind of a project whose answers are values.


@dataclass(frozen=True, eq=False)
class Votes:
    """Answers that count, as three columns. A worker has at most one vote on a task."""

    task: IntArray
    worker: IntArray
    label: IntArray

    def __len__(self) -> int:
        return len(self.task)


@dataclass(frozen=True, eq=False)
class Predictions:
    """What models say, as columns: an entry for each label that a prediction names.

    Entries are ordered by task, and then by model. A label that was given with no confidence has
    the probability NaN. What is left of 1 belongs to the labels that go unnamed.
    """

    models: tuple[str, ...]
    task: IntArray
    model: IntArray
    label: IntArray
    probability: FloatArray

    def __len__(self) -> int:
        return len(self.task)


def _no_predictions(tasks: IntArray | None) -> Predictions:
    none = np.empty(0, np.int64)
    return Predictions((), none, none, none, np.empty(0))


@dataclass(frozen=True, eq=False)
class TaskContent:
    """The text and the features that came with the tasks. Ask for many tasks a part at a time.

    texts(tasks): a string for each, which is empty if the task has none.
    features(tasks): (tasks, width), with NaN in the row of a task that has none.
    """

    has_text: BoolArray  # (tasks,)
    has_features: BoolArray  # (tasks,)
    texts: Callable[[IntArray], list[str]]
    features: Callable[[IntArray], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Comparisons:
    """The tasks of a pairwise project, which are its items and the comparisons between them.

    Votes and truths are on comparisons, and their values are "left", "right" and "tie".
    have_met(one, other, worker): whether this worker, or with None any, has had these two items.
    """

    is_item: BoolArray  # (tasks,): the items to rank
    left: IntArray  # (tasks,): the item that a comparison shows on the left, or -1
    right: IntArray
    question: IntArray  # (tasks,): the same for two comparisons that differ only in their sides
    repeat: IntArray  # (tasks,): a comparison's number, or 0 if it has the platform's task id
    have_met: Callable[[int, int, int | None], bool]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The facts of a project. Tasks and workers without votes must not sway the others."""

    task_names: Sequence[str]
    worker_names: Sequence[str]
    verified: IntArray  # (tasks,): the true label, or -1
    answers_per_task: IntArray  # (tasks,)
    answers_per_worker: IntArray  # (workers,)
    record_answers: FloatArray  # (workers,): the size of a record from elsewhere, or 0
    record_accuracy: FloatArray  # (workers,): the accuracy in that record
    type_priors: Mapping[int, FloatArray]  # experts whose prior is not the project's type_prior
    load_votes: Callable[[], Votes] = field(repr=False)
    # (tasks,): those drawn for a random audit, whose truths are a fair sample once they are known.
    audited: BoolArray = field(default_factory=lambda: np.empty(0, np.bool_))
    # The predictions on some different tasks, at their cost alone, or with None on all.
    load_predictions: Callable[[IntArray | None], Predictions] = field(
        default=_no_predictions, repr=False
    )
    load_content: Callable[[], TaskContent] | None = field(default=None, repr=False)
    # Where answers are values: their stored forms, in which a vote's label or a truth is a place.
    values: Sequence[Any] = field(default=(), repr=False)
    comparisons: Comparisons | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if len(self.audited) != self.n_tasks:
            object.__setattr__(self, "audited", np.zeros(self.n_tasks, np.bool_))

    @property
    def n_tasks(self) -> int:
        return len(self.verified)

    @property
    def n_workers(self) -> int:
        return len(self.answers_per_worker)

    @cached_property
    def votes(self) -> Votes:
        """All votes. Gathering them takes time in proportion to the project."""
        return self.load_votes()

    @cached_property
    def predictions(self) -> Predictions:
        """All that models have sent. crowdd adds them to a backend's belief, so it need not."""
        return self.load_predictions(None)

    @cached_property
    def content(self) -> TaskContent:
        """What the tasks are about. Getting it takes time in proportion to the tasks."""
        if self.load_content:
            return self.load_content()
        nothing = np.zeros(self.n_tasks, np.bool_)
        nothing.flags.writeable = False
        return TaskContent(
            nothing,
            nothing,
            lambda tasks: [""] * len(tasks),
            lambda tasks: np.empty((len(tasks), 0), np.float32),
        )

    @classmethod
    def from_votes(
        cls, votes: Votes, n_tasks: int, n_workers: int, verified: IntArray | None = None
    ) -> "Evidence":
        """Evidence with numbers for names and no records, for trying a backend on arrays."""
        return cls(
            task_names=[str(task) for task in range(n_tasks)],
            worker_names=[str(worker) for worker in range(n_workers)],
            verified=np.full(n_tasks, -1) if verified is None else verified,
            answers_per_task=np.bincount(votes.task, minlength=n_tasks),
            answers_per_worker=np.bincount(votes.worker, minlength=n_workers),
            record_answers=np.zeros(n_workers),
            record_accuracy=np.zeros(n_workers),
            type_priors={},
            load_votes=lambda: votes,
        )


@dataclass(frozen=True, eq=False)
class Change:
    """The tasks that changed since the belief last saw them, with all of their present votes."""

    tasks: IntArray  # (changed,), ascending
    votes: Votes
    position: IntArray  # (votes,): where each vote's task stands in tasks


@dataclass(frozen=True, eq=False)
class Belief:
    """What a backend concludes. crowdd stores all of it, so a backend needs no snapshot code.

    probabilities: (tasks, labels). crowdd pins the rows of verified tasks. Where answers are
        values there is one column: the chance that the estimate is right.
    worker_quality: (workers,), from 0 to 1. In a labeling project it is the worker's accuracy;
        in a concept project, the expected type_quality. Left out, it is estimated from each
        worker's agreement with the probabilities.
    newcomer_quality: the quality of a worker who joins after the fit.
    arrays: numeric arrays by name: the backend's own state, and whatever it provides.
    """

    probabilities: FloatArray
    worker_quality: FloatArray = field(default_factory=lambda: np.empty(0))
    newcomer_quality: float = 0.7
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class View:
    """A project as selectors and recommenders see it.

    probabilities(tasks): those rows of the belief, calibrated by the audit if there is one.
    eligible_workers(task): who may be asked about the task now, ascending.
    unseen_tasks(worker): a (tasks,) mask of those that the worker could still be given.
    """

    evidence: Evidence
    belief: Belief
    in_flight: IntArray  # (tasks,): open queries
    probabilities: Callable[[IntArray], FloatArray]
    eligible_workers: Callable[[int], IntArray]
    unseen_tasks: Callable[[int], BoolArray]
    asking: int | None = None  # the worker who asked for work, if the choice is for one
    free_workers: BoolArray | None = None  # (workers,): in push mode, who has room for a query
    # Once a model is trusted: (tasks at the last fit,), those drawn at random to check it. The
    # others have evidence already, so they need no first answer before the doubtful get a second.
    spot_checks: BoolArray | None = None
    # Where answers are values: the backend's estimates of these tasks, in their stored forms.
    estimates: Callable[[IntArray], list[Any]] | None = None
    load_expected_loss: Callable[[IntArray], FloatArray] | None = field(default=None, repr=False)

    def expected_loss(self, tasks: IntArray) -> FloatArray:
        """How far each estimate is expected to be from the truth. A wrong label is 1 away."""
        if self.load_expected_loss is not None:
            return self.load_expected_loss(tasks)
        doubt: FloatArray = 1 - row_maxima(self.probabilities(tasks))
        return doubt


@dataclass(frozen=True)
class Standing:
    """What a worker's latest answers show, when compared with truths and with the others' votes.

    skill: the expected share of tasks on which they know the label and do not guess.
    doubt: the probability that their answers tell next to nothing.
    overpriced: the probability that cheaper workers give far more for the money.
    value: their information for the money, with the benefit of the doubt, as a share of that of
        the best who now ask. It is None unless the budget is short and the worker is known.
    """

    worker: int
    benched: bool
    compared: int  # The number of answers that this rests on.
    skill: float
    doubt: float
    price: float
    overpriced: float
    value: float | None


@dataclass(frozen=True)
class Pick:
    """A task to ask about, with advice on whom to ask that the expert selector may follow."""

    task: int
    worker: int | None = None
    partner: int | None = None  # In a pairwise project: the other item, or None for a random one.


@dataclass(frozen=True, eq=False)
class Choice:
    """A recommender's result, one value for each task that it was given.

    In a labeling project a value is a label. In a concept project it is 1 for a feature that is
    set and 0 for one that is not, and probability is that of satisfying the concept. Where answers
    are values it is 0, for the backend's estimate, and estimates may give others in its place.
    """

    values: IntArray
    probability: float | None = None
    estimates: Sequence[Any] | None = None

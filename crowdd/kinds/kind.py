"""What the engine needs to know of a kind of project."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from crowdd.errors import InputError, one_of, quoted
from crowdd.events import Inbound, Verification, WorkerAdd
from crowdd.plugin import Belief, Change, Choice, FloatArray, IntArray, Problem, Stored
from crowdd.settings import Settings

Said = TypeVar("Said", bound=Inbound)


class Kind(ABC):
    """Made anew when the settings change. Each `check_` method raises InputError to refuse."""

    # Whether each task's label is a deliverable, so that accuracy over the tasks has a meaning.
    delivers_labels: ClassVar[bool]
    has_values: ClassVar[bool] = False  # Whether an answer is a value, and not one of the labels.
    compares_items: ClassVar[bool] = False  # Whether tasks are items, and questions pairs of them.
    takes_predictions: ClassVar[bool] = False
    # How many queries one task may have out once it has its fewest answers.
    queries_per_task: ClassVar[int] = 1
    # The default for max_in_flight when crowdd offers tasks. None leaves it to the dispatcher.
    queries_per_project: ClassVar[int | None] = None

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.label_index = {name: place for place, name in enumerate(settings.label_names)}
        self.fixed_tasks: tuple[str, ...] = ()  # If there are any, no other task may be added.

    def find_label(self, name: str) -> int | None:
        """The stored form of an answer or a truth, which may use a label's former name."""
        return self.label_index.get(self.settings.renamed_labels.get(name, name))

    def label(self, name: str) -> int:
        """The same, but it raises InputError for a label that the project does not have."""
        if (label := self.find_label(name)) is None:
            raise InputError(f"label {quoted(name)} is not one of {one_of(self.label_index)}")
        return label

    @property
    def n_choices(self) -> int:
        """A guess is right once in so many times."""
        return len(self.label_index)

    @property
    def tolerance(self) -> float | str | None:
        """How near a value must be to the truth to count as right."""
        return None

    @property
    def expert_picks_an_answer(self) -> bool:
        """Whether an expert is shown the workers' answers, since no one would type the truth."""
        return False

    def checked(self, label: str | None, value: Any) -> Stored:
        """The stored form of an answer or a truth. Raises InputError to refuse it."""
        if label is None:
            raise InputError(
                f"it needs a `label`; a `value` is for other kinds than {self.settings.kind}"
            )
        return self.label(label)

    def said_in(self, truth: Verification) -> tuple[str | None, Any]:
        """Its label and its value, as `checked` takes them. Raises InputError to refuse them."""
        return truth.label, truth.value

    def as_sent(self, event: Said) -> Said:
        """An event whose label may be a value as text, in the form that the protocol has."""
        return event

    def text(self, stored: Stored) -> str:
        return self.settings.label_names[int(stored)]

    def plain(self, stored: Stored) -> Any:
        """The value as JSON has it, or None for a label."""
        return None

    def distance(self, estimate: Stored, truth: Stored) -> float:
        return float(estimate != truth)

    def is_right(self, estimate: Stored, truth: Stored) -> bool:
        return bool(estimate == truth)

    def is_correction(self, earlier: str, later: str) -> bool:
        """Whether the later of two different decisions, as text, calls the earlier one wrong."""
        return True

    def check_new_task(self, name: str) -> None:  # noqa: B027 - Most kinds take any task.
        pass

    def check_task_removal(self) -> None:  # noqa: B027
        pass

    def check_worker(self, event: WorkerAdd) -> None:  # noqa: B027
        pass

    def check_audit(self) -> None:  # noqa: B027
        pass

    @property
    @abstractmethod
    def problem(self) -> Problem:
        """The settings as strategies see them."""

    @abstractmethod
    def checked_choice(self, values: IntArray, choice: Choice) -> Choice:
        """A recommender's result, given its values as an array. Raises ValueError to refuse it."""

    def belief_given(
        self, belief: Belief, change: Change, rescore: Callable[[Change], FloatArray]
    ) -> FloatArray:
        """(labels,): what the change's one task would be believed to be on its votes alone."""
        row: FloatArray = rescore(change)[0]
        return row

    def worker_types(self, belief: Belief, worker: int) -> dict[str, float] | None:
        """The probability of each expert type, for a kind that has them."""
        return None


def check_range(values: IntArray, size: int) -> None:
    if values.min(initial=0) < 0 or values.max(initial=0) >= size:
        raise ValueError(f"values must lie between 0 and {size - 1}")

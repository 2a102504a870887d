"""The parts of Label Studio's replies that the connector reads. Nothing else is kept."""

from datetime import datetime
from typing import Any

from msgspec import Struct

# The model versions of crowdd's predictions. The second marks a task for the reviewers' tab.
CONSENSUS, TO_VERIFY = "crowdd", "crowdd-verify"


class User(Struct, frozen=True):
    id: int
    email: str = ""


class Annotation(Struct, frozen=True):
    id: int
    updated_at: datetime
    created_at: datetime
    completed_by: int | User | None
    result: Any  # the server stores whatever it is sent
    was_cancelled: bool
    ground_truth: bool
    updated_by: int | None = None
    lead_time: float | None = None
    parent_prediction: int | None = None

    @property
    def worker(self) -> str:
        user = self.completed_by
        if user is None:  # the account was deleted
            return f"annotation-{self.id}"
        return str(user if isinstance(user, int) else user.id)


class Prediction(Struct, frozen=True):
    id: int
    model_version: str | None
    score: float | None
    result: Any


class Stamp(Struct, frozen=True):
    id: int
    updated_at: datetime


class Task(Stamp, frozen=True):
    created_at: datetime
    overlap: int
    is_labeled: bool
    annotations: list[Annotation]
    predictions: list[Prediction]
    data: Any = None  # It is asked for only where its text is sent on.

    @property
    def identity(self) -> str:
        """An id alone will not do: that of a deleted task can be given to a new one."""
        return f"{self.id} {self.created_at.timestamp()}"

    @property
    def submitted(self) -> list[Annotation]:
        return [each for each in self.annotations if not each.was_cancelled]

    @property
    def people(self) -> int:
        """What Label Studio compares with the overlap to call a task labeled."""
        finished = (each for each in self.submitted if each.result is not None)
        return len({each.completed_by and each.worker for each in finished})

    @property
    def own_predictions(self) -> list[Prediction]:
        return [each for each in self.predictions if each.model_version in (CONSENSUS, TO_VERIFY)]


class Project(Struct, frozen=True):
    id: int
    created_at: datetime
    title: str | None
    label_config: str | None
    show_collab_predictions: bool
    sampling: str | None
    model_version: str | None
    maximum_annotations: int
    skip_queue: str | None
    show_overlap_first: bool


class Tab(Struct, frozen=True):
    id: int
    data: dict[str, Any] | None = None

    @property
    def title(self) -> object:
        return (self.data or {}).get("title")

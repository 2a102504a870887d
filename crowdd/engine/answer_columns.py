"""A whole history of answers as columns, the form in which a file enters the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

from crowdd.plugin import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class AnswerColumns:
    """Answers in the order they were given. Each array has one value an answer.

    task, worker and label index the lists of names. A task and worker may appear more than once.
    time is in Unix seconds, NaN where an answer has none.
    """

    task_names: Sequence[str]
    worker_names: Sequence[str]
    label_names: Sequence[str]
    task: IntArray
    worker: IntArray
    label: IntArray
    time: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.task)

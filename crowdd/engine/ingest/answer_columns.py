"""A whole history of answers as columns, the form in which a file enters the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdd.errors import InputError
from crowdd.plugin import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class AnswerColumns:
    """Answers in the order they were given. Each array has one value an answer.

    task, worker and label index the lists of names. A task and worker may appear more than once.
    Where answers are values, each of label_names is a value as text.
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


def checked(columns: AnswerColumns) -> AnswerColumns:
    """The columns as arrays, with names as events spell them. Raises InputError."""
    names, indices = [], []
    for what in ("task", "worker", "label"):
        spelled = list(map(str, getattr(columns, f"{what}_names")))
        values = np.asarray(getattr(columns, what))
        if (
            values.shape != (len(columns),)
            or (values.dtype.kind not in "iu" and len(values))
            or not ((values >= 0) & (values < len(spelled))).all()
            or len(set(spelled)) < len(spelled)
        ):
            raise InputError(f"{what} needs, for each answer, an index into distinct {what}_names")
        try:
            "".join(spelled).encode()
        except UnicodeError:
            raise InputError(f"{what}_names holds text that is not valid UTF-8") from None
        names.append(spelled)
        indices.append(values if len(values) else values.astype(np.int64))
    time = None if columns.time is None else np.asarray(columns.time)
    if time is not None and (time.shape != (len(columns),) or time.dtype.kind not in "iuf"):
        raise InputError("time needs, for each answer, Unix seconds or NaN")
    return AnswerColumns(names[0], names[1], names[2], indices[0], indices[1], indices[2], time)

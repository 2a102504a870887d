"""What tasks are about: the text and the features that came with them.

A snapshot holds only each task's place in the log of content, which is stored apart.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crowdd import events, limits
from crowdd.arrays import read_only
from crowdd.engine.ledger.content_log import ContentLog, Mark, Vectors, size_of
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.tasks import Tasks
from crowdd.errors import InputError, quoted
from crowdd.plugin import IntArray, TaskContent


class Content(Part):
    """Content that cannot be taken is refused alone. Its task is added, as it always was."""

    name = "content"

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self.log = ContentLog()
        self._text_row = self.column("text_row", tasks, np.int32, -1)
        self._vector_row = self.column("vector_row", tasks, np.int32, -1)
        self.with_text = self.with_features = 0  # They count tasks.
        self.refused = 0
        self.last_refusal = ""
        # The task, field and reason of each refusal that has not been published yet.
        self.unpublished: deque[tuple[str, str, str]] = deque()
        self._stored_mark = Mark()

    def view(self) -> TaskContent:
        log, text_row, vector_row = self.log, self._text_row.view, self._vector_row.view
        return TaskContent(
            has_text=read_only(text_row >= 0),
            has_features=read_only(vector_row >= 0),
            texts=lambda tasks: [log.texts[row] if row >= 0 else "" for row in text_row[tasks]],
            features=lambda tasks: log.vectors(vector_row[tasks]),
        )

    def of_task(self, task: int) -> tuple[str | None, list[float] | None]:
        text_row, vector_row = self._text_row.cells[task], self._vector_row.cells[task]
        return (
            self.log.texts[text_row] if text_row >= 0 else None,
            self.log.vector(vector_row).tolist() if vector_row >= 0 else None,
        )

    def add_texts(self, tasks: IntArray, texts: list[str]) -> None:
        """Give each of some distinct tasks its text. Raises InputError, and then takes none."""
        if (longest := max(map(len, texts), default=0)) > limits.TEXT_LENGTH:
            raise InputError(
                f"a text has {longest:,} characters; {limits.TEXT_LENGTH:,} is the most"
            )
        self._check_room(sum(map(size_of, texts)))
        self.with_text += self._point(self._text_row.values, tasks, len(self.log.texts))
        self.log.add_texts(texts)

    def add_vectors(self, tasks: IntArray, vectors: Vectors) -> None:
        """The same for the rows of a (tasks, width) array."""
        width = vectors.shape[1]
        if width > limits.VECTOR_LENGTH:
            raise InputError(f"there are {width:,} features; {limits.VECTOR_LENGTH:,} is the most")
        if self.log.width not in (0, width):
            raise InputError(
                f"there are {width:,} features, and earlier tasks have {self.log.width:,}"
            )
        if not (finite := np.isfinite(vectors)).all():
            place = int(finite.argmin()) % width + 1
            raise InputError(f"feature {place} is NaN, null, infinite or too large for 32 bits")
        self._check_room(vectors.nbytes)
        self.with_features += self._point(self._vector_row.values, tasks, self.log.n_vectors)
        self.log.add_vectors(vectors)

    def attach(self, log: ContentLog) -> None:
        """Take the log that goes with the state that was restored."""
        if log.mark != self._stored_mark:
            raise ValueError("the stored content does not match the snapshot")
        self.log = log

    @handles(events.TaskAdd)
    def _take(self, event: events.TaskAdd, now: float) -> None:
        for field, take in (("text", self._take_text), ("features", self._take_features)):
            if value := getattr(event, field):
                try:
                    take(self._tasks.index[event.task], value)
                except InputError as error:
                    self.refused += 1
                    self.last_refusal = f"task {quoted(event.task)}: {error}"
                    self.unpublished.append((event.task, field, str(error)))

    @handles(events.ContentRefused)
    def _published(self, output: events.ContentRefused, now: float) -> None:
        self.unpublished.popleft()

    def dump(self) -> dict[str, Any]:
        return {
            **(super().dump() if self.log.bytes else {}),
            "mark": list(self.log.mark),
            "refused": self.refused,
            "last_refusal": self.last_refusal,
            "unpublished": [list(refusal) for refusal in self.unpublished],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._stored_mark = Mark(*state["mark"])
        self.with_text = int((self._text_row.values >= 0).sum())
        self.with_features = int((self._vector_row.values >= 0).sum())
        self.refused, self.last_refusal = state["refused"], state["last_refusal"]
        self.unpublished = deque(map(tuple, state["unpublished"]))

    def _take_text(self, task: int, text: str) -> None:
        row = self._text_row.cells[task]
        if row < 0 or self.log.texts[row] != text:
            self.add_texts(np.array([task]), [text])

    def _take_features(self, task: int, features: Sequence[float | None]) -> None:
        with np.errstate(over="ignore"):
            vector = np.array(features, np.float32)
        row = self._vector_row.cells[task]
        if row < 0 or not np.array_equal(self.log.vector(row), vector):
            self.add_vectors(np.array([task]), vector[None])

    def _check_room(self, size: int) -> None:
        if self.log.bytes + size > limits.CONTENT_BYTES:
            raise InputError(
                f"a project may take {limits.CONTENT_BYTES:,} bytes of content at most"
            )

    def _point(self, rows: IntArray, tasks: IntArray, first: int) -> int:
        """Point the tasks to new rows of the log. Returns how many had no row before."""
        newcomers = int(np.count_nonzero(rows[tasks] < 0))
        rows[tasks] = np.arange(first, first + len(tasks))
        for task in tasks.tolist():
            self._tasks.note_change(task)
        return newcomers

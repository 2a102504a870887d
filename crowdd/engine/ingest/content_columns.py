"""The content of many tasks as columns, the form in which a file of it enters the engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.engine.ledger.ledger import Ledger
from crowdd.errors import InputError


@dataclass(frozen=True, eq=False)
class ContentColumns:
    """A text for each task, a (tasks, width) array of features, or both.

    A task has no text if its own is empty, and no features if its whole row is NaN.
    """

    tasks: Sequence[str]
    texts: Sequence[str] | None = None
    features: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.tasks)


def load_content(ledger: Ledger, columns: ContentColumns) -> None:
    """The result is that of a task.add for each. Raises InputError, and may then be half done."""
    names, texts = (
        list(map(str, columns.tasks)),
        [] if columns.texts is None else list(columns.texts),
    )
    if len(set(names)) < len(names):
        raise InputError("the content names a task twice")
    if columns.texts is not None and [isinstance(t, str) for t in texts] != [True] * len(names):
        raise InputError("texts needs a string for each task")
    try:
        for text in (*names, *texts):
            text.encode()
    except UnicodeError:
        raise InputError("the content holds text that is not valid UTF-8") from None
    ledger.tasks.check_names(names)
    tasks = np.array([ledger.tasks.admit(name) for name in names], np.int64)
    ledger.tasks.declare_all(tasks)
    if filled := [place for place, text in enumerate(texts) if text]:
        ledger.content.add_texts(tasks[filled], [texts[place] for place in filled])
    if columns.features is not None:
        features = np.asarray(columns.features)
        if features.ndim != 2 or len(features) != len(names) or features.dtype.kind not in "biuf":
            raise InputError("features needs a row of numbers for each task")
        with np.errstate(over="ignore"):
            features = features.astype(np.float32, copy=False)
        if (given := ~np.isnan(features).all(axis=1)).any():
            ledger.content.add_vectors(tasks[given], features if given.all() else features[given])

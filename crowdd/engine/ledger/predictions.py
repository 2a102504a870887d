"""What models say of tasks. It is evidence, but no answer, so it counts against no budget."""

import math
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from crowdd import events, limits, plugin
from crowdd.arrays import read_only
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.records import Relabeled
from crowdd.engine.ledger.roster import check_limit
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.tables import Column, Table
from crowdd.engine.ledger.tasks import Tasks
from crowdd.errors import InputError
from crowdd.plugin import BoolArray, IntArray

SUM_TOLERANCE = 0.05  # Probabilities are often rounded, or stated by a language model.
OWN_MODEL = "crowdd:content"  # It is learned from the tasks' content, and never sent.


def refuse_own_model(models: Container[str], place: str = "") -> None:
    if OWN_MODEL in models:
        raise InputError(f'{place}"{OWN_MODEL}" is the model that crowdd learns; use another name')


class Predictions(Part):
    """A row is one model's prediction on one task. Its entries are the labels that it names.

    The rows of a task form a chain, so that memory follows the predictions and not the tasks
    times the models. A link is a row's number plus 1, and 0 ends the chain.
    """

    name = "predictions"

    def __init__(self, rules: Rules, tasks: Tasks) -> None:
        super().__init__()
        self._rules, self._tasks = rules, tasks
        self.models: list[str] = []
        self._model_index: dict[str, int] = {}
        self._rows, self._entries = Table(), Table()
        self._first = Column(tasks, np.int32)
        self._next = Column(self._rows, np.int32)
        self._task = Column(self._rows, np.int32)
        self._model = Column(self._rows, np.int16)
        self._start = Column(self._rows, np.int64)
        self._length = Column(self._rows, np.int16)
        self._label = Column(self._entries, np.int16)
        self._probability = Column(self._entries, np.float32)
        self.entry_count = 0  # It leaves out those that belong to predictions that were replaced.

    @property
    def count(self) -> int:
        return self._rows.size

    def of_tasks(self, tasks: IntArray | None = None) -> plugin.Predictions:
        """Those on some tasks, or on all, by task and then by model. Removed tasks have none."""
        rows = np.arange(self.count) if tasks is None else self._rows_of(tasks)
        rows = rows[~self._tasks.removed.values[self._task.values[rows]]]
        rows = rows[np.lexsort((self._model.values[rows], self._task.values[rows]))]
        entries, lengths = self._entries_of(rows), self._length.values[rows]
        columns = (
            self._task.values[rows].astype(np.int64).repeat(lengths),
            self._model.values[rows].astype(np.int64).repeat(lengths),
            self._label.values[entries].astype(np.int64),
            self._probability.values[entries].astype(np.float64),
        )
        return plugin.Predictions(tuple(self.models), *map(read_only, columns))

    def cover(self, tasks: IntArray) -> BoolArray:
        """Which of these tasks have a prediction."""
        covered: BoolArray = self._first.values[tasks] > 0
        return covered

    @handles(events.Prediction)
    def _add(self, event: events.Prediction, now: float) -> None:
        labels, probabilities = self._checked(event)
        task, model = self._tasks.index.get(event.task), self._model_index.get(event.model)
        row = None if task is None or model is None else self._row_of(task, model)
        replaced = 0 if row is None else self._length.cells[row]
        check_limit("models", len(self.models) + (model is None), limits.MODELS)
        in_use = self.entry_count + len(labels) - replaced
        check_limit("predicted probabilities", in_use, limits.PREDICTED_PROBABILITIES)
        task = self._tasks.admit(event.task)
        if row is None:
            row = self._add_row(task, event.model)
        self.entry_count, self._length.cells[row] = in_use, len(labels)
        if len(labels) > replaced:
            self._start.cells[row] = self._entries.size
            self._entries.grow_to(self._entries.size + len(labels))
        place = slice(self._start.cells[row], self._start.cells[row] + len(labels))
        self._label.values[place], self._probability.values[place] = labels, probabilities
        if self._entries.size > 2 * in_use + 1_024:
            self._compact()
        self._tasks.declare(task)
        self._tasks.note_change(task)

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        """The probabilities of labels that were merged add up."""
        entries = self._entries_of(np.arange(self.count))
        rows = np.arange(self.count).repeat(self._length.values)
        labels = change.labels(self._label.values[entries])
        cells, places = np.unique(rows * change.size + labels, return_inverse=True)
        self._length.values[:] = np.bincount(cells // change.size, minlength=self.count)
        self._pack(cells % change.size, np.bincount(places, self._probability.values[entries]))

    def dump(self) -> dict[str, Any]:
        entries = self._entries_of(np.arange(self.count))
        return {
            "models": self.models,
            "task": self._task.values,
            "model": self._model.values,
            "length": self._length.values,
            "label": self._label.values[entries],
            "probability": self._probability.values[entries],
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.models = list(state["models"])
        self._model_index = {name: place for place, name in enumerate(self.models)}
        self._rows.grow_to(len(state["task"]))
        self._task.values[:], self._model.values[:] = state["task"], state["model"]
        self._length.values[:] = state["length"]
        self._pack(state["label"], state["probability"])
        for model in range(len(self.models)):
            rows = np.flatnonzero(self._model.values == model)
            tasks = self._task.values[rows]
            self._next.values[rows] = self._first.values[tasks]
            self._first.values[tasks] = rows + 1

    def _checked(self, event: events.Prediction) -> tuple[list[int], list[float]]:
        """The labels that the event names, and their probabilities. Raises InputError."""
        kind, given = self._rules.kind, event.probabilities
        if not kind.takes_predictions:
            raise InputError("only a labeling project takes predictions")
        refuse_own_model([event.model])
        if given is None:
            if event.label is None:
                raise InputError("a prediction needs `probabilities` or a `label`")
            confidence = math.nan if event.confidence is None else event.confidence
            return [kind.label(event.label)], [confidence]
        by_label: dict[int, float] = {}
        for name, probability in given.items():
            label = kind.label(name)  # The former names of merged labels mean the same one.
            by_label[label] = by_label.get(label, 0.0) + probability
        total, names_all = sum(by_label.values()), len(by_label) == len(kind.label_index)
        if not total or total > 1 + SUM_TOLERANCE or (names_all and total < 1 - SUM_TOLERANCE):
            raise InputError(f"the probabilities of a prediction sum to {total:.3g}, not to 1")
        if event.label is not None and by_label.get(kind.label(event.label)) != max(
            by_label.values()
        ):
            raise InputError("a prediction's `label` is not the likeliest of its `probabilities`")
        if names_all and len(set(by_label.values())) == 1:
            return [], []  # It says nothing, and so only takes back the earlier prediction.
        if len(by_label) == len(kind.label_index) - 1 and 1 - total > max(by_label.values()):
            # A binary classifier may state only the chance of its positive label.
            [unnamed] = set(range(len(kind.label_index))).difference(by_label)
            by_label[unnamed], total = 1 - total, 1.0
        if names_all or total >= 1:
            # Nothing is left for the labels that go unnamed, so a zero need not be kept.
            by_label = {label: each / total for label, each in by_label.items() if each}
        labels = sorted(by_label)
        return labels, [by_label[label] for label in labels]

    def _add_row(self, task: int, model: str) -> int:
        if model not in self._model_index:
            self._model_index[model] = len(self.models)
            self.models.append(model)
        row = self._rows.append()
        self._task.cells[row], self._model.cells[row] = task, self._model_index[model]
        self._next.cells[row], self._first.cells[task] = self._first.cells[task], row + 1
        return row

    def _row_of(self, task: int, model: int) -> int | None:
        link = self._first.cells[task]
        while link and self._model.cells[link - 1] != model:
            link = self._next.cells[link - 1]
        return link - 1 if link else None

    def _rows_of(self, tasks: IntArray) -> IntArray:
        found, links = [np.empty(0, np.int64)], self._first.values[tasks]
        while len(rows := links[links > 0] - 1):
            found.append(rows)
            links = self._next.values[rows]
        return np.concatenate(found)

    def _entries_of(self, rows: IntArray) -> IntArray:
        lengths = self._length.values[rows].astype(np.int64)
        shifts = self._start.values[rows] - (lengths.cumsum() - lengths)
        entries: IntArray = shifts.repeat(lengths) + np.arange(lengths.sum())
        return entries

    def _compact(self) -> None:
        entries = self._entries_of(np.arange(self.count))
        self._pack(self._label.values[entries], self._probability.values[entries])

    def _pack(self, labels: Any, probabilities: Any) -> None:
        """Hold these entries and no others. They are in the order of the rows."""
        self.entry_count = len(labels)
        self._entries.grow_to(len(labels))
        self._label.values[:], self._probability.values[:] = labels, probabilities
        self._start.values[:] = self._length.values.cumsum(dtype=np.int64) - self._length.values

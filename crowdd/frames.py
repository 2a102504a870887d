"""Aggregate a pandas or Polars frame of answers, and get frames of the same library back."""

import dataclasses
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from crowdd.errors import InputError, quoted, suggestion
from crowdd.files import task_columns
from crowdd.files.answers import answers_in, no_answers
from crowdd.files.cells import cell_text
from crowdd.files.frame_table import FrameTable, table_of_truths
from crowdd.files.inputs import Inputs, declared_in, with_kind
from crowdd.files.labels import QUOTE_COMMAS
from crowdd.files.options import FileOptions
from crowdd.files.results import answer_column, detail_columns
from crowdd.files.sheets import comparison_sheet
from crowdd.files.table import Table
from crowdd.local import LocalProject
from crowdd.settings import Settings

_FOR_FILES = (
    "ignore_predictions",
    "worker_per_file",
    "header",
    "sheet",
    "encoding",
    "gold_encoding",
)
_OPTIONS = {f.name: f.default for f in dataclasses.fields(FileOptions) if f.name not in _FOR_FILES}
_FLAG = r"--(\w+-column|no-answer|where|format|kind) ('[^']*'|[^\s,;]*[^\s,;.])"
_SUMMARY = r": used |^tasks \("
_AT_CHANCE = "The answers agree no more than chance, so the labels are little better than guesses."


def aggregate(
    frame: Any,
    gold: Any = None,
    predictions: Any = None,
    *,
    labels: Sequence[Any] | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    **layout: Any,
) -> Any:
    """The best label for each task of a frame with the columns task, worker and label.

    The result has the columns task, label, confidence, answers, status and tie. The arguments are
    those of Aggregation, which also rates the workers and lists the tasks to review.
    """
    return Aggregation(
        frame, gold, predictions, labels=labels, settings=settings, **layout
    ).results()


class Aggregation:
    """A frame's answers, weighed once. Raises InputError if their layout is unclear.

    gold holds true labels: a frame with the columns task and label, a mapping or a pandas Series
    from task to label, or a list of those, the last of which prevails. labels lists all that
    workers could choose from. layout takes the file commands' flags, such as task_column="image"
    or no_answer=-1. predictions is a frame laid out like a file for --predictions, or a list of
    such frames; frame may then be None. tasks is a frame of text or features, laid out like a file
    for --tasks. For answers that are more than one label, give kind, such as kind="rating", and
    perhaps tolerance.

    description says which columns were taken as what. Each of notices is also given as a warning.
    """

    def __init__(
        self,
        frame: Any,
        gold: Any = None,
        predictions: Any = None,
        *,
        labels: Sequence[Any] | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
        **layout: Any,
    ) -> None:
        tolerance = layout.pop("tolerance", None)
        tasks = layout.pop("tasks", None)
        options = _options(layout)
        values = settings.to_dict() if isinstance(settings, Settings) else dict(settings or {})
        if isinstance(labels, str):
            raise InputError(f"labels must be a list, not the text {quoted(labels)}")
        self._other_labels = list(values.get("labels") or () if labels is None else labels)
        if self._other_labels:
            values["labels"] = list(map(cell_text, self._other_labels))
        if tolerance is not None:
            values["tolerance"] = tolerance
        with _flags_as_arguments():
            values, options = with_kind(values, options)
        declared, cells = declared_in(values)
        tables = [FrameTable(each, "predictions") for each in _listed(predictions)]
        has_answers = frame is not None or not tables
        self._frame = FrameTable(frame, "the frame") if has_answers else tables[0]
        self._other_tasks: list[Any] = []
        with _flags_as_arguments():
            known = declared.label_names if declared else ()
            features = list(declared.features) if declared else []
            file = no_answers("predictions", known)
            if has_answers:
                file = answers_in([self._frame.table], options, known, features, cells)
            inputs = Inputs(file, options, declared, lambda line: None, cells)
            for number, table in enumerate(tables, 1):
                model = "model" if len(tables) == 1 else f"model {number}"
                read = inputs.add_predictions(table.table, model)
                self._other_tasks += table.values(read.task_column)
                self._other_labels += table.values(read.label_column) or table.names
                if table is self._frame:
                    file.columns.update(task=read.task_column, label=read.label_column)
            if tasks is not None:
                found, content = task_columns.from_frame(tasks, options.task_column)
                inputs.add_content(found)
                self._other_tasks += content.values(found.task.name)
            inputs.add_gold([self._truths(each) for each in _listed(gold)])
            inputs.require_a_choice()
        self._columns = file.columns
        if file.comparisons:  # The tasks of the results are the items.
            self._columns = file.columns | {"task": file.columns["left"], "label": None}
            self._other_tasks += self._frame.values(file.columns["right"] or "")
        self.description = inputs.told[0]
        if self._frame.row_numbers is not None:
            self.description = self.description.replace("by row, counted from 0", "in the index")
        # A summary of gold or of content matters only if some of it was not used.
        lines = [t for t in inputs.told[1:] if not re.search(_SUMMARY, t) or "Left out" in t]
        self.notices = list(map(_as_arguments, lines))
        self.project = LocalProject(inputs.settings(values))
        self.project.load(inputs.answers, inputs.facts(), inputs.content)
        self._results = self.project.results()
        if self._results.at_chance:
            self.notices.append(_AT_CHANCE)
        is_plain = not has_answers or _is_plain(file.columns, layout)
        if file.left_out.keys() - {"with no label"} or not is_plain:
            _warn(self.description)
        for notice in self.notices:
            _warn(notice)

    def results(self) -> Any:
        """A row for each task: task, label, confidence, answers, status and tie.

        With a kind it has value in place of label, and the kind's details in place of tie.
        """
        results = self._results
        columns = {
            "task": self._tasks(results.tasks),
            self._answer_column: self._labels(results.label),
            "confidence": results.confidence,
            "answers": results.answers.astype("int64"),
            "status": list(results.status),
        }
        if results.value is None:
            columns["tie"] = results.tie
        columns = columns | detail_columns(results) | columns
        if results.recommendation is not None:
            columns["recommended"] = list(results.recommendation.values())
        return self._frame.library.frame(columns)

    def workers(self) -> Any:
        """A row for each worker: worker, answers, accuracy, and its 95% interval low to high."""
        reports = self.project.workers()
        figures = ("answers", "accuracy", "low", "high")
        names = self._frame.ids([each.worker for each in reports], self._columns["worker"])
        columns = {name: [getattr(each, name) for each in reports] for name in figures}
        for trait in dict.fromkeys(trait for each in reports for trait in each.traits):
            columns[trait] = [each.traits.get(trait) for each in reports]
        return self._frame.library.frame({"worker": names, **columns})

    def models(self) -> Any:
        """A row for each model: model, predictions, checked, accuracy and weight."""
        reports = self.project.models()
        names = ("model", "predictions", "checked", "accuracy", "weight")
        return self._frame.library.frame({n: [getattr(r, n) for r in reports] for n in names})

    def review(self, count: int = 20, audit: bool = False) -> Any:
        """The tasks most worth verifying or, for an audit, some drawn at random.

        Fill in its label column, and give it back as gold. An audit has no hints.
        """
        if audit and self.project.settings.kind == "concept":
            raise InputError("an audit is for labeling projects: a concept has no accuracy")
        tasks, results = self.project.review(count, audit), self._results
        if results.are_ranked:
            sheet: dict[str, Any] = comparison_sheet(tasks)
            sheet |= {side: self._tasks(sheet[side]) for side in ("left", "right")}
            return self._frame.library.frame(sheet | {"value": [None] * len(tasks)})
        index = {task: place for place, task in enumerate(results.tasks)}
        places = [index[task] for task in tasks]
        columns = {
            "task": self._tasks(tasks),
            self._answer_column: self._labels([None] * len(tasks)),
            "audit": [audit] * len(tasks),
        }
        if not audit:
            columns["suggested"] = self._labels([results.label[place] for place in places])
            columns["confidence"] = results.confidence[places]
            columns["answers"] = results.answers[places].astype("int64")
        return self._frame.library.frame(columns)

    def _tasks(self, names: Sequence[str]) -> Any:
        return self._frame.ids(names, self._columns["task"], self._other_tasks)

    @property
    def _answer_column(self) -> str:
        return answer_column(self.project.settings.has_values)

    def _labels(self, names: Sequence[str | None]) -> Any:
        if (kind := self.project.engine.ledger.kind).has_values:
            values = [None if n is None else kind.plain(kind.checked(n, None)) for n in names]
            return self._frame.typed_values(values, self._columns["label"])
        return self._frame.labels(names, self._columns["label"], self._other_labels)

    def _truths(self, gold: Any) -> Table:
        if isinstance(gold, Mapping):
            self._other_labels += gold.values()
            return table_of_truths(gold, "gold")
        frame = FrameTable(gold, "gold")
        self._other_labels += frame.values()
        return frame.table


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _options(layout: Mapping[str, Any]) -> FileOptions:
    values: dict[str, Any] = {}
    for name, value in layout.items():
        if name not in _OPTIONS:
            raise TypeError(f"there is no argument {quoted(name)}; {suggestion(name, _OPTIONS)}")
        if isinstance(value, Mapping):  # where={"batch": 2}
            value = [f"{key}={cell_text(each)}" for key in value for each in _listed(value[key])]
        if isinstance(_OPTIONS[name], tuple):
            values[name] = tuple(map(cell_text, _listed(value)))
        elif value is not None:
            values[name] = bool(value) if _OPTIONS[name] is False else cell_text(value)
    return FileOptions(**values)


def _is_plain(columns: Mapping[str, str | None], layout: Mapping[str, Any]) -> bool:
    """Whether each part was in the column of its name, or in one that the caller named."""
    if layout.get("worker_column") and columns["worker"] is None:
        return True
    if "left" in columns:
        columns = {role: name for role, name in columns.items() if name and name != "label"}
    elif columns.get("label") == "value":  # This is the answer's name in the other kinds.
        columns = {**columns, "label": "label"}
    return all(name == role or f"{role}_column" in layout for role, name in columns.items())


def _as_arguments(message: str) -> str:
    """A message about files advises flags, which here are arguments."""

    def with_values(found: re.Match[str]) -> str:
        given: dict[str, list[str]] = {}
        for flag, value in re.findall(_FLAG, found[2]):
            given.setdefault(flag.replace("-", "_"), []).append(value.strip("'"))
        return found[1] + ", ".join(f"{k}={v if v[1:] else v[0]!r}" for k, v in given.items())

    def bare(found: re.Match[str]) -> str:
        name = found[1].replace("-", "_")
        if name not in (*_OPTIONS, "labels", "gold", "tasks"):
            return found[0]
        return f"{name}=True" if _OPTIONS.get(name) is False else name

    message = message.replace(QUOTE_COMMAS, "")
    message = message.replace("repeat --worker-column", "list them in --worker-column")
    message = re.sub(rf"([Pp]ass |as with )({_FLAG}(?: {_FLAG})*)", with_values, message)
    return re.sub(r"--([a-z][a-z-]+)", bare, message)


@contextmanager
def _flags_as_arguments() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_as_arguments(str(error))) from None


def _warn(message: str) -> None:
    """The warning points at the caller's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)

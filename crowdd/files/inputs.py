"""Answers with the gold and the content that are given beside them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.errors import InputError, quoted, suggestion
from crowdd.events import Inbound, Prediction
from crowdd.files.answers import AnswerFile, no_answers, read_answers
from crowdd.files.comparisons import read_verdicts
from crowdd.files.folders import owners
from crowdd.files.gold import Gold, doubt_about, read_gold
from crowdd.files.history import answer_batches, control_tasks, unnumbered_batches, verifications
from crowdd.files.options import FileOptions
from crowdd.files.predictions import PredictionFile, read_predictions
from crowdd.files.table import Table
from crowdd.files.task_columns import FoundContent
from crowdd.files.tasks import read_tasks
from crowdd.files.text import counted
from crowdd.files.values import ValueCells
from crowdd.settings import DEFAULT_STRATEGIES, Settings


def with_kind(given: dict[str, Any], reading: FileOptions) -> tuple[dict[str, Any], FileOptions]:
    """The kind may be named in either, and both need it."""
    if reading.kind is None:
        return given, replace(reading, kind=given.get("kind"))
    kind = reading.kind.strip().lower()
    if given.get("kind", kind) != kind:
        in_use = quoted(str(given["kind"]))
        raise InputError(f"--kind is {quoted(kind)}, but the settings have the kind {in_use}")
    return given | {"kind": kind}, replace(reading, kind=kind)


def declared_in(given: Mapping[str, Any]) -> tuple[Settings | None, ValueCells | None]:
    """The settings, if they say what the labels are, or else how to read a kind's values."""
    if str(given.get("kind", "labeling")) not in DEFAULT_STRATEGIES:
        return None, ValueCells(given)
    is_declared = "labels" in given or "features" in given or given.get("kind") == "concept"
    return Settings.from_dict(given) if is_declared else None, None


# Given a title, it gives a function to call with how much is done, and of how much.
Progress = Callable[[str], AbstractContextManager[Callable[[float, float], None]]]


def no_progress(title: str) -> AbstractContextManager[Callable[[float, float], None]]:
    return nullcontext(lambda done, total: None)


class Inputs:
    """With no settings declared, the labels are those that the answers and the gold hold.

    tell hears each line that the user should see, and told keeps them.
    """

    def __init__(
        self,
        file: AnswerFile,
        reading: FileOptions,
        declared: Settings | None,
        tell: Callable[[str], None],
        values: ValueCells | None = None,
    ) -> None:
        self.values = values
        self._reading = reading
        self._features = list(declared.features) if declared else []
        self._listener = tell
        self.source = file.source
        self.answers = file.answers
        self.labels = [] if values else list(file.answers.label_names)
        self.is_declared = declared is not None or values is not None
        self.labels_without_gold = self.labels
        self.own_gold, self.gold = file.gold, dict(file.gold)
        self.skipped: set[str] = set()
        self.plans: dict[str, str] = {}  # Each plan that a sheet names, with that sheet.
        self.controls = file.controls
        self.content: ContentColumns | None = None
        self.predictions: list[Prediction] = list(file.predictions)
        self.comparisons = file.comparisons
        self.task_names = file.comparisons.items if file.comparisons else file.answers.task_names
        self.audits: set[str] = set()
        self.told: list[str] = []
        self._tell(file.summary, *file.notices)

    def add_predictions(self, source: Path | Table, model: str) -> PredictionFile:
        """model is for a file that names none. Call this before add_gold, which needs the tasks."""
        if self._features or self.values:
            raise InputError(f"{_name(source)}: only a labeling project takes predictions")
        file = read_predictions(
            source, model, self.task_names, self.labels, self._reading, declared=self.is_declared
        )
        self.predictions += file.predictions
        self.labels = self.labels_without_gold = file.labels
        self.task_names = [*dict.fromkeys([*self.task_names, *(p.task for p in file.predictions)])]
        self._tell(file.summary, *file.notices)
        return file

    def facts(self, *, own_gold_only: bool = False) -> list[Inbound]:
        """All that a new project is given after the answers."""
        plain, audit = self.truths(own_gold_only=own_gold_only)
        return [*self.predictions, *plain, *audit]

    def add_content(self, source: Path | FoundContent, *, other_tasks: bool = False) -> None:
        """Call it before add_gold, so that gold is kept for a task that has only content."""
        if self._features:
            raise InputError("--tasks is for labeling projects")
        file = read_tasks(source, self.task_names, self._reading, other_tasks=other_tasks)
        self.content = file.content
        self.task_names = [*dict.fromkeys([*self.task_names, *file.content.tasks])]
        self._tell(file.summary, *file.notices)

    def add_gold(self, sources: Sequence[Path | Table], *, other_tasks: bool = False) -> None:
        """A later file overrules an earlier one, and any of them the answers' own gold."""
        for source in sources:
            if self.values and self.values.are_comparisons:
                gold = read_verdicts(
                    source, None if other_tasks else self.task_names, self._reading
                )
                self._tell(gold.summary, *gold.notices)
            else:
                gold = self.read_truths(source, other_tasks=other_tasks)
            truths = gold.truths.items()
            if changed := [task for task, label in truths if self.gold.get(task, label) != label]:
                self._tell(
                    f"{_name(source)} overrules earlier gold for {counted(len(changed), 'task')} "
                    f"(first: {quoted(changed[0])})."
                )
            self.gold |= gold.truths
            self.audits |= gold.audits
            self.skipped |= gold.skipped
            self.plans |= dict.fromkeys(gold.plans, _name(source))

    def read_truths(self, source: Path | Table, *, other_tasks: bool = False) -> Gold:
        gold = read_gold(
            source,
            self._features or self.task_names,
            self.labels,
            self._reading,
            declared=self.is_declared,
            other_tasks=other_tasks or bool(self._features),
            values=self.values,
        )
        if self._features and (unknown := sorted(gold.truths.keys() - self._features)):
            hint = suggestion(unknown[0], self._features)
            raise InputError(f"{_name(source)}: {quoted(unknown[0])} is not a feature; {hint}")
        self.labels = gold.labels
        doubt = "" if self.values else doubt_about(gold.truths, self.answers, _name(source))
        self._tell(gold.summary, *gold.notices, doubt)
        return gold

    def truths(self, *, own_gold_only: bool = False) -> tuple[list[Inbound], list[Inbound]]:
        """The plain gold and control tasks, and the audit, which must be sent last."""
        known, audits = (self.own_gold, set()) if own_gold_only else (self.gold, self.audits)
        gold = {task: label for task, label in known.items() if task not in self.controls}
        plain, audit = verifications(gold, audits)
        controls = control_tasks({task: known[task] for task in sorted(self.controls)})
        return self.as_sent([*controls, *plain]), self.as_sent(audit)

    def answer_batches(self) -> Iterator[list[Inbound]]:
        """The answers as events for a live project."""
        are_numbered = self.comparisons is not None and self.comparisons.are_numbered
        batches = (unnumbered_batches if are_numbered else answer_batches)(self.answers)
        return map(self.as_sent, batches)

    def as_sent(self, events: Sequence[Inbound]) -> list[Inbound]:
        """Events whose labels may be values as text, in the form that the protocol has."""
        return list(map(self.values.kind.as_sent, events) if self.values else events)

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that the user gave, with what the files add to them."""
        if self.values:
            return self.values.kind.settings.to_dict()
        return {**given} if self.is_declared else {**given, "labels": self.labels}

    def require_a_choice(self) -> None:
        if len(self.labels) < 2 and not self.values:
            raise InputError(
                f"{self.source}: every answer is {quoted(self.labels[0])}; "
                "list the labels that workers could choose from with --labels"
            )

    def _tell(self, *lines: str) -> None:
        for line in filter(None, lines):
            self._listener(line)
            self.told.append(line)


def gather_inputs(
    paths: Sequence[Path],
    reading: FileOptions,
    declared: Settings | None,
    other_inputs: Sequence[Path],
    predictions: Sequence[Path],
    tasks: Path | None,
    tell: Callable[[str], None],
    progress: Progress = no_progress,
    values: ValueCells | None = None,
) -> Inputs:
    """Read answers and predictions. Of tasks, it notes only that it may stand in for both."""
    labels, features = [], []
    if declared:
        given, reading = with_kind(declared.to_dict() | {"kind": declared.kind}, reading)
        if declared.has_values:
            declared, values = None, ValueCells(given, are_whole=True)
    if declared:
        # The engine takes a label's former name for the label.
        labels, features = [*declared.label_names, *declared.renamed_labels], [*declared.features]
    if paths:
        with progress(f"Reading {paths[0].name}") as advance:
            others = [*other_inputs, *predictions]
            file = read_answers(paths, reading, labels, features, advance, others, values)
    else:
        file = no_answers(str(predictions[0] if predictions else tasks), labels)
    inputs = Inputs(file, reading, declared, tell, values)
    for path, name in zip(predictions, owners(predictions), strict=True):
        inputs.add_predictions(path, "model" if name == "-" else name)
    return inputs


def _name(source: Path | Table) -> str:
    return source.source if isinstance(source, Table) else str(source)

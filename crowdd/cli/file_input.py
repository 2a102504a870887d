"""Reading a command's files, and telling the user what was made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.options import settings_values
from crowdd.cli.terminal import notice, progress_bar
from crowdd.errors import InputError, SettingsError, quoted, suggestion
from crowdd.files.answers import read_answers
from crowdd.files.gold import Gold, read_gold
from crowdd.files.history import verifications
from crowdd.files.options import FileOptions
from crowdd.files.text import counted
from crowdd.local import LocalProject
from crowdd.settings import Settings


class Inputs:
    """A file of answers with its gold. With no settings given, the labels are those it holds."""

    def __init__(self, path: Path, reading: FileOptions, declared: Settings | None) -> None:
        self._reading = reading
        self._declared = declared
        self._features = list(declared.features) if declared else []
        with progress_bar(f"Reading {path.name}") as advance:
            labels = declared.label_names if declared else ()
            file = read_answers(path, reading, labels, self._features, advance)
        self.answers = file.answers
        self.labels = list(file.answers.label_names)
        self.gold = dict(file.gold)
        self.audits: set[str] = set()
        self.told: list[str] = []
        self._tell(file.summary, *file.notices)

    def add_gold(self, paths: Sequence[Path], *, other_tasks: bool = False) -> None:
        """A later file overrules an earlier one, and any of them the answers' own gold."""
        for path in paths:
            gold = self.read_truths(path, other_tasks=other_tasks)
            truths = gold.truths.items()
            if changed := [task for task, label in truths if self.gold.get(task, label) != label]:
                self._tell(
                    f"{path} overrules earlier gold for {counted(len(changed), 'task')} "
                    f"(first: {quoted(changed[0])})."
                )
            self.gold |= gold.truths
            self.audits |= gold.audits

    def read_truths(self, path: Path, *, other_tasks: bool = False) -> Gold:
        gold = read_gold(
            path,
            self._features or self.answers.task_names,
            self.labels,
            declared=self._declared is not None,
            other_tasks=other_tasks or bool(self._features),
            encoding=self._reading.gold_encoding or self._reading.encoding,
            task_column=self._reading.task_column,
        )
        if self._features and (unknown := sorted(gold.truths.keys() - self._features)):
            hint = suggestion(unknown[0], self._features)
            raise InputError(f"{path}: {quoted(unknown[0])} is not a feature; {hint}")
        self.labels = gold.labels
        self._tell(gold.summary, *gold.notices)
        return gold

    def _tell(self, *lines: str) -> None:
        for line in lines:
            notice(line)
        self.told += lines


@dataclass(frozen=True)
class Job:
    """All that a command which needs no Redis was given."""

    inputs: Inputs
    settings: Settings
    truth: dict[str, str] | None

    def project(self) -> LocalProject:
        """A project that holds the answers and the gold."""
        project = LocalProject(self.settings)
        plain, audit = verifications(self.inputs.gold, self.inputs.audits)
        project.load(self.inputs.answers, [*plain, *audit])
        return project


def read_job(
    path: Path,
    reading: FileOptions,
    flags: SettingsFlags,
    *,
    gold: Sequence[Path] = (),
    truth: Path | None = None,
    outputs: Sequence[Path | None] = (),
    defaults: dict[str, Any] | None = None,
) -> Job:
    """outputs are checked here: no result may replace a file that it was made from."""
    files = [each for each in (path, *gold, truth, flags.config) if each and each.is_file()]
    for output in outputs:
        if output and output.is_file() and any(map(output.samefile, files)):
            raise InputError(f"{output} is one of the inputs; write to another file")
    values = (defaults or {}) | settings_values(flags.config, flags.strategies)
    if flags.labels is not None:
        values["labels"] = [label.strip() for label in flags.labels.split(",")]
    if flags.seed is not None:
        values["seed"] = flags.seed
    is_declared = "labels" in values or "features" in values or values.get("kind") == "concept"
    settings = _checked(values, flags) if is_declared else None
    inputs = Inputs(path, reading, settings)
    inputs.add_gold(gold)
    truths = inputs.read_truths(truth).truths if truth else None
    if truths == {}:
        raise InputError(f"{truth} holds no true label")
    if len(inputs.labels) < 2:
        raise InputError(
            f"{path}: every answer is {quoted(inputs.labels[0])}; "
            "list the labels that workers could choose from with --labels"
        )
    return Job(inputs, settings or _checked(values | {"labels": inputs.labels}, flags), truths)


def _checked(values: dict[str, Any], flags: SettingsFlags) -> Settings:
    try:
        return Settings.from_dict(values)
    except SettingsError as error:
        raise SettingsError(f"{flags.config}: {error}" if flags.config else str(error)) from None

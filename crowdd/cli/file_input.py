"""Reading a command's files, and telling the user what was made of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.options import settings_values
from crowdd.cli.terminal import notice, progress_bar
from crowdd.errors import InputError, SettingsError
from crowdd.extras import require
from crowdd.files.folders import files_in
from crowdd.files.inputs import Inputs, declared_in, gather_inputs, with_kind
from crowdd.files.options import FileOptions
from crowdd.files.text import NUMBER, comma_separated
from crowdd.files.values import ValueCells
from crowdd.local import LocalProject
from crowdd.settings import Settings


def read_inputs(
    paths: Sequence[Path],
    reading: FileOptions,
    declared: Settings | None,
    other_inputs: Sequence[Path] = (),
    predictions: Sequence[Path] = (),
    tasks: Path | None = None,
    values: ValueCells | None = None,
) -> Inputs:
    if not (paths or predictions or tasks):
        raise click.UsageError(
            "Missing argument 'FILE...': give a file of answers, or --predictions."
        )
    return gather_inputs(
        paths, reading, declared, other_inputs, predictions, tasks, notice, progress_bar, values
    )


@dataclass(frozen=True)
class Job:
    """All that a command which needs no Redis was given."""

    inputs: Inputs
    settings: Settings
    truth: dict[str, str] | None

    def project(self) -> LocalProject:
        """A project that holds the answers, the predictions, the gold and the content."""
        project = LocalProject(self.settings)
        project.load(self.inputs.answers, self.inputs.facts(), self.inputs.content)
        return project


def read_job(
    paths: Path | Sequence[Path],
    reading: FileOptions,
    flags: SettingsFlags,
    *,
    gold: Sequence[Path] = (),
    predictions: Sequence[Path] = (),
    truth: Path | None = None,
    tasks: Path | None = None,
    outputs: Sequence[Path | None] = (),
    defaults: dict[str, Any] | None = None,
) -> Job:
    """outputs are checked here: no result may replace another, or a file that it was made from."""
    paths = [paths] if isinstance(paths, Path) else paths
    others = [each for each in (*gold, *predictions, truth, tasks, flags.config) if each]
    files = [each for each in (*files_in(paths, [], others), *others) if each.is_file()]
    _check_outputs([each for each in outputs if each and str(each) != "-"], files)
    given = (defaults or {}) | settings_values(flags.config, flags.strategies)
    if flags.labels is not None:
        given["labels"] = _labels(flags.labels)
    if flags.seed is not None:
        given["seed"] = flags.seed
    if flags.tolerance is not None:
        given["tolerance"] = _tolerance(flags.tolerance)
    given, reading = with_kind(given, reading)
    with _naming(flags.config):
        declared, values = declared_in(given)
    inputs = read_inputs(paths, reading, declared, others, predictions, values=values)
    if tasks:
        inputs.add_content(tasks)
        _require_learning(inputs, given)
    inputs.add_gold(gold)
    truths = inputs.read_truths(truth).truths if truth else None
    if truths == {}:
        raise InputError(f"{truth} holds no true label")
    inputs.require_a_choice()
    with _naming(flags.config):
        return Job(inputs, Settings.from_dict(inputs.settings(given)), truths)


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for place, output in enumerate(outputs):
        if output.is_file() and any(map(output.samefile, inputs)):
            raise InputError(f"{output} is one of the inputs; write to another file")
        is_device = output.exists() and not output.is_file()
        if not is_device and output.resolve() in map(Path.resolve, outputs[:place]):
            raise InputError(f"{output} is named for two outputs; give each a file of its own")


def _labels(text: str) -> list[str]:
    """Quotes are part of a label, as the first release had it, unless some hold a comma."""
    labels = comma_separated(text)
    if any("," in label for label in labels):
        return labels
    return [label.strip() for label in text.split(",")]


def _tolerance(text: str) -> float | str:
    number = text.replace(",", ".").replace(" ", "")
    return float(number) if NUMBER.fullmatch(number) else number


def _require_learning(inputs: Inputs, given: dict[str, Any]) -> None:
    learns = given.get("learn_from_content", True) and not inputs.values
    if inputs.content and inputs.content.texts and learns:
        require("sklearn", "text", "learning from text")


@contextmanager
def _naming(config: Path | None) -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        raise SettingsError(f"{config}: {error}" if config else str(error)) from None

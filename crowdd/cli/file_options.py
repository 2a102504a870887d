"""Flags of the commands that read a file of answers. Nothing heavy is imported here."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from crowdd.cli.options import F, config_option, kind_option, strategy_options
from crowdd.files.options import FileOptions

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
files_argument = click.argument(
    "files",
    metavar="[FILE]...",
    nargs=-1,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)


@dataclass(frozen=True)
class SettingsFlags:
    config: Path | None
    labels: str | None
    seed: int | None
    strategies: dict[str, str]
    tolerance: str | None = None


def _gathered(record: type, name: str, *options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Add these options, and hand their values to the command as one record."""

    def decorate(command: F) -> F:
        @functools.wraps(command)
        def gathering(**values: Any) -> Any:
            own = {field.name: values.pop(field.name) for field in dataclasses.fields(record)}
            return command(**values, **{name: record(**own)})

        decorated: F = functools.reduce(lambda f, option: option(f), reversed(options), gathering)  # type: ignore[assignment]
        return decorated

    return decorate


reading_options = _gathered(
    FileOptions,
    "reading",
    kind_option,
    click.option("--question", metavar="NAME", help="The question to take, of several."),
    click.option(
        "--task-column",
        metavar="NAME",
        multiple=True,
        help="The column that names the task. Repeat it if that takes several.",
    ),
    click.option(
        "--worker-column",
        metavar="NAME",
        multiple=True,
        help="The column that names the worker. For a wide table, repeat it for each worker.",
    ),
    click.option("--label-column", metavar="NAME", help="The column that holds the answer."),
    click.option("--left-column", metavar="NAME", help="For pairs: the column of one item."),
    click.option("--right-column", metavar="NAME", help="For pairs: the column of the other."),
    click.option("--votes-column", metavar="NAME", help="The column that lists a task's votes."),
    click.option(
        "--where",
        metavar="COLUMN=VALUE",
        multiple=True,
        help="Take only the rows with this value. May be repeated.",
    ),
    click.option(
        "--no-answer",
        metavar="TEXT",
        multiple=True,
        help="A value that is not a vote, such as NA or skip. May be repeated.",
    ),
    click.option("--wide", is_flag=True, help="The table has a column for each worker."),
    click.option("--row-per-worker", is_flag=True, help="The table has a column for each task."),
    click.option("--worker-per-file", is_flag=True, help="Each file is one worker's."),
    click.option(
        "--header", metavar="A,B,C", help="Names for the columns of a file that has no header."
    ),
    click.option("--format", metavar="NAME", help="The format, if the one found is wrong."),
    click.option(
        "--allow-repeats", is_flag=True, help="Workers really did answer many tasks again."
    ),
    click.option("--keep-test-runs", is_flag=True, help="Count Zooniverse's test runs as votes."),
    click.option("--ignore-gold", is_flag=True, help="Do not use the gold that the file carries."),
    click.option(
        "--ignore-predictions",
        is_flag=True,
        help="Do not use the predictions that the file carries.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of an xlsx file to take."),
    click.option("--encoding", metavar="NAME", help="The files' encoding, if it is not UTF-8."),
    click.option(
        "--gold-encoding", metavar="NAME", help="The encoding of gold and truth, if it differs."
    ),
)
settings_options = _gathered(
    SettingsFlags,
    "flags",
    config_option,
    click.option(
        "--labels",
        metavar="A,B,C",
        help="The labels, with double quotes around one that holds a comma. "
        "Without it, those in the file.",
    ),
    click.option(
        "--tolerance",
        metavar="N|SHARE",
        help="With --kind: how near the truth a value must be to count as right.",
    ),
    click.option("--seed", type=click.IntRange(0, 10**9), help="The seed of random choices."),
    strategy_options,
)
gold_option = click.option(
    "--gold",
    type=INPUT_FILE,
    multiple=True,
    help="True labels to learn from, such as a review sheet that is filled in. May be repeated.",
)
tasks_option = click.option(
    "--tasks",
    type=INPUT_FILE,
    help="Content to learn from: task,text, or task and numeric columns, or an .npz file.",
)
predictions_option = click.option(
    "--predictions",
    type=INPUT_FILE,
    multiple=True,
    help="What models say: task,model,label,probability, or task and a column a label. "
    "With it, the answers may be left out. May be repeated.",
)
truth_option = click.option(
    "--truth", type=INPUT_FILE, help="True labels to score against, with columns task and label."
)


target_option = click.option(
    "--target",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="The share of the labels that must be proved right, such as 0.95.",
)

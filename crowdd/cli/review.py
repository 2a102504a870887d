"""crowdd review: a sheet of the tasks that an expert should check."""

from pathlib import Path

import click

from crowdd.cli import file_options, options
from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.terminal import notice, progress_bar
from crowdd.errors import InputError
from crowdd.files.options import FileOptions
from crowdd.files.text import counted


@click.command("review")
@file_options.files_argument
@click.option(
    "-n", "--count", type=click.IntRange(0), default=20, show_default=True, help="How many tasks."
)
@click.option("--audit", is_flag=True, help="Draw them at random, to measure the accuracy.")
@file_options.gold_option
@file_options.tasks_option
@file_options.predictions_option
@options.output_option
@file_options.reading_options
@file_options.settings_options
def command(
    files: tuple[Path, ...],
    count: int,
    audit: bool,
    gold: tuple[Path, ...],
    tasks: Path | None,
    predictions: tuple[Path, ...],
    output: Path | None,
    reading: FileOptions,
    flags: SettingsFlags,
) -> None:
    """List the tasks in a file that are most worth verifying.

    An expert fills in the sheet's label column; then give it to any command as --gold.
    Several small rounds do more good than one large one. The sheet is CSV, or xlsx if -o ends
    that way.
    """
    from crowdd.cli.file_input import read_job
    from crowdd.files.results import write_review_sheet

    job = read_job(
        files, reading, flags, gold=gold, tasks=tasks, predictions=predictions, outputs=[output]
    )
    if audit and job.settings.kind == "concept":
        raise InputError("--audit is for labeling projects: a concept has no accuracy to measure")
    with progress_bar("Choosing tasks"):
        project = job.project()
        chosen = project.review(count, audit)
    write_review_sheet(output, project.results(), chosen, audit)
    notice(
        f"{'Drew' if audit else 'Chose'} {counted(len(chosen), 'task')}"
        f"{' at random' if audit else ''}. Fill in the label column, and give the sheet back "
        "with --gold."
        if chosen
        else "No task was chosen."
    )

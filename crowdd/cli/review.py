"""crowdd review: a sheet of the tasks that an expert should check."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from crowdd.cli import file_options, options
from crowdd.cli.certificate import describe_order
from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.terminal import notice, progress_bar, write_json
from crowdd.errors import InputError
from crowdd.files.options import FileOptions
from crowdd.files.text import counted

if TYPE_CHECKING:
    from crowdd.cli.order_in_sheets import Order


@click.command("review")
@file_options.files_argument
@click.option(
    "-n", "--count", type=click.IntRange(0), default=20, show_default=True, help="How many tasks."
)
@click.option("--audit", is_flag=True, help="Draw them at random, to measure the accuracy.")
@file_options.target_option
@click.option(
    "--certificate",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Once the target is proved, write the whole proof to this file, as JSON.",
)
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
    target: float | None,
    certificate: Path | None,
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

    With --target, crowdd chooses the rounds. Give back every sheet so far each time, until the
    sheet is empty. `crowdd aggregate` with the same sheets then writes the certified labels.
    """
    from crowdd.cli.file_input import read_job
    from crowdd.cli.order_in_sheets import play_order, target_for
    from crowdd.files.results import answer_column
    from crowdd.files.sheets import write_review_sheet

    job = read_job(
        files,
        reading,
        flags,
        gold=gold,
        tasks=tasks,
        predictions=predictions,
        outputs=[output, certificate],
    )
    if (target := target_for(job, target)) is not None:
        if audit:
            raise click.UsageError("with a target crowdd draws the audit itself; leave out --audit")
        with progress_bar("Following the plan"):
            order = play_order(job, target)
        source = click.get_current_context().get_parameter_source("count")
        _hand_over(order, None if source is ParameterSource.DEFAULT else count, output, certificate)
        return
    if certificate:
        raise click.UsageError("--certificate needs --target")
    if audit and job.settings.kind == "concept":
        raise InputError("--audit is for labeling projects: a concept has no accuracy to measure")
    with progress_bar("Choosing tasks"):
        project = job.project()
        chosen = project.review(count, audit)
    write_review_sheet(output, project.results(copy=False), chosen, audit)
    notice(
        f"{'Drew' if audit else 'Chose'} {counted(len(chosen), 'task')}"
        f"{' at random' if audit else ''}. Fill in the {answer_column(job.settings.has_values)} "
        "column, and give the sheet back with --gold."
        if chosen
        else "No task was chosen."
    )


def _hand_over(order: "Order", most: int | None, sheet: Path | None, proof: Path | None) -> None:
    """Write the next sheet, and say where the order stands."""
    from crowdd.files.results import answer_column
    from crowdd.files.sheets import write_order_sheet

    tasks = order.waiting[:most]
    column = answer_column(order.project.settings.has_values)
    write_order_sheet(sheet, tasks, order.plan, column)
    certificate = order.project.certificate()
    for line in describe_order(order.project):
        notice(line)
    if order.waiting:
        notice(
            f"The sheet has {counted(len(tasks), 'task')}. Fill in the {column} column, or write "
            "yes under skip where no one can tell. Then run this again, with one more --gold "
            "for it."
        )
    elif certificate is None:
        raise InputError(
            "the target cannot be proved: too many tasks were skipped (give their truths in one "
            "more --gold), or the settings' verification_budget or spend_limit is used up"
        )
    else:
        notice("`crowdd aggregate` with the same files and sheets writes the certified labels.")
    if proof and certificate:
        write_json(certificate, proof)
    elif proof:
        notice(f"{proof} was not written, since there is no certificate yet.")

"""crowdd aggregate: the best label for each task in a file."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli import file_options, options
from crowdd.cli.certificate import describe_order, describe_tolerance
from crowdd.cli.export import write_labels
from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.models import describe
from crowdd.cli.terminal import notice, progress_bar
from crowdd.files.options import FileOptions

if TYPE_CHECKING:
    from crowdd.engine.audit.report import AuditReport
    from crowdd.engine.views.results import Results


@click.command("aggregate")
@file_options.files_argument
@file_options.gold_option
@file_options.target_option
@file_options.tasks_option
@file_options.predictions_option
@options.output_option
@options.json_flag
@click.option(
    "--workers",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write each worker's accuracy to this file.",
)
@file_options.reading_options
@file_options.settings_options
def command(
    files: tuple[Path, ...],
    gold: tuple[Path, ...],
    target: float | None,
    tasks: Path | None,
    predictions: tuple[Path, ...],
    output: Path | None,
    as_json: bool,
    workers: Path | None,
    reading: FileOptions,
    flags: SettingsFlags,
) -> None:
    """Turn a file of answers into one label for each task.

    FILE is a table with the columns task, worker and label, a table with a column for each
    worker, or the export of a platform such as Label Studio or Mechanical Turk. Several files, or
    a folder, are read as one; a file that names no worker is one worker's.
    For ratings, numbers, several choices and the like, pass --kind.
    The result is CSV, or TSV, xlsx or Parquet if -o ends that way.

    With the sheets of `crowdd review --target` as --gold, these are the certified labels.
    """
    from crowdd.cli.file_input import read_job
    from crowdd.cli.order_in_sheets import play_order, target_for
    from crowdd.engine.belief.chance import CHANCE_WARNING
    from crowdd.files.results import write_workers

    job = read_job(
        files,
        reading,
        flags,
        gold=gold,
        tasks=tasks,
        predictions=predictions,
        outputs=[output, workers],
    )
    target = target_for(job, target)
    with progress_bar("Weighing the answers"):
        project = job.project() if target is None else play_order(job, target).project
        results = project.results(copy=False)
    write_labels(output, results, as_json)
    if workers:
        write_workers(workers, project.workers())
    for model in project.models():
        notice(describe(model))
    if target is None:
        notice(_outcome(results, project.summary().audit))
    else:
        for line in describe_order(project):
            notice(line)
        if not results.certified:
            notice("Warning: these labels are not certified; `crowdd review` has more to check.")
    if results.tolerance is not None:
        notice(f"{describe_tolerance(results.tolerance)} --tolerance changes that.")
    if results.at_chance:
        notice(f"Warning: {CHANCE_WARNING}.")


def _outcome(results: Results, audit: AuditReport | None) -> str:
    if results.recommendation is not None:
        chosen = sum(results.recommendation.values())
        text = f"Recommended {chosen:,} of {len(results.tasks):,} features."
        if results.probability is None:
            return text
        return f"{text} That satisfies the concept with probability {results.probability:.3f}."
    statuses = Counter(results.status).most_common()
    text = "Tasks: " + ", ".join(f"{count:,} {status}" for status, count in statuses)
    if results.are_ranked:
        return (
            f"{text.replace('Tasks', 'Items', 1)}. An item's confidence is the model's chance "
            "that it is in the crowd's order with another one; "
            f"the mean is {results.confidence.mean():.2f}."
        )
    if audit is None:
        return f"{text}. Confidence is the model's own: no random audit has checked it."
    return (
        f"{text}. The random audit found {audit.correct:,} of {audit.answered:,} right: "
        f"accuracy is at least {int(1000 * audit.lower_bound) / 10}%, with 95% confidence."
    )

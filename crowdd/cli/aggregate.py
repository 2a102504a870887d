"""crowdd aggregate: the best label for each task in a file."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli import file_options, options
from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.models import describe
from crowdd.cli.terminal import notice, progress_bar, write_json
from crowdd.files.options import FileOptions

if TYPE_CHECKING:
    from crowdd.engine.audit.report import AuditReport
    from crowdd.engine.views.results import Results


@click.command("aggregate")
@file_options.files_argument
@file_options.gold_option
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
    The result is CSV, or TSV, xlsx or Parquet if -o ends that way.
    """
    from crowdd.cli.file_input import read_job
    from crowdd.engine.belief.chance import CHANCE_WARNING
    from crowdd.files.results import results_json, write_results, write_workers

    job = read_job(
        files,
        reading,
        flags,
        gold=gold,
        tasks=tasks,
        predictions=predictions,
        outputs=[output, workers],
    )
    with progress_bar("Weighing the answers"):
        with _long_lived_objects():
            project = job.project()
        results = project.results()
    if as_json:
        write_json(results_json(results), output)
    else:
        write_results(output, results)
    if workers:
        write_workers(workers, project.workers())
    for model in project.models():
        notice(describe(model))
    notice(_outcome(results, project.summary().audit))
    if results.at_chance:
        notice(f"Warning: {CHANCE_WARNING}.")


@contextmanager
def _long_lived_objects() -> Iterator[None]:
    """Loading makes a list for each task, which the garbage collector would search in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        click.get_current_context().call_on_close(gc.unfreeze)


def _outcome(results: Results, audit: AuditReport | None) -> str:
    if results.recommendation is not None:
        chosen = sum(results.recommendation.values())
        text = f"Recommended {chosen:,} of {len(results.tasks):,} features."
        if results.probability is None:
            return text
        return f"{text} That satisfies the concept with probability {results.probability:.3f}."
    statuses = Counter(results.status).most_common()
    text = "Tasks: " + ", ".join(f"{count:,} {status}" for status, count in statuses)
    if audit is None:
        return f"{text}. Confidence is the model's own: no random audit has checked it."
    return (
        f"{text}. The random audit found {audit.correct:,} of {audit.answered:,} right: "
        f"accuracy is at least {int(1000 * audit.lower_bound) / 10}%, with 95% confidence."
    )

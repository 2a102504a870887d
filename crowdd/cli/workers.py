"""crowdd workers"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crowdd.cli.export import warn_of_lag
from crowdd.cli.options import client_for, json_flag, output_option, redis_option
from crowdd.cli.terminal import notice, table, write_json, write_text
from crowdd.errors import InputError, quoted

if TYPE_CHECKING:
    from crowdd.engine.views.workers import WorkerReport
    from crowdd.events import WorkerAdd


@click.command("workers")
@click.argument("name")
@click.option("--csv", "as_csv", is_flag=True, help="Write records that --prior takes.")
@click.option(
    "--prior",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Give the project these records from another one: worker, answers, accuracy.",
)
@output_option
@json_flag
@redis_option
def command(
    name: str,
    as_csv: bool,
    prior: Path | None,
    output: Path | None,
    as_json: bool,
    redis_url: str | None,
) -> None:
    """Show how good each worker is, or carry records between projects.

    \b
      crowdd workers birds -o records.csv
      crowdd workers trees --prior records.csv
    """
    with client_for(redis_url) as client:
        if prior:
            if client.settings(name).kind != "labeling":
                raise InputError(
                    "records are for labeling projects; an expert's prior is its types"
                )
            sent = client.send(name, _records(prior))
            notice(f"Sent the records of {len(sent):,} workers to {name}.")
            return
        warn_of_lag(client, name)
        reports = client.workers(name)
    if as_json:
        write_json(reports, output)
    elif as_csv or (output and output.suffix.lower() in (".csv", ".tsv", ".xlsx")):
        from crowdd.files.results import write_workers

        write_workers(output, reports)
    else:
        header = ["worker", "answers", "accuracy", "95% interval", "notes"]
        write_text(table(header, map(_row, reports)), output)


def _row(report: WorkerReport) -> list[Any]:
    notes = ["excluded"] if report.excluded else []
    if report.benching:
        notes.append(f"benched ({report.benching.reason}): {report.benching.evidence}")
    if report.types:
        likeliest = max(report.types, key=report.types.__getitem__)
        notes.append(f"{likeliest} ({report.types[likeliest]:.0%})")
    notes += [f"says {c.said} for {c.truth} ({c.share:.0%})" for c in report.confusions]
    interval = f"{report.low:.0%} to {report.high:.0%}"
    return [report.worker, report.answers, f"{report.accuracy:.1%}", interval, "; ".join(notes)]


def _records(path: Path) -> list[WorkerAdd]:
    from crowdd.events import WorkerAdd, WorkerRecord
    from crowdd.files.reading import read_table

    records = []
    for place, (worker, answers, accuracy) in read_table(path, ["worker", "answers", "accuracy"]):
        if not answers.isdecimal():
            raise InputError(f"{place}: answers is {quoted(answers)}, not a whole number")
        try:
            # A share cannot have a thousands separator, so a comma is a decimal one.
            share = float(accuracy.replace(",", ".").removesuffix("%"))
        except ValueError:
            share = -1
        share /= 100 if accuracy.endswith("%") else 1
        if not 0 <= share <= 1:
            raise InputError(f"{place}: accuracy is {quoted(accuracy)}, not a share from 0 to 1")
        records.append(WorkerAdd(worker, WorkerRecord(int(answers), share)))
    return records

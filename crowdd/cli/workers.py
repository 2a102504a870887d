"""crowdd workers"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crowdd.cli.export import warn_of_lag
from crowdd.cli.models import models_table
from crowdd.cli.options import client_for, json_flag, names_in, output_option, redis_option
from crowdd.cli.terminal import notice, table, write_json, write_text
from crowdd.errors import InputError, quoted

if TYPE_CHECKING:
    from crowdd.client import Client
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
@click.option("--set", "worker", metavar="WORKER", help="Give this worker --skills or a --price.")
@click.option("--skills", metavar="A,B", help="All that the worker can do; '' for nothing.")
@click.option("--price", type=float, help="What each of the worker's answers costs from now on.")
@click.option("--erase", metavar="WORKER", help="Remove this worker's id from all that is stored.")
@click.option("--models", "only_models", is_flag=True, help="Show the models alone.")
@output_option
@json_flag
@redis_option
def command(
    name: str,
    as_csv: bool,
    prior: Path | None,
    worker: str | None,
    skills: str | None,
    price: float | None,
    erase: str | None,
    only_models: bool,
    output: Path | None,
    as_json: bool,
    redis_url: str | None,
) -> None:
    """Show how good each worker and model is, or carry records between projects.

    \b
      crowdd workers birds -o records.csv
      crowdd workers trees --prior records.csv
    """
    if (worker is None) != (skills is None and price is None):
        raise click.UsageError("--set WORKER goes with --skills or --price")
    if sum(each is not None for each in (worker, erase, prior)) > 1:
        raise click.UsageError("give only one of --set, --erase and --prior")
    with client_for(redis_url) as client:
        if worker is not None:
            client.set_worker(name, worker, skills=names_in(skills), price=price)
            notice(f"Sent the change for {quoted(worker)} to {name}.")
            return
        if erase is not None:
            _erase(client, name, erase)
            return
        if prior:
            if client.settings(name).kind == "concept":
                raise InputError(
                    "records are for labeling projects; an expert's prior is its types"
                )
            sent = client.send(name, _records(prior))
            notice(f"Sent the records of {len(sent):,} workers to {name}.")
            return
        warn_of_lag(client, name)
        reports, models = client.workers(name), client.models(name)
    if as_json:
        write_json(models if only_models else reports, output)
    elif as_csv or (output and output.suffix.lower() in (".csv", ".tsv", ".xlsx")):
        from crowdd.files.results import write_models, write_workers

        write_models(output, models) if only_models else write_workers(output, reports)
    elif only_models:
        write_text(models_table(models), output)
    else:
        header = ["worker", "answers", "accuracy", "95% interval", "notes"]
        people = table(header, map(_row, reports))
        write_text(f"{people}\n\n{models_table(models)}" if models else people, output)


def _erase(client: Client, name: str, worker: str) -> None:
    done = client.erase(name, worker)
    if done.known:
        notice(f"Erased {quoted(worker)} from {name}. Their answers count under another name.")
    else:
        notice(f"{name} has no worker {quoted(worker)}. No rejected event names them any more.")
    notice(
        f"crowdd cannot reach: the outputs that the platform has not acknowledged "
        f"({done.unread_outputs:,} now), older backups and exports, log files, and Redis's own "
        "files and replicas until it rewrites them. A later event with that id adds it again."
    )


def _row(report: WorkerReport) -> list[Any]:
    notes = (
        ["excluded, so no answer counts; `crowdd payouts` has their work"]
        if report.excluded
        else []
    )
    if report.benching:
        evidence = report.benching.evidence.removesuffix(".")
        notes.append(f"benched ({report.benching.reason}): {evidence}")
    if report.types:
        likeliest = max(report.types, key=report.types.__getitem__)
        notes.append(f"{likeliest} ({report.types[likeliest]:.0%})")
    notes += [f"says {c.said} for {c.truth} ({c.share:.0%})" for c in report.confusions]
    notes += [f"{trait.replace('_', ' ')} {figure:.3g}" for trait, figure in report.traits.items()]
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

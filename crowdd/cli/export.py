"""crowdd export"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli.options import client_for, json_flag, output_option, redis_option
from crowdd.cli.terminal import notice

if TYPE_CHECKING:
    from crowdd.client import Client
    from crowdd.engine.views.results import Results

UNCHECKED = "Confidence is the model's own and unchecked: the project has had no random audit."


@click.command("export")
@click.argument("name")
@output_option
@json_flag
@redis_option
def command(name: str, output: Path | None, as_json: bool, redis_url: str | None) -> None:
    """Write each task's best label, as CSV.

    The label takes in every processed answer, those that came after a decision too.
    """
    from crowdd.engine.belief.chance import CHANCE_WARNING

    with client_for(redis_url) as client:
        warn_of_lag(client, name)
        results = client.results(name)
        has_target = client.settings(name).target_accuracy is not None
    write_labels(output, results, as_json)
    if results.certified:
        notice(f"These labels are certified; `crowdd certificate {name}` says what that promises.")
    elif has_target:
        notice(f"Warning: these labels are not certified; see `crowdd status {name}`.")
    if (
        not results.calibrated
        and not has_target
        and results.recommendation is None
        and results.tasks
    ):
        notice(UNCHECKED)
    if results.at_chance:
        notice(f"Warning: {CHANCE_WARNING}.")


def write_labels(output: Path | None, results: Results, as_json: bool) -> None:
    from crowdd.files.json_results import write_results_json
    from crowdd.files.results import write_results

    (write_results_json if as_json else write_results)(output, results)
    suffix = output.suffix.lower() if output else ""
    if as_json and suffix in (".csv", ".tsv", ".xlsx", ".parquet"):
        notice(f"Warning: {output} holds JSON; for a table, leave out --json.")
    elif not as_json and suffix in (".json", ".jsonl", ".xls", ".ods"):
        notice(
            f"Warning: {output} holds CSV; pass --json, or end the name in .xlsx for a workbook."
        )


def warn_of_lag(client: Client, name: str) -> None:
    status = client.status(name)
    if status.lag:
        why = "" if status.owner else ", since no daemon is running (`crowdd serve`)"
        notice(f"Warning: {status.lag:,} entries are not yet processed{why}.")

"""crowdd export"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli.options import client_for, json_flag, output_option, redis_option
from crowdd.cli.terminal import notice

if TYPE_CHECKING:
    from crowdd.client import Client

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
    from crowdd.files.json_results import write_results_json
    from crowdd.files.results import write_results

    with client_for(redis_url) as client:
        warn_of_lag(client, name)
        results = client.results(name)
        has_target = client.settings(name).target_accuracy is not None
    if as_json:
        write_results_json(output, results)
    else:
        write_results(output, results)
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


def warn_of_lag(client: Client, name: str) -> None:
    status = client.status(name)
    if status.lag:
        why = "" if status.owner else ", since no daemon is running (`crowdd serve`)"
        notice(f"Warning: {status.lag:,} entries are not yet processed{why}.")

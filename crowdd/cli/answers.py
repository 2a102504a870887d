"""crowdd answers"""

from pathlib import Path

import click

from crowdd.cli.export import warn_of_lag
from crowdd.cli.options import client_for, output_option, redis_option


@click.command("answers")
@click.argument("name")
@output_option
@redis_option
def command(name: str, output: Path | None, redis_url: str | None) -> None:
    """Write every answer, with its time, price and standing, as CSV.

    `crowdd aggregate` and `crowdd import` read it back.
    """
    from crowdd.files.results import write_answers

    with client_for(redis_url) as client:
        warn_of_lag(client, name)
        answers = client.answers(name)
    write_answers(output, answers)

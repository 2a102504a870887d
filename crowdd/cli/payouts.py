"""crowdd payouts"""

import math
from pathlib import Path

import click

from crowdd.cli.export import warn_of_lag
from crowdd.cli.options import client_for, json_flag, output_option, redis_option
from crowdd.cli.terminal import amount, notice, write_json
from crowdd.conversion import to_seconds
from crowdd.errors import InputError


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else to_seconds(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


@click.command("payouts")
@click.argument("name")
@click.option("--since", metavar="TIME", callback=_seconds, help="From this moment on.")
@click.option("--until", metavar="TIME", callback=_seconds, help="Up to, but not at, this moment.")
@click.option(
    "--by-arrival",
    is_flag=True,
    help="Go by when crowdd received each answer, not by its own time.",
)
@output_option
@json_flag
@redis_option
def command(
    name: str,
    since: float | None,
    until: float | None,
    by_arrival: bool,
    output: Path | None,
    as_json: bool,
    redis_url: str | None,
) -> None:
    """Write what each worker is owed, as CSV.

    A time is ISO 8601, and UTC unless it names a zone, or Unix seconds. A date means its start.

    \b
      crowdd payouts birds --since 2024-03-01 --until 2024-04-01
    """
    from crowdd.files.results import write_payouts
    from crowdd.files.text import counted

    with client_for(redis_url) as client:
        warn_of_lag(client, name)
        payouts = client.payouts(name, since, until, by_arrival=by_arrival)
    if as_json:
        write_json(payouts, output)
    else:
        write_payouts(output, payouts)
    total, answers = math.fsum(p.amount for p in payouts), sum(p.answers for p in payouts)
    notice(
        f"{amount(total)} for {counted(answers, 'answer')} by {counted(len(payouts), 'worker')}."
    )
    if late := sum(payout.late for payout in payouts):
        notice(
            f"{late:,} of them arrived after the period had ended, so an earlier run may lack "
            "them. With --by-arrival, a period that is over never changes."
        )

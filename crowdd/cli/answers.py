"""crowdd answers"""

import math
from datetime import UTC, datetime
from pathlib import Path

import click

from crowdd.cli.export import warn_of_lag
from crowdd.cli.options import client_for, output_option, redis_option

_COLUMNS = ("task", "worker", "label", "time", "price", "standing", "gold", "received")
_LAST_SECOND = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


@click.command("answers")
@click.argument("name")
@output_option
@redis_option
def command(name: str, output: Path | None, redis_url: str | None) -> None:
    """Write every answer, with its time, price and standing, as CSV.

    `crowdd aggregate` and `crowdd import` read it back.
    """
    from crowdd.files.output import write_table

    with client_for(redis_url) as client:
        warn_of_lag(client, name)
        answers = client.answers(name)
    columns = {column: getattr(answers, column) for column in _COLUMNS}
    columns["price"] = answers.price.tolist()
    for column in ("time", "received"):
        columns[column] = _spelled(columns[column].tolist())
    write_table(output, _COLUMNS, zip(*columns.values(), strict=True))


def _spelled(times: list[float]) -> list[str | float | None]:
    """As ISO 8601, unless a platform's times are too large to be seconds."""
    known = {time for time in times if not math.isnan(time)}
    if not all(0 <= time <= _LAST_SECOND for time in known):
        return [None if math.isnan(time) else time for time in times]
    texts = {time: datetime.fromtimestamp(time, UTC).isoformat() for time in known}
    return [texts.get(time) for time in times]

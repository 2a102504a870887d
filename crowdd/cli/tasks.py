"""crowdd tasks"""

import csv
import json

import click

from crowdd.cli.options import client_for, redis_option
from crowdd.cli.terminal import notice
from crowdd.errors import InputError


@click.command("tasks")
@click.argument("name")
@click.argument("tasks", nargs=-1, required=True, metavar="TASK...")
@click.option("--priority", type=float, help="Higher goes first. The default is 0.")
@click.option("--needs", metavar="A,B", help="The skills that a worker must have; '' for none.")
@click.option("--data", metavar="JSON", help="An object that comes back in each query.")
@redis_option
def command(
    name: str,
    tasks: tuple[str, ...],
    priority: float | None,
    needs: str | None,
    data: str | None,
    redis_url: str | None,
) -> None:
    """Add tasks, or change their priority, needs or data.

    What is not given stays as it is.

    \b
      crowdd tasks birds t17 t18 --priority 5 --needs owls
    """
    from crowdd.files.text import counted

    try:
        parsed = None if data is None else json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--data is not JSON: {error}") from None
    with client_for(redis_url) as client:
        client.set_tasks(name, tasks, priority=priority, needs=listed(needs), data=parsed)
    notice(f"Sent {counted(len(tasks), 'task')} to {name}.")


def listed(text: str | None) -> list[str] | None:
    """The names in a flag's value, which has commas between them."""
    if text is None:
        return None
    return [
        name for part in next(csv.reader([text], skipinitialspace=True)) if (name := part.strip())
    ]

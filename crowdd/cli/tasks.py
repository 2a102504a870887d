"""crowdd tasks"""

import json

import click

from crowdd.cli.options import client_for, names_in, redis_option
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
        client.set_tasks(name, tasks, priority=priority, needs=names_in(needs), data=parsed)
    notice(f"Sent {counted(len(tasks), 'task')} to {name}.")

"""crowdd backup and crowdd restore"""

import sys
from pathlib import Path

import click

from crowdd.cli.options import output_option, redis_option, server_for
from crowdd.cli.terminal import notice
from crowdd.errors import InputError


@click.command()
@click.argument("name")
@output_option
@redis_option
def backup(name: str, output: Path | None, redis_url: str | None) -> None:
    """Write a whole project to one file, while it runs.

    The file holds its settings, answers, decisions, open queries, unread input, unacknowledged
    outputs, consumer groups and kept rejects.
    """
    from crowdd.files.output import whole_file
    from crowdd.registry import installed
    from crowdd.store.backup import back_up

    if output is None and sys.stdout.isatty():
        raise click.UsageError("a backup is not text; give -o FILE")
    with server_for(redis_url) as server:
        blob = back_up(server, name, installed())
    with whole_file(output) as stream:
        stream.write(blob)
    notice(f"Backed up {name}: {len(blob):,} bytes.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", help="Restore under this name, not the project's own.")
@click.option(
    "--replace",
    is_flag=True,
    help="Replace a project, such as a damaged one. What it took in since the backup is lost; "
    "its waiting input and its outputs are kept.",
)
@redis_option
def restore(file: Path, name: str | None, replace: bool, redis_url: str | None) -> None:
    """Make a project from a backup. Input that waits under its name is kept."""
    from crowdd.registry import installed
    from crowdd.store import backup as store
    from crowdd.store.snapshots import DamagedError, NewerFormatError

    with server_for(redis_url) as server:
        try:
            name = store.restore(server, file.read_bytes(), name, installed(), replace)
        except DamagedError as error:
            raise InputError(f"{file} is not a backup, or is damaged: {error}") from None
        except NewerFormatError as error:
            raise InputError(f"{file}: {error}") from None
    notice(f"Restored {name}.")

"""crowdd schema"""

from pathlib import Path

import click

from crowdd.cli.options import output_option
from crowdd.cli.terminal import write_json


@click.command("schema")
@click.argument("direction", type=click.Choice(["inbound", "outbound"]))
@output_option
def command(direction: str, output: Path | None) -> None:
    """Print the JSON Schema of inbound or outbound events."""
    from crowdd.events import json_schemas

    write_json(json_schemas()[direction], output)

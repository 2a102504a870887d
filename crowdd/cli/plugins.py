"""crowdd plugins: see what is installed, check a plugin, start a new one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from crowdd.cli.main import COMMANDS
from crowdd.cli.options import json_flag

if TYPE_CHECKING:
    from crowdd.registry import Registry


@click.group("plugins")
def command() -> None:
    """List, check and write plugins."""


@command.command("list")
@json_flag
def list_plugins(as_json: bool) -> None:
    """Show each strategy, and each plugin that did not load.

    CROWDD_PLUGINS names the only installed plugins to load, and CROWDD_DISABLE_PLUGINS those to
    leave out, with commas between the names.
    """
    from crowdd.cli.plugin_listing import as_text, listing
    from crowdd.cli.terminal import write_json, write_text

    found = listing(_registry())
    if as_json:
        write_json(found)
    else:
        write_text(as_text(found))


def _registry() -> Registry:
    from crowdd.registry import load_plugins

    return load_plugins(taken_commands=[name for names in COMMANDS.values() for name in names])

"""The crowdd command. Each subcommand is imported only when it is used."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import click

from crowdd.errors import CrowddError

# By heading: each command's "module:attribute" within this package.
COMMANDS = {
    "Try it, with no Redis": {
        "demo": "demo:command",
        "aggregate": "aggregate:command",
        "review": "review:command",
        "replay": "replay:command",
        "report": "report:command",
        "simulate": "simulate:command",
    },
    "Run projects": {
        "serve": "serve:command",
        "web": "web:command",
        "token": "token:command",
        "project": "project:command",
        "import": "import_file:command",
        "tasks": "tasks:command",
        "status": "status:command",
        "export": "export:command",
        "certificate": "certificate:command",
        "explain": "explain:command",
        "workers": "workers:command",
        "answers": "answers:command",
        "payouts": "payouts:command",
        "follow": "follow:command",
        "rejected": "rejected:command",
        "backup": "backup:backup",
        "restore": "backup:restore",
    },
    "Extend it": {"plugins": "plugins:command", "schema": "schema:command"},
}
_BUILT_IN = {name: home for section in COMMANDS.values() for name, home in section.items()}


def _plugin_commands() -> dict[str, click.Command]:
    from crowdd.registry import load_plugins

    commands = load_plugins(built_in=()).commands
    return {name: command for name, command in commands.items() if name not in _BUILT_IN}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_BUILT_IN, *_plugin_commands()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _BUILT_IN:
            return _plugin_commands().get(cmd_name)
        module, _, attribute = _BUILT_IN[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"crowdd.cli.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, Iterable[str]] = {**COMMANDS, "From plugins": _plugin_commands()}
        for heading, names in sections.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            rows = [(name, c.get_short_help_str(64)) for name, c in commands.items() if c]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrowddError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crowdd")
def cli() -> None:
    """Get better labels from a crowd for less: whom to ask what, what to verify, when to stop."""


def main() -> None:
    if "numpy" not in sys.modules:
        # Our arrays gain nothing from threads, and the daemon forks.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    cli(prog_name="crowdd")

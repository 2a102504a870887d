"""crowdd token"""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from crowdd.cli.options import json_flag, redis_option, server_for
from crowdd.cli.terminal import notice, table, write_json, write_text

if TYPE_CHECKING:
    from crowdd.store.tokens import Role


@click.group("token")
def command() -> None:
    """Create, list and revoke the tokens that `crowdd web` accepts."""


@command.command()
@click.option(
    "--role",
    type=click.Choice(["admin", "platform", "expert", "viewer"]),
    required=True,
    help="What the token may do.",
)
@click.option("--project", metavar="NAME", help="Limit it to this project.")
@click.option("--name", default="", help="Whose it is, for the list of tokens.")
@redis_option
def create(role: Role, project: str | None, name: str, redis_url: str | None) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again.

    \b
      admin     everything
      platform  send events, get work and outputs, and read
      expert    answer requests for verification, and nothing else
      viewer    read
    """
    from crowdd.store import members, tokens

    with server_for(redis_url) as server:
        click.echo(tokens.create(server, role, project, name))
        if project and project.encode() not in members.stored_names(server):
            notice(f"Warning: there is no project {project} yet, so the token reaches nothing now.")


@command.command("list")
@json_flag
@redis_option
def list_tokens(as_json: bool, redis_url: str | None) -> None:
    """List the tokens, oldest first."""
    from crowdd.store import tokens

    with server_for(redis_url) as server:
        found = tokens.listed(server)
    if as_json:
        write_json(found)
    elif found:
        rows = [(t.id, t.role, t.project or "(all)", t.name, _spelled(t.created)) for t in found]
        write_text(table(["id", "role", "project", "name", "created"], rows))
    else:
        notice("There are no tokens. Make one with: crowdd token create --role admin")


@command.command()
@click.argument("token", metavar="ID")
@redis_option
def revoke(token: str, redis_url: str | None) -> None:
    """Revoke a token, given its id or the token itself, and end its sign-ins."""
    from crowdd.store import tokens

    with server_for(redis_url) as server:
        tokens.revoke(server, token)
    notice("Revoked.")


def _spelled(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")

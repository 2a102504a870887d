"""crowdd rejected"""

import click

from crowdd.cli.options import json_flag, redis_option, server_for
from crowdd.cli.terminal import notice, table, write_json, write_text
from crowdd.errors import InputError, quoted


@click.group("rejected")
def command() -> None:
    """Inspect refused events, and send them again."""


@command.command("list")
@click.argument("name")
@json_flag
@redis_option
def list_rejected(name: str, as_json: bool, redis_url: str | None) -> None:
    """List the refused events that are kept, oldest first."""
    from crowdd.store import rejects

    with server_for(redis_url) as server:
        rows = [
            {
                "id": reject.id,
                "entry": reject.entry,
                "reason": reject.reason,
                "event": reject.payload.decode(errors="backslashreplace"),
            }
            for reject in rejects.kept(server, name).values()
        ]
    if as_json:
        write_json(rows)
    elif rows:
        short = [(row["id"], row["reason"], " ".join(row["event"].split())[:100]) for row in rows]
        write_text(table(["id", "reason", "event"], short))
    else:
        notice(f"{name} keeps no rejected events.")


@command.command()
@click.argument("name")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@redis_option
def resend(name: str, ids: tuple[str, ...], redis_url: str | None) -> None:
    """Send refused events again: all of them, or those with these ids.

    Mend the cause first, such as a missing label. What is refused again is kept again.
    """
    from crowdd.store import rejects

    with server_for(redis_url) as server:
        kept = {reject.id for reject in rejects.kept(server, name).values()}
        if unknown := [each for each in ids if each not in kept]:
            raise InputError(f"{name} keeps no rejected event {quoted(unknown[0])}")
        sent = rejects.resend(server, name, ids or None)
    left = len(set(ids) or kept) - sent
    notice(
        f"Sent {sent:,} again." + (f" {left:,} were not kept whole, and stay." if left > 0 else "")
    )

"""crowdd follow"""

import json

import click

from crowdd.cli.options import redis_option, server_for


@click.command("follow")
@click.argument("name")
@click.option("--from-start", is_flag=True, help="Begin with the oldest output that is kept.")
@click.option("-n", "--count", type=click.IntRange(min=1), help="Stop after this many.")
@redis_option
def command(name: str, from_start: bool, count: int | None, redis_url: str | None) -> None:
    """Print a project's outputs as they come, as JSON lines.

    It joins no consumer group, so the platform still gets every output, and one that the
    platform acknowledges at once may be trimmed before it shows here.
    """
    import msgspec

    from crowdd.client import decode_output
    from crowdd.store import catalog
    from crowdd.store.keys import Keys

    key, printed = Keys(name).output, 0
    with server_for(redis_url) as server:
        catalog.require(server, name)
        last = [] if from_start else server.client.xrevrange(key, count=1)
        cursor = last[0][0] if last else "0-0"
        while printed != count:
            reply = server.client.xread({key: cursor}, count - printed if count else 1_000, 1_000)
            for entry, fields in reply[0][1] if reply else ():
                cursor = entry
                if event := decode_output(fields):
                    click.echo(json.dumps(msgspec.to_builtins(event)))
                    printed += 1

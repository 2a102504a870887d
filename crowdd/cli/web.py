"""crowdd web"""

from contextlib import suppress

import click

from crowdd.cli.options import redis_option
from crowdd.cli.terminal import notice
from crowdd.extras import require
from crowdd.web.config import Config


@click.command("web")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8464,
    show_default=True,
    help="The port; 0 takes a free one.",
)
@click.option(
    "--rate",
    type=click.IntRange(min=1),
    default=Config.rate,
    show_default=True,
    help="Requests a second for each token, those for events, work and outputs aside.",
)
@click.option(
    "--platform-rate",
    type=click.IntRange(min=1),
    default=Config.platform_rate,
    show_default=True,
    help="Requests a second for each token, for events, work and outputs.",
)
@click.option(
    "--memory-mib",
    type=click.IntRange(min=1),
    default=Config.memory_mib,
    show_default=True,
    help="Drop the copies of projects that were read longest ago, to stay near this size.",
)
@redis_option
def command(host: str, port: int, redis_url: str | None, **limits: int) -> None:
    """Serve the HTTP API and the console. Several may share one Redis.

    It needs a daemon (`crowdd serve`) and a token (`crowdd token create`). It speaks plain HTTP,
    so on any address but loopback put a proxy with TLS in front of it.
    """
    for module in ("litestar", "uvicorn"):
        require(module, "web", "crowdd web")
    from crowdd.daemon import logs
    from crowdd.web.server import opened

    logs.set_up("info", "text")
    with opened(redis_url, host, port, Config(**limits)) as web, suppress(KeyboardInterrupt):
        notice(f"Serving on {web.url}. To sign in: crowdd token create --role admin")
        web.serve()

"""crowdd serve"""

from contextlib import ExitStack, closing
from typing import Any

import click

from crowdd.cli.options import redis_option


@click.command("serve")
@redis_option
@click.option(
    "--processes",
    type=click.IntRange(1, 256),
    default=1,
    show_default=True,
    help="Serving processes. Each project is served by one.",
)
@click.option(
    "--metrics-port", type=click.IntRange(1, 65535), help="Serve /metrics and /health on this port."
)
@click.option(
    "--metrics-host", default="127.0.0.1", show_default=True, help="The address for them."
)
@click.option(
    "--hang-seconds",
    type=click.FloatRange(min=0.5),
    default=5.0,
    show_default=True,
    help="Halt a project whose strategy holds up a serving process this long.",
)
@click.option(
    "--job-seconds",
    type=click.IntRange(1, 10**6),
    default=600,
    show_default=True,
    help="Halt a project whose background work takes this long.",
)
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info"
)
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text")
def command(
    redis_url: str | None, metrics_port: int | None, metrics_host: str, **rest: Any
) -> None:
    """Run the daemon. Several may share one Redis.

    It serves every project until it gets SIGTERM or Ctrl-C. With no Redis URL it runs a private
    redis-server or valkey-server, which the other commands find by themselves.
    """
    from crowdd.daemon import logs
    from crowdd.daemon.child import ServingProcess
    from crowdd.daemon.config import Config

    logs.set_up(rest["log_level"], rest["log_format"])
    with ExitStack() as stack:
        # They start first, so that they load their code while the supervisor loads its own.
        children = [ServingProcess() for _ in range(rest["processes"])]
        for child in children:
            stack.callback(child.end_if_unassigned)
        from crowdd.daemon.supervisor import Supervisor
        from crowdd.store.embedded import EmbeddedRedis

        embedded = None
        if not redis_url:
            embedded = stack.enter_context(closing(EmbeddedRedis()))
            redis_url = embedded.url
        supervisor = Supervisor(Config(redis_url, **rest), embedded)
        if metrics_port:
            from crowdd.daemon.metrics import serve_metrics

            serve_metrics(supervisor, metrics_host, metrics_port)
        supervisor.run(children)

"""crowdd demo"""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli.certificate import describe_certificate
from crowdd.cli.options import client_for, json_flag
from crowdd.cli.terminal import notice, progress_bar, table, write_json, write_text
from crowdd.errors import StoreError

if TYPE_CHECKING:
    from crowdd.simulation.demo import Outcome


@click.command("demo")
@click.option("--seed", type=click.IntRange(0, 10**9), default=0, help="Another simulated crowd.")
@json_flag
@click.option(
    "--redis",
    "redis_url",
    metavar="URL",
    help="Not a scratch Redis but this one, whose projects the demo's daemon will help to serve.",
)
def command(seed: int, as_json: bool, redis_url: str | None) -> None:
    """Watch the real daemon work with a simulated crowd.

    It orders labels of a given accuracy from a crowd with spammers, and learns a concept. It
    compares both with majority vote on the same crowd, shows who was benched and the
    certificate, and leaves nothing behind.
    """
    from crowdd.simulation import demo

    parts = {
        f"Ordering {demo.PHOTOS} photos labeled at least {demo.TARGET:.0%} right, from "
        f"{demo.WORKERS} simulated workers and a simulated expert": demo.labeling_demo,
        f"Learning a recipe of {len(demo.RECIPE)} features from {demo.EXPERTS} simulated experts": (
            demo.concept_demo
        ),
    }
    outcomes = []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped
    with ExitStack() as stack:
        url = redis_url or stack.enter_context(_scratch_redis())
        client = stack.enter_context(client_for(url))
        client.projects()  # a wrong URL fails here, not in the daemon
        stack.enter_context(_daemon(url))
        for title, run in parts.items():
            name = f"demo-{secrets.token_hex(4)}"
            notice(f"{title}...")
            try:
                with progress_bar("asking") as progress:
                    outcomes.append(run(client, name, seed, progress))
            finally:
                with suppress(StoreError):
                    client.delete(name)
    scores, order = [score for each in outcomes for score in each.scores], outcomes[0]
    if as_json:
        records = [score._asdict() for score in scores]
        records[len(order.scores) - 1].update(
            spammers=order.spammers, benched=order.benched, certificate=order.certificate
        )
        write_json(records)
        return
    rows = [(*score[:-1], f"{score.accuracy:.1%}") for score in scores]
    write_text("\n" + table(["project", "method", "answers", "verifications", "accuracy"], rows))
    write_text("\nA concept's accuracy is the share of its features that are set right.")
    write_text(_describe_order(order))
    notice("\nNext, try your own answers: crowdd report answers.csv -o report.html")


def _describe_order(order: "Outcome") -> str:
    lines = [
        f"\nThe crowd is simulated. Workers {', '.join(order.spammers)} only guess, which crowdd "
        f"was not told. It benched {'these:' if order.benched else 'no one.'}"
    ]
    lines += [f"  Worker {each.worker}: {each.evidence}" for each in order.benched]
    if order.certificate is None:
        return "\n".join([*lines, "\nThe photos' labels were not certified."])
    rows = describe_certificate(order.certificate)
    return "\n".join([*lines, "\nThe certificate for the photos:", table([], rows)])


@contextmanager
def _scratch_redis() -> Iterator[str]:
    from crowdd.store import embedded

    if embedded.server_program():
        with (
            tempfile.TemporaryDirectory(prefix="crowdd-") as folder,
            closing(embedded.EmbeddedRedis(Path(folder))) as server,
        ):
            yield server.url
        return
    from fakeredis import TcpFakeServer

    notice(
        "There is no redis-server or valkey-server on PATH, so this demo runs on fakeredis. "
        f"For real projects, {embedded.HOW_TO_INSTALL}."
    )
    with TcpFakeServer(("127.0.0.1", 0)) as fake:
        fake.daemon_threads = True
        threading.Thread(target=fake.serve_forever, daemon=True).start()
        try:
            yield f"redis://127.0.0.1:{fake.server_address[1]}"
        finally:
            fake.shutdown()


@contextmanager
def _daemon(url: str) -> Iterator[None]:
    serve = [sys.executable, "-P", "-m", "crowdd", "serve", "--log-level", "error"]
    with subprocess.Popen(serve, env={**os.environ, "CROWDD_REDIS_URL": url}) as process:
        try:
            yield
        finally:
            process.terminate()

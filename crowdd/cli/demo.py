"""crowdd demo"""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from crowdd import extras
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
@click.option("--web", is_flag=True, help="Watch it in the console, until Ctrl-C.")
def command(seed: int, as_json: bool, redis_url: str | None, web: bool = False) -> None:
    """Watch the real daemon work with a simulated crowd.

    It orders labels of a given accuracy from a crowd with spammers, and learns a concept. It
    compares both with majority vote on the same crowd, shows who was benched and the
    certificate, and leaves nothing behind.
    """
    from crowdd.simulation import demo

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped
    if web:
        if as_json or redis_url:
            raise click.UsageError("--web goes with neither --json nor --redis")
        _show_in_console(seed)
        return
    parts = {
        f"Ordering {demo.PHOTOS} photos labeled at least {demo.TARGET:.0%} right, from "
        f"{demo.WORKERS} simulated workers and a simulated expert": demo.labeling_demo,
        f"Learning a recipe of {len(demo.RECIPE)} features from {demo.EXPERTS} simulated experts": (
            demo.concept_demo
        ),
    }
    outcomes = []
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


def _show_in_console(seed: int) -> None:
    extras.require("litestar", "web", "`crowdd demo --web`")
    from crowdd.simulation import web_demo
    from crowdd.web.server import running

    with (
        suppress(KeyboardInterrupt),
        _scratch_redis() as url,
        client_for(url) as client,
        _daemon(url),
        running(url) as server,
    ):
        projects = web_demo.create_projects(client, seed)
        expert = partial(_call_as_expert, server.url, server.token("expert"))
        notice(
            "The crowds are simulated. `birds` and `tiramisu` run by themselves, and `reviews` "
            "waits for you to be its expert.\nIf no browser opens, use this link. It signs you in "
            "once; after that, use the token below it. Ctrl-C ends the demo and keeps nothing."
        )
        write_text(f"{server.sign_in_link()}\n{server.token()}")
        sys.stdout.flush()
        # A browser that was not running yet may keep its caller waiting until it is closed.
        link = server.sign_in_link()
        threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        while True:
            web_demo.tick(projects, expert)
            time.sleep(web_demo.TICK_SECONDS)


def _call_as_expert(url: str, token: str, project: str, route: str, body: Mapping[str, Any]) -> Any:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    # Unlike urllib, this sends nothing through a proxy that the environment names.
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        path = f"/v1/projects/{project}/expert/{route}"
        connection.request("POST", path, json.dumps(body), headers)
        response = connection.getresponse()
        reply = json.loads(response.read() or "null")
    if response.status >= 400:
        raise StoreError(reply["message"])
    return reply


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

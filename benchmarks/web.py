"""What `crowdd web` costs, beside the same work without it. Linux only.

python -m benchmarks.web [--answers 1000000] [--rounds 3]
"""

import argparse
import contextlib
import gc
import http.client
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.daemon import (
    LABELS,
    LIST_LENGTH,
    Bench,
    in_lists,
    simulated_answers,
    wait_for_cursor,
)
from crowdd.cli.terminal import table
from crowdd.registry import installed
from crowdd.store import tokens
from crowdd.store.connection import Server
from crowdd.store.keys import Keys
from crowdd.store.log import ProjectLog
from crowdd.web.copies import size_of
from tests.servers import RedisProcess, free_port, wait_until

NAME, KEYS = "bench", Keys("bench")
CONSOLES, PAGES, LIVE_RATE = 10, 200, 500
Row = tuple[str, str, str, str]


class Web:
    """`crowdd web` in a process of its own."""

    def __init__(self, url: str) -> None:
        self.port, self.server = free_port(), Server(url)
        command = [sys.executable, "-m", "crowdd", "web", "--redis", url, "--port", str(self.port)]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(self._answers)

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()

    def connect(self) -> Callable[..., bytes]:
        """A function that calls a route of the project, with a connection and token of its own."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        headers = {"Authorization": f"Bearer {tokens.create(self.server, 'platform')}"}

        def call(path: str, body: bytes | None = None, name: str = NAME) -> bytes:
            connection.request(
                "POST" if body else "GET", f"/v1/projects/{name}{path}", body, headers
            )
            reply = connection.getresponse()
            content = reply.read()
            assert reply.status == 200, content
            return content

        return call

    def resident_bytes(self) -> int:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def is_idle(self) -> bool:
        before = self.cpu_seconds()
        time.sleep(0.5)
        return self.cpu_seconds() - before < 0.02

    def _answers(self) -> bool:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            try:
                connection.request("GET", "/health")
                return connection.getresponse().status == 200
            except OSError:
                return False


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def start_afresh(bench: Bench) -> None:
    if NAME in bench.client.projects():
        bench.client.delete(NAME)
    bench.client.create(NAME, {"labels": LABELS})
    bench.client.send(NAME, {"type": "task.add", "task": "task-0"})
    wait_until(lambda: not bench.client.status(NAME).lag)


def ingest(bench: Bench, lists: list[Any], send: Callable[[Any], object]) -> tuple[float, float]:
    """Seconds until the daemon has the lists, sent one by one, and until Redis has them."""
    start_afresh(bench)
    started = time.perf_counter()
    for each in lists:
        send(each)
    sent = time.perf_counter() - started
    last = bench.raw.xinfo_stream(KEYS.input)["last-generated-id"]
    wait_for_cursor(partial(bench.raw.hget, KEYS.meta, "cursor"), last)
    return time.perf_counter() - started, sent


def event_rows(bench: Bench, web: Web, lists: list[bytes], rounds: int) -> list[Row]:
    """In each pair, both senders start from the same thing and wait for each list's reply."""
    post, answers = partial(web.connect(), "/events"), len(lists) * LIST_LENGTH
    dicts = list(map(json.loads, lists))
    gc.freeze()  # Collections would otherwise go through all of those again and again.

    def add(payload: bytes) -> None:
        bench.raw.xadd(KEYS.input, {"json": payload})

    def post_dicts(events: list[Any]) -> None:
        post(json.dumps(events).encode())

    pairs = {
        "dicts: HTTP, against Client.send": (dicts, post_dicts, partial(bench.client.send, NAME)),
        "dicts: HTTP, against XADD": (
            dicts,
            post_dicts,
            lambda events: add(json.dumps(events).encode()),
        ),
        "ready JSON: HTTP, against XADD": (lists, post, add),
    }
    rows = []
    for title, (given, by_http, straight) in pairs.items():
        turns = [
            (*ingest(bench, given, by_http), *ingest(bench, given, straight)) for _ in range(rounds)
        ]
        http_done, http_sent, done, sent = zip(*turns, strict=True)
        rows += [
            rates(f"Answers a second from {title}", answers, http_done, done),
            rates("  until Redis has them, not waiting for the daemon", answers, http_sent, sent),
        ]
    before = web.cpu_seconds()
    ingest(bench, lists, post)
    cpu = (web.cpu_seconds() - before) / len(lists)
    return [*rows, ("The server's CPU time for a list", f"{cpu * 1e3:.2f} ms", "", "")]


def rates(title: str, answers: int, own: Sequence[float], beside: Sequence[float]) -> Row:
    ratios = sorted(other / each for each, other in zip(own, beside, strict=True))
    spread = f"{median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return title, f"{answers / median(own):,.0f}", f"{answers / median(beside):,.0f}", spread


@contextlib.contextmanager
def repeating(steps: list[Callable[[], object]], seconds: float) -> Iterator[None]:
    """Each step is taken once in so many seconds, in a thread of its own, during the block."""
    stop, errors = threading.Event(), []

    def repeat(step: Callable[[], object], delay: float) -> None:
        try:
            while not stop.wait(delay):
                delay = max(seconds - timed(step), 0)
        except Exception as error:
            errors.append(error)

    threads = [
        threading.Thread(target=repeat, args=(step, seconds * place / len(steps)))
        for place, step in enumerate(steps)
    ]
    for thread in threads:
        thread.start()
    yield
    stop.set()
    for thread in threads:
        thread.join()
    assert not errors, errors


def with_consoles(bench: Bench, web: Web, lists: list[bytes], count: int) -> float:
    """Seconds for a backlog, while each console asks for the overview and a page every second."""

    def look(call: Callable[..., bytes], page: str) -> None:
        call("/overview")
        call(page)

    start_afresh(bench)
    pages = ["/tasks?sort=confidence", "/workers?sort=accuracy"]
    with repeating([partial(look, web.connect(), pages[n % 2]) for n in range(count)], 1.0):
        return bench.backlog({NAME: lists})


def page_rows(bench: Bench, web: Web, answers: int) -> list[Row]:
    call, rng = web.connect(), random.Random(0)
    loads = [timed(lambda: ProjectLog(web.server, NAME).load(installed())) for _ in range(3)]
    load, tasks = median(loads), bench.client.status(NAME).tasks
    filters = ["", "&status=decided", "&label=b", "&max_confidence=0.9"]
    sorts = ["arrival", "task", "confidence", "answers"]
    paths = {
        "A page of tasks": lambda: (
            f"/tasks?offset={rng.randrange(tasks // 20)}&sort={rng.choice(sorts)}"
            + rng.choice(filters)
        ),
        "A page of workers": lambda: f"/workers?offset={rng.randrange(900)}&sort=accuracy",
        "A new search of the tasks": lambda: f"/tasks?search=k-{rng.randrange(tasks)}",
    }

    def row(title: str, seconds: float) -> Row:
        return title, f"{seconds * 1e3:,.1f} ms", f"{load * 1e3:,.0f} ms", f"{seconds / load:.3f}"

    def measure(title: str, path: Callable[[], str], pause: float = 0.01) -> list[Row]:
        times = []
        for _ in range(PAGES):
            times.append(timed(partial(call, path())))
            time.sleep(pause)
        slow = float(np.quantile(times, 0.95))
        return [row(f"{title}, against loading", median(times)), row("  95th percentile", slow)]

    call("/workers", name="probe")  # This loads the libraries, which are no part of a copy.
    before = web.resident_bytes()
    rows = [row("The first page, which loads the project", timed(partial(call, "/tasks")))]
    call("/workers?fresh=true")
    call("/tasks?fresh=true")
    rows += [each for title, path in paths.items() for each in measure(title, path)]
    live = iter(in_lists(simulated_answers(200 * LIVE_RATE, answers)))
    with repeating([lambda: bench.raw.xadd(KEYS.input, {"json": next(live)})], 100 / LIVE_RATE):
        for title in list(paths)[:2]:
            # The pause spreads the requests over times with and without a refresh.
            rows += measure(f"{title} while answers come", paths[title], pause=0.1)
    held = (web.resident_bytes() - before) / 2**20
    counted = size_of(ProjectLog(web.server, NAME).load(installed()).ledger) / 2**20
    memory = f"{held:,.0f} MiB", f"{counted:,.0f} MiB", f"{held / counted:.2f}"
    return [*rows, ("Memory for the copy, against what the bound counts", *memory)]


def console_rows(bench: Bench, web: Web, lists: list[bytes], rounds: int) -> list[Row]:
    web.connect()("/workers", name="probe")  # This loads the libraries, once for a server's life.
    watched, alone, shares = [], [], []
    for _ in range(rounds):
        started, before = time.perf_counter(), web.cpu_seconds()
        watched.append(with_consoles(bench, web, lists, CONSOLES))
        shares.append((web.cpu_seconds() - before) / (time.perf_counter() - started))
        wait_until(web.is_idle)  # A last refresh must not slow the side without consoles.
        alone.append(with_consoles(bench, web, lists, 0))
    title = f"Answers a second with {CONSOLES} consoles, against none"
    return [
        rates(title, len(lists) * LIST_LENGTH, watched, alone),
        ("  the server's share of a core meanwhile", f"{median(shares):.2f}", "", ""),
    ]


def measure_all(bench: Bench, answers: int, rounds: int) -> list[Row]:
    lists = in_lists(simulated_answers(answers))
    with bench.daemon():
        with contextlib.closing(Web(bench.redis.url)) as web:
            rows = event_rows(bench, web, lists, rounds) + console_rows(bench, web, lists, rounds)
        bench.client.configure(NAME, {"max_answers": 5})  # This lets it finish.
        wait_until(lambda: bench.client.status(NAME).finished, 120)
        time.sleep(3)  # The daemon writes its snapshot.
        with contextlib.closing(Web(bench.redis.url)) as web:
            return rows + page_rows(bench, web, answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, RedisProcess(Path(folder, "redis")) as redis:
        rows = measure_all(Bench(redis, Path(folder)), options.answers, options.rounds)
    print(table(["measure", "web", "beside", "ratio"], rows))


if __name__ == "__main__":
    main()

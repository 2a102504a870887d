"""The daemon's speed and memory, beside a bare loop on the same Redis. Linux only.

python -m benchmarks.daemon [--answers 1000000]
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import bare_loop
from crowdd import Client
from crowdd.cli.terminal import table
from tests.servers import Daemon, RedisProcess, wait_until

LABELS = ["a", "b", "c", "d"]
WORKERS, ANSWERS_PER_TASK = 1_000, 5
LIVE_RATE, READY_EVERY = 500, 10


def simulated_answers(count: int, first_task: int = 0, workers: int = WORKERS) -> list[bytes]:
    """Each with an id, and shuffled within stretches of 5,000. Task n's truth is label n mod 4."""
    rng = np.random.default_rng(first_task)
    task = np.arange(count) // ANSWERS_PER_TASK
    start = rng.integers(workers, size=task[-1] + 1)
    worker = (start[task] + np.arange(count) % ANSWERS_PER_TASK) % workers
    knows = rng.random(count) < np.random.default_rng(0).uniform(0.3, 0.9, workers)[worker]
    label = np.where(knows, task % len(LABELS), rng.integers(len(LABELS), size=count))
    order = np.argsort(np.arange(count) // 5_000 + rng.random(count))
    template = '{"type":"answer","id":"a-%d-%d","task":"task-%d","worker":"w%d","label":"%s"}'
    rows = zip(
        (task[order] + first_task).tolist(),
        worker[order].tolist(),
        label[order].tolist(),
        strict=True,
    )
    return [(template % (t, w, t, w, LABELS[each])).encode() for t, w, each in rows]


def wait_for_cursor(cursor: Callable[[], bytes], entry: bytes, seconds: float = 900.0) -> None:
    """Wait until a reader is at an entry or past it, since a daemon may add entries of its own."""

    def position(entry_id: bytes) -> list[int]:
        return [int(part) for part in entry_id.split(b"-")]

    deadline = time.monotonic() + seconds
    while position(cursor()) < position(entry):
        if time.monotonic() > deadline:
            raise TimeoutError(f"entry {entry.decode()} was not reached in {seconds:g} s")
        time.sleep(0.005)


class Bench:
    def __init__(self, redis: RedisProcess, folder: Path) -> None:
        self.redis, self.raw, self.folder = redis, redis.client, folder
        self.client = Client(redis.url)

    def add(self, key: str, payloads: list[bytes]) -> bytes:
        for start in range(0, len(payloads), 10_000):
            pipeline = self.raw.pipeline(transaction=False)
            for payload in payloads[start : start + 10_000]:
                pipeline.execute_command("XADD", key, "*", "json", payload)
            last: bytes = pipeline.execute()[-1]
        return last

    def backlog(self, streams: dict[str, list[bytes]]) -> float:
        """Seconds for a warm daemon to work off these entries, which arrive at one instant."""
        for name, payloads in streams.items():
            self.add(f"staged:{name}", payloads)
        waiting = {name: self.raw.xrevrange(f"staged:{name}", count=1)[0][0] for name in streams}
        release = self.raw.pipeline(transaction=True)
        for name in streams:
            release.rename(f"staged:{name}", f"crowdd:{{{name}}}:in")
        release.execute()
        started = time.perf_counter()
        for name, last in waiting.items():
            wait_for_cursor(partial(self.raw.hget, f"crowdd:{{{name}}}:meta", "cursor"), last)
        return time.perf_counter() - started

    def latency(self, key: str, output: str, payloads: list[bytes]) -> float:
        """The 99th percentile from worker.ready to query, in seconds, under live answers."""
        delays, started = [], time.perf_counter()
        for number, payload in enumerate(payloads):
            time.sleep(max(0.0, started + number / LIVE_RATE - time.perf_counter()))
            self.raw.xadd(key, {"json": payload})
            if number % READY_EVERY == 0:
                last = self.raw.xrevrange(output, count=1)
                cursor, asked = last[0][0] if last else "0-0", time.perf_counter()
                self.raw.xadd(
                    key, {"json": f'{{"type":"worker.ready","worker":"w{number % 997}"}}'}
                )
                while True:
                    entries = self.raw.xread({output: cursor}, block=10_000)[0][1]
                    cursor = entries[-1][0]
                    if any(b'"query"' in fields[b"json"] for _, fields in entries):
                        break
                delays.append(time.perf_counter() - asked)
        return float(np.quantile(delays, 0.99))

    @contextlib.contextmanager
    def daemon(self) -> Iterator[Daemon]:
        with Daemon(self.redis.url, self.folder / "daemon.log") as daemon:
            self.client.create("probe", {"labels": LABELS})
            self.warm()
            yield daemon
        self.raw.flushall()

    def warm(self) -> None:
        self.client.send("probe", [{"type": "answer", "task": "t", "worker": "w", "label": "a"}])
        wait_until(lambda: self.client.status("probe").lag == 0)
        time.sleep(2)


def processes(daemon: Daemon) -> list[int]:
    pid = daemon.process.pid
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def resident_bytes(daemon: Daemon) -> int:
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in processes(daemon))
    return pages * os.sysconf("SC_PAGE_SIZE")


def cpu_seconds(daemon: Daemon) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text().split() for pid in processes(daemon)]
    return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def idle_share(daemon: Daemon) -> float:
    before = cpu_seconds(daemon)
    time.sleep(10)
    return (cpu_seconds(daemon) - before) / 10


def measure_bare(
    bench: Bench, kind: str, answers: list[bytes], live: list[bytes]
) -> tuple[float, float]:
    command = [sys.executable, "-m", "benchmarks.bare_loop", bench.redis.url, kind]
    with subprocess.Popen(command) as process:
        try:
            first = bench.add(bare_loop.INPUT, answers[:1])
            wait_until(lambda: bench.raw.get(bare_loop.CURSOR) == first)
            last = bench.add("staged", answers)
            bench.raw.rename("staged", bare_loop.INPUT)
            started = time.perf_counter()
            wait_for_cursor(partial(bench.raw.get, bare_loop.CURSOR), last)
            seconds = time.perf_counter() - started
            return seconds, bench.latency(bare_loop.INPUT, bare_loop.OUTPUT, live)
        finally:
            process.kill()
            bench.raw.flushall()


def measure_large(bench: Bench, answers: list[bytes], live: list[bytes]) -> dict[str, float]:
    tenth, found = len(answers) // 10, {}
    with bench.daemon() as daemon:
        bench.client.create("large", {"labels": LABELS})
        time.sleep(1)
        empty = resident_bytes(daemon)
        found["ingest"] = bench.backlog({"large": answers})
        found["memory"] = (resident_bytes(daemon) - empty) / len(answers)

        # A truth makes a full refit due, so one runs for as long as the answers flow.
        truth = '{"type":"verification","task":"task-%d","label":"a"}'
        with_truths = [p if n % LIVE_RATE else (truth % n).encode() for n, p in enumerate(live)]
        found["latency"] = bench.latency("crowdd:{large}:in", "crowdd:{large}:out", with_truths)

        for name, stop in (("restart", daemon.stop), ("crash", daemon.kill)):
            stop()
            bench.raw.delete("crowdd:daemons")  # waiting for a dead daemon's turn to end is fixed
            bench.client.send("large", [{"type": "worker.ready", "worker": name}])
            started = time.perf_counter()
            daemon.start()
            wait_until(lambda: bench.client.status("large").lag == 0, 600)
            found[name] = time.perf_counter() - started
            if name == "restart":
                found["late"] = bench.backlog({"large": simulated_answers(tenth, 2 * 10**7)})
    with bench.daemon():
        bench.client.create("small", {"labels": LABELS})
        bench.backlog({"small": answers[:tenth]})
        time.sleep(5)
        found["early"] = bench.backlog({"small": simulated_answers(tenth, 2 * 10**7)})
    return found


def measure_many(bench: Bench, count: int) -> tuple[float, float]:
    names = [f"p{number}" for number in range(1_000)]
    with bench.daemon() as daemon:
        for name in names:
            bench.client.create(name, {"labels": LABELS})
        bench.backlog({name: [b'{"type":"worker.add","worker":"w0"}'] for name in names})
        time.sleep(3)
        idle = idle_share(daemon)
        each = simulated_answers(count // len(names), workers=20)
        return bench.backlog(dict.fromkeys(names, each)), idle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=1_000_000)
    count = parser.parse_args().answers
    answers, live = simulated_answers(count), simulated_answers(20 * LIVE_RATE, 10**7)
    with tempfile.TemporaryDirectory() as folder, RedisProcess(folder) as redis:
        bench = Bench(redis, Path(folder))
        bare = {kind: measure_bare(bench, kind, answers, live) for kind in bare_loop.READERS}
        large = measure_large(bench, answers, live)
        many, idle_many = measure_many(bench, count)
        with bench.daemon() as daemon:
            idle_one = idle_share(daemon)

    def row(measure: str, ours: float, theirs: float, unit: str) -> list[Any]:
        return [measure, f"{ours:,.2f} {unit}", f"{theirs:,.2f} {unit}", ours / theirs]

    ingest, thousands = large["ingest"], count / 1_000
    rows = []
    for kind, (seconds, latency) in bare.items():
        rate, wait = f"answers a second, {kind} bare loop", f"ready to query, p99, {kind} bare loop"
        rows.append(row(rate, thousands / ingest, thousands / seconds, "k"))
        rows.append(row(wait, 1e3 * large["latency"], 1e3 * latency, "ms"))
    rows += [
        row(
            "a tenth more answers: at the full size, at a tenth", large["late"], large["early"], "s"
        ),
        row("answers a second: 1,000 projects, one", thousands / many, thousands / ingest, "k"),
        row("restart after SIGTERM, against ingesting", large["restart"], ingest, "s"),
        row("restart after SIGKILL, against ingesting", large["crash"], ingest, "s"),
        ["memory for each answer", f"{large['memory']:.0f} bytes", "", None],
        ["idle CPU: one project, 1,000", f"{idle_one:.1%}", f"{idle_many:.1%}", None],
    ]
    print(table([f"{count:,} answers", "measured", "beside", "ratio"], rows))


if __name__ == "__main__":
    main()

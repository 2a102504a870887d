"""The daemon's speed and memory, beside a bare loop on the same Redis. Linux only.

python -m benchmarks.daemon [--answers 1000000] [--rounds 3] [--against OTHER_PYTHON]
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import bare_loop
from benchmarks.daemon_comparison import compare, median_and_range
from crowdd import Client
from crowdd.cli.terminal import table
from tests.servers import Daemon, RedisProcess, wait_until

LABELS = ["a", "b", "c", "d"]
WORKERS, ANSWERS_PER_TASK = 1_000, 5
LIVE_RATE, READY_EVERY = 500, 10
LIST_LENGTH = 100
TIDY_SECONDS_PER_PROJECT = 0.03
REPLY = re.compile(rb'"type":"(query|no_work)"')
ADD_ALL = """
local last
for _, payload in ipairs(ARGV) do last = redis.call('XADD', KEYS[1], '*', 'json', payload) end
return last
"""


class Size(NamedTuple):
    answers: int

    @property
    def projects(self) -> int:
        return min(max(self.answers // 1_000, 2), 1_000)

    @property
    def seconds(self) -> int:
        """How long latency is watched. One idle project is watched half as long."""
        return min(max(self.answers // 50_000, 4), 20)

    def live_answers(self) -> list[bytes]:
        return simulated_answers(self.seconds * LIVE_RATE, 10**7)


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


def in_lists(payloads: list[bytes]) -> list[bytes]:
    starts = range(0, len(payloads), LIST_LENGTH)
    return [b"[%s]" % b",".join(payloads[start : start + LIST_LENGTH]) for start in starts]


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
        for start in range(0, len(payloads), 2_000):
            last: bytes = self.raw.eval(ADD_ALL, 1, key, *payloads[start : start + 2_000])
        return last

    def backlog(self, streams: dict[str, list[bytes]]) -> float:
        """Seconds for a warm daemon to work off these entries, which arrive at one instant."""
        for name, payloads in streams.items():
            # A stream without the last entry read would be reported as trimmed by someone else.
            self.raw.copy(f"crowdd:{{{name}}}:in", f"staged:{name}")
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
                    if any(REPLY.search(fields[b"json"]) for _, fields in entries):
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
    """The scheduler counts nanoseconds. Clock ticks are too coarse for a daemon that is idle."""
    threads = [path for pid in processes(daemon) for path in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def idle_share(daemon: Daemon, seconds: float) -> float:
    before = cpu_seconds(daemon)
    time.sleep(seconds)
    return (cpu_seconds(daemon) - before) / seconds


def measure_bare(bench: Bench, kind: str, size: Size) -> dict[str, float]:
    answers = simulated_answers(size.answers)
    if kind == "lists":
        answers = in_lists(answers)
    command = [sys.executable, "-m", "benchmarks.bare_loop", bench.redis.url, kind]
    with subprocess.Popen(command) as process:
        try:
            first = bench.add(bare_loop.INPUT, answers[:1])
            wait_until(lambda: bench.raw.get(bare_loop.CURSOR) == first)
            last = bench.add("staged", answers)
            bench.raw.rename("staged", bare_loop.INPUT)
            started = time.perf_counter()
            wait_for_cursor(partial(bench.raw.get, bare_loop.CURSOR), last)
            found = {"ingest": time.perf_counter() - started}
            if kind != "lists":
                live = size.live_answers()
                found["latency"] = bench.latency(bare_loop.INPUT, bare_loop.OUTPUT, live)
            return found
        finally:
            process.kill()
            bench.raw.flushall()


def measure_large(bench: Bench, size: Size) -> dict[str, float]:
    answers, live = simulated_answers(size.answers), size.live_answers()
    tenth, found = len(answers) // 10, {}
    with bench.daemon() as daemon:
        bench.client.create("large", {"labels": LABELS})
        time.sleep(1)
        empty = resident_bytes(daemon)
        found["ingest"] = bench.backlog({"large": answers})
        time.sleep(0.1)  # The last batch is let go of after its commit.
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
    return found


def measure_lists(bench: Bench, size: Size) -> dict[str, float]:
    with bench.daemon():
        bench.client.create("lists", {"labels": LABELS})
        time.sleep(1)
        return {"lists": bench.backlog({"lists": in_lists(simulated_answers(size.answers))})}


def measure_small(bench: Bench, size: Size) -> dict[str, float]:
    tenth = size.answers // 10
    with bench.daemon():
        bench.client.create("small", {"labels": LABELS})
        bench.backlog({"small": simulated_answers(size.answers)[:tenth]})
        time.sleep(size.seconds / 4)
        return {"early": bench.backlog({"small": simulated_answers(tenth, 2 * 10**7)})}


def measure_many(bench: Bench, size: Size) -> dict[str, float]:
    names = [f"p{number}" for number in range(size.projects)]
    with bench.daemon() as daemon:
        for name in names:
            bench.client.create(name, {"labels": LABELS})
        bench.backlog({name: [b'{"type":"worker.add","worker":"w0"}'] for name in names})
        time.sleep(3)
        # Idle projects are all trimmed at once, so the watch lasts from one such burst to the next.
        idle = idle_share(daemon, max(TIDY_SECONDS_PER_PROJECT * len(names), 2))
        each = simulated_answers(size.answers // len(names), workers=20)
        return {"many": bench.backlog(dict.fromkeys(names, each)), "idle_many": idle}


def measure_idle(bench: Bench, size: Size) -> dict[str, float]:
    with bench.daemon() as daemon:
        return {"idle_one": idle_share(daemon, size.seconds / 2)}


PARTS = {
    "large": measure_large,
    "lists": measure_lists,
    "small": measure_small,
    "many": measure_many,
    "idle": measure_idle,
}


@contextlib.contextmanager
def new_bench() -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder, RedisProcess(folder) as redis:
        yield Bench(redis, Path(folder))


def measure_round(size: Size) -> dict[str, float]:
    with new_bench() as bench:
        found = {
            f"{kind} {key}": value
            for kind in bare_loop.READERS
            for key, value in measure_bare(bench, kind, size).items()
        }
        for part in PARTS.values():
            found |= part(bench, size)
    print(json.dumps(found), file=sys.stderr)
    return found


def beside_bare_loops(size: Size, n_rounds: int) -> str:
    """Each ratio is taken within a round, since a machine's speed drifts."""
    rounds = [measure_round(size) for _ in range(n_rounds)]
    found = {key: np.array([each[key] for each in rounds]) for key in rounds[0]}

    def row(measure: str, ours: Any, theirs: Any, unit: str) -> list[str]:
        sides = [f"{np.median(side):,.2f} {unit}" for side in (ours, theirs)]
        return [measure, *sides, median_and_range((ours / theirs).tolist())]

    def rates(measure: str, ours: str, theirs: str) -> list[str]:
        thousands = (size.answers / 1_000 / found[side] for side in (ours, theirs))
        return row(f"answers a second, {measure}", next(thousands), next(thousands), "k")

    rows, many, ingest = [], f"{size.projects:,}", found["ingest"]
    for kind in ("plain", "tuned"):
        waits = 1e3 * found["latency"], 1e3 * found[f"{kind} latency"]
        rows.append(rates(f"{kind} bare loop", "ingest", f"{kind} ingest"))
        rows.append(row(f"ready to query, p99, {kind} bare loop", *waits, "ms"))
    idle = [f"{np.median(found[key]):.1%}" for key in ("idle_one", "idle_many")]
    rows += [
        rates(f"in lists of {LIST_LENGTH}", "lists", "lists ingest"),
        row(
            "a tenth more answers: at the full size, at a tenth", found["late"], found["early"], "s"
        ),
        rates(f"{many} projects against one", "many", "ingest"),
        row("restart after SIGTERM, against ingesting", found["restart"], ingest, "s"),
        row("restart after SIGKILL, against ingesting", found["crash"], ingest, "s"),
        ["memory for each answer", f"{np.median(found['memory']):.0f} bytes", "", ""],
        [f"idle CPU: one project, {many}", *idle, ""],
    ]
    return table([f"{size.answers:,} answers", "measured", "beside", "ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--answers", type=int, default=1_000_000, help="fewer also mean fewer projects and seconds"
    )
    parser.add_argument("--against", metavar="PYTHON", help="compare with the crowdd that it has")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--part", choices=PARTS, help="measure only this, and print JSON")
    options = parser.parse_args()
    if options.answers < 1_000 or options.rounds < 1:
        parser.error("give at least 1,000 answers and one round")
    size = Size(options.answers)
    if options.part:
        with new_bench() as bench:
            print(json.dumps(PARTS[options.part](bench, size)))
    elif options.against:
        print(compare(options.against, list(PARTS), size.answers, options.rounds))
    else:
        print(beside_bare_loops(size, options.rounds))


if __name__ == "__main__":
    main()

"""The daemon's memory and latency with and without features on its tasks. Linux only.

python -m benchmarks.content_daemon [--tasks 100000] [--width 384] [--rounds 1]
"""

import argparse
import contextlib
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.daemon import LABELS, LIVE_RATE, Bench, cpu_seconds, new_bench, simulated_answers
from crowdd.cli.terminal import table
from tests.servers import wait_until

TASKS_PER_ENTRY = 100
LIVE_SECONDS = 20
# These workers are 70% right, so they bear out no more than about 85% for the content's labels.
CONFIDENCE = 0.75
SIGNAL = 2.5  # It is added to one feature for each label, which then tells nine tasks in ten.


def additions(tasks: int, width: int) -> Iterator[bytes]:
    """Task n's truth is label n mod 4, as in the simulated answers."""
    rng = np.random.default_rng(0)
    for start in range(0, tasks, TASKS_PER_ENTRY):
        numbers = np.arange(start, min(start + TASKS_PER_ENTRY, tasks))
        events = [{"type": "task.add", "task": f"task-{number}"} for number in numbers]
        if width:
            features = rng.normal(size=(len(numbers), width))
            features[np.arange(len(numbers)), numbers % len(LABELS)] += SIGNAL
            for event, row in zip(events, features.round(5).tolist(), strict=True):
                event["features"] = row
        yield msgspec.json.encode(events)


def memory_of(pid: int) -> int:
    """Of a process and all below it. Pages that a fork shares count once."""
    with contextlib.suppress(OSError, StopIteration):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        own = next(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own + sum(memory_of(int(child)) for child in children)
    return 0


@contextlib.contextmanager
def peak_memory(pid: int) -> Iterator[list[int]]:
    peak, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(0.25):
            peak[0] = max(peak[0], memory_of(pid))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()


def measure(bench: Bench, tasks: int, width: int) -> dict[str, float]:
    found = {}
    with bench.daemon() as daemon:
        # A benched worker would get no query to time.
        settings = {"labels": LABELS, "confidence": CONFIDENCE, "screening": False}
        bench.client.create("large", settings)
        with peak_memory(daemon.process.pid) as peak:
            started = time.perf_counter()
            for payload in additions(tasks, width):
                bench.add("crowdd:{large}:in", [payload])
            bench.add("crowdd:{large}:in", simulated_answers(tasks))
            wait_until(lambda: bench.client.status("large").lag == 0, 900)
            found["sending and taking in, s"] = time.perf_counter() - started

            # A truth makes a full refit due, so one runs for as long as the answers flow.
            truth = b'{"type":"verification","task":"task-%d","label":"a"}'
            live = simulated_answers(LIVE_SECONDS * LIVE_RATE, tasks // 2 // 4 * 4)
            live = [payload if n % LIVE_RATE else truth % n for n, payload in enumerate(live)]
            busy = cpu_seconds(daemon)
            latency = bench.latency("crowdd:{large}:in", "crowdd:{large}:out", live)
            found["ready to query, p99, ms"] = 1e3 * latency
            found["CPU meanwhile, without forks, s"] = cpu_seconds(daemon) - busy

            # The memory of a whole refit must be in the peak, and so must its adoption.
            if width:
                answered = tasks // 5 + len(live) // 5
                wait_until(lambda: bench.client.status("large").decided > 1.2 * answered, 300)
        found["daemon's peak memory, MB"] = peak[0] / 1e6
        found["Redis at the end, MB"] = bench.raw.info("memory")["used_memory"] / 1e6

        daemon.kill()
        bench.raw.delete("crowdd:daemons")
        bench.client.send("large", [{"type": "worker.ready", "worker": "late"}])
        started = time.perf_counter()
        daemon.start()
        wait_until(lambda: bench.client.status("large").lag == 0, 900)
        found["restart after SIGKILL, s"] = time.perf_counter() - started
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--rounds", type=int, default=1, help="the medians are shown")
    options = parser.parse_args()
    with new_bench() as bench:
        rounds = [
            [measure(bench, options.tasks, width) for width in (options.width, 0)]
            for _ in range(options.rounds)
        ]
    rows = []
    for name in rounds[0][0]:
        ours, plain = np.median([[each[name] for each in pair] for pair in rounds], axis=0)
        rows.append([name, f"{ours:,.1f}", f"{plain:,.1f}", ours / plain])
    print(table([f"{options.tasks:,} tasks", f"{options.width} features", "none", "ratio"], rows))


if __name__ == "__main__":
    main()

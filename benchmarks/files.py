"""Time `crowdd aggregate` on a large CSV against the same data as a frame, and against crowd-kit.

    python benchmarks/files.py [--answers 1000000] [--runs 3] [--against PYTHON] [--no-crowd-kit]

Each side is a whole process, from start to the labels written. One with a frame also imports its
library and reads the CSV with it. Needs the benchmarks extra.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from crowdd.files.output import write_table
from crowdd.files.reading import read_table

LABELS = ("bird", "cat", "dog", "fox", "hare")
OVERLAP = 5
ANSWERS_PER_WORKER = 500
PEER = """
import sys
import pandas
from crowdkit.aggregation import DawidSkene

DawidSkene().fit_predict(pandas.read_csv(sys.argv[1])).rename("label").to_csv(sys.argv[2])
"""
FRAME = """
import sys
import {library}
import crowdd

crowdd.aggregate({library}.read_csv(sys.argv[1])).{write}(sys.argv[2])
"""


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    megabytes: float


def simulate(path: Path, answers: int) -> dict[str, str]:
    """Write a crowd's answers in random order, and return the truth."""
    rng = np.random.default_rng(0)
    tasks, workers = answers // OVERLAP, max(answers // ANSWERS_PER_WORKER, OVERLAP)
    truth = rng.integers(len(LABELS), size=tasks)
    task = np.repeat(np.arange(tasks), OVERLAP)
    steps = rng.integers(1, workers // OVERLAP + 1, size=(tasks, OVERLAP))  # no worker twice
    worker = (rng.integers(workers, size=(tasks, 1)) + steps.cumsum(axis=1)).ravel() % workers
    knows = rng.random(len(task)) < rng.beta(4, 2, workers)[worker]
    label = np.where(knows, truth[task], rng.integers(len(LABELS), size=len(task)))
    order = rng.permutation(len(task))
    rows = ((f"task-{task[i]}", f"worker-{worker[i]}", LABELS[label[i]]) for i in order)
    write_table(path, ["task", "worker", "label"], rows)
    return {f"task-{number}": LABELS[each] for number, each in enumerate(truth)}


def measure(command: list[str], folder: str) -> Cost:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    one_thread["POLARS_MAX_THREADS"] = "1"
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=one_thread, cwd=folder, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"this failed: {command}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, kilobytes / 1024)


@click.command(help=__doc__)
@click.option("--answers", type=click.IntRange(100), default=1_000_000)
@click.option("--runs", type=click.IntRange(1), default=3, help="The fastest of them counts.")
@click.option("--against", metavar="PYTHON", help="The Python of another version of crowdd.")
@click.option("--crowd-kit/--no-crowd-kit", default=True, help="It takes most of the time.")
def main(answers: int, runs: int, against: str | None, crowd_kit: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "answers.csv"), Path(folder, "labels.csv")
        truth = simulate(source, answers)
        command = ["-m", "crowdd", "aggregate", str(source), "-o", str(result)]
        scripts = {
            "a pandas frame": FRAME.format(library="pandas", write="to_csv"),
            "a Polars frame": FRAME.format(library="polars", write="write_csv"),
        }
        scripts |= {"pandas and crowd-kit": PEER} if crowd_kit else {}
        sides = {"crowdd aggregate": [sys.executable, *command]}
        sides |= {"the other version": [against, *command]} if against else {}
        for name, script in scripts.items():
            sides[name] = [sys.executable, "-c", script, str(source), str(result)]
        costs: dict[str, list[Cost]] = {name: [] for name in sides}
        accuracy = {}
        for _ in range(runs):  # in turns, so that a busy spell falls on every side
            for name, arguments in sides.items():
                costs[name].append(measure(arguments, folder))
                if name not in accuracy:
                    labels = read_table(result, ["task", "label"])
                    accuracy[name] = sum(truth[t] == label for _, (t, label) in labels) / len(truth)
    click.echo(f"{'':22}{'CPU s':>8}{'ratio':>7}{'wall s':>8}{'peak MB':>9}{'accuracy':>10}")
    base = min(costs["crowdd aggregate"]).cpu_seconds
    for name, (cpu, wall, megabytes) in ((name, min(each)) for name, each in costs.items()):
        click.echo(
            f"{name:22}{cpu:8.2f}{cpu / base:7.2f}{wall:8.1f}{megabytes:9.0f}{accuracy[name]:10.1%}"
        )


if __name__ == "__main__":
    main()

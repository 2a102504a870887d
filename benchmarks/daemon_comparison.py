"""Run the daemon's benchmark on two installations of crowdd in turn, and set them side by side."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from crowdd.cli.terminal import table

# Each has a title and a factor for its unit. In all of them, less is better.
MEASURES = {
    "ingest": ("ingesting, one project (s)", 1),
    "lists": ("ingesting, in lists of 100 (s)", 1),
    "many": ("ingesting, many projects (s)", 1),
    "early": ("a tenth more answers, at a tenth (s)", 1),
    "late": ("a tenth more answers, at the full size (s)", 1),
    "latency": ("ready to query, p99 (ms)", 1e3),
    "restart": ("restart after SIGTERM (s)", 1),
    "crash": ("restart after SIGKILL (s)", 1),
    "memory": ("memory for each answer (bytes)", 1),
    "idle_one": ("idle CPU, one project (%)", 100),
    "idle_many": ("idle CPU, many projects (%)", 100),
}


@contextmanager
def folder_without_crowdd() -> Iterator[Path]:
    """Python looks in its working folder first, so in the clone both would find the same crowdd."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("benchmarks", "tests"):
            Path(folder, name).symlink_to(Path(__file__).resolve().parents[1] / name)
        yield Path(folder)


def output_of(folder: Path, python: str, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [Path(python).absolute() if os.sep in python else python, *arguments]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).strip()


def compare(other_python: str, parts: Sequence[str], answers: int, rounds: int) -> str:
    pythons = {"this": sys.executable, "other": other_python}
    found: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    with folder_without_crowdd() as folder:
        run = partial(output_of, folder)
        where = "import crowdd; print(crowdd.__path__[0])"
        sources = [f"{side}: {run(python, '-c', where)}" for side, python in pythons.items()]
        for number in range(rounds):
            for part in parts:
                # The order alternates, so that a drift in the machine's speed favours neither.
                for side in sorted(pythons, reverse=number % 2 == 1):
                    print(f"round {number + 1} of {rounds}: {part}, {side}", file=sys.stderr)
                    command = ("-m", "benchmarks.daemon", f"--answers={answers}", f"--part={part}")
                    for measure, value in json.loads(run(pythons[side], *command)).items():
                        found[side, measure].append(value * MEASURES[measure][1])
    rows = []
    for measure, (title, _) in MEASURES.items():
        if this := found["this", measure]:
            other = found["other", measure]
            ratio = statistics.median(this) / statistics.median(other)
            rows.append([title, median_and_range(this), median_and_range(other), ratio])
    header = [f"{answers:,} answers; less is better", "this", "other", "this / other"]
    return "\n".join([*sources, table(header, rows)])


def median_and_range(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"

"""Measure the kinds of answer: python -m benchmarks.kinds --data DIR [KIND...]

DIR holds KIND/NAME/answers.jsonl and truth.jsonl. Times are CPU times within this run.
"""

import argparse
import importlib
import math
import time
from pathlib import Path

import numpy as np

from benchmarks.kinds import running
from benchmarks.kinds.scores import calibration_error
from benchmarks.kinds.sets import Benchmark, DataSet, read_sets
from benchmarks.labeling_sets import show

KINDS = ("multi", "rating", "number", "pairwise", "spans", "boxes", "text")


def figure(data: DataSet, benchmark: Benchmark, settings=None) -> float:
    values = running.values_of(running.aggregate(data, settings), benchmark)
    return benchmark.score(data.truth, values)


def plain_figure(data: DataSet, benchmark: Benchmark) -> float:
    return benchmark.best(figure(data, benchmark, each) for each in benchmark.baselines.values())


def cpu_time(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def quality(data: DataSet, benchmark: Benchmark, seeds: int) -> list[float]:
    peers = [benchmark.score(data.truth, peer(data)) for peer in benchmark.peers.values()]
    others = [benchmark.best(peers) if peers else math.nan, data.trial or math.nan]
    return [figure(data, benchmark), plain_figure(data, benchmark), *others]


def calibration(data: DataSet, benchmark: Benchmark, seeds: int) -> list[float]:
    if data.kind == "pairwise":  # An item's truth is a place among the others, not a value.
        return [math.nan] * 5
    confidence, right = running.confidence_and_outcome(running.aggregate(data), data)
    sure = confidence >= 0.9
    right_if_sure = right[sure].mean() if sure.any() else math.nan
    error = calibration_error(confidence, right)
    return [confidence.mean(), right.mean(), error, sure.mean(), right_if_sure]


def replay(data: DataSet, benchmark: Benchmark, seeds: int) -> list[float]:
    goal = plain_figure(data, benchmark)
    shares = [running.replay(data, benchmark, goal, seed) for seed in range(seeds)]
    return [float(np.mean(shares)), min(shares), max(shares)]


def speed(data: DataSet, benchmark: Benchmark, seeds: int) -> list[float]:
    """Each is run twice and the better time counts, so that imports do not."""
    ours = min(cpu_time(running.aggregate, data) for _ in range(2))
    times = [cpu_time(peer, data) for peer in benchmark.peers.values() for _ in range(2)]
    theirs = min(times, default=math.nan)
    return [ours, theirs, ours / theirs, cpu_time(running.aggregate, data.repeated(10)) / ours]


MEASURES = {
    quality: ["crowdd", "Plain", "Best peer", "Trial"],
    calibration: ["Confidence", "Right", "Calibration error", "Share at 0.9", "Right of those"],
    replay: ["Share of the answers", "Least", "Most"],
    speed: ["Seconds", "Fastest peer", "Ratio", "Ten times the answers"],
}


def main() -> None:
    names = [measure.__name__ for measure in MEASURES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--measure", action="append", choices=names)
    parser.add_argument("--set", action="append", help="only the sets of this name")
    parser.add_argument("--seeds", type=int, default=3, help="for the replay")
    arguments = parser.parse_args()
    cases = []
    for kind in arguments.kinds or KINDS:
        benchmark = importlib.import_module(f"benchmarks.kinds.{kind}").BENCHMARK
        for data in read_sets(arguments.data, kind, benchmark.best):
            if data.name in (arguments.set or [data.name]):
                cases.append((f"{kind}/{data.name}, {benchmark.figure}", data, benchmark))
    for measure, header in MEASURES.items():
        if measure.__name__ in (arguments.measure or names):
            rows = {name: measure(*case, arguments.seeds) for name, *case in cases}
            show(measure.__name__.capitalize(), header, rows, digits=3, mean=measure is replay)


if __name__ == "__main__":
    main()

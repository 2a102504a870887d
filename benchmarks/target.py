"""What a target accuracy costs on real sets.

python -m benchmarks.target DATA [checks] [cost] [--seeds N] [--sets A,B]
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.labeling_sets import DataSet, show

SETS = "barzan dog millionaire ms product rte trec web zencrowd_all zencrowd_in zencrowd_us"


def checks(sets: dict[str, DataSet], seeds: int) -> None:
    rows = {}
    for name, data in sets.items():
        rows[name] = []
        for target in (0.9, 0.95):
            runs = [
                data.replay(answer_budget="100%", seed=seed, target_accuracy=target)
                for seed in range(seeds)
            ]
            assert all(run.certified for run in runs)
            rows[name] += [
                np.mean([100 * run.verified / run.scored for run in runs]),
                np.mean([100 * run.accuracy for run in runs]),
            ]
    header = ["90%: checks", "delivered", "95%: checks", "delivered"]
    show("Checks in % of the tasks with a truth, with all answers in hand", header, rows)


def cost(sets: dict[str, DataSet], seeds: int) -> None:
    rows = {}
    for name, data in sets.items():
        if name != "millionaire":
            runs = [data.replay(seed=seed, target_accuracy=0.9) for seed in range(seeds)]
            assert all(run.certified for run in runs)
            spent = [(run.answers_used, 100 * run.verified, run.cost) for run in runs]
            rows[name] = np.mean(spent, axis=0) / runs[0].scored
    show("The whole cost of 90%, a task", ["answers", "checks, %", "cost"], rows, digits=2)


def main() -> None:
    parts = {"checks": checks, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sets", default=SETS.replace(" ", ","))
    arguments = parser.parse_args()
    sets = {name: DataSet(arguments.data / name) for name in arguments.sets.split(",")}
    for part in arguments.parts:
        parts[part](sets, arguments.seeds)


if __name__ == "__main__":
    main()

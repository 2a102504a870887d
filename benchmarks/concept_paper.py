"""The paper's strategies through the engine, against a separate implementation's results.

python benchmarks/concept_paper.py [PRESET ...] [--runs 500] [--jobs 2]

Exits with 1 if any result is more than 3 standard errors below its reference.
"""

import argparse
import math
import sys

from crowdd.simulation.concept import simulate
from crowdd.simulation.concept_presets import PRESETS

SMALL, LARGE = (25, 50, 100), (50, 100, 200, 300)
# Success in %, after each number of queries, under the same protocol.
REFERENCE = {
    "inference": {
        "exact": (50.9, 59.4, 73.4),
        "naive-bayes": (50.4, 58.3, 70.0),
        "monte-carlo": (50.2, 57.9, 70.2),
        "broadcast": (23.8, 30.3, 39.6),
        "dummy": (23.7, 29.7, 39.6),
    },
    "recommenders": {
        "exact, mapsat": (60.3, 73.6, 88.9),
        "exact, most-popular": (37.7, 56.0, 81.3),
        "broadcast": (31.1, 41.4, 56.4),
        "dummy": (30.8, 40.4, 56.3),
    },
    "features": {
        "naive-bayes, random": (3.6, 14.3, 43.5, 71.1),
        "naive-bayes, maxent": (5.2, 18.6, 57.0, 82.7),
        "naive-bayes, minval": (10.3, 31.4, 73.2, 92.4),
    },
    "experts": {
        "naive-bayes, random": (5.4, 8.0, 13.6, 21.1),
        "naive-bayes, greedy": (6.9, 12.2, 26.8, 40.7),
        "naive-bayes, softmax": (7.2, 13.5, 27.5, 40.3),
        "naive-bayes, explore-exploit": (6.8, 14.1, 33.0, 46.9),
    },
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=list(PRESETS))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()

    worst = math.inf
    for name in arguments.presets:
        preset = PRESETS[name]
        points = SMALL if preset.queries == SMALL[-1] else LARGE
        print(f"\n| `{name}` |", *(f"{point} |" for point in points), "Predicted | Lowest z |")
        print("|---" * (len(points) + 3) + "|")
        for label, references in REFERENCE[name].items():
            curve = simulate(preset, preset.compared[label], arguments.runs, jobs=arguments.jobs)
            cells, scores = [], []
            for point, reference in zip(points, references, strict=True):
                success = 100 * curve.success[point]
                error = math.sqrt(reference * (100 - reference) / arguments.runs)
                cells.append(f"{success:.1f} ({reference}) |")
                scores.append((success - reference) / error)
            worst = min(worst, *scores)
            predicted = 100 * curve.predicted[-1]
            print(f"| {label} |", *cells, f"{predicted:.1f} | {min(scores):+.1f} |", flush=True)
    return int(worst < -3)


if __name__ == "__main__":
    sys.exit(main())

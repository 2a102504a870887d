"""What choosing the pairs saves, on simulated crowds: python -m benchmarks.kinds.choosing_pairs

Random pairs get so many comparisons for each item. The share is that with which crowdd's own
choice reaches their mean tau. Both use the default backend, and workers who ask for work in turn.
"""

import argparse

import numpy as np

from benchmarks.labeling_sets import show
from tests.pair_crowds import World, project

COMPARISONS_PER_ITEM = 20
SHARES = np.linspace(0.2, 1, 9)
CASES = {
    "100 items, spread 1": {"items": 100, "spread": 1},
    "100 items, spread 2": {"items": 100, "spread": 2},
    "100 items, spread 4": {"items": 100, "spread": 4},
    "100 items, spread 2, ties, bias, spammers": {
        "items": 100,
        "spread": 2,
        "tie": 0.5,
        "bias": 0.5,
        "spammers": 3,
    },
    "20 items, spread 2": {"items": 20, "spread": 2},
    "400 items, spread 2": {"items": 400, "spread": 2},
}


def taus(case: dict, seed: int) -> tuple[float, list[float], float]:
    """That of random pairs, and those of chosen pairs at each of SHARES, and their confidence."""
    world, total = World(**case, seed=seed), COMPARISONS_PER_ITEM * case["items"]
    at_random = project(answer_budget=0)
    at_random.send(world.history(total), now=0)
    chosen, curve = project(answer_budget=total, confidence=1, screening=False, seed=seed), []

    def score() -> None:
        while len(curve) < len(SHARES) and chosen.summary().spent >= SHARES[len(curve)] * total:
            curve.append(world.tau(chosen.results()))

    world.run(chosen, score, at_once=max(case["items"] // 50, 1))
    return world.tau(at_random.results()), curve, chosen.results().confidence.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4, help="for 100 items; fewer items get more")
    seeds, rows = parser.parse_args().seeds, {}
    for name, case in CASES.items():
        runs = [taus(case, seed) for seed in range(max(seeds * 100 // case["items"], 1))]
        goal, curve = np.mean([run[0] for run in runs]), np.mean([run[1] for run in runs], axis=0)
        share = np.interp(goal, np.maximum.accumulate(curve), SHARES)
        rows[name] = [
            goal,
            curve[-1],
            share,
            np.mean([run[2] for run in runs]),
            (1 + curve[-1]) / 2,
        ]
    header = ["Tau, random", "Tau, chosen", "Share needed", "Confidence", "Pairs in order"]
    show("Choosing pairs", header, rows, digits=3)


if __name__ == "__main__":
    main()

"""How far the concept backends are from exact inference, and what a step of the engine costs.

python benchmarks/concept_inference.py [--runs 100]

Times are CPU times, and are meant to be read as ratios within one run.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crowdd.events import Answer, Query
from crowdd.local import LocalProject
from crowdd.simulation.concept import project_for
from crowdd.simulation.concept_crowd import ExpertCrowd
from crowdd.simulation.concept_presets import PRESETS, Preset, Strategies, strategies

SEVEN = replace(PRESETS["inference"], features=7)
BACKENDS = ("belief-propagation", "monte-carlo", "adaptive", "naive-bayes")
POINTS = (25, 50, 100)


def answered(project: LocalProject, crowd: ExpertCrowd, first: list) -> Iterator[Answer]:
    """Send the first events, then answer one query at each step."""
    outputs = project.send(first, now=0.0)
    while queries := [each for each in outputs if isinstance(each, Query)]:
        answer = crowd.answer(queries[0])
        outputs = project.send([answer], now=0.0)
        yield answer


def distances(runs: int) -> None:
    """Each backend follows, one by one, the answers that exact inference asked for."""
    found = defaultdict(list)
    for run in range(runs):
        settings, crowd = SEVEN.world(0, run)
        exact = project_for(settings, strategies("exact", "minval"))
        others = {
            name: project_for({**settings, "dispatch": "pull"}, {"inference": name})
            for name in BACKENDS
        }
        answers = answered(exact, crowd, crowd.arrivals())
        for count in range(1, POINTS[-1] + 1):
            answer = next(answers)
            truth = exact.engine.beliefs.belief.probabilities
            for name, project in others.items():
                project.send([answer], now=0.0)
                gap = np.abs(project.engine.beliefs.belief.probabilities - truth)
                found[name, count].append(gap.sum(axis=1).mean() / 2)
    print("| Mean total variation from exact |", *(f"{point} |" for point in POINTS))
    print("|---" * (len(POINTS) + 1) + "|")
    for name in BACKENDS:
        print(f"| `{name}` |", *(f"{np.mean(found[name, point]):.4f} |" for point in POINTS))


def stepper(preset: Preset, chosen: Strategies, history: int) -> Iterator[Answer]:
    """A project that has had so many answers to random pairs, and goes on by itself."""
    settings, crowd = preset.world(0, 0)
    features = list(crowd.concept)
    pairs = np.random.default_rng(0).choice(preset.features * preset.experts, history, False)
    first = crowd.arrivals()
    for feature, expert in zip(*np.divmod(pairs, preset.experts), strict=True):
        task, worker = features[feature], crowd.names[expert]
        first.append(Answer(task=task, worker=worker, label=crowd.opinion(task, worker)))
    steps = answered(project_for(settings, chosen), crowd, first)
    next(steps)
    return steps


def step_times() -> None:
    small = PRESETS["features"]
    large = replace(small, features=1_000, experts=10_000)
    pairs = {
        "`exact` over `naive-bayes`, 7 features, 100 experts, 300 answers": [
            stepper(SEVEN, strategies(name, "minval"), 300) for name in ("exact", "naive-bayes")
        ],
        "Default, 1,000 features, 10,000 experts and answers, over 30, 100 and 100": [
            stepper(large, {}, 10_000),
            stepper(small, {}, 100),
        ],
    }
    print("\n| Step of the engine | ms | ms | Ratio |\n|---|---|---|---|")
    for label, pair in pairs.items():
        seconds = np.zeros(2)
        for _ in range(10):  # in turns, so that both meet the same load
            for side, steps in enumerate(pair):
                start = time.process_time()
                for _ in range(10):
                    next(steps)
                seconds[side] += time.process_time() - start
        slow, quick = seconds * 10
        print(f"| {label} | {slow:.2f} | {quick:.2f} | {slow / quick:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    distances(parser.parse_args().runs)
    step_times()

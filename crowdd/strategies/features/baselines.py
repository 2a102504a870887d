"""The concept paper's two baselines, which ask experts at random."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import FeatureSelector, IntArray, Pick, StrategyOptions, View
from crowdd.strategies.experts.askable import askable


def _of_anyone(view: View, tasks: IntArray, rng: np.random.Generator) -> list[Pick]:
    picks = []
    for task in tasks.tolist():
        workers = askable(view, task)
        picks.append(Pick(task, int(workers[rng.integers(len(workers))]) if len(workers) else None))
    return picks


class Broadcast(FeatureSelector):
    """Each feature in turn, asked of a fixed number of random experts: a baseline."""

    name = "broadcast"
    kinds = ("concept",)

    class Options(StrategyOptions, frozen=True):
        experts: Annotated[int, Meta(ge=1, le=10**9)] = 5

    def select(
        self, view: View, tasks: IntArray, count: int, rng: np.random.Generator
    ) -> list[Pick]:
        asked = view.evidence.answers_per_task[tasks] + view.in_flight[tasks]
        in_turn = np.lexsort((tasks, asked // self.options.experts))
        return _of_anyone(view, tasks[in_turn[:count]], rng)


class Dummy(FeatureSelector):
    """Random features, asked of random experts: a baseline."""

    name = "dummy"
    kinds = ("concept",)

    def select(
        self, view: View, tasks: IntArray, count: int, rng: np.random.Generator
    ) -> list[Pick]:
        return _of_anyone(view, rng.permutation(tasks)[:count], rng)

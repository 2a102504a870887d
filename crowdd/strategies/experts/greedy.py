"""Ask whoever seems best."""

import numpy as np

from crowdd.plugin import ExpertSelector, IntArray, Pick, View, best_first


class Greedy(ExpertSelector):
    """The worker of highest quality."""

    name = "greedy"
    kinds = ("labeling", "concept", "values")

    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        return int(best_first(workers, view.belief.worker_quality[workers], 1, rng)[0])


class Advised(Greedy):
    """The worker whom the feature selector advises, or else the one of highest quality."""

    name = "advised"

    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        if pick.worker is not None and pick.worker in workers:
            return pick.worker
        return super().select(view, pick, workers, rng)

"""Ask anyone."""

import numpy as np

from crowdd.plugin import ExpertSelector, IntArray, Pick, View


class RandomExpert(ExpertSelector):
    """A worker drawn at random: a baseline."""

    name = "random"
    kinds = ("labeling", "concept", "values")

    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        return int(workers[rng.integers(len(workers))])

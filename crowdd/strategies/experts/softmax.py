"""Ask good workers more often, but not always."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import ExpertSelector, FloatArray, IntArray, Pick, StrategyOptions, View

Temperature = Annotated[float, Meta(ge=1e-6, le=1e6)]


def boltzmann_draw(
    workers: IntArray, quality: FloatArray, temperature: float, rng: np.random.Generator
) -> int:
    """One of workers, with a chance in proportion to exp(quality / temperature)."""
    return int(workers[(quality[workers] / temperature + rng.gumbel(size=len(workers))).argmax()])


class Softmax(ExpertSelector):
    """A worker drawn from a Boltzmann distribution over quality."""

    name = "softmax"
    kinds = ("labeling", "concept", "values")

    class Options(StrategyOptions, frozen=True):
        temperature: Temperature = 0.02

    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        return boltzmann_draw(workers, view.belief.worker_quality, self.options.temperature, rng)

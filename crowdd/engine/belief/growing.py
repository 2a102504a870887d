"""A belief that has room for the tasks and workers that come between fits."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.arrays import read_only
from crowdd.plugin import Belief


class GrowingBelief:
    """belief is a read-only view of the first rows of probabilities, which may be written."""

    def __init__(self, belief: Belief) -> None:
        self.probabilities, self._quality = belief.probabilities, belief.worker_quality
        self.belief = Belief(
            read_only(belief.probabilities),
            read_only(belief.worker_quality),
            belief.newcomer_quality,
            {name: read_only(array) for name, array in belief.arrays.items()},
        )

    def grow(self, n_tasks: int, n_workers: int) -> None:
        belief = self.belief
        if len(belief.probabilities) == n_tasks and len(belief.worker_quality) == n_workers:
            return
        even, newcomer = 1 / self.probabilities.shape[1], belief.newcomer_quality
        self.probabilities = _padded(self.probabilities, len(belief.probabilities), n_tasks, even)
        self._quality = _padded(self._quality, len(belief.worker_quality), n_workers, newcomer)
        self.belief = replace(
            belief,
            probabilities=read_only(self.probabilities[:n_tasks]),
            worker_quality=read_only(self._quality[:n_workers]),
        )


def _padded(array: NDArray[Any], used: int, rows: int, fill: float) -> NDArray[Any]:
    """The room to spare is not written, so it takes no memory until it is used."""
    if rows > len(array):
        held, array = array[:used], np.empty((rows + rows // 4, *array.shape[1:]))
        array[:used] = held
    if rows > used:
        array[used:rows] = fill
    return array

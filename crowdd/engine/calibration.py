"""Correct a model's confidence by how it fared on tasks drawn at random."""

from dataclasses import dataclass

import numpy as np

from crowdd.plugin import FloatArray, IntArray

_SHARPNESS = np.exp(np.linspace(-2.5, 1.5, 41))
_LOG_SHARPNESS_SPREAD = 0.5


@dataclass(frozen=True)
class Calibration:
    """Raises probabilities to a power, which never changes the order of a task's labels."""

    sharpness: float

    def apply(self, probabilities: FloatArray) -> FloatArray:
        """A new (tasks, labels) array."""
        odds = np.maximum(probabilities, 1e-12) ** self.sharpness
        calibrated: FloatArray = odds / odds.sum(axis=1, keepdims=True)
        return calibrated


def fit_calibration(held: FloatArray, truths: IntArray) -> Calibration:
    """held: (audits, labels), as believed before the truths were known."""
    rows = np.arange(len(truths))
    log_posterior = [
        np.log(Calibration(sharpness).apply(held)[rows, truths]).sum()
        - 0.5 * (np.log(sharpness) / _LOG_SHARPNESS_SPREAD) ** 2
        for sharpness in _SHARPNESS
    ]
    return Calibration(float(_SHARPNESS[np.argmax(log_posterior)]))

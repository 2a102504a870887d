"""Correct a model's confidence by how it fared on tasks drawn at random."""

from dataclasses import dataclass

import numpy as np

from crowdd.plugin import FloatArray, IntArray

# The values tried, and their prior. With few audits it leaves the model as it is.
_LOG_SHARPNESS = np.linspace(-2.5, 1.5, 33)
_LOG_SHARPNESS_SPREAD = 0.3
_BLINDNESS = np.array([0, 0.03, 0.06, 0.1, 0.16, 0.25, 0.35, 0.5, 0.65, 0.8])
_BLINDNESS_PRIOR = np.array([3, 1, 1, 1, 1, 0.7, 0.5, 0.5, 0.5, 0.3])


@dataclass(frozen=True)
class Calibration:
    """Two corrections, neither of which changes the order of a task's labels.

    sharpness: the power to which probabilities are raised.
    blindness: the share of tasks on which the answers say nothing, however well they agree.
    """

    sharpness: float
    blindness: float = 0.0

    def apply(self, probabilities: FloatArray) -> FloatArray:
        """A new (tasks, labels) array."""
        odds = probabilities**self.sharpness
        odds *= (1 - self.blindness) / odds.sum(axis=1, keepdims=True)
        calibrated: FloatArray = odds + self.blindness / odds.shape[1]
        return calibrated


def fit_calibration(held: FloatArray, truths: IntArray) -> Calibration:
    """The most probable one. held: (audits, labels), as believed before the truths were known."""
    audits, blindness = np.arange(len(truths)), _BLINDNESS[:, None]
    log_posterior = (
        np.log(_BLINDNESS_PRIOR) - (_LOG_SHARPNESS[:, None] / _LOG_SHARPNESS_SPREAD) ** 2 / 2
    )
    for row, sharpness in zip(log_posterior, np.exp(_LOG_SHARPNESS), strict=True):
        sharpened = Calibration(sharpness).apply(held)[audits, truths]
        chances = (1 - blindness) * sharpened + blindness / held.shape[1]
        row += np.log(chances + 1e-300).sum(axis=1)
    best, blind = np.unravel_index(log_posterior.argmax(), log_posterior.shape)
    return Calibration(float(np.exp(_LOG_SHARPNESS[best])), float(_BLINDNESS[blind]))

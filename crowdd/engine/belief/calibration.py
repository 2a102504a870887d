"""Correct a model's confidence by how it fared on tasks drawn at random."""

from dataclasses import dataclass

import numpy as np

from crowdd.engine.ledger.ledger import Ledger
from crowdd.plugin import FloatArray, IntArray

# The values tried, and their prior. With few audits it leaves the model as it is.
_LOG_SHARPNESS = np.linspace(-2.5, 1.5, 33)
_LOG_SHARPNESS_SPREAD = 0.3
_UNIFORM_SHARE = np.array([0, 0.03, 0.06, 0.1, 0.16, 0.25, 0.35, 0.5, 0.65, 0.8])
_UNIFORM_SHARE_PRIOR = np.array([3, 1, 1, 1, 1, 0.7, 0.5, 0.5, 0.5, 0.3])
_SLOPES, _LOG_SLOPE_SPREAD = np.exp(np.linspace(-2, 0.8, 8)).tolist(), 0.5
_SHIFTS, _SHIFT_SPREAD = np.linspace(-5, 3, 33).tolist(), 0.8


@dataclass(frozen=True)
class Calibration:
    """Two corrections, neither of which changes the order of a task's labels.

    sharpness: the power to which probabilities are raised.
    uniform_share: the share of tasks on which the answers say nothing, however well they agree.
    """

    sharpness: float
    uniform_share: float = 0.0

    def apply(self, probabilities: FloatArray) -> FloatArray:
        """A new (tasks, labels) array."""
        odds = probabilities**self.sharpness
        odds *= (1 - self.uniform_share) / odds.sum(axis=1, keepdims=True)
        calibrated: FloatArray = odds + self.uniform_share / odds.shape[1]
        return calibrated


UNCHANGED = Calibration(1.0)


@dataclass(frozen=True)
class EstimateCalibration(Calibration):
    """For the one column of a project with values: its log odds are scaled, and then shifted."""

    shift: float = 0.0

    def apply(self, probabilities: FloatArray) -> FloatArray:
        chance = probabilities.clip(1e-4, 1 - 1e-4)
        odds = (chance / (1 - chance)) ** self.sharpness * np.exp(self.shift)
        calibrated: FloatArray = odds / (1 + odds)
        return calibrated


def calibration_of_estimates(
    ledger: Ledger, model: str, calibrates_itself: bool
) -> Calibration | None:
    """Like calibration_of, where answers are values."""
    if calibrates_itself:
        return calibration_of(ledger, model, True)
    parts = [np.empty((2, 0))]
    for checkpoint in ledger.verifications.checkpoints:
        if checkpoint.model == model:
            truths = ledger.verifications.truths_of(checkpoint)
            wrong = ledger.values.wrong(np.array(checkpoint.labels), truths)
            parts.append(np.array([checkpoint.probabilities[:, 0], wrong])[:, truths >= 0])
    held, missed = np.hstack(parts)

    def log_posterior(each: EstimateCalibration) -> float:
        prior = (np.log(each.sharpness) / _LOG_SLOPE_SPREAD) ** 2 + (
            each.shift / _SHIFT_SPREAD
        ) ** 2
        return float(np.log(np.abs(missed - each.apply(held)) + 1e-300).sum() - prior / 2)

    tried = (EstimateCalibration(slope, 0.0, shift) for slope in _SLOPES for shift in _SHIFTS)
    return max(tried, key=log_posterior) if len(held) else None


def calibration_of(ledger: Ledger, model: str, calibrates_itself: bool) -> Calibration | None:
    """From the audits of this model alone; None if there are none.

    A model that calibrates itself has learned from every audit, whichever model it was drawn under.
    """
    if calibrates_itself:
        audits = map(ledger.verifications.truths_of, ledger.verifications.checkpoints)
        return UNCHANGED if any((truths >= 0).any() for truths in audits) else None
    held, truths = [], []
    for checkpoint in ledger.verifications.checkpoints:
        probabilities = checkpoint.probabilities
        if checkpoint.model == model and probabilities.shape[1] == len(ledger.rules.thresholds):
            truth = ledger.verifications.truths_of(checkpoint)
            held.append(probabilities[truth >= 0])
            truths.append(truth[truth >= 0])
    if not sum(map(len, truths)):
        return None
    return fit_calibration(np.concatenate(held), np.concatenate(truths))


def fit_calibration(held: FloatArray, truths: IntArray) -> Calibration:
    """The most probable one. held: (audits, labels), as believed before the truths were known."""
    audits, uniform_share = np.arange(len(truths)), _UNIFORM_SHARE[:, None]
    log_posterior = (
        np.log(_UNIFORM_SHARE_PRIOR) - (_LOG_SHARPNESS[:, None] / _LOG_SHARPNESS_SPREAD) ** 2 / 2
    )
    for row, sharpness in zip(log_posterior, np.exp(_LOG_SHARPNESS), strict=True):
        sharpened = Calibration(sharpness).apply(held)[audits, truths]
        chances = (1 - uniform_share) * sharpened + uniform_share / held.shape[1]
        row += np.log(chances + 1e-300).sum(axis=1)
    best, share = np.unravel_index(log_posterior.argmax(), log_posterior.shape)
    return Calibration(float(np.exp(_LOG_SHARPNESS[best])), float(_UNIFORM_SHARE[share]))

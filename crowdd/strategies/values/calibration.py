"""Correct a backend's confidence by how often it proved right on the verified tasks."""

import numpy as np

from crowdd.plugin import BoolArray, FloatArray
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.lazy import expit, log_expit, logit

# Truths move the log odds of being right by a factor and a shift, under normal priors.
_DEVIATIONS = np.linspace(-4, 4, 17)
_FACTOR_SPREAD, _SHIFT_SPREAD = 0.35, 0.5
_SHIFTS = np.linspace(-8, 4, 49)
_BINS = 4  # for each unit of log odds
NO_CORRECTION = np.array([1.0, 0.0])


def correction(confidence: FloatArray, right: BoolArray) -> FloatArray:
    """The factor and the shift that these outcomes call for, as their posterior means.

    The likelihood is that of an outcome given its confidence, so tasks may be chosen by it.
    """
    if not len(right):
        return NO_CORRECTION
    log_odds, which = np.unique(
        np.round(_log_odds(confidence) * _BINS) / _BINS, return_inverse=True
    )
    factors = np.exp(_FACTOR_SPREAD * _DEVIATIONS)
    moved = factors[:, None, None] * log_odds + _SHIFTS[:, None]
    fit = log_expit(moved) @ np.bincount(which, right) + log_expit(-moved) @ np.bincount(
        which, ~right
    )
    # The shift's prior has heavy tails, for the crowd that is wrong together.
    prior = -(_DEVIATIONS[:, None] ** 2) / 2 - 2 * np.log1p((_SHIFTS / _SHIFT_SPREAD) ** 2 / 3)
    posterior = softmax((fit + prior).ravel()).reshape(fit.shape)
    return np.array([np.exp(posterior.sum(axis=1) @ np.log(factors)), posterior.sum(0) @ _SHIFTS])


def corrected(confidence: FloatArray, by: FloatArray) -> FloatArray:
    moved: FloatArray = expit(by[0] * _log_odds(confidence) + by[1])
    return moved


def _log_odds(confidence: FloatArray) -> FloatArray:
    log_odds: FloatArray = logit(confidence.clip(1e-4, 1 - 1e-4))
    return log_odds

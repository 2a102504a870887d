"""Two checks on confidence: whether the crowd only guesses, and what truths have shown."""

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.strategies.lazy import expit, log_expit, logit, softmax
from crowdd.strategies.values.sums import total

_ALL_GUESS = 0.2  # the prior chance
_AGREEMENTS = np.linspace(0.05, 0.95, 19)
# Truths move the log odds of being right by a factor and a shift, under normal priors.
_DEVIATIONS = np.linspace(-4, 4, 17)
_FACTOR_SPREAD, _SHIFT_SPREAD = 0.35, 0.5
_SHIFTS = np.linspace(-8, 4, 49)
_BINS = 4  # for each unit of log odds
NO_CORRECTION = np.array([1.0, 0.0])


def trust_in_crowd(agreement: float, comparisons: float) -> float:
    """1 unless the answers speak for guessing, and near 0 once they clearly do.

    A fitted model finds structure in pure noise, so this rests on a plain count. agreement is the
    correlation of two answers to one task, and comparisons the number of pairs that it is worth.
    """
    gains = comparisons * (agreement * _AGREEMENTS - _AGREEMENTS**2 / 2)
    evidence = np.logaddexp.reduce(gains) - np.log(len(gains))
    return min(float(expit(evidence - logit(_ALL_GUESS))) / (1 - _ALL_GUESS), 1.0)


def trust_in_scores(task: IntArray, scores: FloatArray) -> float:
    """For votes that are numbers with no wild ones, such as grades or ranks."""
    counts = np.bincount(task)
    shared = counts[task] > 1
    task, scores = task[shared], scores[shared]
    counts, pairs = counts[counts > 1], counts * (counts - 1.0)
    if len(counts) < 2 or np.ptp(scores) == 0:
        return 1.0
    sums = total(task, scores, len(pairs))[pairs > 0]
    # This is the intraclass correlation of a one-way analysis of variance.
    explained = sums @ (sums / counts)
    between = (explained - sums.sum() ** 2 / len(scores)) / (len(counts) - 1)
    within = (scores @ scores - explained) / (len(scores) - len(counts))
    agreement = (between - within) / (between + (counts.mean() - 1) * within)
    return trust_in_crowd(agreement, (counts.mean() - 1) * (len(scores) - counts.mean()) / 2)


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
    posterior = softmax(fit + prior)
    return np.array([np.exp(posterior.sum(axis=1) @ np.log(factors)), posterior.sum(0) @ _SHIFTS])


def corrected(confidence: FloatArray, by: FloatArray) -> FloatArray:
    moved: FloatArray = expit(by[0] * _log_odds(confidence) + by[1])
    return moved


def _log_odds(confidence: FloatArray) -> FloatArray:
    log_odds: FloatArray = logit(confidence.clip(1e-4, 1 - 1e-4))
    return log_odds

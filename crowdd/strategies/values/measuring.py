"""Numbers that workers judge by eye: each has a bias, a slope and a precision.

    answer = bias[worker] + slope[worker] * truth + noise,   noise ~ N(0, variance[worker])

All is on a warp's scale, where the answers have median 0 and spread 1. Biases and slopes are drawn
towards 0 and 1 as far as the workers prove alike, so without evidence this is a plain mean.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import expit, logit
from crowdd.strategies.values.sums import medians, total

ROUNDS = 14
# An answer begins to lose its weight so many standard deviations out, and then has none.
DOUBTED, IGNORED = 3.0, 6.0
FIRST_VARIANCE = 0.2  # of a worker's noise, before any two answers have met
LEAST_VARIANCE = 1e-12
# A worker whose answers do not follow the truth in the usual way has a slope from a wide prior.
UNUSUAL, UNUSUAL_SLOPE_VARIANCE = 0.1, 0.25
SLOPE_VARIANCE = 0.07**2


class Answers(NamedTuple):
    task: IntArray
    worker: IntArray
    point: FloatArray
    n_tasks: int


class Workers(NamedTuple):
    """(workers + 1,) each. The last entry is a newcomer's."""

    offset: FloatArray
    slope: FloatArray
    variance: FloatArray


class Pooled(NamedTuple):
    """What the answers say with no prior. The first three are over the answers."""

    kept: FloatArray  # from 0 for an outlier to 1
    weight: FloatArray  # the precision that it adds
    implied: FloatArray  # the truth, if it had no noise
    precision: FloatArray
    mean: FloatArray


def pooled(answers: Answers, workers: Workers) -> Pooled:
    """Outliers are judged from the weighted median, which no single wild answer can move."""
    task, n_tasks = answers.task, answers.n_tasks
    worker = np.minimum(answers.worker, len(workers.slope) - 1)
    slope = workers.slope[worker]
    slope = np.where(np.abs(slope) < 1e-3, 1e-3, slope)
    implied = (answers.point - workers.offset[worker]) / slope
    full = slope**2 / workers.variance[worker]
    mean = _weighted_medians(task, implied, np.sqrt(full) * plausibility(implied), n_tasks)
    counts, precision = np.bincount(task, minlength=n_tasks), total(task, full, n_tasks)
    scores = np.abs(implied - mean[task]) / np.sqrt(1 / full + 1 / precision[task])
    # Where most answers are far apart the task is hard, and none of them is an outlier.
    hardness = np.maximum(1.5 * medians(task, scores, n_tasks)[0] * (counts > 2), 1)
    kept = ((IGNORED - scores / hardness[task]) / (IGNORED - DOUBTED)).clip(0, 1) ** 2
    weight = kept * full
    precision = total(task, weight, n_tasks)
    mean = total(task, weight * implied, n_tasks) / np.maximum(precision, 1e-100)
    return Pooled(kept, weight, implied, precision, mean)


def plausibility(points: FloatArray) -> FloatArray:
    """Of two answers that cannot both be near, a slipped digit is the one far from all others."""
    return 1 / (1 + (points / 3) ** 2)


def line_to_truth(mean: FloatArray, variance: FloatArray, truth: FloatArray) -> FloatArray:
    """The shift and the slope from estimates to truths, each as far as it stands out from noise."""
    if not len(truth):
        return np.array([0.0, 1.0])
    errors, centred = truth - mean, mean - mean.mean()
    shift, tilt = float(np.median(errors)), 0.0
    for _ in range(5):
        left = errors - shift - tilt * centred
        noise = (2 * variance.mean() + len(left) * (1.48 * np.median(np.abs(left))) ** 2) / (
            len(left) + 2
        )
        trimmed = shift + tilt * centred + left.clip(-3 * np.sqrt(noise), 3 * np.sqrt(noise))
        leverage = centred @ centred + noise
        shift, tilt = float(trimmed.mean()), float(trimmed @ centred / leverage)
    shift *= shift**2 / (shift**2 + 2 * noise / len(truth))
    tilt *= tilt**2 / (tilt**2 + 3 * noise / leverage) * (1 - 2 / max(len(truth), 2))
    return np.array([shift - tilt * mean.mean(), 1 + tilt])


def fitted_workers(
    answers: Answers, truth: FloatArray, n_workers: int, strength: float, by_truths: bool = False
) -> Workers:
    """truth: (tasks,), NaN where there is none. by_truths: judge workers by the truths alone.

    Each answer is compared with what the others on its task say, so it cannot vouch for itself.
    """
    task, worker, point, n_tasks = answers
    size, verified = n_workers + 1, ~np.isnan(truth)
    counts = np.bincount(task, minlength=n_tasks)
    known = verified[task]
    judged = known | ((counts[task] > 1) & (not by_truths))
    compared = total(worker, judged, size)
    usual = _first_variance(answers, counts)
    offset, slope, variance = np.zeros(size), np.ones(size), np.full(size, usual)
    workers, bias_variance = Workers(offset, slope, variance), usual / 4
    for _ in range(ROUNDS if judged.any() else 0):
        pool = pooled(answers, workers)
        rest = np.maximum(pool.precision[task] - pool.weight, 1e-9 * pool.precision[task])
        others = pool.mean[task] + (pool.mean[task] - pool.implied) * pool.weight / rest
        unsure = 1 / rest
        if known.any():
            # A bias that the whole crowd shares is mended later, for newcomers too.
            found = pool.mean[verified], 1 / pool.precision[verified], truth[verified]
            shift, scale = (0.0, 1.0) if by_truths else line_to_truth(*found)
            others[known], unsure[known] = (truth[task[known]] - shift) / max(scale, 0.2), 0
        others = np.where(unsure < 1e6, others, 0)
        noise = variance[worker] + slope[worker] ** 2 * unsure
        fitted = offset[worker] + slope[worker] * others
        reach = DOUBTED * np.sqrt(noise)
        residual = (point - fitted).clip(-reach, reach)
        weight = judged / (variance[worker] + unsure)

        new_slope, usualness = _slopes(worker, size, weight, others, unsure, fitted + residual)
        slope = (slope + new_slope) / 2
        if not by_truths:
            informed = usualness * compared + 1e-9
            slope /= max(float(informed @ slope / informed.sum()), 0.5)
            slope[compared == 0] = 1
        precision = total(worker, weight, size)
        pull = total(worker, weight * (fitted + residual - slope[worker] * others), size)
        offset = (offset + pull / (precision + 1 / bias_variance)) / 2
        offset_doubt = 1 / (precision + 1 / bias_variance)
        evidence = 1 - offset_doubt / bias_variance
        if not by_truths:
            offset -= evidence * _middle(offset, evidence, bias_variance)
        squares = (usualness * offset**2).sum() + usual / 4
        bias_variance = max(squares / (usualness @ evidence + 1), LEAST_VARIANCE)

        # This is the fixed point of EM, reached faster: an answer counts by its share of the noise.
        own = judged * variance[worker] / noise
        seen = total(worker, own**2, size)
        squares = total(worker, own**2 * variance[worker] * residual**2 / noise, size)
        usual = _usual_variance(squares, seen * usualness, seen, usual)
        variance = np.maximum((squares + strength * usual) / (seen + strength), LEAST_VARIANCE)
        workers = Workers(offset, slope, variance + offset_doubt)
    return workers


def _slopes(
    worker: IntArray,
    size: int,
    weight: FloatArray,
    others: FloatArray,
    unsure: FloatArray,
    point: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Each worker's slope, and the chance that they are of the usual sort."""
    mean = total(worker, weight * others, size) / (total(worker, weight, size) + 1e-100)
    centred = others - mean[worker]
    spread = total(worker, weight * centred**2, size) + 1e-100
    # Part of that spread is the others' noise, which no worker can follow.
    signal = np.maximum(spread - total(worker, weight * unsure, size), 1e-6 * spread)
    raw, doubt = total(worker, weight * centred * point, size) / signal, spread / signal / signal
    usual, unusual = doubt + SLOPE_VARIANCE, doubt + UNUSUAL_SLOPE_VARIANCE
    log_odds = (raw**2 / unusual - (raw - 1) ** 2 / usual + np.log(unusual / usual)) / 2
    usualness = expit(log_odds - logit(UNUSUAL))
    if_usual = 1 + (raw - 1) * SLOPE_VARIANCE / usual
    if_unusual = raw * UNUSUAL_SLOPE_VARIANCE / unusual
    return usualness * if_usual + (1 - usualness) * if_unusual, usualness


def _middle(offset: FloatArray, evidence: FloatArray, variance: float) -> float:
    """The bias of the average worker, which is taken to be none. No one pulls it far."""
    reach = 2 * np.sqrt(variance)
    return float(offset.clip(-reach, reach).sum() / (evidence.sum() + 1e-9))


def _usual_variance(squares: FloatArray, voice: FloatArray, seen: FloatArray, last: float) -> float:
    """A mean over the workers, in which none has more than ten answers' say."""
    say = np.minimum(voice, 10)
    own = np.minimum(squares / (seen + 1e-100), 6 * last)
    return max(float(say @ own + last) / float(say.sum() + 1), LEAST_VARIANCE)


def _first_variance(answers: Answers, counts: IntArray) -> float:
    """From the gaps between answers and their task's median, whatever the widest fifth are."""
    lower, upper = medians(answers.task, answers.point, answers.n_tasks)
    gaps = np.abs(answers.point - (lower + upper)[answers.task] / 2)[counts[answers.task] > 1]
    if not gaps.any():
        return FIRST_VARIANCE
    return max(float(np.quantile(gaps, 0.8) or gaps[gaps > 0].min()) ** 2, LEAST_VARIANCE)


def _weighted_medians(
    task: IntArray, points: FloatArray, weights: FloatArray, n_tasks: int
) -> FloatArray:
    order = np.lexsort((points, task))
    totals = total(task, weights, n_tasks)
    shares = (weights / totals[task])[order].cumsum()
    halfway = np.cumsum(totals > 0) - 0.5 - 1e-7
    return np.append(points[order], 0.0)[np.where(totals > 0, shares.searchsorted(halfway), -1)]

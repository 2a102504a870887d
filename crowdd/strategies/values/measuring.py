"""Numbers that workers judge by eye: each has a bias, a slope and a precision.

    answer = bias[worker] + slope[worker] * truth + noise,   noise ~ N(0, variance[worker])

All is on a warp's scale, where the answers have median 0 and spread 1. Biases and slopes are drawn
towards 0 and 1 as far as the workers prove alike, so without evidence this is a plain mean.
"""

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import expit, logit
from crowdd.strategies.values.pooling import DOUBTED, IGNORED, Answers, Pooled, Workers, pooled
from crowdd.strategies.values.sums import medians, total

ROUNDS = 14
# Up to this share of a worker's answers may be typos, which say nothing of their precision.
SLIPS = 0.3
FIRST_VARIANCE = 0.2  # of a worker's noise, before any two answers have met
LEAST_VARIANCE = 1e-12
HEAVY_FREEDOM = 4  # of the Student's t that workers are fitted under, where tails are heavy
# A worker whose answers do not follow the truth in the usual way has a slope from a wide prior.
UNUSUAL, UNUSUAL_SLOPE_VARIANCE = 0.1, 0.25
FIRST_SLOPE_VARIANCE, MOST_SLOPE_VARIANCE = 0.07**2, 0.25**2  # among the usual workers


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
    answers: Answers,
    truth: FloatArray,
    n_workers: int,
    strength: float,
    *,
    from_truths: bool = False,
    heavy_tails: bool = False,
) -> Workers:
    """truth: (tasks,), NaN where there is none. from_truths: let the truths alone begin.

    Each answer is compared with what the others on its task say, so it cannot vouch for itself.
    With heavy_tails large errors count for less, or who happened to make them would seem imprecise.
    """
    task, worker, point, n_tasks = answers
    counts, size = np.bincount(task, minlength=n_tasks), n_workers + 1
    known = ~np.isnan(truth[task])
    usual = _first_variance(answers, counts)
    offset, slope, variance = np.zeros(size), np.ones(size), np.full(size, usual)
    workers, bias_variance = Workers(offset, slope, variance), usual / 4
    slope_variance = FIRST_SLOPE_VARIANCE
    for done in range(-ROUNDS // 2 if from_truths else 0, ROUNDS):
        by_truths = done < 0
        judged = known if by_truths else known | (counts[task] > 1)
        if not judged.any():
            break
        compared = total(worker, judged, size)
        others, unsure = _references(answers, workers, truth, by_truths)
        noise = variance[worker] + slope[worker] ** 2 * unsure
        fitted = offset[worker] + slope[worker] * others
        scores = (point - fitted) / np.sqrt(noise)
        is_wild = judged & (np.abs(scores) > IGNORED)
        only_slips = total(worker, is_wild, size) <= SLIPS * compared + 1
        counted = judged & ~(is_wild & only_slips[worker] & (not by_truths))
        if heavy_tails:
            scores *= np.sqrt((HEAVY_FREEDOM + 1) / (HEAVY_FREEDOM + scores**2))
        scores = scores.clip(-DOUBTED, DOUBTED)
        trimmed, weight = fitted + scores * np.sqrt(noise), counted / (variance[worker] + unsure)

        evidence_of_slopes = worker, size, weight, others, unsure, trimmed
        share_unusual = 0.5 if by_truths else UNUSUAL
        new_slope, usualness, learned = _slopes(*evidence_of_slopes, share_unusual, slope_variance)
        # Until those who guess have been found, they would pass for variety among the others.
        slope_variance = learned if done >= ROUNDS - 5 else slope_variance
        # Workers move halfway, or two who share their tasks would keep changing places.
        slope = (slope + new_slope) / 2
        if not by_truths:
            slope[compared > 0] /= _usual_slope(slope, variance, compared, usualness)
        precision = total(worker, weight, size)
        pull = total(worker, weight * (trimmed - slope[worker] * others), size)
        offset = (offset + _offsets(pull, precision, bias_variance)) / 2
        offset_doubt = 1 / (precision + 1 / bias_variance)
        evidence = 1 - offset_doubt / bias_variance
        if not by_truths:
            offset -= evidence * _middle(offset, evidence, usualness, bias_variance)
        squares = usualness @ np.minimum(offset**2, 9 * bias_variance * evidence) + usual / 4
        bias_variance = max(float(squares / (usualness @ evidence + 1)), LEAST_VARIANCE)

        # This is the fixed point of EM, reached faster: an answer counts by its share of the noise.
        own = (counted * variance[worker] / noise) ** 2
        seen = total(worker, own, size)
        squares = variance * total(worker, own * scores**2, size)
        prior = 1 if by_truths else strength  # Truths are few, and must be heard.
        variance = np.maximum((squares + prior * usual) / (seen + prior), LEAST_VARIANCE)
        say = usualness * seen / (seen + prior)
        usual = float((say.sum() + 0.5) / (say @ (1 / variance) + 0.5 / usual))
        workers = Workers(
            offset, slope, variance + offset_doubt + (1 - usualness) * (compared > 0) * usual
        )
    return workers


def _references(
    answers: Answers, workers: Workers, truth: FloatArray, as_given: bool
) -> tuple[FloatArray, FloatArray]:
    """For each answer, its task's truth or else what the others say, and the variance of that."""
    task, pool, verified = answers.task, pooled(answers, workers), ~np.isnan(truth)
    rest = np.maximum(pool.precision[task] - pool.weight, 1e-9 * pool.precision[task])
    others = pool.mean[task] + (pool.mean[task] - pool.implied) * pool.weight / rest
    unsure = _discord(answers, pool, rest) / rest
    if (known := verified[task]).any():
        # A bias that the whole crowd shares is mended later, for newcomers too.
        told = verified & (pool.precision > 0.5)
        found = pool.mean[told], 1 / pool.precision[told], truth[told]
        shift, scale = (0.0, 1.0) if as_given else line_to_truth(*found)
        others[known], unsure[known] = (truth[task[known]] - shift) / max(scale, 0.2), 0
    return np.where(unsure < 1e6, others, 0), unsure


def _discord(answers: Answers, pool: Pooled, rest: FloatArray) -> FloatArray:
    """For each answer: at least 1, and more as the others on its task contradict one another.

    Their mean is then a poor reference, and a sound answer must not be blamed for missing it.
    rest is their precision.
    """
    task, n_tasks = answers.task, answers.n_tasks
    squares = pool.weight * (pool.implied - pool.mean[task]) ** 2
    of_others = total(task, squares, n_tasks)[task] - squares * pool.precision[task] / rest
    freedom = total(task, pool.kept, n_tasks)[task] - pool.kept - 1
    # The spare degree of freedom keeps gaps that luck explains from counting.
    discord: FloatArray = np.maximum(of_others / (np.maximum(freedom, 1) + 1), 1)
    return discord


def _slopes(
    worker: IntArray,
    size: int,
    weight: FloatArray,
    others: FloatArray,
    unsure: FloatArray,
    point: FloatArray,
    share_unusual: float,
    variance: float,
) -> tuple[FloatArray, FloatArray, float]:
    """Each worker's slope, the chance that they are of the usual sort, and that sort's variance."""
    mean = total(worker, weight * others, size) / (total(worker, weight, size) + 1e-100)
    centred = others - mean[worker]
    spread = total(worker, weight * centred**2, size) + 1e-100
    # Part of that spread is the others' noise, which no worker can follow.
    signal = np.maximum(spread - total(worker, weight * unsure, size), 1e-6 * spread)
    raw, doubt = total(worker, weight * centred * point, size) / signal, spread / signal / signal
    usual, unusual = doubt + variance, doubt + UNUSUAL_SLOPE_VARIANCE
    log_odds = (raw**2 / unusual - (raw - 1) ** 2 / usual + np.log(unusual / usual)) / 2
    usualness = expit(log_odds - logit(share_unusual))
    if_usual = 1 + (raw - 1) * variance / usual
    if_unusual = raw * UNUSUAL_SLOPE_VARIANCE / unusual * raw**2 / (raw**2 + 3 * doubt + 0.01)
    squares = usualness @ (if_usual - 1) ** 2 + FIRST_SLOPE_VARIANCE
    variance = min(float(squares / (usualness @ (variance / usual) + 1)), MOST_SLOPE_VARIANCE)
    # A worker of whom nothing is known is taken at their word.
    usualness = np.minimum(usualness / (1 - share_unusual), 1)
    return usualness * if_usual + (1 - usualness) * if_unusual, usualness, variance


def _offsets(pull: FloatArray, precision: FloatArray, variance: float) -> FloatArray:
    """The prior has heavy tails, so that a worker who is far off is not taken for a noisy one."""
    first = pull / (precision + 1 / variance)
    return pull / (precision + 1 / np.maximum(variance, first**2 / 2))


def _usual_slope(
    slope: FloatArray, variance: FloatArray, compared: FloatArray, usualness: FloatArray
) -> float:
    """That of the usual worker, unless those whose answers tell most have a very different one."""
    order = np.argsort(slope)
    telling = (compared * slope**2 / (slope**2 + variance))[order].cumsum()
    found = float(slope[order][telling.searchsorted(telling[-1] / 2)])
    if 0.85 < found < 1.15:
        found = float(np.average(slope, weights=usualness * compared + 1e-9))
    return max(found, 0.5)


def _middle(offset: FloatArray, evidence: FloatArray, say: FloatArray, variance: float) -> float:
    """The bias of the average worker, which is taken to be none.

    Those who guess have no say, and those who are far off have little.
    """
    say = say / (1 + (offset**2 / (25 * variance)) ** 2)
    return float(say @ offset / (say @ evidence + 1e-9))


def _first_variance(answers: Answers, counts: IntArray) -> float:
    """From the median gap between an answer and its task's median, which typos do not move."""
    lower, upper = medians(answers.task, answers.point, answers.n_tasks)
    gaps = np.abs(answers.point - (lower + upper)[answers.task] / 2)[counts[answers.task] > 1]
    if not gaps.any():
        return FIRST_VARIANCE
    return max(3 * float(np.quantile(gaps[gaps > 0], 0.5, method="lower")) ** 2, LEAST_VARIANCE)

"""From the workers of measuring.py to a belief about each number: its scale, prior and doubt."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Estimates, FloatArray
from crowdd.strategies.values.intervals import (
    COVERAGE,
    Guess,
    Warp,
    bounds,
    number_estimates,
    rounded,
)
from crowdd.strategies.values.measuring import fitted_workers, line_to_truth
from crowdd.strategies.values.pooling import Answers, Pooled, Workers, plausibility, pooled
from crowdd.strategies.values.sums import Arrays, medians, total
from crowdd.strategies.values.tails import FEWEST_ANSWERS, fitted_tails, robust_centres

TASK_PRIOR_ANSWERS = 10  # "This task is as hard as any" counts for so many answers.
PRIOR_PAIRS = 40  # Estimates are drawn to the usual number only once the noise has been measured.
PRIOR_TRUTHS = 5  # "The intervals are right as they stand" counts for so many truths.
FEWEST_FOR_A_WARP = 20  # tasks with several answers
FEWEST_FOR_A_RIVAL = 10  # truths
WRONG_TOGETHER = 0.1  # the chance that one more answer agrees with an outlier
MOST_PLAIN_SHARE = 0.6
MISLEADING = 0.01


def fitted_judging(
    answers: Answers, truth: FloatArray, n_workers: int, trust: float, options: Any
) -> dict[str, NDArray[Any]]:
    """The points are the numbers as given. truth: (tasks,), NaN where there is none."""
    warp, verified = _warp(answers), ~np.isnan(truth)
    seen = np.concatenate([answers.point, truth[verified]])
    answers, truth = answers._replace(point=warp.forward(answers.point)), warp.forward(truth)
    fit = partial(fitted_workers, answers, truth, n_workers, options.prior_answers)
    workers = fit()
    pool = pooled(answers, workers)
    if verified.sum() >= FEWEST_FOR_A_RIVAL:
        misses = _misses(pool, truth)
        # Where workers collude, agreement is no sign of skill, and the truths show it.
        if np.median(misses**2 * pool.precision[verified]) > 2:
            rival = fit(from_truths=True)
            theirs = pooled(answers, rival)
            if _misses(theirs, truth).mean() < 0.7 * misses.mean():
                workers, pool, trust, fit = rival, theirs, 1.0, partial(fit, from_truths=True)
    errors, tails = fitted_tails(answers, pool)
    if tails > 0.5:
        workers = fit(heavy_tails=True)
        pool = pooled(answers, workers)
        errors, tails = fitted_tails(answers, pool)
    squares, freedom = _scatter(answers, pool)
    dispersion = (squares.sum() + 3) / (freedom.sum() + 3)
    noise = dispersion / pool.precision
    say = 1 / (1 + noise + (pool.mean / 10) ** 2)
    usual = float(say @ pool.mean / (say.sum() + 1e-9))
    variance = (say @ ((pool.mean - usual) ** 2 - noise) + 1) / (say.sum() + 1)
    measured = freedom.sum() / (freedom.sum() + PRIOR_PAIRS) * (1 - 3 / max(answers.n_tasks, 3))
    # The average worker has no bias only as far as there are enough workers to average.
    busy = np.bincount(answers.worker, minlength=n_workers + 1).astype(np.float64)
    offsets = workers.offset[(busy > 0) & (workers.slope > 0.5)]
    origin = 2 * float(np.median(offsets**2)) / len(offsets) if len(offsets) else 0.0
    per_answer = dispersion * (pool.kept.sum() + 1) / (pool.weight.sum() + 1 / workers.variance[-1])
    arrays: dict[str, NDArray[Any]] = workers._asdict() | {
        "warp": np.array(warp),
        "population": np.array([usual, max(variance, 0.02), measured]),
        "noise": np.array([dispersion, min(TASK_PRIOR_ANSWERS, 2 + freedom.sum())]),
        "shared": np.array(options.shared_error * per_answer + origin),
        "trust": np.array(trust),
        "errors": errors,
        "tails": np.array(tails),
        "plain_share": np.array(0.0),
        "line": np.array([0.0, 1.0]),
        "widening": np.array(1.0),
        "limits": np.array([0 if (seen >= 0).all() else -1e15, 1e15]),
    }
    if answers.n_tasks:
        # A model that finds little to change has little to gain, and may be wrong about it.
        guess = _guess(arrays, answers, pool)
        change = np.median(np.abs(_plain(answers, pool) - guess.centre) / guess.scale)
        arrays["plain_share"] = np.array(MOST_PLAIN_SHARE * trust / (1 + (change / 0.5) ** 4))
    if verified.any():
        guess = _guess(arrays, answers, pool)
        centre, scale = guess.centre[verified], guess.scale[verified]
        shift, slope = line_to_truth(centre, scale**2, truth[verified])
        arrays["line"] = np.array([shift, slope])
        misses = ((truth[verified] - shift - slope * centre) / scale) ** 2
        squares = misses.clip(max=20 * np.median(misses)).sum() + PRIOR_TRUTHS
        # The line has spent one of the truths, and is itself in doubt.
        variance = squares / (len(misses) - 1 + PRIOR_TRUTHS) * (1 + 1 / (len(misses) + 1))
        arrays["widening"] = np.array(np.sqrt(variance))
    # A worker as good as a newcomer has 0.7, and one who is twice as precise 0.82.
    worth = workers.slope**2 * workers.variance[-1] / workers.variance
    return arrays | {"quality": worth / (worth + 0.43)}


def judged_estimates(kind: Any, arrays: Arrays, answers: Answers) -> Estimates:
    warp, (task, _, number, n_tasks) = Warp(*arrays["warp"].tolist()), answers
    answers = answers._replace(point=warp.forward(number))
    pool = pooled(answers, Workers(*(arrays[field] for field in Workers._fields)))
    guess = _guess(arrays, answers, pool)
    low, high = bounds(guess, warp)
    width = (high - low) / 4
    values = rounded(warp.back(guess.centre), width)
    # Where the model has nothing to add to what all have said, their number stands as it is.
    lower, upper = np.full(n_tasks, np.inf), np.full(n_tasks, -np.inf)
    np.minimum.at(lower, task[pool.kept > 0], number[pool.kept > 0])
    np.maximum.at(upper, task[pool.kept > 0], number[pool.kept > 0])
    reach = width * np.where(total(task, pool.kept, n_tasks) > 2, 1, 0.2)
    values = np.where((lower == upper) & (np.abs(lower - values) < reach), lower, values)
    # An outlier that may yet be the truth belongs in the interval.
    open_question = (guess.sound[task] < COVERAGE) & (pool.kept == 0)
    low, high = rounded(low, width), rounded(high, width)
    np.minimum.at(low, task[open_question], number[open_question])
    np.maximum.at(high, task[open_question], number[open_question])
    values, low, high = (each.clip(*arrays["limits"]) for each in (values, low, high))
    return number_estimates(kind, guess, warp, values, (low, high))


def _guess(arrays: Arrays, answers: Answers, pool: Pooled) -> Guess:
    task, n_tasks = answers.task, answers.n_tasks
    (usual, variety, measured), (dispersion, prior_answers) = arrays["population"], arrays["noise"]
    squares, freedom = _scatter(answers, pool)
    hardness = (prior_answers * dispersion + squares) / (prior_answers + freedom)
    precision = pool.precision / hardness
    # The prior has heavy tails, so that an unusual task is not drawn in against its answers.
    prior = 1 / np.maximum(1.5 * variety, np.minimum(precision, 1) * (pool.mean - usual) ** 2 / 2)
    pull = prior * np.maximum(measured, 1 - np.minimum(precision, 1))
    centre = (precision * pool.mean + pull * usual) / (precision + pull + 1e-100)
    variance = 1 / (precision + prior) + arrays["shared"]
    reach = 2 * np.sqrt(variance)
    centre += (
        arrays["plain_share"]
        * (precision > 0)
        * (_plain(answers, pool) - centre).clip(-reach, reach)
    )
    if arrays["tails"]:
        share = arrays["tails"] * (np.bincount(task, minlength=n_tasks) >= FEWEST_ANSWERS)
        robust, doubt = robust_centres(answers, pool, arrays["errors"])
        # Where only those who guess have answered, there is no agreement to follow.
        share *= np.minimum(pool.precision / 4, 1)
        centre += share * ((robust + doubt * pull * usual) / (1 + doubt * pull) - centre)
        variance += share * (doubt / (1 + doubt * prior) + arrays["shared"] - variance)
    trust = arrays["trust"]
    centre += (1 - trust) * measured * (usual - centre)
    variance += (1 - trust) * max(variety, 1)

    likely = plausibility(pool.implied)
    rivals = total(task, likely * (pool.kept == 0), n_tasks)
    kept = total(task, pool.kept, n_tasks)
    backing = total(task, likely * pool.kept, n_tasks) + 1e-100
    against = rivals * WRONG_TOGETHER ** np.maximum(kept - 1, 0)
    shift, slope = arrays["line"]
    return Guess(
        shift + slope * centre,
        np.sqrt(variance) * arrays["widening"],
        prior_answers + freedom,
        (1 - MISLEADING) * backing / (backing + against),
    )


def _plain(answers: Answers, pool: Pooled) -> FloatArray:
    """The mean of the answers that are no outliers."""
    kept = total(answers.task, pool.kept, answers.n_tasks)
    return total(answers.task, pool.kept * answers.point, answers.n_tasks) / (kept + 1e-100)


def _scatter(answers: Answers, pool: Pooled) -> tuple[FloatArray, FloatArray]:
    """(tasks,) each: the squared standard errors of the kept answers, and their freedom."""
    squares = pool.weight * (pool.implied - pool.mean[answers.task]) ** 2
    kept = total(answers.task, pool.kept, answers.n_tasks)
    return total(answers.task, squares, answers.n_tasks), np.maximum(kept - 1, 0)


def _warp(answers: Answers) -> Warp:
    """By how the gaps between a task's answers grow with their size."""
    task, _, number, n_tasks = answers
    if not len(number):
        return Warp()
    warp, level = Warp(), medians(task, number, n_tasks)[0]
    is_shared = np.bincount(task) > 1
    if (n_shared := int(is_shared.sum())) >= FEWEST_FOR_A_WARP and np.mean(number > 0) >= 0.95:
        gaps = np.abs(number - level[task])
        least, low, high = np.quantile(level[is_shared], [0.05, 0.3, 0.7])
        ends = [is_shared[task] & end for end in (level[task] <= low, level[task] >= high)]
        sizes = [np.median(level[task[end]]) for end in ends]
        errors = [_usual_gap(gaps[end]) for end in ends]
        if min(*sizes, *errors) > 0:
            run, rise = np.log(sizes[1] / sizes[0]), np.log(errors[1] / errors[0])
            if run > 0.5 and rise > 0.3 * run + 3 / np.sqrt(n_shared):
                knee = max(float(least), float(sizes[0]) / 100, 1e-30) / 10
                warp = Warp(0.0 if rise > 0.7 * run else 0.5, knee)
    points = warp.forward(number)
    centre = float(np.median(points))
    gaps = np.abs(points - centre)
    spread = float(np.quantile(gaps, 0.68, method="lower") or gaps.max() or abs(centre) or 1)
    return warp._replace(centre=centre, spread=max(spread, 1e-30))


def _usual_gap(gaps: FloatArray) -> float:
    """Unlike a median it moves smoothly on round numbers, and unlike a mean it bears typos."""
    return float(gaps.clip(max=np.median(gaps[gaps > 0])).mean()) if gaps.any() else 0.0


def _misses(pool: Pooled, truth: FloatArray) -> FloatArray:
    """On the verified tasks, once the line has mended what it can."""
    verified = ~np.isnan(truth)
    precision, truth = pool.precision[verified] + 1, truth[verified]
    mean = pool.mean[verified] * (1 - 1 / precision)
    shift, slope = line_to_truth(mean, 1 / precision, truth)
    misses: FloatArray = np.abs(shift + slope * mean - truth)
    return misses

"""From the workers of measuring.py to a belief about each number: its scale, prior and doubt."""

from collections.abc import Mapping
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
from crowdd.strategies.values.measuring import (
    Answers,
    Pooled,
    Workers,
    fitted_workers,
    line_to_truth,
    plausibility,
    pooled,
)
from crowdd.strategies.values.sums import medians, total

Arrays = Mapping[str, NDArray[Any]]

TASK_PRIOR_ANSWERS = 8  # "This task is as hard as any" counts for so many answers.
PRIOR_PAIRS = 40  # Estimates are drawn to the usual number only once the noise has been measured.
FEWEST_FOR_A_WARP = 20  # tasks with several answers
FEWEST_FOR_A_RIVAL = 10  # truths
WRONG_TOGETHER = 0.1  # the chance that one more answer agrees with an outlier
MISLEADING = 0.01


def fitted_judging(
    answers: Answers, truth: FloatArray, n_workers: int, trust: float, options: Any
) -> dict[str, NDArray[Any]]:
    """The points are the numbers as given. truth: (tasks,), NaN where there is none."""
    warp, verified = _warp(answers), ~np.isnan(truth)
    seen = np.concatenate([answers.point, truth[verified]])
    answers, truth = answers._replace(point=warp.forward(answers.point)), warp.forward(truth)
    workers = fitted_workers(answers, truth, n_workers, options.prior_answers)
    if _truths_judge_better(answers, truth, workers, options.prior_answers):
        workers = fitted_workers(answers, truth, n_workers, options.prior_answers, by_truths=True)
        trust = 1.0
    pool = pooled(answers, workers)
    squares, freedom = _scatter(answers, pool)
    dispersion = (squares.sum() + 3) / (freedom.sum() + 3)
    noise = dispersion / pool.precision
    say = 1 / (1 + noise + (pool.mean / 10) ** 2)
    usual = float(say @ pool.mean / (say.sum() + 1e-9))
    variance = (say @ ((pool.mean - usual) ** 2 - noise) + 1) / (say.sum() + 1)
    measured = freedom.sum() / (freedom.sum() + PRIOR_PAIRS) * (1 - 3 / max(answers.n_tasks, 3))
    # The average worker has no bias only as far as there are enough workers to average.
    busy = np.bincount(answers.worker, minlength=n_workers + 1).astype(np.float64)
    origin = float((workers.offset**2 * workers.slope.clip(0, 1)) @ (busy > 0))
    origin /= max(int((busy > 0).sum()), 1) ** 2
    arrays: dict[str, NDArray[Any]] = workers._asdict() | {
        "warp": np.array(warp),
        "population": np.array([usual, max(variance, 0.02), measured]),
        "noise": np.array([dispersion, min(TASK_PRIOR_ANSWERS, 2 + freedom.sum())]),
        "shared": np.array(options.shared_error * workers.variance[-1] * dispersion + origin),
        "trust": np.array(trust),
        "line": np.array([0.0, 1.0]),
        "widening": np.array(1.0),
        "limits": np.array([0 if (seen >= 0).all() else -1e15, 1e15]),
    }
    if verified.any():
        guess = _guess(arrays, answers, pool)
        centre, scale = guess.centre[verified], guess.scale[verified]
        shift, slope = line_to_truth(centre, scale**2, truth[verified])
        arrays["line"] = np.array([shift, slope])
        # The line has spent some of the truths, and the median of |z| is 0.7 if all is well.
        misses = np.abs(truth[verified] - shift - slope * centre) / scale
        say_of_truths = max(len(misses) - 2, 0) / (len(misses) + 6)
        arrays["widening"] = np.array(max(float(np.median(misses)) / 0.7, 0.3) ** say_of_truths)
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
    values = np.where((lower == upper) & (np.abs(lower - values) < width / 5), lower, values)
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
    trust = arrays["trust"]
    centre, variance = usual + trust * (centre - usual), variance + (1 - trust) * max(variety, 1)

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
    warp, level = Warp(), np.mean(medians(task, number, n_tasks), axis=0)
    gaps = medians(task, np.abs(number - level[task]), n_tasks)[1]
    usable = (gaps > 0) & (level > 0)
    if usable.sum() >= FEWEST_FOR_A_WARP and np.mean(number > 0) >= 0.95:
        sizes, gaps = np.log(level[usable]), np.log(gaps[usable])
        small, large = sizes <= np.quantile(sizes, 0.3), sizes >= np.quantile(sizes, 0.7)
        run = np.median(sizes[large]) - np.median(sizes[small])
        rise = np.median(gaps[large]) - np.median(gaps[small]) - 2 / np.sqrt(len(sizes))
        if run > 0.5 and rise > 0.3 * run:
            knee = max(float(np.quantile(level[usable], 0.05)) / 10, 1e-30)
            warp = Warp(0.0 if rise > 0.65 * run else 0.5, knee)
    points = warp.forward(number)
    centre = float(np.median(points))
    gaps = np.abs(points - centre)
    spread = float(np.quantile(gaps, 0.68, method="lower") or gaps.max() or abs(centre) or 1)
    return warp._replace(centre=centre, spread=max(spread, 1e-30))


def _truths_judge_better(
    answers: Answers, truth: FloatArray, workers: Workers, strength: float
) -> bool:
    """So it is when workers collude, since agreement is then no sign of skill."""
    verified = np.flatnonzero(~np.isnan(truth))
    if len(verified) < FEWEST_FOR_A_RIVAL:
        return False
    kept = ~np.isnan(truth[answers.task])
    task = verified.searchsorted(answers.task[kept])
    checked, truth = (
        Answers(task, answers.worker[kept], answers.point[kept], len(verified)),
        truth[verified],
    )
    pool = pooled(checked, workers)
    shift, slope = line_to_truth(pool.mean, 1 / pool.precision, truth)
    ours, theirs = np.abs(shift + slope * pool.mean - truth), np.empty(len(truth))
    if np.median(ours**2 * pool.precision) < 2:
        return False
    for fold in range(3):
        held_out = np.arange(len(truth)) % 3 == fold
        rest = np.where(held_out, np.nan, truth)
        rival = fitted_workers(checked, rest, len(workers.slope) - 1, strength, by_truths=True)
        theirs[held_out] = np.abs(pooled(checked, rival).mean - truth)[held_out]
    return bool(theirs.mean() < 0.8 * ours.mean())

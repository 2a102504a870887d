"""Where most answers are close and some are far off, a mean is the wrong way to combine them.

The errors, in units of each worker's spread, are taken as a mixture of narrow and wide normal
ones, whose shares are fitted by EM. Each task's truth is integrated out on a grid around its
median. The heavier the tails, the more the result follows the answers that agree.
"""

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import expit, softmax
from crowdd.strategies.values.pooling import Answers, Pooled, weighted_medians
from crowdd.strategies.values.sums import total

FEWEST_ANSWERS = 3  # Of two, nothing says which is the odd one.
FEWEST_TASKS = 20
MOST_FITTED = 6_000  # answers
ROUNDS = 15
# Answers to different tasks that are the same this often show a habit, such as 0 for "none".
HABITUAL = 0.05
_PORTION = 20_000  # answers at a time, since each needs a row of the grid

_WIDTHS = 2.0 ** np.arange(-3, 5, 0.5)
_STEPS = np.linspace(-4, 4, 27)
_GRID, _LOG_AREAS = 0.15 * np.sinh(_STEPS), np.log(np.cosh(_STEPS))
# Errors are looked up in bins, which are narrow near 0. The last takes all that are wild.
_KNEE, _BINS_PER_UNIT, _BINS = 0.2, 40, 240
_ERRORS = _KNEE * np.sinh((np.arange(_BINS) + 0.5) / _BINS_PER_UNIT)
_DENSITIES = np.exp(-((_ERRORS[:, None] / _WIDTHS) ** 2) / 2) / _WIDTHS


def fitted_tails(answers: Answers, pool: Pooled) -> tuple[FloatArray, float]:
    """The log density of an error by its bin, and how far to follow it, from 0 to 1."""
    counts = np.bincount(answers.task, minlength=answers.n_tasks)
    counts[counts < FEWEST_ANSWERS] = 0
    counts[counts.cumsum() - counts > MOST_FITTED] = 0
    rows = np.flatnonzero(counts[answers.task])
    rows = rows[np.argsort(answers.task[rows], kind="stable")]
    tasks, task = np.unique(answers.task[rows], return_inverse=True)
    if len(tasks) < FEWEST_TASKS or (heavy := _chance_of_tails(task, answers.point[rows])) < 0.05:
        return np.zeros(_BINS), 0.0
    median, unit = _anchors(answers, pool)
    grid = (median[tasks, None] + unit[tasks, None] * _GRID)[task]
    bins = _bins(pool.implied[rows], pool.full[rows], grid)
    starts = task.searchsorted(np.arange(len(tasks)))
    shares = np.full(len(_WIDTHS), 1 / len(_WIDTHS))
    for _ in range(ROUNDS):
        table = np.log(_DENSITIES @ (shares + 1e-4))
        scores = _LOG_AREAS + np.add.reduceat(table[bins], starts)
        seen = total(bins.ravel(), softmax(scores, axis=1)[task].ravel(), _BINS)
        for _ in range(10):
            shares *= (seen / (_DENSITIES @ shares + 1e-100)) @ _DENSITIES / len(rows)
    by_others = (softmax(scores[task] - table[bins], axis=1) * grid).sum(axis=1)
    uses = np.unique(answers.point[rows], return_counts=True)[1] / len(rows)
    expected = 1 / (1 + float(uses @ uses / HABITUAL) ** 2)
    share = _proven_share(task, pool.implied[rows], pool.weight[rows], by_others, expected)
    return table, heavy * share


def robust_centres(
    answers: Answers, pool: Pooled, table: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """(tasks,) each: the mean and the variance of the truth, under errors with this table."""
    median, unit = _anchors(answers, pool)
    scores = np.tile(_LOG_AREAS, (answers.n_tasks, 1))
    for start in range(0, len(answers.task), _PORTION):
        rows = slice(start, start + _PORTION)
        task = answers.task[rows]
        grid = median[task, None] + unit[task, None] * _GRID
        np.add.at(scores, task, table[_bins(pool.implied[rows], pool.full[rows], grid)])
    chances = softmax(scores, axis=1)
    mean = chances @ _GRID
    return median + unit * mean, unit**2 * (chances @ _GRID**2 - mean**2).clip(min=0)


def _chance_of_tails(task: IntArray, point: FloatArray) -> float:
    """By how often two of three answers are close and the third is far. task is in order.

    Tasks that are hard for everyone make errors look heavy too, but leave this shape as it is:
    under normal errors the middle answer's angle is uniform, whatever their size.
    """
    counts = np.bincount(task)
    start, size = (counts.cumsum() - counts)[task, None], counts[task, None]
    # Each answer is set beside several pairs of neighbours among the others on its task.
    own, ahead = np.arange(len(task))[:, None] - start, 1 + np.arange(6) % (size - 2)
    places = [start + (own + step) % size for step in (0 * ahead, ahead, ahead + 1)]
    low, middle, high = np.sort(point[np.array(places)], axis=0)
    off_centre = np.abs(2 * middle - low - high) / (high - low + 1e-100)
    excess = (np.arctan(off_centre / np.sqrt(3)) / (np.pi / 6) - 0.5) * (high > low)
    by_task = total(task, excess.sum(axis=1), len(counts))
    return float(expit(3 * (by_task.sum() / np.sqrt(by_task @ by_task + 1e-9) - 1.7)))


def _proven_share(
    task: IntArray, point: FloatArray, weight: FloatArray, robust: FloatArray, expected: float
) -> float:
    """How far the robust centre of a task's other answers foretells an answer better than their
    mean does. Where those who differ have seen something, as on matters of degree, it does not.
    """
    counts = np.bincount(task)
    rest = total(task, weight, len(counts))[task] - weight
    mean = (total(task, weight * point, len(counts))[task] - weight * point) / (rest + 1e-100)
    usable = (counts[task] > FEWEST_ANSWERS) & (rest > 1e-3 * weight)
    level, gain, miss = (np.array([mean, robust - mean, point - mean]) * np.sqrt(weight))[:, usable]
    # Stray answers draw every task towards the middle alike, which says nothing either way.
    gain, miss = (each - level * (level @ each) / (level @ level + 1e-9) for each in (gain, miss))
    prior = (miss @ miss + 1) / (len(miss) + 1) / 0.4**2
    # The estimate itself has one answer more to go on than this test had.
    return float(np.clip(1.3 * (gain @ miss + prior * expected) / (gain @ gain + prior), 0, 1))


def _anchors(answers: Answers, pool: Pooled) -> tuple[FloatArray, FloatArray]:
    """(tasks,) each: the middle of the grid and its unit, which is one answer's usual error."""
    task, n_tasks = answers.task, answers.n_tasks
    order = np.lexsort((pool.implied, task))
    median = weighted_medians(task, pool.implied, np.sqrt(pool.full), order, n_tasks)
    counts = np.bincount(task, minlength=n_tasks)
    return median, np.sqrt(counts / (total(task, pool.full, n_tasks) + 1e-100))


def _bins(points: FloatArray, precision: FloatArray, grid: FloatArray) -> IntArray:
    errors = np.abs(points[:, None] - grid) * np.sqrt(precision)[:, None]
    bins: IntArray = (np.arcsinh(errors / _KNEE) * _BINS_PER_UNIT).clip(max=_BINS - 1).astype(int)
    return bins

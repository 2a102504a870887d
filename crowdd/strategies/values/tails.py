"""Where most answers are close and some are far off, a mean is the wrong way to combine them.

An error, in units of its worker's spread, is normal with a width that is drawn from a law: always
the same width, Student's t, or mostly narrow and sometimes wide. Tasks that are hard for everyone
make errors look heavy too, so each law is tried in two ways: with a width for each answer, and with
one for each task. Only the first calls for following the answers that agree. All are weighed by
their likelihood, with each task's truth integrated out on a grid around its median.
"""

from functools import cache

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.strategies.inference.logarithms import log_sum, softmax
from crowdd.strategies.lazy import csr_array
from crowdd.strategies.values.listed import starts
from crowdd.strategies.values.pooling import Answers, Pooled, weighted_medians
from crowdd.strategies.values.sums import first_votes, total

FEWEST_ANSWERS = 3  # Of two, nothing says which is the odd one.
FEWEST_TASKS = 10
MOST_FITTED = 3_000  # answers
LEAST_CHANCE = 0.05  # Tails that are less likely than this are not worth following.
# Answers to different tasks that are the same this often show a habit, such as 0 for "none".
HABITUAL = 0.05
_PORTION = 20_000  # answers at a time, since each needs a row of the grid

_WIDTHS = 2.0 ** np.arange(-3, 5, 0.25)
_USUAL_WIDTHS = np.arange(2, 16)  # The places among those that a law may be centred on.
_FREEDOMS = (8, 4, 2.5, 1.5, 1)  # of Student's t
_WIDE_SHARES, _WIDE_STEPS = (0.03, 0.1, 0.25), (8, 14)  # Wide is 4 or 11 times the usual width.
_NORMAL_WEIGHT = 3  # The prior takes normal errors for so many times as likely as each other shape.

_STEPS = np.linspace(-4, 4, 27)
_GRID, _LOG_AREAS = 0.15 * np.sinh(_STEPS), np.log(0.15 * np.cosh(_STEPS) * np.diff(_STEPS)[0])
# Errors are looked up in bins, which are narrow near 0. The last takes all that are wild.
_KNEE, _BINS_PER_UNIT, _BINS = 0.2, 40, 240
_ERRORS = _KNEE * np.sinh((np.arange(_BINS) + 0.5) / _BINS_PER_UNIT)
_DENSITIES = np.exp(-((_ERRORS[:, None] / _WIDTHS) ** 2) / 2) / _WIDTHS


def fitted_tails(answers: Answers, pool: Pooled) -> tuple[FloatArray, float]:
    """The log density of an error by its bin, and how far to follow it, from 0 to 1."""
    counts = np.bincount(answers.task, minlength=answers.n_tasks)
    counts[counts < FEWEST_ANSWERS] = 0
    by_name = np.argsort(first_votes(answers.task, answers.n_tasks))
    counts[by_name[starts(counts[by_name]) > MOST_FITTED]] = 0
    rows = np.flatnonzero(counts[answers.task])
    tasks, task = np.unique(answers.task[rows], return_inverse=True)
    if len(tasks) < FEWEST_TASKS:
        return np.zeros(_BINS), 0.0
    median, unit = (each[tasks] for each in _anchors(answers, pool))
    grid = (median[:, None] + unit[:, None] * _GRID)[task]
    points, precision = pool.implied[rows], pool.full[rows]
    bins = _bins(points, precision, grid)
    # A row for each task and each truth on its grid counts the errors in each bin.
    cells = task[:, None] * len(_GRID) + np.arange(len(_GRID))
    errors = csr_array(
        (np.ones(bins.size), (cells.ravel(), bins.ravel())), (len(tasks) * len(_GRID), _BINS)
    )

    laws, is_normal = _laws()
    scores = (errors @ np.log(_DENSITIES @ laws.T)).reshape(len(tasks), len(_GRID), -1)
    by_answer = log_sum(scores + _LOG_AREAS[:, None], axis=1).sum(axis=0) + np.log(unit).sum()
    logs = np.array([by_answer, _with_a_width_for_each_task(task, points, precision, laws)])
    logs += np.log(_NORMAL_WEIGHT) * is_normal
    chances = softmax(logs.ravel())[: len(laws)] * ~is_normal
    if (heavy := float(chances.sum())) < LEAST_CHANCE:
        return np.zeros(_BINS), 0.0

    table = np.log(_DENSITIES @ (chances @ laws / heavy + 1e-4))
    scores = _LOG_AREAS + (errors @ table).reshape(len(tasks), -1)
    by_others = (softmax(scores[task] - table[bins], axis=1) * grid).sum(axis=1)
    uses = np.unique(answers.point[rows], return_counts=True)[1] / len(rows)
    expected = 1 / (1 + float(uses @ uses / HABITUAL) ** 2)
    return table, heavy * _proven_share(task, points, pool.weight[rows], by_others, expected)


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


@cache
def _laws() -> tuple[FloatArray, BoolArray]:
    """(laws, widths): the chance of each width. And which of the laws have one width alone."""
    steps = np.arange(len(_WIDTHS)) - _USUAL_WIDTHS[:, None]
    normal, logs = (steps == 0).astype(np.float64), np.log(_WIDTHS / _WIDTHS[_USUAL_WIDTHS, None])
    # Student's t is the normal whose precision has a gamma distribution.
    students = [softmax(-freedom * (logs + np.exp(-2 * logs) / 2), axis=1) for freedom in _FREEDOMS]
    wide = [softmax(-((steps - step) ** 2) / 8, axis=1) for step in _WIDE_STEPS]
    mixed = [(1 - share) * normal + share * each for share in _WIDE_SHARES for each in wide]
    # No law rules a width out, so that one typo cannot decide among them.
    laws = np.vstack([normal, *students, *mixed]) + 1e-5 / len(_WIDTHS)
    return laws, np.arange(len(laws)) < len(normal)


def _with_a_width_for_each_task(
    task: IntArray, points: FloatArray, precision: FloatArray, laws: FloatArray
) -> FloatArray:
    """(laws,): the log likelihood. Given the width, the truth is integrated out exactly."""
    counts = np.bincount(task)
    whole = total(task, precision, len(counts))
    mean = total(task, precision * points, len(counts)) / whole
    squares = total(task, precision * (points - mean[task]) ** 2, len(counts))
    logs = -squares.clip(max=_ERRORS[-1] ** 2)[:, None] / _WIDTHS**2 / 2
    logs -= np.outer(counts - 1, np.log(_WIDTHS)) - np.log(2 * np.pi / whole)[:, None] / 2
    top = logs.max(axis=1, keepdims=True)
    likelihoods: FloatArray = (top + np.log(np.exp(logs - top) @ laws.T)).sum(axis=0)
    return likelihoods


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

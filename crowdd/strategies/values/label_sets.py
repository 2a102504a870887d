"""A prior over sets of labels: odds for each label, and a weight for each size of set.

    P(set) = weight[size] * product of its labels' odds / normaliser

The sizes are 0, 1, 2 and more. They let a model learn that, say, nearly every task has one label,
so that a sure label speaks against the others. Votes only multiply the odds, so a posterior has
the same form. Sets are given as entries, each with a task and log odds.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.strategies.values.sums import total

SIZES = 4
# Within these, the differences of sums below keep enough digits.
MOST_LOG_ODDS, MOST_SIZE_RATIO = 12.0, 1e3


class SetChances(NamedTuple):
    labels: FloatArray  # (entries,): that the label is in its task's set
    sizes: FloatArray  # (SIZES, tasks)
    log_normaliser: FloatArray  # (tasks,)


def set_chances(
    task: IntArray, log_odds: FloatArray, size_weights: FloatArray, n_tasks: int
) -> SetChances:
    odds = np.exp(log_odds)
    log_all = total(task, np.log1p(odds), n_tasks)
    none, ones = np.exp(-log_all), total(task, odds, n_tasks)
    twos = np.maximum(ones**2 - total(task, odds**2, n_tasks), 0) / 2
    small = none * np.array([np.ones(n_tasks), ones, twos])
    sizes = size_weights[:, None] * np.vstack([small, np.maximum(1 - small.sum(axis=0), 0)])
    weight = sizes.sum(axis=0)
    for_one, for_two = size_weights[1:3] - size_weights[3]
    in_small = none[task] * (for_one + for_two * (ones[task] - odds))
    labels = odds * (size_weights[3] / (1 + odds) + in_small) / weight[task]
    return SetChances(labels.clip(0, 1), sizes / weight, log_all + np.log(weight))


def likeliest_sets(
    task: IntArray, log_odds: FloatArray, size_weights: FloatArray, n_tasks: int
) -> BoolArray:
    """Which entries are in their task's likeliest set."""
    order = np.lexsort((-log_odds, task))
    counts = np.bincount(task, minlength=n_tasks)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(task)) - (np.cumsum(counts) - counts)[task[order]]
    members = [rank < size for size in range(SIZES - 1)] + [(rank < SIZES - 1) | (log_odds > 0)]
    scores = np.array([total(task, log_odds * member, n_tasks) for member in members])
    scores += np.log(size_weights)[:, None]
    scores[np.arange(SIZES)[:, None] > counts] = -np.inf
    chosen: BoolArray = np.array(members)[scores.argmax(axis=0)[task], np.arange(len(task))]
    return chosen


def log_set_weights(
    task: IntArray, log_odds: FloatArray, size_weights: FloatArray, chosen: BoolArray, n_tasks: int
) -> FloatArray:
    """(tasks,): the log weight of the set that the chosen entries make."""
    sizes = np.minimum(np.bincount(task[chosen], minlength=n_tasks), SIZES - 1)
    logs: FloatArray = total(task, log_odds * chosen, n_tasks) + np.log(size_weights)[sizes]
    return logs


def refitted_prior(
    log_odds: FloatArray,
    size_weights: FloatArray,
    labels: FloatArray,
    sizes: FloatArray,
    pull: float,
) -> tuple[FloatArray, FloatArray]:
    """Steps of iterative scaling, towards these counts of each label and of each size.

    pull: the number of tasks with which the weights of the sizes are drawn towards being equal.
    """
    one_task, n_tasks = np.zeros(len(log_odds), np.int64), sizes.sum()
    shares = (labels + 0.5) / (n_tasks + max(1, len(labels) / 2))
    for _ in range(3):
        expected = set_chances(one_task, log_odds, size_weights, 1).labels.clip(1e-9, 1 - 1e-9)
        step = np.log(shares / (1 - shares) * (1 - expected) / expected)
        log_odds = (log_odds + step).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
        now = set_chances(one_task, log_odds, size_weights, 1).sizes[:, 0]
        free = set_chances(one_task, log_odds, np.ones(SIZES), 1).sizes[:, 0]
        wanted = (sizes + pull * free) / (n_tasks + pull)
        size_weights = size_weights * (wanted + 1e-6) / (now + 1e-6)
        size_weights = np.maximum(size_weights / size_weights.max(), 1 / MOST_SIZE_RATIO)
    return log_odds, size_weights

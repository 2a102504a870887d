"""Sums and look-ups over votes that several backends need."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Change, Evidence, FloatArray, IntArray, Votes

Arrays = Mapping[str, NDArray[Any]]  # those of a fitted model, by name


def total(groups: IntArray, amounts: NDArray[Any], n_groups: int) -> FloatArray:
    """(n_groups,): the sum of the amounts in each group."""
    return np.bincount(groups, amounts, n_groups).astype(np.float64, copy=False)


def numbers_at(evidence: Evidence, places: IntArray) -> FloatArray:
    """The values at these places, where a stored form is a number."""
    distinct, which = np.unique(places, return_inverse=True)
    return np.array([evidence.values[place] for place in distinct.tolist()], np.float64)[which]


def of_workers(known: NDArray[Any], newcomer: Any, workers: IntArray) -> FloatArray:
    """Each worker's entry, or the newcomer's for one who joined after the fit."""
    found = np.full(len(workers), newcomer, np.float64)
    is_known = workers < len(known)
    found[is_known] = known[workers[is_known]]
    return found


def answered(evidence: Evidence) -> Change:
    """The tasks that have votes, with all of them."""
    tasks, position = np.unique(evidence.votes.task, return_inverse=True)
    return Change(tasks, evidence.votes, position)


def part_of(change: Change, chosen: NDArray[np.bool_]) -> Change:
    """The tasks of a (changed,) mask, with their votes."""
    votes, kept = change.votes, chosen[change.position]
    own = Votes(votes.task[kept], votes.worker[kept], votes.label[kept])
    return Change(change.tasks[chosen], own, (np.cumsum(chosen) - 1)[change.position[kept]])


def first_votes(groups: IntArray, n_groups: int) -> IntArray:
    """(n_groups,): the place of each task's or worker's first vote.

    A fit gets the votes sorted by name. So unlike their numbers, this owes nothing to arrival.
    """
    first = np.full(n_groups, len(groups))
    np.minimum.at(first, groups, np.arange(len(groups)))
    return first


def medians(groups: IntArray, numbers: FloatArray, n_groups: int) -> tuple[FloatArray, FloatArray]:
    """Each group's lower and upper median, which are 0 for an empty group."""
    counts = np.bincount(groups, minlength=n_groups)
    ordered = np.append(numbers[np.lexsort((numbers, groups))], 0.0)
    starts = np.cumsum(counts) - counts
    lower, upper = (np.where(counts, starts + (counts - step) // 2, -1) for step in (1, 0))
    return ordered[lower], ordered[upper]

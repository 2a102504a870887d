"""Arrays for answers that are lists, of marks or of words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Change, FloatArray, IntArray, Stored, Votes
from crowdd.strategies.values.sums import Arrays, total

# Of a task's answers, since each is compared with the others. More would add next to nothing.
MOST_ANSWERS = 30
MOST_LONGEST_ANSWERS = 7  # Those that are used are together no longer than so many at the limit.


def best_answers(
    change: Change, values: Sequence[Stored], longest: int, quality: FloatArray | None = None
) -> Votes:
    """The votes that are used, in order of task. Their tasks are places in change.tasks.

    longest is the limit on the length of one value.
    """
    votes, position = change.votes, change.position
    order, counts = np.argsort(position, kind="stable"), np.bincount(position)
    if counts.max(initial=0) > MOST_LONGEST_ANSWERS:
        lengths = np.array([len(values[place]) for place in votes.label.tolist()])
        room, (task, rank) = MOST_LONGEST_ANSWERS * longest, ranges(counts)
        has_too_many = (counts > MOST_ANSWERS) | (np.bincount(position, lengths) > room)
        if quality is not None:
            order = np.lexsort((-quality[votes.worker] * has_too_many[position], position))
        ends = np.append(0, lengths[order].cumsum())
        order = order[(rank < MOST_ANSWERS) & (ends[1:] - ends[starts(counts)[task]] <= room)]
    columns = (position, votes.worker, votes.label)
    return Votes(*(column[order].astype(np.int64) for column in columns))


def ranges(counts: IntArray) -> tuple[IntArray, IntArray]:
    """For groups of these sizes laid end to end: each member's group, and its place in it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - starts(counts)[group]


def starts(counts: IntArray) -> IntArray:
    first: IntArray = np.cumsum(counts) - counts
    return first


def shrunk(
    groups: IntArray,
    amounts: NDArray[Any],
    weights: NDArray[Any],
    size: int,
    prior: float,
    strength: float,
) -> FloatArray:
    """(size,): each group's amount for each unit of weight, with so much weight at the prior."""
    return (total(groups, amounts, size) + strength * prior) / (
        total(groups, weights, size) + strength
    )


class Counts(NamedTuple):
    """Sums by integer key, for tables that are mostly empty."""

    keys: IntArray
    sums: FloatArray

    @classmethod
    def of(cls, keys: IntArray, amounts: NDArray[Any]) -> "Counts":
        distinct, which = np.unique(keys, return_inverse=True)
        return cls(distinct, total(which, amounts, len(distinct)))

    @classmethod
    def kept_in(cls, arrays: Arrays, name: str) -> "Counts":
        return cls(arrays[f"{name}_keys"], arrays[name])

    def named(self, name: str) -> dict[str, NDArray[Any]]:
        return {f"{name}_keys": self.keys, name: self.sums}

    def at(self, keys: IntArray) -> FloatArray:
        if not len(self.keys):
            return np.zeros(len(keys))
        place = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[place] == keys, self.sums[place], 0.0)

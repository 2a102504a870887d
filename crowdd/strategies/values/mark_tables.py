"""The spans or boxes that workers drew, and the candidates for the result that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray, Stored, Votes
from crowdd.strategies.values.listed import ranges, starts
from crowdd.strategies.values.sums import total

UNMARKED = -1


@dataclass(frozen=True, eq=False)
class Drawn:
    """Some answers, in order of task, and all their marks. Tasks are numbered from 0."""

    n_tasks: int
    votes: Votes
    answer: IntArray  # (marks,): a place in votes
    position: FloatArray  # (marks, numbers)
    label: IntArray  # (marks,)

    @classmethod
    def of(cls, votes: Votes, values: Sequence[Stored], n_tasks: int, numbers: int) -> "Drawn":
        lists = [values[place] for place in votes.label.tolist()]
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        flat = chain.from_iterable(chain.from_iterable(lists))
        marks = np.fromiter(flat, np.float64).reshape(-1, numbers + 1)
        answer = np.repeat(np.arange(len(lists)), sizes)
        return cls(n_tasks, votes, answer, marks[:, :-1], marks[:, -1].astype(np.int64))

    @cached_property
    def task(self) -> IntArray:
        return self.votes.task[self.answer]

    @cached_property
    def answers_per_task(self) -> IntArray:
        return np.bincount(self.votes.task, minlength=self.n_tasks)

    @cached_property
    def rank(self) -> IntArray:
        """(marks,): the place of its answer among those of the task."""
        return self.answer - starts(self.answers_per_task)[self.task]


@dataclass(frozen=True, eq=False)
class Candidates:
    """Marks that may be true, in order of task, with a row for each answer to that task.

    Rivals are other accounts of the same thing, so that at most one of them is true. They are
    listed in both directions, and each candidate is its own rival too.
    """

    drawn: Drawn
    task: IntArray  # (candidates,)
    position: FloatArray  # (candidates, numbers)
    label: IntArray  # (candidates,)
    said: IntArray  # (rows,): the label that the answer has there, or UNMARKED
    shifted: BoolArray  # (rows,): whether it has other bounds
    one: IntArray  # (rivalries,)
    other: IntArray  # (rivalries,)
    matching: BoolArray  # (rivalries,): whether one would count as right if the other were true
    well_placed: FloatArray  # (candidates,): the chance that it matches the thing that it is of

    @cached_property
    def rows(self) -> tuple[IntArray, IntArray]:
        """Each row's candidate and answer."""
        counts = self.drawn.answers_per_task
        candidate, rank = ranges(counts[self.task])
        return candidate, starts(counts)[self.task[candidate]] + rank

    @cached_property
    def worker(self) -> IntArray:
        return self.drawn.votes.worker[self.rows[1]]

    @cached_property
    def marked(self) -> BoolArray:
        is_marked: BoolArray = self.said != UNMARKED
        return is_marked

    @cached_property
    def support(self) -> FloatArray:
        """(candidates,): how many answers have a mark there."""
        return total(self.rows[0], self.marked, len(self.task))

    def over_rivals(self, amounts: FloatArray) -> FloatArray:
        return total(self.one, amounts[self.other], len(self.task))

    def per_task(self, amounts: FloatArray | BoolArray) -> FloatArray:
        return total(self.task, amounts, self.drawn.n_tasks)

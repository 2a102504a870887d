"""The vote on each word of some tasks, as flat arrays."""

from collections.abc import Sequence

import numpy as np

from crowdd.plugin import FloatArray, IntArray, Votes
from crowdd.strategies.values.listed import ranges, starts
from crowdd.strategies.values.sums import total
from crowdd.strategies.values.text_alignment import Alignment

# Workers mishear alike, so the log odds of a reading grow with its share of the answers and not
# with their number: by this much for all of them, and by no more than so much for each.
_ALL_ANSWERS, _ONE_ANSWER = 10.0, 3.0
_UNWRITTEN = 0.4  # the odds of a word that no one wrote, for each reading that one worker gave
_LIKENESS = 0.15  # A word spelled much like this one is a part of a vote for it.
# The part of a vote against leaving a word out, as careful workers drop more words than they add.
# It fades as the crowd's error rate nears that of texts that are worded freely.
_AGAINST_NOTHING, _FREE_WORDING = 0.8, 0.45


class WordVotes:
    """votes is in order of task, and there is an alignment for each task."""

    def __init__(self, votes: Votes, alignments: Sequence[Alignment]) -> None:
        self.votes, self.alignments = votes, alignments
        self.answers = np.bincount(votes.task, minlength=len(alignments))
        self.lengths = np.array([len(each.pivot) for each in alignments], np.int64)
        self.slots = np.array([len(each.slots) for each in alignments], np.int64)
        self.slot_task = ranges(self.slots)[0]
        sizes = np.array([len(each.words) for each in alignments], np.int64)
        self._task, self._number = ranges(sizes)
        readings = np.vstack([np.empty((0, 4)), *(each.readings for each in alignments)])
        self._slot = starts(self.slots)[self._task] + readings[:, 0].astype(np.int64)
        self._first = starts(np.bincount(self._slot))
        self._is_nothing, self._likeness = readings[:, 2], readings[:, 3]
        reading, rank = ranges(self.answers[self._task])
        gave = readings[:, 1].astype(np.int64)[reading] >> rank & 1 == 1
        self._reading = reading[gave]
        self._answer = starts(self.answers)[self._task[self._reading]] + rank[gave]

    def chances(self, weights: FloatArray, usual_error: float) -> FloatArray:
        """(readings,): the chance that each is true. A usual answer weighs 1."""
        scale = np.minimum(_ALL_ANSWERS / self.answers[self._task], _ONE_ANSWER)
        support = total(self._reading, weights[self._answer], len(scale))
        mean_weight = total(self.votes.task, weights, len(self.answers)) / self.answers.clip(1)
        mean_weight = mean_weight[self._task]
        score = scale * (support + _LIKENESS * self._likeness * np.minimum(mean_weight, 1))
        score -= (
            scale * self._is_nothing * _AGAINST_NOTHING * max(1 - usual_error / _FREE_WORDING, 0)
        )
        top = np.maximum.reduceat(score, self._first)[self._slot]
        odds = np.exp(score - top)
        # The more readings a slot has, the likelier it is that the true one is not among them.
        others = np.minimum(np.exp(scale * mean_weight - top), odds)
        chance: FloatArray = (
            odds / total(self._slot, odds + _UNWRITTEN * others, len(self._first))[self._slot]
        )
        return chance

    def errors(self, chance: FloatArray) -> FloatArray:
        """(answers,): how many words each is expected to have wrong."""
        return total(self._answer, 1 - chance[self._reading], len(self.votes))

    def best(self, chance: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
        """For each slot: its best and next best reading in the task, and the best's chance."""
        order = np.lexsort((-chance.round(9), self._slot))
        best, second = order[self._first], order[self._first + 1]
        return self._number[best], self._number[second], chance[best]

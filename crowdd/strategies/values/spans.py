"""The default backend of the kind `spans`."""

from typing import Any

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.strategies.values.listed import Counts, ranges, starts
from crowdd.strategies.values.mark_tables import UNMARKED, Candidates, Drawn
from crowdd.strategies.values.marks import MarkBackend
from crowdd.strategies.values.sums import Arrays

# Two labels nest in this project if so many of the nested pairs, and no fewer than a few, came
# from one worker.
_NESTING_SHARE, _FEWEST_NESTED = 0.25, 3
# A span is compared with so many of those that begin next, which bounds the work on a pile.
_MOST_NEIGHBOURS = 50


class SpansBackend(MarkBackend):
    """Weighs each proposed span against those that overlap it, by each worker's habits.

    Overlapping spans are rivals, unless workers give them together.
    """

    name = "spans"
    kinds = ("spans",)
    traits = (*MarkBackend.traits, "shifted")
    numbers = 2
    same_thing = 1.0

    def learn_candidates(
        self, drawn: Drawn, true: Drawn, n_workers: int
    ) -> tuple[Candidates, Arrays]:
        spans = _Distinct(drawn, len(self.kind.labels))
        nested = spans.nesting >= 0
        pairs = Counts.of(spans.nesting[nested], np.ones(nested.sum()))
        together = Counts.of(spans.nesting[nested], spans.together[nested]).sums
        is_usual = together >= np.maximum(_NESTING_SHARE * pairs.sums, _FEWEST_NESTED)
        arrays = Counts(pairs.keys, is_usual.astype(np.float64)).named("nesting")
        return self._candidates(drawn, spans, arrays), arrays

    def candidates(self, drawn: Drawn, arrays: Arrays) -> Candidates:
        return self._candidates(drawn, _Distinct(drawn, len(self.kind.labels)), arrays)

    def overlap(self, one: FloatArray, other: FloatArray) -> FloatArray:
        low, high = np.minimum(one, other), np.maximum(one, other)
        ratio: FloatArray = (low[..., 1] - high[..., 0]).clip(0) / (high[..., 1] - low[..., 0])
        return ratio

    def stored(self, positions: FloatArray) -> list[list[Any]]:
        whole: list[list[Any]] = positions.astype(np.int64).tolist()
        return whole

    def _candidates(self, drawn: Drawn, spans: "_Distinct", arrays: Arrays) -> Candidates:
        task, position, label = spans.task, spans.position, spans.label
        rivals = ~spans.together & (Counts.kept_in(arrays, "nesting").at(spans.nesting) == 0)
        itself, first, second = np.arange(len(task)), spans.one[rivals], spans.other[rivals]
        one, other = (
            np.concatenate([itself, first, second]),
            np.concatenate([itself, second, first]),
        )
        overlap, agrees = self.overlap(position[one], position[other]), label[one] == label[other]

        # An answer speaks of a candidate through the one of its spans that overlaps it most.
        rivalry, nth = ranges(spans.support[other])
        rank = spans.ranks[starts(spans.support)[other[rivalry]] + nth]
        answers = drawn.answers_per_task[task]
        row = starts(answers)[one[rivalry]] + rank
        order = np.lexsort((agrees[rivalry], overlap[rivalry], row))
        best = order[np.diff(row[order], append=-1) != 0]
        said, shifted = np.full(answers.sum(), UNMARKED), np.zeros(answers.sum(), np.bool_)
        said[row[best]], shifted[row[best]] = (
            label[other[rivalry[best]]],
            overlap[rivalry[best]] < 1,
        )

        matching = agrees & (overlap >= self.kind.options.overlap)
        placed = np.ones(len(task))
        return Candidates(drawn, task, position, label, said, shifted, one, other, matching, placed)


class _Distinct:
    """The different spans of each task, and the pairs of them that overlap."""

    def __init__(self, drawn: Drawn, n_labels: int) -> None:
        columns = np.column_stack([drawn.task, drawn.position, drawn.label])
        order = np.lexsort(columns.T[::-1])
        first = np.flatnonzero(np.diff(columns[order], axis=0, prepend=-1).any(axis=1))
        self.task, self.label = drawn.task[order[first]], drawn.label[order[first]]
        self.position = drawn.position[order[first]]
        self.support = np.diff(first, append=len(order))
        self.ranks = drawn.rank[order]  # of the answers that gave each span, span after span
        start, end = self.position.T
        self.one, self.other = one, other = _overlapping(self.task, start, end)

        givers = np.bitwise_or.reduceat(1 << self.ranks, first)
        both = np.bitwise_count(givers[one] & givers[other])
        self.together: BoolArray = 2 * both >= np.minimum(self.support[one], self.support[other])
        # The outer and the inner label as one number, or -1 where neither holds the other.
        holds = end[one] >= end[other]
        outer = self.label[np.where(holds, one, other)]
        inner = self.label[np.where(holds, other, one)]
        nests = (holds != (start[one] == start[other])) & (outer != inner)
        self.nesting = np.where(nests, outer * n_labels + inner, -1)


def _overlapping(task: IntArray, start: FloatArray, end: FloatArray) -> tuple[IntArray, IntArray]:
    """The pairs of spans that overlap, each once. The spans are in order of task and start."""
    # Complex numbers sort by their real part first, so one search serves all tasks.
    reach = (task + 1j * start).searchsorted(task + 1j * end)
    one, step = ranges((reach - np.arange(len(task)) - 1).clip(0, _MOST_NEIGHBOURS))
    return one, one + 1 + step

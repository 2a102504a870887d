"""The default backend of the kind `boxes`."""

from typing import Any

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.kinds.boxes import overlap
from crowdd.strategies.lazy import linear_sum_assignment
from crowdd.strategies.values import box_edges
from crowdd.strategies.values.box_clusters import clusters_of
from crowdd.strategies.values.box_edges import Placed, boxes_of, edges_of, placed, sides
from crowdd.strategies.values.listed import ranges, starts
from crowdd.strategies.values.mark_tables import UNMARKED, Candidates, Drawn
from crowdd.strategies.values.marks import MarkBackend
from crowdd.strategies.values.sums import Arrays

_SAME_THING_WITH_ANOTHER_LABEL = 0.45


class BoxesBackend(MarkBackend):
    """Clusters the boxes, and weighs each worker's word on what is there, and where."""

    name = "boxes"
    kinds = ("boxes",)
    traits = (*MarkBackend.traits, "scatter")
    numbers = 4
    same_thing = 0.25

    def learn_candidates(
        self, drawn: Drawn, true: Drawn, n_workers: int
    ) -> tuple[Candidates, Arrays]:
        cluster, edges = self._clusters(drawn), edges_of(drawn.position)
        worker = drawn.votes.worker[drawn.answer]
        arrays = box_edges.fitted_edges(edges, cluster, worker, n_workers)
        middle = placed(edges, cluster, worker, arrays)
        ours, theirs = self._paired(drawn, cluster, middle, true)
        true_edges, usual = edges_of(true.position), float(arrays["usual_scatter"][0])
        arrays |= box_edges.shared_error(
            middle.edges[ours], middle.variance[ours], true_edges[theirs], usual
        )
        every = np.vstack([edges, true_edges])
        arrays["extent"] = np.append(every[:, :2].min(0, initial=0), every[:, 2:].max(0, initial=0))
        return self._candidates(drawn, cluster, middle, arrays), arrays

    def candidates(self, drawn: Drawn, arrays: Arrays) -> Candidates:
        cluster, worker = self._clusters(drawn), drawn.votes.worker[drawn.answer]
        middle = placed(edges_of(drawn.position), cluster, worker, arrays)
        return self._candidates(drawn, cluster, middle, arrays)

    def overlap(self, one: FloatArray, other: FloatArray) -> FloatArray:
        return overlap(one, other)

    def stored(self, positions: FloatArray) -> list[list[Any]]:
        """To a thousandth of the shorter side or so, but never coarser than a tenth of a unit."""
        largest = self.kind.largest_number
        positions = positions.clip([-largest] * 2 + [self.kind.smallest_side] * 2, largest)
        digits = np.maximum(3 - np.floor(np.log10(positions[:, 2:].min(axis=1))), 1)
        scale = 10 ** digits[:, None]
        rounded: list[list[Any]] = ((positions * scale).round() / scale + 0.0).tolist()
        return rounded

    def placing(self, arrays: Arrays) -> tuple[FloatArray | float, float]:
        """About the overlap that their boxes have with the true ones."""
        return np.exp(-2 * arrays["scatter"]), float(np.exp(-2 * arrays["usual_scatter"][0]))

    def _clusters(self, drawn: Drawn) -> IntArray:
        return clusters_of(drawn, self.same_thing, _SAME_THING_WITH_ANOTHER_LABEL)

    def _paired(
        self, drawn: Drawn, cluster: IntArray, middle: Placed, true: Drawn
    ) -> tuple[IntArray, IntArray]:
        """Clusters, and the true boxes that they stand for."""
        task = drawn.task[np.unique(cluster, return_index=True)[1]]
        boxes, pairs = boxes_of(middle.edges), [np.empty((2, 0), np.int64)]
        for each in np.unique(true.task).tolist():
            ours = np.arange(*task.searchsorted([each, each + 1]))
            theirs = np.arange(*true.task.searchsorted([each, each + 1]))
            shared = overlap(boxes[ours, None], true.position[None, theirs])
            rows, columns = linear_sum_assignment(shared, maximize=True)
            near = shared[rows, columns] >= self.same_thing / 2
            pairs.append(np.array([ours[rows[near]], theirs[columns[near]]]))
        ours, theirs = np.hstack(pairs)
        return ours, theirs

    def _candidates(
        self, drawn: Drawn, cluster: IntArray, middle: Placed, arrays: Arrays
    ) -> Candidates:
        """One for each label that a cluster was given."""
        n_labels = len(self.kind.labels)
        keys, member = np.unique(cluster * n_labels + drawn.label, return_index=True)
        (of, label), task = np.divmod(keys, n_labels), drawn.task[member]
        labels_given = np.bincount(of)
        first = starts(labels_given)
        one, nth = ranges(labels_given[of])
        other = first[of[one]] + nth

        answers = drawn.answers_per_task[task]
        said = np.full(answers.sum(), UNMARKED)
        box, nth = ranges(labels_given[cluster])
        said[starts(answers)[first[cluster[box]] + nth] + drawn.rank[box]] = drawn.label[box]

        edges = middle.edges - arrays["shared_bias"] * sides(middle.edges)
        # A correction must not push a box off the image, which is known only by the boxes on it.
        inside = np.hstack(
            [
                np.maximum(
                    edges[:, :2], np.minimum(arrays["extent"][:2], _outermost(drawn, cluster, -1))
                ),
                np.minimum(
                    edges[:, 2:], np.maximum(arrays["extent"][2:], _outermost(drawn, cluster, 1))
                ),
            ]
        )
        scatter = np.sqrt(middle.variance + middle.hardness * arrays["shared_scatter"][0] ** 2)
        well_placed = box_edges.chance_of_overlap(scatter, self.kind.options.overlap)
        return Candidates(
            drawn=drawn,
            task=task,
            position=boxes_of(inside)[of],
            label=label,
            said=said,
            shifted=np.zeros(len(said), np.bool_),
            one=one,
            other=other,
            matching=one == other,
            well_placed=well_placed[of],
        )


def _outermost(drawn: Drawn, cluster: IntArray, side: int) -> FloatArray:
    """(clusters, 2): the least left and top that were drawn or, for side 1, right and bottom."""
    corner = drawn.position[:, :2] + (side > 0) * drawn.position[:, 2:]
    found = np.full((cluster.max(initial=-1) + 1, 2), -np.inf)
    np.maximum.at(found, cluster, side * corner)
    return side * found

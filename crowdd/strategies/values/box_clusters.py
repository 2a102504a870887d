"""Find the boxes that different workers drew around one thing."""

import numpy as np

from crowdd.plugin import IntArray
from crowdd.strategies.kinds.boxes import overlap
from crowdd.strategies.lazy import KDTree
from crowdd.strategies.values.box_edges import edges_of
from crowdd.strategies.values.listed import MOST_ANSWERS
from crowdd.strategies.values.mark_tables import Drawn

# A box is compared with the nearest ones alone. With over half of the most answers that a task can
# have, the boxes around one thing cannot fall into two groups that do not meet.
_NEIGHBOURS = MOST_ANSWERS // 2 + 1


def clusters_of(drawn: Drawn, least: float, least_if_labels_differ: float) -> IntArray:
    """(boxes,): each one's cluster. They are numbered in order of task.

    Boxes are joined from the best overlap down to the least, those of one label first. A cluster
    never takes two boxes of one answer, as those are of two things.
    """
    one, other = _near_pairs(drawn)
    # Rounding errors must not decide, or pixels and percent would give different clusters.
    shared = overlap(drawn.position[one], drawn.position[other]).round(9)
    agrees = drawn.label[one] == drawn.label[other]
    is_near = shared >= np.where(agrees, least, least_if_labels_differ)
    near = np.flatnonzero(is_near & (drawn.answer[one] != drawn.answer[other]))
    near = near[np.argsort(-(shared + 0.2 * agrees)[near], kind="stable")]

    cluster, answers = list(range(len(drawn.label))), (1 << drawn.rank).tolist()
    members = [[box] for box in cluster]
    for first, second in zip(one[near].tolist(), other[near].tolist(), strict=True):
        kept, joining = cluster[first], cluster[second]
        if not answers[kept] & answers[joining]:
            answers[kept] |= answers[joining]
            members[kept] += members[joining]
            for box in members[joining]:
                cluster[box] = kept
    return np.unique(np.array(cluster, np.int64), return_inverse=True)[1]


def _near_pairs(drawn: Drawn) -> tuple[IntArray, IntArray]:
    """Pairs of boxes of one task whose edges are near, each once and in order."""
    edges, count = edges_of(drawn.position), len(drawn.label)
    reach = np.zeros(drawn.n_tasks)
    np.maximum.at(reach, drawn.task, np.abs(edges).max(axis=1))
    # Within a task no two points are further apart than 4, and between tasks all are.
    points = np.column_stack([edges / reach[drawn.task, None], 10.0 * drawn.task])
    found = np.asarray(KDTree(points).query(points, _NEIGHBOURS, distance_upper_bound=5)[1])
    box, nth = np.nonzero(found < count)
    near = found[box, nth]
    keys = np.sort(np.minimum(box, near) * count + np.maximum(box, near))
    one, other = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(count, 1))
    return one, other

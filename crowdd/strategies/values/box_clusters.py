"""Find the boxes that different workers drew around one thing."""

import numpy as np

from crowdd.plugin import IntArray
from crowdd.strategies.kinds.boxes import overlap
from crowdd.strategies.values.mark_tables import Drawn, overlapping


def clusters_of(drawn: Drawn, least: float, least_if_labels_differ: float) -> IntArray:
    """(boxes,): each one's cluster. They are numbered in order of task.

    Boxes are joined from the best overlap down to the least, those of one label first. A cluster
    never takes two boxes of one answer, as those are of two things.
    """
    left = drawn.position[:, 0]
    order = np.lexsort((left, drawn.task))
    pairs = overlapping(drawn.task[order], left[order], (left + drawn.position[:, 2])[order])
    one, other = order[pairs[0]], order[pairs[1]]
    # Rounding errors must not decide, or pixels and percent would give different clusters.
    shared = overlap(drawn.position[one], drawn.position[other]).round(9)
    agrees = drawn.label[one] == drawn.label[other]
    near = shared >= np.where(agrees, least, least_if_labels_differ)
    near = np.flatnonzero(near & (drawn.answer[one] != drawn.answer[other]))
    near = near[np.argsort(-(shared + 0.2 * agrees)[near], kind="stable")]

    cluster, answers = list(range(len(left))), (1 << drawn.rank).tolist()
    members = [[box] for box in cluster]
    for first, second in zip(one[near].tolist(), other[near].tolist(), strict=True):
        kept, joining = cluster[first], cluster[second]
        if not answers[kept] & answers[joining]:
            answers[kept] |= answers[joining]
            members[kept] += members[joining]
            for box in members[joining]:
                cluster[box] = kept
    return np.unique(np.array(cluster, np.int64), return_inverse=True)[1]

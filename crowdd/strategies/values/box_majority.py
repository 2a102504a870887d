"""The plain way to combine boxes."""

import numpy as np

from crowdd.plugin import Change, CrowdModel, Estimates, Evidence, Stored, ValueBackend
from crowdd.strategies.values.box_clusters import clusters_of
from crowdd.strategies.values.listed import best_answers
from crowdd.strategies.values.mark_tables import Drawn
from crowdd.strategies.values.sums import medians

_LEAST_OVERLAP = 0.3


class BoxMajority(ValueBackend):
    """The median box of each cluster that more than half of the answers have: a baseline.

    Its confidence is the share of the answers that would call the result right, with one more that
    would not. Nothing is learned about the workers.
    """

    name = "box-majority"
    kinds = ("boxes",)

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        return CrowdModel(np.full(evidence.n_workers, 0.7))

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        votes = best_answers(change, evidence.values, self.kind.most_marks)
        drawn = Drawn.of(votes, evidence.values, len(change.tasks), 4)
        cluster = clusters_of(drawn, _LEAST_OVERLAP, np.inf)
        _, member, size = np.unique(cluster, return_index=True, return_counts=True)
        middle = [np.mean(medians(cluster, each, len(size)), axis=0) for each in drawn.position.T]
        task, label = drawn.task[member], drawn.label[member]
        found: list[set[Stored]] = [set() for _ in change.tasks]
        for kept in np.flatnonzero(2 * size > drawn.answers_per_task[task]):
            found[task[kept]].add((*(float(each[kept]) for each in middle), int(label[kept])))
        values = [tuple(sorted(boxes)[: self.kind.most_marks]) for boxes in found]
        pairs = zip(votes.task.tolist(), votes.label.tolist(), strict=True)
        agrees = [self.kind.is_right(values[at], evidence.values[said]) for at, said in pairs]
        confidence = np.bincount(votes.task, agrees, len(values)) / (drawn.answers_per_task + 1)
        return Estimates(values, confidence, 1 - confidence)

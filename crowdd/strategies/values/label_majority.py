"""The plain way to combine multi-select answers."""

import numpy as np

from crowdd.plugin import Change, CrowdModel, Estimates, Evidence, ValueBackend
from crowdd.strategies.values.ticks import Ticks


class LabelMajority(ValueBackend):
    """The labels that more than half of the answers have: a baseline.

    A label's probability is its share of the answers. The confidence takes those shares as
    independent, and allows for one more answer that differs. Nothing is learned about workers.
    """

    name = "label-majority"
    kinds = ("multi",)

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        return CrowdModel(np.full(evidence.n_workers, 0.7))

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        kind, n_labels = self.kind, len(self.kind.labels)
        listed = np.arange(n_labels if n_labels <= kind.MOST_LISTED else 0)
        ticks = Ticks(evidence, change, n_labels, listed)
        shares = ticks.tallies / np.maximum(ticks.votes, 1)[ticks.task]
        slips, unseen = np.minimum(shares, 1 - shares), 1 / (ticks.votes + 1)
        return Estimates(
            ticks.sets(shares > 0.5),
            ticks.chance_of_few(slips, int(kind.tolerance)) * (1 - unseen),
            ticks.per_task(slips) + unseen,
            ticks.details(shares, kind.labels, kind.MOST_LISTED),
        )

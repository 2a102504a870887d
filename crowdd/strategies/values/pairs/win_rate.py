"""The plain way to rank items: by the share of their comparisons that they won."""

import numpy as np

from crowdd.plugin import CrowdModel, Evidence, FloatArray
from crowdd.strategies.values.pairs.ranking import (
    Ranked,
    RankingBackend,
    compared_items,
    comparisons_of,
    leads,
)


class WinRate(RankingBackend):
    """The share of its comparisons that an item won, with a tie as half: a baseline.

    It takes no account of whom an item met, so use it with the feature selector `random`.
    """

    name = "win-rate"

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        pairs, votes, items = comparisons_of(evidence), evidence.votes, compared_items(evidence)
        verified = np.flatnonzero(evidence.verified >= 0)
        stands = evidence.verified[votes.task] < 0
        tasks = np.concatenate([votes.task[stands], verified])
        lead = leads(evidence, np.concatenate([votes.label[stands], evidence.verified[verified]]))
        shown = np.concatenate([pairs.left[tasks], pairs.right[tasks]])
        games = np.bincount(shown, minlength=evidence.n_tasks)[items]
        wins = np.bincount(shown, np.append(1 + lead, 1 - lead) / 2, evidence.n_tasks)[items]
        smoothed = (wins + 1) / (games + 2)
        share = wins / games.clip(1)
        ranked = Ranked(items, share, smoothed * (1 - smoothed) / (games + 3), None, (0.5, 1 / 12))
        return CrowdModel(np.full(evidence.n_workers, 0.7), arrays=self.arrays_of(evidence, ranked))

    def bounded(self, scores: FloatArray) -> FloatArray:
        return scores.clip(0, 1)

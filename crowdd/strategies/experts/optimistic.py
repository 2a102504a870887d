"""Ask whoever could be best."""

import numpy as np

from crowdd.plugin import ExpertSelector, IntArray, Pick, View, best_first

BENEFIT_OF_DOUBT = 0.2  # added to a newcomer's quality; it falls to half after 12 answers


class Optimistic(ExpertSelector):
    """The worker of highest quality, with the benefit of the doubt for those with few answers."""

    name = "optimistic"
    kinds = ("labeling", "concept", "values")

    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        answers = view.evidence.answers_per_worker[workers] + view.evidence.record_answers[workers]
        scores = view.belief.worker_quality[workers] + BENEFIT_OF_DOUBT / np.sqrt(1 + answers / 4)
        return int(best_first(workers, scores, 1, rng)[0])

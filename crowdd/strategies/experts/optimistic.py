"""Ask whoever could be best."""

import numpy as np

from crowdd.plugin import ExpertSelector, IntArray, Pick, View, best_first


class Optimistic(ExpertSelector):
    """The worker of highest quality, with the benefit of the doubt for those with few answers."""

    name = "optimistic"

    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        answers = view.evidence.answers_per_worker[workers] + view.evidence.record_answers[workers]
        scores = view.belief.worker_quality[workers] + 0.3 / np.sqrt(1 + answers / 4)
        return int(best_first(workers, scores, 1, rng)[0])

"""Ask the expensive expert only if their answer is worth the difference."""

import numpy as np
from msgspec import field

from crowdd.plugin import (
    ExpertSelector,
    FloatArray,
    IntArray,
    Pick,
    StrategyOptions,
    View,
    best_first,
)

from .amounts import Amount


class ValueForMoney(ExpertSelector):
    """The worker whose answer brings the most evidence for its price."""

    name = "value-for-money"

    class Options(StrategyOptions, frozen=True):
        prices: dict[str, Amount] = field(default_factory=dict)
        default_price: Amount = 1.0

    def select(self, view: View, pick: Pick, workers: IntArray, rng: np.random.Generator) -> int:
        names, options = view.evidence.worker_names, self.options
        prices = [options.prices.get(names[w], options.default_price) for w in workers.tolist()]
        value = self._evidence(view.belief.worker_quality[workers])
        return int(best_first(workers, value / np.array(prices), 1, rng)[0])

    def _evidence(self, quality: FloatArray) -> FloatArray:
        """How far an answer is expected to move the log odds of the truth against another label.

        In a concept project, quality is not an accuracy but already a measure of this kind.
        """
        if self.problem.kind == "concept":
            return quality
        n_labels = len(self.problem.labels)
        right = np.clip(quality, 1 / n_labels, 0.99)
        each_wrong = (1 - right) / (n_labels - 1)
        evidence: FloatArray = (right - each_wrong) * np.log(right / each_wrong)
        return evidence

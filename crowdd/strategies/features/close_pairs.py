"""Choose the pairs whose comparison should remove most doubt from a ranking."""

import numpy as np

from crowdd.plugin import FeatureSelector, FloatArray, IntArray, Pick, View, best_first
from crowdd.strategies.values.pairs.ranking import comparisons_of, known_or, scores_of

_INFORMATION = 0.2  # What one answer on a close pair adds to the precision of a score.
_CANDIDATES = 48  # Of the partners for an item: so many near its score, and so many from anywhere.
_REACH = 1.0  # Near is within this many standard errors.
_MET_BEFORE = 0.5  # A pair that has met is worth this share of a new one.
_LOOKUPS = 6  # Only so many of the best partners are checked for having met the item.


class ClosePairs(FeatureSelector):
    """An item whose rank is in doubt, against one that is about as good and in doubt too."""

    name = "close-pairs"
    kinds = ("pairwise",)
    needs = ("score", "score_variance", "crowding", "answers_at_fit", "newcomer")

    def select(
        self, view: View, tasks: IntArray, count: int, rng: np.random.Generator
    ) -> list[Pick]:
        _, _, worth = self.standing(view, tasks)
        picks: list[Pick] = []
        planned: dict[int, int] = {}
        for item in best_first(tasks, worth, count, rng).tolist():
            partner = self.partner(view, item, planned, rng)
            picks.append(Pick(item, partner=partner))
            for each in (item, partner):
                planned[each] = planned.get(each, 0) + 1
        return picks

    def standing(self, view: View, items: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The items' scores and variances, and how much a little more information is worth."""
        arrays, evidence = view.belief.arrays, view.evidence
        score, variance = scores_of(arrays, items)
        asked = evidence.answers_per_task[items] + view.in_flight[items]
        since_fit = (asked - known_or(arrays["answers_at_fit"], items, 0)).clip(0)
        crowding = known_or(arrays["crowding"], items, arrays["newcomer"][1] ** -0.5)
        expected = 1 / (1 / variance + _INFORMATION * since_fit)
        # An item that was never compared goes first.
        return score, variance, (crowding + 1e-9) * expected**2 + (asked == 0) * 1e3

    def candidates(self, view: View, item: int, rng: np.random.Generator) -> IntArray:
        """The items among which this one's partner is sought."""
        arrays, is_item = view.belief.arrays, comparisons_of(view.evidence).is_item
        key = (len(arrays["score"]), arrays["newcomer"].tobytes())
        if self.cache.get("key") != key or len(self.cache["items"]) <= 2 * _CANDIDATES:
            items = np.flatnonzero(is_item)
            scores = scores_of(arrays, items)[0]
            order = np.argsort(scores)
            self.cache.update(key=key, items=items[order], scores=scores[order])
        items, scores = self.cache["items"], self.cache["scores"]
        if len(items) > 2 * _CANDIDATES:
            [score], [variance] = scores_of(arrays, np.array([item]))
            low, high = scores.searchsorted(score + _REACH * np.sqrt(variance) * np.array([-1, 1]))
            low, high = max(low - 8, 0), min(high + 8, len(items))
            starts = np.repeat([low, 0], _CANDIDATES)
            items = items[rng.integers(starts, np.repeat([high, len(items)], _CANDIDATES))]
        others: IntArray = items[(items != item) & is_item[items]]
        return others

    def partner(
        self, view: View, item: int, planned: dict[int, int], rng: np.random.Generator
    ) -> int:
        """The item itself stands for none, and crowdd then draws one."""
        if not len(others := self.candidates(view, item, rng)):
            return item
        score, variance, worth = self.standing(view, np.append(others, item))
        # An item worth far more than any partner would leave their own worth no say.
        worth = np.minimum(worth, worth[:-1].max())
        if planned:
            worth[:-1] /= [1 + planned.get(other, 0) for other in others.tolist()]
        # This is the slope of the logistic at the gap, blurred by the doubt about both scores.
        blur = np.sqrt(1 + np.pi / 8 * (variance[:-1] + variance[-1]))
        information = 1 / np.cosh(((score[:-1] - score[-1]) / blur / 2).clip(-30, 30)) ** 2 / blur
        gain = information * (worth[:-1] + worth[-1]) * rng.uniform(0.9, 1, len(others))
        best = np.argsort(-gain)[:_LOOKUPS]
        have_met = comparisons_of(view.evidence).have_met
        for place in best.tolist():
            if not have_met(item, int(others[place]), None):
                break
            by_worker = view.asking is not None and have_met(item, int(others[place]), view.asking)
            gain[place] *= _MET_BEFORE ** (1 + by_worker)
        return int(others[best[gain[best].argmax()]])

"""What the backends for pairs share: from scores and their errors to ranks and confidence."""

from typing import Any, NamedTuple

import numpy as np

from crowdd.plugin import (
    Change,
    Comparisons,
    CrowdModel,
    Estimates,
    Evidence,
    FloatArray,
    IntArray,
    ValueBackend,
)
from crowdd.strategies.kinds.pairwise import LEAD
from crowdd.strategies.lazy import ndtr

DECIMALS = 4
_INTERVAL_ERRORS = 1.96
_RIVALS = 48  # Among more items than a covariance is kept for, each is held against so many.
_PORTION = 8_192
_OUTCOMES = np.array(["tie", "left", "right"], object)  # By the sign of the left item's lead.


class Ranked(NamedTuple):
    """The scores of the items that have been compared."""

    items: IntArray
    score: FloatArray
    variance: FloatArray
    covariance: FloatArray | None
    newcomer: tuple[float, float]  # The score and variance of an item that was never compared.


class RankingBackend(ValueBackend):
    """Its model holds, for each task at the fit: score, score_variance, confidence and crowding.

    A comparison's score is the lead of its left item, and crowding is how densely rivals lie
    around an item. Between fits no score moves, since one answer would move all of them.
    """

    kinds = ("pairwise",)
    provides = ("score", "score_variance", "crowding", "answers_at_fit", "newcomer")
    calibrates_itself = True

    def arrays_of(self, evidence: Evidence, ranked: Ranked) -> dict[str, Any]:
        pairs, items, size = comparisons_of(evidence), ranked.items, evidence.n_tasks
        score, variance = np.full(size, ranked.newcomer[0]), np.full(size, ranked.newcomer[1])
        confidence, crowding = np.full(size, 0.5), variance**-0.5
        score[items], variance[items] = ranked.score.round(DECIMALS) + 0.0, ranked.variance
        confidence[items], crowding[items] = _standing(ranked)
        rows = np.flatnonzero(pairs.left >= 0)
        left, right = pairs.left[rows], pairs.right[rows]
        score[rows], variance[rows] = score[left] - score[right], variance[left] + variance[right]
        return {
            "score": score,
            "score_variance": variance,
            "confidence": confidence,
            "crowding": crowding,
            "answers_at_fit": evidence.answers_per_task.copy(),
            "ascending": np.sort(score[pairs.is_item]),
            "newcomer": np.array(ranked.newcomer),
        }

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        pairs, arrays, tasks = comparisons_of(evidence), model.arrays, change.tasks
        score, variance = scores_of(arrays, tasks)
        is_pair = pairs.left[tasks] >= 0
        if (is_new := is_pair & (tasks >= len(arrays["score"]))).any():
            left, right = (scores_of(arrays, s[tasks[is_new]]) for s in (pairs.left, pairs.right))
            score[is_new], variance[is_new] = left[0] - right[0], left[1] + right[1]
        error = np.sqrt(variance)
        confidence = known_or(arrays["confidence"], tasks, 0.5)
        confidence[is_pair] = ndtr(np.abs(score[is_pair]) / error[is_pair])
        values = score.astype(object)
        values[is_pair] = _OUTCOMES[np.sign(score[is_pair]).astype(np.int64)]

        places, ascending = np.flatnonzero(~is_pair), arrays["ascending"]
        ranks = len(ascending) - ascending.searchsorted(score[places], "right") + 1
        ends = score[places, None] + error[places, None] * [-_INTERVAL_ERRORS, _INTERVAL_ERRORS]
        details: list[dict[str, Any]] = [{}] * len(tasks)
        columns = (places.tolist(), ranks.tolist(), self.bounded(ends).round(DECIMALS).tolist())
        for place, rank, interval in zip(*columns, strict=True):
            details[place] = {"rank": rank, "interval": interval}
        return Estimates(values.tolist(), confidence, 1 - confidence, details)

    def bounded(self, scores: FloatArray) -> FloatArray:
        """The ends of intervals, within the range that a score can have."""
        return scores


def comparisons_of(evidence: Evidence) -> Comparisons:
    if evidence.comparisons is None:
        raise ValueError("the evidence has no comparisons")
    return evidence.comparisons


def compared_items(evidence: Evidence) -> IntArray:
    """Those with a vote or a truth, ordered by name."""
    pairs, verified = comparisons_of(evidence), evidence.verified >= 0
    compared = evidence.answers_per_task > 0
    compared[pairs.left[verified]] = compared[pairs.right[verified]] = True
    items = np.flatnonzero(compared & pairs.is_item).tolist()
    return np.array(sorted(items, key=evidence.task_names.__getitem__), np.int64)


def leads(evidence: Evidence, labels: IntArray) -> FloatArray:
    """Outcomes as numbers: 1 for left, -1 for right and 0 for a tie."""
    used, place = np.unique(labels, return_inverse=True)
    numbers: FloatArray = np.array([LEAD[evidence.values[label]] for label in used.tolist()])
    return numbers[place]


def scores_of(arrays: Any, tasks: IntArray) -> tuple[FloatArray, FloatArray]:
    """The scores of these tasks, and their variances."""
    score, variance = arrays["newcomer"]
    return known_or(arrays["score"], tasks, score), known_or(
        arrays["score_variance"], tasks, variance
    )


def known_or(column: FloatArray, tasks: IntArray, default: float) -> FloatArray:
    """A column's entries, with the default for the tasks that came after the fit."""
    if not len(column):
        return np.full(len(tasks), float(default))
    return np.where(tasks < len(column), column.take(tasks, mode="clip"), float(default))


def _standing(ranked: Ranked) -> tuple[FloatArray, FloatArray]:
    """For each item: the chance that it is in the right order with a random other, and crowding."""
    score, variance, size = ranked.score, ranked.variance, len(ranked.score)
    confidence, crowding = np.full(size, 0.5), np.ones(size)
    if size < 2:
        return confidence, crowding
    rivals = np.arange(size)
    if ranked.covariance is None and size > 3 * _RIVALS:
        rivals = np.argsort(score, kind="stable")[
            (np.arange(_RIVALS) * 2 + 1) * size // (2 * _RIVALS)
        ]
    for start in range(0, size, _PORTION):
        own = np.arange(start, min(start + _PORTION, size))
        spread = variance[own, None] + variance[rivals]
        if ranked.covariance is not None:
            spread -= 2 * ranked.covariance[own]
        error = np.sqrt(spread.clip(1e-12))
        apart = np.abs(score[own, None] - score[rivals]) / error
        weight = (own[:, None] != rivals) * 1.0
        weight /= weight.sum(axis=1, keepdims=True)
        confidence[own] = (ndtr(apart) * weight).sum(axis=1)
        crowding[own] = (np.exp(-(apart**2) / 2) / error * weight).sum(axis=1)
    return confidence, crowding

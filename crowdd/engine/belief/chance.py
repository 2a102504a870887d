"""Tell whether a crowd's answers agree any more than guesses would. It needs no model."""

from collections.abc import Callable

import numpy as np

from crowdd.plugin import Evidence, FloatArray, IntArray, Stored

CHANCE_WARNING = (
    "the answers agree no more than chance would give, so the labels are little better than "
    "guesses; check the instructions and the workers, and have an expert verify some tasks"
)
_SIGNIFICANCE = 3.0  # A sign of skill must lie this many standard errors above chance.
# There must be enough answers to rule out this much agreement beyond chance (Fleiss's kappa).
_USEFUL_KAPPA = 0.15
_COMPARISONS = (40, 4_000)  # Of values. The first few settle it for most crowds.
_ANSWERS_PER_ITEM, _ANSWERS_PER_RANKING, _RANKING_CONFIDENCE = 15, 600, 0.69


def is_at_chance(evidence: Evidence, n_labels: int) -> bool:
    """Whether neither the crowd, nor any worker, nor the truths show a sign of skill.

    Each pair of votes on a task scores (a - shares) . (b - shares), for one-hot votes a and b.
    Under guessing the sum has mean 0, even if tasks stop as soon as their votes agree.
    """
    votes = evidence.votes
    others = evidence.answers_per_task[votes.task].astype(np.int64) - 1
    pairs = others.sum() / 2
    shares = np.bincount(votes.label, minlength=n_labels) / max(len(votes), 1)
    expected = shares @ shares
    variance = expected - 2 * (shares**3).sum() + expected**2
    if not pairs or variance < 1e-9:
        return False

    cells, own_share = votes.task * n_labels + votes.label, shares[votes.label]
    if evidence.n_tasks * n_labels > 8 * len(cells):  # Most cells are empty.
        cells = np.unique(cells, return_inverse=True)[1]
    agreeing = np.bincount(cells)[cells] - 1
    others_shares = np.bincount(votes.task, own_share)[votes.task] - own_share
    scores = agreeing - others_shares + others * (expected - own_share)
    excess, error = scores.sum() / 2 / pairs, np.sqrt(variance / pairs)
    if excess > _SIGNIFICANCE * error or excess + 2 * error > _USEFUL_KAPPA * (1 - expected):
        return False

    # A worker's score is far from normal until some agreement is to be expected by luck.
    worker_errors = np.sqrt(variance * np.bincount(votes.worker, others) + 1)
    # The bar is higher for one worker, because the best of many is looked at.
    significance = np.sqrt(
        _SIGNIFICANCE**2 + 3 * np.log(np.count_nonzero(evidence.answers_per_worker))
    )
    if (np.bincount(votes.worker, scores) > significance * worker_errors).any():
        return False
    truths = evidence.verified[votes.task]
    lucky = np.count_nonzero(truths >= 0) / n_labels
    right = np.count_nonzero(truths == votes.label)
    return bool(right - lucky <= _SIGNIFICANCE * np.sqrt(lucky * (1 - 1 / n_labels) + 1))


def ranking_is_at_chance(confidence: FloatArray, answers: IntArray) -> bool:
    """Whether the items that were compared often are still in doubt against most others."""
    often = answers >= _ANSWERS_PER_ITEM
    is_enough = answers[often].sum() >= _ANSWERS_PER_RANKING
    return bool(is_enough and confidence[often].mean() < _RANKING_CONFIDENCE)


def values_are_at_chance(
    evidence: Evidence, distance: Callable[[Stored, Stored], float], rng: np.random.Generator
) -> bool:
    """Whether an answer is no nearer to another on its task than to one on some other task."""
    votes, values = evidence.votes, evidence.values
    order = np.argsort(votes.task, kind="stable")
    firsts = rng.permutation(np.flatnonzero(np.diff(votes.task[order]) == 0))[: _COMPARISONS[-1]]
    own, beside = votes.label[order[firsts]], votes.label[order[firsts + 1]]
    triples = list(zip(own.tolist(), beside.tolist(), np.roll(beside, 1).tolist(), strict=True))
    for count in _COMPARISONS:
        signs = np.sign(
            [
                distance(values[one], values[far]) - distance(values[one], values[near])
                for one, near, far in triples[:count]
            ]
        )
        # Ties say nothing either way.
        if not (decided := np.count_nonzero(signs)):
            continue
        excess, error = signs.sum() / decided, decided**-0.5
        if excess > _SIGNIFICANCE * error:
            return False
    return bool(decided and excess + 2 * error <= _USEFUL_KAPPA)

"""Turn scores into a choice."""

import numpy as np

from crowdd.plugin.data import FloatArray, IntArray


def best_first(
    candidates: IntArray, scores: FloatArray, count: int, rng: np.random.Generator
) -> IntArray:
    """The count candidates of highest score, best first. Equal scores are ordered at random."""
    if np.isnan(scores).any():
        raise ValueError("a score is NaN")
    if 0 < count < len(scores):
        cutoff = scores.max() if count == 1 else np.partition(scores, -count)[-count]
        contending = scores >= cutoff
        candidates, scores = candidates[contending], scores[contending]
    if len(scores) <= 1:
        return candidates[:count]
    if count == 1:
        return candidates[[rng.integers(len(scores))]]
    return candidates[np.lexsort((rng.random(len(scores)), -scores))[:count]]

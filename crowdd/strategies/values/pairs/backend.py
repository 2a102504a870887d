"""The default backend for pairs."""

import numpy as np

from crowdd.plugin import CrowdModel, Evidence, FloatArray, IntArray
from crowdd.strategies.lazy import ndtr
from crowdd.strategies.values.pairs.judges import Verdicts
from crowdd.strategies.values.pairs.ranking import (
    Ranked,
    RankingBackend,
    compared_items,
    comparisons_of,
    leads,
)
from crowdd.strategies.values.pairs.thurstone import chance_all_alike, fit

_LOG_ODDS = 1.6  # The logistic curve is nearly the normal one, stretched this much.
_RECORD_ANSWERS = 20  # A record from elsewhere counts half when it has so many answers.
_REPEATED = 3
_SHARP_NOISE = 0.7  # left_chance is that of a very good worker, whose noise is this.


class PairwiseBackend(RankingBackend):
    """Thurstone's model with ties, and each worker's sharpness and bias for one side.

    The difference of two scores is the log odds that an ordinary worker prefers the first item.
    """

    name = "pairwise"
    traits = ("sharpness", "left_bias", "tie_width")

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        pairs, votes, items = comparisons_of(evidence), evidence.votes, compared_items(evidence)
        verified = np.flatnonzero(evidence.verified >= 0)
        tasks = np.concatenate([votes.task, verified])
        place = np.zeros(evidence.n_tasks, np.int64)
        place[items] = np.arange(len(items))
        left, right = place[pairs.left[tasks]], place[pairs.right[tasks]]
        first, second = np.minimum(left, right), np.maximum(left, right)
        keys = _question_keys(
            first * len(items) + second, pairs.question[tasks], pairs.repeat[tasks]
        )
        _, example, question = np.unique(keys, return_index=True, return_inverse=True)
        verdicts = Verdicts(
            judge=np.append(votes.worker, np.full(len(verified), evidence.n_workers)),
            question=question,
            side=np.where(left < right, 1.0, -1.0),
            outcome=leads(evidence, np.concatenate([votes.label, evidence.verified[verified]])),
        )
        fitted = fit(len(items), first[example], second[example], verdicts, _expected(evidence))

        judges = fitted.judges
        usual = _usual_sharpness(judges.sharpness[:-1], evidence.answers_per_worker)
        scale = _LOG_ODDS * usual / np.sqrt(1 + usual**2 * fitted.effect_spread)
        variance, covariance = fitted.scores.variance, fitted.scores.covariance
        if covariance is not None and len(items):
            # Scores are told against their mean, so what is unknown of that mean is left out.
            covariance = (covariance - fitted.score_spread / len(items)) * scale**2
            variance = variance - fitted.score_spread / len(items)
        newcomer = (0.0, fitted.score_spread * scale**2)
        ranked = Ranked(
            items, fitted.scores.mean * scale, variance * scale**2, covariance, newcomer
        )
        arrays = self.arrays_of(evidence, ranked)
        arrays["confidence"] -= (arrays["confidence"] - 0.5) * chance_all_alike(fitted, verdicts)
        arrays["left_chance"] = np.full(evidence.n_tasks, 0.5)
        expected = fitted.expected_gap / np.sqrt(fitted.expected_variance + _SHARP_NOISE**2)
        arrays["left_chance"][tasks] = ndtr(verdicts.side * expected[question])
        arrays["score"][tasks] = verdicts.side * fitted.gap[question] * scale
        arrays["score_variance"][tasks] = fitted.gap_variance[question] * scale**2
        for trait in self.traits:
            arrays[trait] = getattr(judges, trait)[:-1]
        usual_gap = np.sqrt(2 * fitted.score_spread + fitted.effect_spread)
        quality = _accuracy(arrays["sharpness"] / np.hypot(1, arrays["left_bias"]), usual_gap)
        arrays["sharpness"] = arrays["sharpness"] / usual
        return CrowdModel(quality, float(_accuracy(np.full(1, usual), usual_gap)[0]), arrays)


def _question_keys(pair: IntArray, question: IntArray, repeat: IntArray) -> IntArray:
    """Where a pair comes again and again without task ids, each verdict has its own occasion."""
    is_alone = (repeat > 0) & np.isin(pair, pair[repeat >= _REPEATED])
    return np.where(is_alone, -1 - np.arange(len(pair)), question)


def _usual_sharpness(sharpness: FloatArray, answers: IntArray) -> float:
    """That of an ordinary worker: a mean in which those who guess have next to no say."""
    weights = answers * np.abs(sharpness)
    return float((weights @ np.abs(sharpness) + 1) / (weights.sum() + 1))


def _expected(evidence: Evidence) -> FloatArray:
    """Each worker's sharpness before they answer: 1, unless a record says otherwise."""
    weight = evidence.record_answers / (evidence.record_answers + _RECORD_ANSWERS)
    sharpness: FloatArray = 1 + weight * ((evidence.record_accuracy - 0.8) / 0.3)
    return sharpness


def _accuracy(sharpness: FloatArray, usual_gap: float) -> FloatArray:
    """The share of random pairs that a worker would put in the right order."""
    accuracy: FloatArray = 0.5 + np.arctan(sharpness * usual_gap) / np.pi
    return accuracy

"""Turn the worker model's logits into confidence, and learn from truths how far to trust them."""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.inference.logarithms import softmax

LEAST_MISLEADING = 0.002  # No agreement of workers is proof.

# Truths move the log of the slope under a normal prior, whose values are tried one by one.
_SLOPE_SPREAD = 0.3
_DEVIATIONS = np.linspace(-5, 3, 17)
_MISLEADING_TRUTHS = 10  # The share of misleading tasks starts with the weight of so many truths.
_STEPS = 30


def effective_votes(strengths: FloatArray, task: IntArray, n_tasks: int) -> FloatArray:
    """(tasks,): the votes, each counted as a share of its task's strongest.

    A spammer's vote adds no evidence, so it must not make the others seem redundant.
    """
    strongest = np.full(n_tasks, 1e-9)
    # This is thirty times as slow with the type that an array has once it was pickled.
    np.maximum.at(strongest, task, strengths.astype(np.float64))
    votes: FloatArray = np.bincount(task, strengths, n_tasks) / strongest
    return votes


class Confidence(NamedTuple):
    """Three corrections, none of which changes the order of a task's labels.

    slope: the factor on the logits of a task with one or two votes.
    redundancy: with n votes, that factor is divided by n / 2 to this power.
    misleading: the share of tasks on which the votes say nothing, however well they agree.
    """

    slope: float
    redundancy: float
    misleading: float

    def slopes(self, votes: FloatArray) -> FloatArray:
        slopes: FloatArray = self.slope * np.maximum(votes / 2, 1) ** -self.redundancy
        return slopes

    def probabilities(self, logits: FloatArray, votes: FloatArray) -> FloatArray:
        """(labels, tasks), from such logits and each task's effective votes."""
        probabilities = softmax(logits * self.slopes(votes))
        probabilities *= 1 - self.misleading
        probabilities += self.misleading / len(logits)
        return probabilities

    def after(self, logits: FloatArray, votes: FloatArray, truths: IntArray) -> "Confidence":
        """The posterior mean, given truths that had no part in their (labels, tasks) logits.

        The likelihood is that of a truth given its votes, so tasks may be chosen for their votes.
        Doubtful tasks mostly move the slope, and sure ones the share of misleading tasks.
        """
        tasks, log_odds = np.arange(len(truths)), logits * self.slopes(votes)
        factors = np.exp(_SLOPE_SPREAD * _DEVIATIONS)
        of_truth = np.array([softmax(factor * log_odds)[truths, tasks] for factor in factors])
        misled, led = _MISLEADING_TRUTHS * np.array([self.misleading, 1 - self.misleading])

        # EM finds the share for each slope. From a half it rises or falls quickly.
        share = np.full((len(factors), 1), 0.5)
        for _ in range(_STEPS):
            by_luck = share / len(logits)
            chances = by_luck + (1 - share) * of_truth
            expected = (by_luck / chances).sum(axis=1, keepdims=True)
            share = (misled + expected) / (_MISLEADING_TRUTHS + len(truths))
        shares = share[:, 0]
        log_prior = misled * np.log(shares) + led * np.log1p(-shares) - _DEVIATIONS**2 / 2
        posterior = softmax(np.log(chances).sum(axis=1) + log_prior)
        return self._replace(
            slope=self.slope * float(np.exp(posterior @ np.log(factors))),
            misleading=max(float(posterior @ shares), LEAST_MISLEADING),
        )

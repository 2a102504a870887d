"""The default worker model, which holds up when workers have given few answers.

A worker either tries, with probability skill, or answers by habit:

    expected[j, k, l] = skill[j] * likeness[k, l] + (1 - skill[j]) * habit[j, l]

likeness, how those who try mix up the labels, is shared by the crowd. A worker's confusion matrix
has a Dirichlet prior centred on that expectation, and their skill a Beta prior centred on the
crowd's. Only the cells of answers that were given are ever computed.
"""

import copy
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import FloatArray, IntArray, StrategyOptions
from crowdd.strategies.inference.linear import accuracy_log_odds
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.inference.vote_matrix import VoteMatrix, incidence

MOST_ROUNDS = 20
SETTLED = 5e-4  # EM ends when a task's probabilities move less than this, on average.
# Before any answer, a worker is taken to try this often, and when trying to know this often.
FIRST_SKILL, FIRST_CARE = 0.6, 0.9
MOST_CONFUSION_ANSWERS = 200  # A worker's own habits always show in the end.
RECORD_LIMIT = 100  # A record was earned on other work, so it never counts for more answers.


class ModelOptions(StrategyOptions, frozen=True):
    """benchmarks/labeling_values.py chooses the defaults; docs/labeling.md lists them."""

    prior_answers: Annotated[float, Meta(ge=0.5, le=1000)] = 8
    vote_limit: Annotated[float, Meta(ge=0.5, le=100)] = 3
    accuracy_share: Annotated[float, Meta(ge=0, le=1)] = 0.1
    weak_discount: Annotated[float, Meta(ge=0, le=1)] = 0.3


def with_record(
    successes: FloatArray | float, trials: FloatArray | float, record: FloatArray, rate: FloatArray
) -> FloatArray:
    """A rate of success, after adding a record of so many answers at this rate."""
    strength = record * RECORD_LIMIT / (record + RECORD_LIMIT)
    return (successes + strength * rate) / (trials + strength)


class WorkerModel:
    """Fitted by EM when it is made. Its arrays follow the table's numbering."""

    weights: FloatArray  # (truth, pairs): what a vote adds to each label's logit
    bias: FloatArray  # (labels,)
    logits: FloatArray  # (labels, tasks)
    posterior: FloatArray  # (labels, tasks), with verified tasks clamped
    shares: FloatArray  # (labels,): of all votes
    teaching: FloatArray  # (tasks,): 1 for a task that workers are judged by, and otherwise 0
    newcomer: FloatArray  # (truth, answer): the weights of a worker of whom nothing is known
    accuracy: FloatArray  # (workers,)
    usual_accuracy: float

    def __init__(
        self, table: VoteMatrix, tallies: FloatArray, options: ModelOptions, by_truths: bool = False
    ) -> None:
        """by_truths: judge workers by verified tasks alone, and expect little of the crowd."""
        n_labels, evidence = table.n_labels, table.evidence
        self._table, self._options = table, options
        self._pairs = np.arange(table.n_pairs)
        self._by_label = incidence(self._pairs, table.pair_label, (table.n_pairs, n_labels))
        self.shares = self._smoothed(tallies.sum(axis=1))
        votes = tallies.sum(axis=0)
        teaching = np.zeros(len(votes)) if by_truths else (votes > 1).astype(float)
        teaching[table.known] = 1
        self._lone = table.per_pair(((votes == 1) * (1 - teaching))[None])[0]
        # For the class prior, a task with very few votes counts partly by those votes. By its
        # posterior alone, a common label would slowly swallow the others.
        self._by_votes = 1 / votes**2
        self._by_votes[table.known] = 0
        self._label_votes = tallies @ (self._by_votes / votes)
        self._record = evidence.record_answers[table.workers]
        self._record_accuracy = np.maximum(evidence.record_accuracy[table.workers], 1 / n_labels)
        self._record_skill = (self._record_accuracy * n_labels - 1) / (n_labels - 1)
        self._learn_from(teaching)
        strength = options.prior_answers if by_truths else self._confusion_prior()
        self._strength = strength + np.minimum(self._record, RECORD_LIMIT)

        self._first_likeness = FIRST_CARE * np.eye(n_labels) + (1 - FIRST_CARE) / n_labels
        self._likeness = self._first_likeness
        self._skill = self._shrunk(0, 0, FIRST_SKILL, self._record_skill)
        self._habit = self.shares[table.pair_label]
        self._confusion = self._expected()[1]

        posterior = table.clamp(tallies / tallies.sum(axis=0))
        for done in range(MOST_ROUNDS):
            self._maximise(posterior, steps=1 if done else 3)
            previous, posterior = posterior, table.clamp(softmax(self.logits))
            if np.abs(posterior - previous).sum() <= SETTLED * len(table.tasks):
                break
        self.posterior = posterior
        labels = np.arange(n_labels)
        self.newcomer = self._vote_weights(self._usual_confusion(), labels, self.usual_accuracy, 1)

    @cached_property
    def held_out_logits(self) -> FloatArray:
        """(labels, verified tasks): each one's logits once its truth is taken out of the counts."""
        known, folds = self._table.known, 3
        logits = np.empty((self._table.n_labels, len(known)))
        for fold in range(min(folds, len(known))):
            teaching = self.teaching.copy()
            teaching[known[fold::folds]] = 0
            without = copy.copy(self)
            without._learn_from(teaching)
            without._maximise(self.posterior, steps=2)
            logits[:, fold::folds] = without.logits[:, known[fold::folds]]
        return logits

    def informedness(self) -> FloatArray:
        """(workers,): how far each is from guessing (0) towards being always right (1)."""
        prior = np.exp(self.bias)
        care = prior @ (self._likeness.diagonal() - prior @ self._likeness) / (1 - prior @ prior)
        return float(care) * self._skill

    def usual_answers(self, truths: FloatArray) -> FloatArray:
        """(labels, workers): the answers to expect on so many truths from skill with no leaning."""
        by_habit = (1 - self._skill) * truths.sum(axis=0) * self.shares[:, None]
        expected: FloatArray = self._skill * (self._likeness.T @ truths) + by_habit
        return expected

    def hit_rates(self) -> FloatArray:
        """(truth, workers): the diagonals of the confusion matrices."""
        skill, label = self._skill, self._table.pair_label
        hits = skill * self._likeness.diagonal()[:, None] + (1 - skill) * self.shares[:, None]
        hits *= self._strength / (self._totals + self._strength)
        hits[label, self._table.pair_worker] = self._confusion[label, self._pairs]
        return hits

    def _learn_from(self, teaching: FloatArray) -> None:
        table = self._table
        self.teaching = teaching
        self._given = table.per_pair(teaching[None])[0] + self._lone
        self._answers = table.per_worker(self._given)
        # A vote must not vouch for itself, so each pair's counts leave out its average vote.
        unverified = teaching.copy()
        unverified[table.known] = 0
        self._own_share = table.per_pair(unverified[None])[0] / np.maximum(self._given, 1) ** 2

    def _confusion_prior(self) -> float:
        """In answers. It is as weak as the workers differ in which labels they give.

        This is a third of the moment estimate for a Dirichlet-multinomial, because opposite
        mistakes cancel in a worker's label shares.
        """
        table, answers = self._table, self._answers[self._answers > 0]
        squares = table.per_worker(self._given**2 / self.shares[table.pair_label])
        chi_square = squares[self._answers > 0] / answers - answers
        excess = float((chi_square / (table.n_labels - 1) - 1).sum())
        repeats = float((answers - 1).sum()) / 3
        spread = (max(excess, 0) + 1) / max(repeats, 1)
        return self._options.prior_answers + 1 / (spread + 1 / MOST_CONFUSION_ANSWERS)

    def _maximise(self, posterior: FloatArray, steps: int) -> None:
        counts = self._table.per_pair(posterior * self.teaching)
        prior = self._smoothed(posterior @ (1 - self._by_votes) + self._label_votes)
        if self._lone.any():
            # A lone vote cannot be checked, so it is spread over the truths just as the model
            # expects. To leave it out would distort the worker's labels whenever tasks get their
            # second vote because of their first.
            expected = self._confusion * prior[:, None]
            expected *= self._lone / expected.sum(axis=0)
            counts += expected
        for _ in range(steps):
            self._fit_mixture(counts)
        self._fit_weights(counts, prior)
        self.bias = np.log(prior)
        self.logits = self._table.logits(self.weights, self.bias)

    def _fit_mixture(self, counts: FloatArray) -> None:
        """One EM step for skill, habit and likeness, from the (truth, pairs) counts."""
        table, strength = self._table, self._options.prior_answers
        trying, expected = self._expected()
        tried = np.divide(trying, expected, out=trying)
        tried *= counts
        by_pair = tried.sum(axis=0)
        by_worker = table.per_worker(by_pair)
        self._skill = self._shrunk(
            by_worker, self._answers, self._usual_skill(), self._record_skill
        )
        for_all_labels = strength * table.n_labels
        by_habit = self._given - by_pair + for_all_labels * self.shares[table.pair_label]
        self._habit = by_habit / (self._answers - by_worker + for_all_labels)[table.pair_worker]
        mixed_up = tried @ self._by_label
        # Kept symmetric, or one label could slowly swallow its neighbour.
        mixed_up = (mixed_up + mixed_up.T) / 2 + strength * self._first_likeness
        self._likeness = mixed_up / mixed_up.sum(axis=1, keepdims=True)

    def _fit_weights(self, counts: FloatArray, prior: FloatArray) -> None:
        table, options = self._table, self._options
        worker, label = table.pair_worker, table.pair_label
        self._totals = table.per_worker(counts)
        own, strength = counts * self._own_share, self._strength[worker]
        # In place, because with many labels these arrays are the largest in the project.
        self._confusion = self._expected()[1]
        self._confusion *= strength
        self._confusion += counts
        self._confusion -= own
        own -= strength
        self._confusion /= np.subtract(self._totals.take(worker, axis=1), own, out=own)

        right = table.per_worker(counts[label, self._pairs])
        self.usual_accuracy = float(prior @ self._usual_confusion().diagonal())
        self.accuracy = self._shrunk(
            right, self._answers, self.usual_accuracy, self._record_accuracy
        )

        # Cohen's kappa; its size, because someone who is reliably wrong is informative too.
        lucky = table.per_worker(self._given * self._totals[label, worker])
        lucky /= np.maximum(self._answers, 1)
        earned, possible = right - lucky, self._answers - lucky
        usual = self._pooled(earned.sum(), possible.sum(), FIRST_SKILL)
        kappa = np.abs(self._shrunk(earned, possible, usual, self._record_skill)) + 1e-9
        # Weak workers are discounted, since their errors are the most alike.
        reliability = (kappa / self._pooled(kappa.sum(), len(kappa), abs(usual))) ** (
            options.weak_discount
        )
        self.weights = self._vote_weights(
            self._confusion, label, self.accuracy[worker], reliability[worker]
        )

    def _vote_weights(
        self,
        confusion: FloatArray,
        label: IntArray,
        accuracy: FloatArray | float,
        reliability: FloatArray | float,
    ) -> FloatArray:
        """(truth, answers): each answer's log likelihood, made robust.

        Real workers err together, and EM takes that for skill. So part of a vote's weight goes by
        plain accuracy, and the whole can only approach a limit.
        """
        share = self._options.accuracy_share
        weights: FloatArray = np.log(confusion)
        weights *= 1 - share
        by_accuracy = _distances(self._likeness).take(label, axis=1)
        by_accuracy *= share * accuracy_log_odds(accuracy, len(confusion))
        weights -= by_accuracy
        weights -= weights.max(axis=0)
        limit = self._options.vote_limit + 2 * np.log(len(confusion) / 2)
        weights *= reliability / limit
        np.tanh(weights, out=weights)
        weights *= limit
        return weights

    def _expected(self) -> tuple[FloatArray, FloatArray]:
        """(truth, pairs): the chance of giving the answer by trying, and in all."""
        skill = self._skill[self._table.pair_worker]
        trying = self._likeness.take(self._table.pair_label, axis=1)
        trying *= skill
        return trying, trying + (1 - skill) * self._habit

    def _usual_skill(self) -> float:
        return self._pooled(self._skill.sum(), len(self._skill), FIRST_SKILL)

    def _usual_confusion(self) -> FloatArray:
        skill = self._usual_skill()
        return skill * self._likeness + (1 - skill) * self.shares

    def _pooled(self, total: float, count: float, first: float) -> float:
        """A mean over the crowd, drawn towards a first guess."""
        strength = self._options.prior_answers
        return float(total + strength * first) / float(count + strength)

    def _shrunk(
        self,
        successes: FloatArray | float,
        trials: FloatArray | float,
        usual: float,
        recorded: FloatArray,
    ) -> FloatArray:
        """(workers,): a rate of success, drawn towards the crowd's and the worker's record."""
        strength = self._options.prior_answers
        return with_record(successes + strength * usual, trials + strength, self._record, recorded)

    def _smoothed(self, counts: FloatArray) -> FloatArray:
        padded: FloatArray = counts + 2 * self._options.prior_answers
        return padded / float(padded.sum())


def _distances(likeness: FloatArray) -> FloatArray:
    """(labels, labels): how seldom two labels are mixed up, scaled to 1 on average.

    Without these a vote for a neighbouring grade would count against a label as much as any other.
    """
    gaps = np.log(likeness.diagonal() / likeness)
    distances: FloatArray = np.maximum(gaps + gaps.T, 1e-9)
    np.fill_diagonal(distances, 0)
    return distances * len(likeness) * (len(likeness) - 1) / float(distances.sum())

"""The default worker model, which holds up when workers have given few answers.

A worker either tries, with probability skill, or answers by habit:

    expected[j, k, l] = skill[j] * likeness[k, l] + (1 - skill[j]) * habit[j, l]

likeness, how those who try mix up the labels, is shared by the crowd. A worker's confusion matrix
has a Dirichlet prior centred on that expectation, and their skill a Beta prior centred on the
crowd's. Only the cells of answers that were given are ever computed.
"""

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.inference.linear import accuracy_log_odds
from crowdd.strategies.inference.vote_matrix import VoteMatrix, incidence, softmax

ROUNDS = 20
SETTLED = 5e-4  # EM ends when a task's probabilities move less than this, on average
FIRST_SKILL = 0.6
FIRST_CARE = 0.9  # before any answer, one who tries is right this often, and otherwise guesses
SHALLOW, DEEP = 3, 5  # votes a task
LEAST_DISTANCE = 0.1  # in log odds, between two labels that the crowd cannot tell apart

# The strength of each prior, in answers.
CROWD_PRIOR = 5
SKILL_PRIOR = 4
CONFUSION_PRIOR = 8
LIKENESS_PRIOR = 20
HABIT_PRIOR = 2  # for each label
CLASS_PRIOR = 10  # for each label
RECORD_LIMIT = 100  # a record was earned on other work, so it never counts for more

# Real workers err together, and EM mistakes that for skill. These three limit the harm.
ACCURACY_SHARE = 0.15  # of a vote's weight, which goes by plain accuracy and not by confusions
RELIABILITY_POWER = 0.3  # weak workers are discounted, since their errors are the most alike
VOTE_LIMIT = 4.0  # the log odds that one vote can approach, with two labels


def with_record(
    successes: FloatArray | float, trials: FloatArray | float, record: FloatArray, rate: FloatArray
) -> FloatArray:
    """A rate of success, after adding a record of so many answers at this rate."""
    strength = record * RECORD_LIMIT / (record + RECORD_LIMIT)
    return (successes + strength * rate) / (trials + strength)


class CrowdModel:
    """Fitted by EM when it is made. Its arrays follow the table's numbering.

    weights: (truth, pairs), what a vote adds to each label's logit; bias: (labels,).
    newcomer: (truth, answer), the weights of a worker of whom nothing is known.
    """

    weights: FloatArray
    bias: FloatArray
    newcomer: FloatArray
    accuracy: FloatArray
    usual_accuracy: float

    def __init__(self, table: VoteMatrix, tallies: FloatArray, teaching: FloatArray) -> None:
        """teaching: (tasks,), 1 for a task that workers are judged by, and otherwise 0."""
        n_labels, evidence = table.n_labels, table.evidence
        self._table, self._teaching = table, teaching
        self._pairs = np.arange(table.n_pairs)
        self._by_label = incidence(self._pairs, table.pair_label, (table.n_pairs, n_labels))
        self._given = table.per_pair(teaching[None])[0]
        self._answers = table.per_worker(self._given)
        self._shares = _smoothed(tallies.sum(axis=1))
        # How far the class prior and the likeness are taken at face value. With few votes a task
        # that would let one label swallow its neighbours, above all when the belief picks tasks.
        overlap = len(table.vote_task) / max(len(table.tasks), 1)
        self._depth = float(np.interp(overlap, (SHALLOW, DEEP), (0, 1)))
        self._record = evidence.record_answers[table.workers]
        self._record_accuracy = np.maximum(evidence.record_accuracy[table.workers], 1 / n_labels)
        self._record_skill = (self._record_accuracy * n_labels - 1) / (n_labels - 1)
        self._strength = CONFUSION_PRIOR + np.minimum(self._record, RECORD_LIMIT)

        # A vote must not vouch for itself, so each pair's counts leave out its average vote.
        unverified = teaching.copy()
        unverified[table.known] = 0
        self._own_share = table.per_pair(unverified[None])[0] / np.maximum(self._given, 1) ** 2

        self._first_likeness = FIRST_CARE * np.eye(n_labels) + (1 - FIRST_CARE) / n_labels
        self._likeness = self._first_likeness
        self._skill = self._shrunk(0, 0, FIRST_SKILL, self._record_skill)
        self._habit = self._shares[table.pair_label]
        self._iterate(tallies / tallies.sum(axis=0))

    def discount(self, trust: float, shares: FloatArray) -> None:
        """Keep this part of each vote's weight. What is left of the belief is the label shares."""
        if trust < 1:
            self.weights, self.newcomer = trust * self.weights, trust * self.newcomer
            self.bias = trust * self.bias + (1 - trust) * np.log(shares)
            self.logits = self._table.logits(self.weights, self.bias)
            luck = float(shares @ shares)
            self.accuracy = luck + trust * (self.accuracy - luck)
            self.usual_accuracy = luck + trust * (self.usual_accuracy - luck)

    def error_correlation(self) -> tuple[float, float]:
        """The correlation of being right between two votes on a task, and its weight of evidence.

        The model assumes 0. Summed over pairs of votes this is a score statistic, so it stays
        unbiased when tasks stop as soon as their votes agree.
        """
        table = self._table
        skill, label = self._skill, table.pair_label
        hit = skill * self._likeness.diagonal()[:, None] + (1 - skill) * self._shares[:, None]
        hit *= self._strength / (self._totals + self._strength)
        hit[label, table.pair_worker] = self._confusion[label, self._pairs]
        hit = hit[:, table.pair_worker]
        residual = -hit
        residual[label, self._pairs] += 1
        posterior = softmax(self.logits) * self._teaching

        def over_pairs_of_votes(values: FloatArray) -> float:
            products = table.per_task(values) ** 2 - table.per_task(values**2)
            return float((posterior * products).sum())

        variance = over_pairs_of_votes(np.sqrt(hit * (1 - hit)))
        return over_pairs_of_votes(residual) / max(variance, 1e-9), variance

    def _iterate(self, posterior: FloatArray) -> None:
        table = self._table
        table.clamp(posterior)
        for done in range(ROUNDS):
            counts = table.per_pair(posterior * self._teaching)
            prior = _smoothed(posterior.sum(axis=1))
            for _ in range(1 if done else 3):
                self._fit_mixture(counts)
            self._fit_weights(counts, prior)
            self.bias = (1 - ACCURACY_SHARE * (1 - self._depth)) * np.log(prior)
            self.logits = table.logits(self.weights, self.bias)
            previous, posterior = posterior, table.clamp(softmax(self.logits))
            if np.abs(posterior - previous).sum() <= SETTLED * len(table.tasks):
                break
        labels = np.arange(table.n_labels)
        self.newcomer = self._vote_weights(self._usual_confusion(), labels, self.usual_accuracy, 1)

    def _fit_mixture(self, counts: FloatArray) -> None:
        """One EM step for skill, habit and likeness, from the (truth, pairs) counts."""
        table = self._table
        trying, expected = self._expected()
        tried = np.divide(trying, expected, out=trying)
        tried *= counts
        by_pair = tried.sum(axis=0)
        by_worker = table.per_worker(by_pair)
        self._skill = self._shrunk(
            by_worker, self._answers, self._usual_skill(), self._record_skill
        )
        strength = HABIT_PRIOR * table.n_labels
        by_habit = self._given - by_pair + strength * self._shares[table.pair_label]
        self._habit = by_habit / (self._answers - by_worker + strength)[table.pair_worker]
        mixed_up = tried @ self._by_label
        # Kept symmetric, or one label could slowly swallow its neighbour.
        mixed_up = (mixed_up + mixed_up.T) / 2 + LIKENESS_PRIOR * self._first_likeness
        self._likeness = mixed_up / mixed_up.sum(axis=1, keepdims=True)

    def _fit_weights(self, counts: FloatArray, prior: FloatArray) -> None:
        table = self._table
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
        usual = (earned.sum() + CROWD_PRIOR * FIRST_SKILL) / (possible.sum() + CROWD_PRIOR)
        kappa = np.abs(self._shrunk(earned, possible, usual, self._record_skill)) + 1e-9
        reliability = (kappa * (len(kappa) + 1) / (kappa.sum() + abs(usual))) ** RELIABILITY_POWER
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
        """(truth, answers): each answer's log likelihood, made robust."""
        n_labels = len(confusion)
        by_accuracy = _distances(self._likeness, self._depth).take(label, axis=1)
        by_accuracy *= ACCURACY_SHARE * accuracy_log_odds(accuracy, n_labels)
        weights: FloatArray = np.log(confusion)
        weights *= 1 - ACCURACY_SHARE
        weights -= by_accuracy
        weights -= weights.max(axis=0)
        limit = VOTE_LIMIT + 2 * np.log(n_labels / 2)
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
        return float(self._skill.sum() + CROWD_PRIOR * FIRST_SKILL) / (
            len(self._skill) + CROWD_PRIOR
        )

    def _usual_confusion(self) -> FloatArray:
        skill = self._usual_skill()
        return skill * self._likeness + (1 - skill) * self._shares

    def _shrunk(
        self,
        successes: FloatArray | float,
        trials: FloatArray | float,
        usual: float,
        recorded: FloatArray,
    ) -> FloatArray:
        """(workers,): a rate of success, drawn towards the crowd's and the worker's record."""
        return with_record(
            successes + SKILL_PRIOR * usual, trials + SKILL_PRIOR, self._record, recorded
        )


def _smoothed(counts: FloatArray) -> FloatArray:
    shares: FloatArray = (counts + CLASS_PRIOR) / (counts + CLASS_PRIOR).sum()
    return shares


def _distances(likeness: FloatArray, depth: float) -> FloatArray:
    """(labels, labels): how seldom two labels are mixed up, scaled to 1 on average.

    Without these a vote for a neighbouring grade would count against a label as much as any other.
    At a depth of 0 all labels are equally far apart.
    """
    n_labels = len(likeness)
    gaps = np.log(likeness.diagonal() / likeness)
    distances: FloatArray = np.maximum(gaps + gaps.T, LEAST_DISTANCE)
    distances /= distances[~np.eye(n_labels, dtype=bool)].mean()
    distances = depth * distances + (1 - depth)
    np.fill_diagonal(distances, 0)
    return distances

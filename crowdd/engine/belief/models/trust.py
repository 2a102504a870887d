"""Learn from people's answers and from truths what the models' predictions are worth.

The models together give each task a prior, by one softmax regression, so that those which err
together share one weight. A worker knows the label with some skill, and otherwise answers by habit:

    P(votes | predictions) = sum over labels of prior[label] * product over votes of
                             (skill * [vote is the label] + (1 - skill) * habit[vote])

The regression and the skills maximise this together. Being a likelihood of the votes given the
predictions, it stays right when the predictions decide which tasks get answers, and how many.
"""

from typing import NamedTuple

import numpy as np

from crowdd.engine.belief.models import features
from crowdd.plugin import Evidence, FloatArray, IntArray, Predictions, Votes

SIGNIFICANCE = 3.0  # A model counts once it agrees with people this many errors beyond chance.
SIGNIFICANCE_WITHOUT_CROWD = 1.0  # There is then no better belief that a useless model could spoil.
# The prior of a skill's log odds: the mean and spread of the crowd's, and a worker's own spread.
USUAL_SKILL, CROWD_SPREAD, WORKER_SPREAD = 1.0, 0.7, 0.8
HABIT_PRIOR = 5  # answers for each label
_STEPS = 80
_RULED_OUT = -1e3  # The log likelihood of a label that is not the task's truth.


class Checks(NamedTuple):
    """For each task that people have seen: the models' label, and its chance before and after."""

    tasks: IntArray
    label: IntArray
    before: FloatArray
    after: FloatArray


class Trust(NamedTuple):
    weights: FloatArray  # Those of features.terms_of.
    skills: FloatArray  # (workers + 1,): the last is a newcomer's.
    checks: Checks


def informative(
    predictions: Predictions, from_people: FloatArray, has_crowd: bool
) -> tuple[str, ...]:
    """The models whose predictions, on tasks that people have seen, go with what they said."""
    found, probabilities = [], features.stated(predictions)
    for model, name in enumerate(predictions.models):
        own = predictions.model == model
        tasks, place = np.unique(predictions.task[own], return_inverse=True)
        if len(tasks) <= SIGNIFICANCE**2:
            continue
        label, probability = predictions.label[own], probabilities[own]
        believed = from_people[tasks]
        believed -= believed.mean(axis=0)
        usual = np.bincount(label, probability, believed.shape[1]) / len(tasks)
        covariance = np.bincount(place, probability * believed[place, label]) - believed @ usual
        lead = covariance.sum() / (np.sqrt(covariance @ covariance) + 1e-6)
        if abs(lead) > SIGNIFICANCE or (lead > SIGNIFICANCE_WITHOUT_CROWD and not has_crowd):
            found.append(name)
    return tuple(sorted(found))


def fit_trust(predictions: Predictions, evidence: Evidence, shares: FloatArray) -> Trust:
    """From predictions on tasks that have votes or a truth. shares: the prior without models."""
    from scipy.optimize import minimize

    loss = _Loss(predictions, evidence, shares)
    start = np.zeros(loss.size)
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS, "ftol": 1e-7}
    )
    return loss.trust(found.x)


class _Loss:
    """The negative log posterior, over parameters that are scaled to standard normal priors.

    A cell is a label of a task that some term, vote or truth names. One more cell for each task
    stands for all its other labels.
    """

    def __init__(self, predictions: Predictions, evidence: Evidence, shares: FloatArray) -> None:
        from scipy.sparse import csr_array

        n_labels, self._tasks = len(shares), np.unique(predictions.task)
        terms = features.terms_of(predictions, self._tasks, n_labels)
        votes, self._habit = _votes_on(self._tasks, evidence, n_labels)
        truth, every = evidence.verified[self._tasks], np.arange(len(self._tasks))
        width = n_labels + 1
        of_terms, of_votes = terms.place * width + terms.label, votes.task * width + votes.label
        of_truths = (every * width + truth)[truth >= 0]
        named = np.zeros(len(every) * width, np.bool_)
        named[of_terms] = named[of_votes] = named[of_truths] = named[n_labels::width] = True
        cells = np.flatnonzero(named)
        self._place, self._label = np.divmod(cells, width)
        self._starts = cells.searchsorted(every * width)

        share = np.append(shares, 0)[self._label]
        self._is_rest = self._label == n_labels
        share[self._is_rest] = np.maximum(1 - np.add.reduceat(share, self._starts), 1e-30)
        self._log_shares = np.log(share)
        truth = truth[self._place]
        self._by_truth = _RULED_OUT * ((truth >= 0) & (truth != self._label))
        self._vote_cell, self._worker = cells.searchsorted(of_votes), votes.worker
        self._n_weights = features.parameter_count(len(predictions.models), n_labels)
        self._terms = csr_array(
            (terms.value, (cells.searchsorted(of_terms), terms.parameter)),
            shape=(len(cells), self._n_weights),
        )
        self._transposed = self._terms.T
        self._usual = features.usual_weights(len(predictions.models), n_labels)
        self._n_workers = evidence.n_workers
        self.size = self._n_weights + 1 + evidence.n_workers

    def __call__(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        odds = np.exp(self._skill_log_odds(parameters))[self._worker]
        prior, posterior, log_likelihood = self._beliefs(parameters, odds)
        knew = posterior[self._vote_cell] * odds / (odds + self._habit)
        by_worker = np.bincount(self._worker, odds / (1 + odds) - knew, self._n_workers)
        gradient = np.concatenate(
            [
                self._transposed @ (prior - posterior),
                [CROWD_SPREAD * by_worker.sum()],
                WORKER_SPREAD * by_worker,
            ]
        )
        loss = np.log1p(odds).sum() - log_likelihood + parameters @ parameters / 2
        return float(loss), gradient + parameters

    def trust(self, parameters: FloatArray) -> Trust:
        odds = np.exp(self._skill_log_odds(parameters))
        prior, posterior, _ = self._beliefs(parameters, odds[self._worker])
        top = np.lexsort((np.where(self._is_rest, 1, -prior), self._place))[self._starts]
        checks = Checks(self._tasks, self._label[top], prior[top], posterior[top])
        return Trust(self._usual + parameters[: self._n_weights], odds / (1 + odds), checks)

    def _skill_log_odds(self, parameters: FloatArray) -> FloatArray:
        own = WORKER_SPREAD * np.append(parameters[self._n_weights + 1 :], 0)
        log_odds: FloatArray = USUAL_SKILL + CROWD_SPREAD * parameters[self._n_weights] + own
        return log_odds.clip(-20, 20)

    def _beliefs(
        self, parameters: FloatArray, odds: FloatArray
    ) -> tuple[FloatArray, FloatArray, float]:
        """(cells,) before and after people, and the log of how much likelier their votes are."""
        scores = self._log_shares + self._terms @ (self._usual + parameters[: self._n_weights])
        by_votes = np.bincount(self._vote_cell, np.log1p(odds / self._habit), len(scores))
        prior, before = self._softmax(scores)
        posterior, after = self._softmax(scores + by_votes + self._by_truth)
        return prior, posterior, after - before

    def _softmax(self, scores: FloatArray) -> tuple[FloatArray, float]:
        top = np.maximum.reduceat(scores, self._starts)
        odds = np.exp(scores - top[self._place])
        totals = np.add.reduceat(odds, self._starts)
        return odds / totals[self._place], float((top + np.log(totals)).sum())


def _votes_on(tasks: IntArray, evidence: Evidence, n_labels: int) -> tuple[Votes, FloatArray]:
    """The votes on some tasks, by their place, and how often each worker otherwise says that."""
    votes, place = evidence.votes, np.full(evidence.n_tasks, -1)
    place[tasks] = np.arange(len(tasks))
    shares = (np.bincount(votes.label, minlength=n_labels) + 1) / (len(votes) + n_labels)
    _, pair, times = np.unique(
        votes.worker * n_labels + votes.label, return_inverse=True, return_counts=True
    )
    strength = HABIT_PRIOR * n_labels
    habit = times[pair] - 1 + strength * shares[votes.label]
    habit /= evidence.answers_per_worker[votes.worker] - 1 + strength
    kept = place[votes.task] >= 0
    return Votes(place[votes.task[kept]], votes.worker[kept], votes.label[kept]), habit[kept]

"""Learn from people's answers and from truths what the models' predictions are worth.

The models together give each task a prior, by one softmax regression, so that those which err
together share one weight. A worker knows the label with some skill, and otherwise answers by habit:

    P(votes | predictions) = sum over labels of prior[label] * product over votes of
                             (skill * [vote is the label] + (1 - skill) * habit[vote])

The regression and the skills maximise this together. Being a likelihood of the votes given the
predictions, it stays right when the predictions decide which tasks get answers, and how many.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from crowdd.engine.belief.models import features
from crowdd.plugin import BoolArray, Evidence, FloatArray, IntArray, Predictions, Votes

SIGNIFICANCE = 3.0  # A model counts once it agrees with people this many errors beyond chance.
SIGNIFICANCE_WITHOUT_CROWD = 1.0  # There is then no better belief that a useless model could spoil.
# The prior of a skill's log odds: the mean and spread of the crowd's, and a worker's own spread.
USUAL_SKILL, CROWD_SPREAD, WORKER_SPREAD = 1.0, 0.7, 0.8
HABIT_PRIOR = 5  # answers for each label
_STEPS, _FOLDS, _FOLD_STEPS = 80, 4, 15
# The factors that the held-out tasks may put on the weights, and the log of their prior.
_SHARPNESS = np.linspace(1, 0.5, 6)
_SHARPNESS_PRIOR = -20 * (1 - _SHARPNESS)
_RULED_OUT = -1e3  # The log likelihood of a label that is not the task's truth.


class Checks(NamedTuple):
    """For each task that people have seen: the models' label, and its chance before and after."""

    tasks: IntArray
    label: IntArray
    before: FloatArray
    after: FloatArray
    fold: IntArray  # The tasks of a fold were judged by the same weights.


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


def fit_trust(
    predictions: Predictions, evidence: Evidence, shares: FloatArray, ranks: IntArray
) -> Trust:
    """From predictions on tasks that have votes or a truth. shares: the prior without models.

    The weights are many, and would explain away the dissent on the tasks that taught them. So each
    task is checked against weights that were fitted without it. ranks deals the tasks into folds.
    """
    loss = _Loss(predictions, evidence, shares)
    parameters = _minimum(loss, np.zeros(loss.size), _STEPS, np.ones(len(loss.tasks), np.bool_))
    folds = ranks[loss.tasks].argsort().argsort() % _FOLDS
    without = [_minimum(loss, parameters, _FOLD_STEPS, folds != fold) for fold in range(_FOLDS)]
    return loss.trust(parameters, without, folds)


def _minimum(loss: "_Loss", start: FloatArray, steps: int, teaches: BoolArray) -> FloatArray:
    from scipy.optimize import minimize

    found = minimize(
        partial(loss, teaches=teaches),
        start,
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "ftol": 1e-7},
    )
    return found.x


class _Loss:
    """The negative log posterior, over parameters that are scaled to standard normal priors.

    A cell is a label of a task that some term, vote or truth names. One more cell for each task
    stands for all its other labels.
    """

    def __init__(self, predictions: Predictions, evidence: Evidence, shares: FloatArray) -> None:
        from scipy.sparse import csr_array

        n_labels, self.tasks = len(shares), np.unique(predictions.task)
        terms = features.terms_of(predictions, self.tasks, n_labels)
        votes, self._habit = _votes_on(self.tasks, evidence, n_labels)
        truth, every = evidence.verified[self.tasks], np.arange(len(self.tasks))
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
        self._voted = votes.task
        self._n_weights = features.parameter_count(len(predictions.models), n_labels)
        self._terms = csr_array(
            (terms.value, (cells.searchsorted(of_terms), terms.parameter)),
            shape=(len(cells), self._n_weights),
        )
        self._transposed = self._terms.T
        self._usual = features.usual_weights(len(predictions.models), n_labels)
        self._n_workers = evidence.n_workers
        self.size = self._n_weights + 1 + evidence.n_workers

    def __call__(self, parameters: FloatArray, teaches: BoolArray) -> tuple[float, FloatArray]:
        odds = np.exp(self._skill_log_odds(parameters))[self._worker]
        prior, posterior, gain = self._beliefs(self._scores(parameters), odds)
        knew, counts = (
            posterior[self._vote_cell] * odds / (odds + self._habit),
            teaches[self._voted],
        )
        by_worker = np.bincount(self._worker, counts * (odds / (1 + odds) - knew), self._n_workers)
        gradient = np.concatenate(
            [
                self._transposed @ ((prior - posterior) * teaches[self._place]),
                [CROWD_SPREAD * by_worker.sum()],
                WORKER_SPREAD * by_worker,
            ]
        )
        loss = np.log1p(odds) @ counts - gain @ teaches + parameters @ parameters / 2
        return float(loss), gradient + parameters

    def trust(self, parameters: FloatArray, without: list[FloatArray], folds: IntArray) -> Trust:
        """without: for each fold, the parameters that its tasks had no part in."""
        odds = np.exp(self._skill_log_odds(parameters))
        held_out = np.choose(folds[self._place], [self._scores(each) for each in without])
        tried = (self._beliefs(each * held_out, odds[self._worker]) for each in _SHARPNESS)
        sharpness = _SHARPNESS[np.argmax(_SHARPNESS_PRIOR + [gain.sum() for _, _, gain in tried])]
        prior, posterior, _ = self._beliefs(sharpness * held_out, odds[self._worker])
        top = np.lexsort((np.where(self._is_rest, 1, -prior), self._place))[self._starts]
        checks = Checks(self.tasks, self._label[top], prior[top], posterior[top], folds)
        weights = sharpness * (self._usual + parameters[: self._n_weights])
        return Trust(weights, odds / (1 + odds), checks)

    def _scores(self, parameters: FloatArray) -> FloatArray:
        return np.asarray(self._terms @ (self._usual + parameters[: self._n_weights]), np.float64)

    def _skill_log_odds(self, parameters: FloatArray) -> FloatArray:
        own = WORKER_SPREAD * np.append(parameters[self._n_weights + 1 :], 0)
        log_odds: FloatArray = USUAL_SKILL + CROWD_SPREAD * parameters[self._n_weights] + own
        return log_odds.clip(-20, 20)

    def _beliefs(
        self, scores: FloatArray, odds: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """(cells,) before and after people, and by task the log of how likely their votes are."""
        scores = self._log_shares + scores
        by_votes = np.bincount(self._vote_cell, np.log1p(odds / self._habit), len(scores))
        prior, before = self._softmax(scores)
        posterior, after = self._softmax(scores + by_votes + self._by_truth)
        return prior, posterior, after - before

    def _softmax(self, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
        top = np.maximum.reduceat(scores, self._starts)
        odds = np.exp(scores - top[self._place])
        totals = np.add.reduceat(odds, self._starts)
        return odds / totals[self._place], top + np.log(totals)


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

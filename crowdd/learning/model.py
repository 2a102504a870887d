"""Predict each task's label from its content, by what the other tasks' labels show.

Each representation of the content gives scores by ridge regression. The prediction is
softmax(log(prior) + the sum of weight * scores). The weights, a handful of numbers, are fitted to
the teachers' held-out scores, so content that tells nothing gives the prior.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from crowdd.learning.embeddings import OutOfTimeError
from crowdd.learning.representations import Representation, representations
from crowdd.learning.ridge import Matrix, Regression, Scores
from crowdd.plugin import BoolArray, FloatArray, IntArray, TaskContent

LEAST_TEACHERS = 20
MOST_TEACHERS = 12_000  # With this, the time of a fit grows only by the tasks that it scores.
TASKS_AT_ONCE = 2_048
WEIGHT_PENALTY = 0.01  # It keeps a weight finite when every held-out score is right.


class _Learned(NamedTuple):
    covers: BoolArray
    encode: Callable[[IntArray], Matrix]
    regressions: list[Regression]

    def scores(self, tasks: IntArray, n_labels: int) -> Scores:
        """(regressions, tasks, labels), with 0 for a task that is not covered."""
        scores = np.zeros((len(self.regressions), len(tasks), n_labels), np.float32)
        if len(places := np.flatnonzero(self.covers[tasks])):
            rows = self.encode(tasks[places])
            for each, regression in zip(scores, self.regressions, strict=True):
                each[places] = regression.score(rows)
        return scores


def predict(
    content: TaskContent, teachers: IntArray, targets: FloatArray, embedding_model: str | None
) -> FloatArray | None:
    """(tasks, labels), with NaN where a task has no content. None if too little is known.

    teachers are the tasks whose rows of targets say something. If they are many, the first teach.
    """
    try:
        return _predict(content, teachers, targets, embedding_model)
    except OutOfTimeError:  # A later refit goes on embedding. Until then, words must do.
        return _predict(content, teachers, targets, None)


def _predict(
    content: TaskContent, teachers: IntArray, targets: FloatArray, embedding_model: str | None
) -> FloatArray | None:
    teachers = teachers[(content.has_text | content.has_features)[teachers]][:MOST_TEACHERS]
    if len(teachers) < LEAST_TEACHERS:
        return None
    n_labels = targets.shape[1]
    prior = (targets[teachers].sum(axis=0) + 1 / n_labels) / (len(teachers) + 1)
    learned: list[_Learned] = []
    held_out: list[Scores] = []
    for representation in representations(content, embedding_model):
        if outcome := _learn(representation, teachers, targets, prior):
            learned.append(outcome[0])
            held_out += outcome[1]
    if not learned:
        return None
    log_prior = np.log(prior)
    weights = _weights(np.stack(held_out), targets[teachers], log_prior)

    def probabilities(scores: Scores) -> FloatArray:
        rows: FloatArray = special.softmax(log_prior + np.tensordot(weights, scores, 1), axis=1)
        return rows

    predictions = np.full(targets.shape, np.nan)
    covered = np.logical_or.reduce([each.covers for each in learned])
    others = np.setdiff1d(np.flatnonzero(covered), teachers)
    for start in range(0, len(others), TASKS_AT_ONCE):
        tasks = others[start : start + TASKS_AT_ONCE]
        scores = np.concatenate([each.scores(tasks, n_labels) for each in learned])
        predictions[tasks] = probabilities(scores)
    predictions[teachers] = probabilities(np.stack(held_out))
    predictions[~covered] = np.nan
    return predictions


def _learn(
    representation: Representation, teachers: IntArray, targets: FloatArray, prior: FloatArray
) -> tuple[_Learned, list[Scores]] | None:
    """What is learned, and for each regression the held-out scores of all the teachers."""
    covered = representation.covers[teachers]
    own = teachers[covered]
    if len(own) < LEAST_TEACHERS or (encoding := representation.fit(own)) is None:
        return None
    centred = (targets[own] - prior).astype(np.float32)
    regressions = [regress(encoding.rows, centred) for regress in representation.regressions]
    held_out = []
    for regression in regressions:
        scores = np.zeros((len(teachers), len(prior)), np.float32)
        starts = range(len(regression.held_out), len(own), TASKS_AT_ONCE)
        rest = [regression.score(encoding.rows[at : at + TASKS_AT_ONCE]) for at in starts]
        scores[covered] = np.concatenate([regression.held_out, *rest])
        held_out.append(scores)
    return _Learned(representation.covers, encoding.encode, regressions), held_out


def _weights(scores: Scores, targets: FloatArray, log_prior: FloatArray) -> FloatArray:
    """The likeliest weights for (regressions, teachers, labels) scores.

    None may be negative. Leaving a task out moves the mean of the rest away from its own label,
    and a negative weight could read the label from that.
    """
    flat = scores.reshape(len(scores), -1).astype(np.float64)

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        logits = log_prior + (weights @ flat).reshape(targets.shape)
        log_probabilities = special.log_softmax(logits, axis=1)
        value = WEIGHT_PENALTY * (weights @ weights) - np.vdot(targets, log_probabilities)
        slope = flat @ (np.exp(log_probabilities) - targets).ravel()
        return float(value), slope + 2 * WEIGHT_PENALTY * weights

    bounds = [(0.0, None)] * len(scores)
    best = optimize.minimize(loss, np.ones(len(scores)), jac=True, method="L-BFGS-B", bounds=bounds)
    return best.x

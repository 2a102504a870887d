"""Whether a crowd knows anything or only guesses, by how far its answers agree."""

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import csr_array, expit, logit
from crowdd.strategies.values.sums import first_votes, total

_ALL_GUESS, _FEW_AGREE = 0.2, 0.002  # the prior chances
_FEWEST_TASKS = 4  # With fewer, answers that agree cannot be told from tasks that are alike.
_MOST_COMPARED = 50  # of the busiest workers
_AGREEMENTS = np.linspace(0.05, 0.95, 19)


def trust_in_crowd(agreement: float, comparisons: float) -> float:
    """1 unless the answers speak for guessing, and near 0 once they clearly do.

    A fitted model finds structure in pure noise, so this rests on a plain count. agreement is the
    correlation of two answers to one task, and comparisons the number of pairs that it is worth.
    """
    evidence = _log_evidence(agreement * comparisons, comparisons)
    return min(float(expit(evidence - logit(_ALL_GUESS))) / (1 - _ALL_GUESS), 1.0)


def trust_in_scores(task: IntArray, worker: IntArray, scores: FloatArray) -> float:
    """For votes that are numbers with no wild ones, such as grades or ranks."""
    trust = _trust_in_all(task, scores)
    return trust if trust == 1 else max(trust, _trust_in_a_few(task, worker, scores))


def _trust_in_a_few(task: IntArray, worker: IntArray, scores: FloatArray) -> float:
    """Among many who guess, a few who agree show only when workers are compared two by two."""
    answers = np.bincount(worker)
    scores = scores - (total(worker, scores, len(answers)) / np.maximum(answers, 1))[worker]
    variance = total(worker, scores**2, len(answers)) / np.maximum(answers, 1)
    scores /= np.sqrt(variance + 1e-9)[worker]
    place = np.argsort(np.lexsort((first_votes(worker, len(answers)), -answers)))[worker]
    busy = (place < _MOST_COMPARED) & (answers[worker] >= 10)
    cells, shape = (task[busy], place[busy]), (task.max() + 1, _MOST_COMPARED)
    said, met = (csr_array((each, cells), shape) for each in (scores[busy], np.ones(busy.sum())))
    pairs = np.triu_indices(_MOST_COMPARED, 1)
    products, shared = ((each.T @ each).toarray()[pairs] for each in (said, met))
    either = np.logaddexp(np.log(0.9), np.log(0.1) + _log_evidence(products, shared))
    return float(expit(either.sum() + logit(_FEW_AGREE)))


def _log_evidence(products: FloatArray | float, comparisons: FloatArray | float) -> FloatArray:
    """For some correlation against none, from the sum of the products of standard scores."""
    gains = np.multiply.outer(products, _AGREEMENTS)
    gains -= np.multiply.outer(comparisons, _AGREEMENTS**2 / 2)
    evidence: FloatArray = np.logaddexp.reduce(gains, axis=-1) - np.log(len(_AGREEMENTS))
    return evidence


def _trust_in_all(task: IntArray, scores: FloatArray) -> float:
    counts = np.bincount(task)
    shared = counts[task] > 1
    task, scores = task[shared], scores[shared]
    counts, pairs = counts[counts > 1], counts * (counts - 1.0)
    if len(counts) < _FEWEST_TASKS or np.ptp(scores) == 0:
        return 1.0
    sums = total(task, scores, len(pairs))[pairs > 0]
    # This is the intraclass correlation of a one-way analysis of variance.
    explained = sums @ (sums / counts)
    between = (explained - sums.sum() ** 2 / len(scores)) / (len(counts) - 1)
    within = (scores @ scores - explained) / (len(scores) - len(counts))
    agreement = (between - within) / (between + (counts.mean() - 1) * within)
    return trust_in_crowd(agreement, (counts.mean() - 1) * (len(scores) - counts.mean()) / 2)

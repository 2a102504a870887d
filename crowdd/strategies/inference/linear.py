"""The softmax form of Eq 2, in which a task's logits are a sum of one weight vector a vote."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Change, FloatArray, IntArray, Votes
from crowdd.strategies.inference.vote_matrix import VoteMatrix

Arrays = Mapping[str, NDArray[Any]]


def accuracy_log_odds(accuracy: FloatArray | float, n_labels: int) -> FloatArray:
    """The weight of a vote by someone whose errors are spread evenly."""
    return np.log(np.multiply(accuracy, n_labels - 1) / (1 - accuracy))


def as_arrays(table: VoteMatrix, weights: FloatArray, bias: FloatArray) -> dict[str, NDArray[Any]]:
    """(labels, pairs) weights and a (labels,) bias, as arrays for a belief.

    A last key above all others spares the look-up a check of its bounds.
    """
    keys = table.workers[table.pair_worker].astype(np.int64) * table.n_labels + table.pair_label
    order = np.argsort(keys)
    rows = np.zeros((len(keys) + 1, len(weights)))
    rows[:-1] = weights.T[order]
    return {"pairs": np.append(keys[order], np.iinfo(np.int64).max), "weights": rows, "bias": bias}


def look_up(arrays: Arrays, votes: Votes, n_labels: int) -> tuple[FloatArray, IntArray]:
    """The (votes, labels) weights, and which votes the fit has no weights for."""
    keys = votes.worker * np.int64(n_labels) + votes.label
    pairs = arrays["pairs"]
    if 0 < (size := int(keys.max(initial=-1)) + 1) < len(keys):
        places = pairs.searchsorted(np.arange(size))[keys]  # Keys in order are found much sooner.
    else:
        places = pairs.searchsorted(keys)
    return arrays["weights"].take(places, axis=0), (pairs[places] != keys).nonzero()[0]


def summed(weights: FloatArray, bias: FloatArray, change: Change) -> FloatArray:
    """(labels, changed tasks): the logits, from the (votes, labels) weights."""
    n_tasks, n_labels = len(change.tasks), len(bias)
    cells = change.position + n_tasks * np.arange(n_labels)[:, None]
    sums = np.bincount(cells.ravel(), weights.T.ravel(), n_labels * n_tasks)
    logits: FloatArray = sums.reshape(n_labels, n_tasks) + bias[:, None]
    return logits

"""Where the edges of a thing lie, given the boxes drawn around it.

Errors are shares of the box's size, so no unit matters. Each worker has a scatter and, for each
edge, a bias. Errors have heavy tails, so a stray box loses its weight.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import ndtr
from crowdd.strategies.values.listed import shrunk
from crowdd.strategies.values.sums import Arrays, of_workers, total

_ROUNDS = 4
_TAILS = 4.0  # the degrees of freedom of Student's t
_USUAL_SCATTER, _LEAST_SCATTER = 0.08, 0.005
_WORKER_PRIOR, _BIAS_PRIOR, _CROWD_PRIOR = 5.0, 10.0, 4.0  # how many boxes each prior is worth
_SHARED_SCATTER = 0.6  # the error that a crowd makes together, as a share of one worker's
_LARGEST_BIAS = 0.45  # Beyond it a correction could turn a box inside out.


class Placed(NamedTuple):
    edges: FloatArray  # (clusters, 4): left, top, right, bottom
    variance: FloatArray  # (clusters,): of an edge, from the workers' own errors
    hardness: FloatArray  # (clusters,): how much more than usual its boxes differ, as a variance
    errors: FloatArray  # (boxes, 4): how far each was drawn from those edges
    misfit: FloatArray  # (boxes,): the mean square of its errors without the bias


def edges_of(boxes: FloatArray) -> FloatArray:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def boxes_of(edges: FloatArray) -> FloatArray:
    return np.hstack([edges[:, :2], edges[:, 2:] - edges[:, :2]])


def sides(edges: FloatArray) -> FloatArray:
    """(boxes, 4): the side that each edge's error is a share of."""
    return np.maximum(edges[:, [2, 3, 2, 3]] - edges[:, [0, 1, 0, 1]], 1e-9)


def placed(edges: FloatArray, cluster: IntArray, worker: IntArray, arrays: Arrays) -> Placed:
    size = np.bincount(cluster)
    n_clusters, usual = len(size), float(arrays["usual_scatter"][0])
    variance = of_workers(arrays["scatter"], usual, worker) ** 2
    bias = np.column_stack([of_workers(each, 0.0, worker) for each in arrays["edge_bias"].T])
    own_sides = sides(edges)
    unbiased, weight = edges - bias * own_sides, 1 / variance
    for _ in range(3):
        # Careless boxes are loose more often than tight, so a larger box weighs less.
        weights = weight[:, None] / own_sides
        sums = _sums(cluster, np.hstack([weights * unbiased, weights]), n_clusters)
        middle = sums[:, :4] / sums[:, 4:]
        precision, scale = total(cluster, weight, n_clusters), sides(middle)[cluster]
        # A box has pulled the middle towards itself, by its share of the weight.
        unexplained = np.maximum(1 - weight / precision[cluster], 0.1)
        misfit = (((unbiased - middle[cluster]) / scale) ** 2).mean(axis=1) / unexplained
        weight = (_TAILS + 4) / (_TAILS * variance + 4 * misfit)
    surprise = total(cluster, misfit / variance * unexplained, n_clusters)
    hardness = (surprise + 1.5) / (size + 0.5)
    own = hardness / total(cluster, 1 / variance, n_clusters)
    return Placed(middle, own, hardness, (edges - middle[cluster]) / scale, misfit)


def fitted_edges(
    edges: FloatArray, cluster: IntArray, worker: IntArray, n_workers: int
) -> dict[str, FloatArray]:
    """Each worker's scatter and bias, as far as the other workers' boxes show them."""
    arrays = {
        "usual_scatter": np.array([_USUAL_SCATTER]),
        "scatter": np.full(n_workers, _USUAL_SCATTER),
        "edge_bias": np.zeros((n_workers, 4)),
    }
    compared = np.bincount(cluster)[cluster] > 1
    for _ in range(_ROUNDS):
        now = placed(edges, cluster, worker, arrays)
        misfit = np.minimum(now.misfit, 0.25) * compared
        usual = (misfit.sum() + _CROWD_PRIOR * _USUAL_SCATTER**2) / (compared.sum() + _CROWD_PRIOR)
        usual = max(usual, _LEAST_SCATTER**2)
        variance = shrunk(worker, misfit, compared, n_workers, usual, _WORKER_PRIOR)
        boxes = total(worker, compared, n_workers)
        sums = _sums(worker, now.errors.clip(-1, 1) * compared[:, None], n_workers)
        # Boxes alone do not show where no bias lies. The steadiest workers are taken to have none.
        steadiness = (usual / variance.clip(usual / 4)) ** 3
        centre = steadiness @ sums / (steadiness @ boxes + _BIAS_PRIOR)
        bias = (sums - boxes[:, None] * centre) / (boxes[:, None] + _BIAS_PRIOR)
        arrays = {
            "usual_scatter": np.sqrt([usual]),
            "scatter": np.sqrt(variance).clip(_LEAST_SCATTER),
            "edge_bias": bias.clip(-_LARGEST_BIAS, _LARGEST_BIAS),
        }
    return arrays


def shared_error(
    middle: FloatArray, own_variance: FloatArray, true: FloatArray, usual_scatter: float
) -> dict[str, FloatArray]:
    """The bias and the scatter of the whole crowd, from some clusters' edges and the true ones."""
    errors, count = ((middle - true) / sides(middle)).clip(-1, 1), len(true)
    bias = (errors.sum(axis=0) / (count + _CROWD_PRIOR / 2)).clip(-1, 1)
    # A bias that chance could have given is dropped.
    noise = (((errors - bias) ** 2).sum(axis=0) + usual_scatter**2) / (count + 1) ** 2
    bias *= (1 - noise / (bias**2 + 1e-12)).clip(0)
    bias /= max(1.0, float((bias[2:] - bias[:2]).max()) / (2 * _LARGEST_BIAS))
    beyond_own = max(float((((errors - bias) ** 2).mean(axis=1) - own_variance).sum()), 0)
    assumed = 2 * _CROWD_PRIOR * (_SHARED_SCATTER * usual_scatter) ** 2
    variance = (beyond_own + assumed) / (count + 2 * _CROWD_PRIOR)
    return {"shared_bias": bias, "shared_scatter": np.sqrt([variance])}


def chance_of_overlap(scatter: FloatArray, least: float) -> FloatArray:
    """The chance that a box whose edges are off by so much overlaps the true one enough.

    Minus the log of the overlap is about the sum of the four errors, which is near log-normal.
    """
    room = max(-np.log(least), 1e-3)
    chance: FloatArray = ndtr(np.log(room / (2.8 * scatter)) / 0.5)
    return chance


def _sums(groups: IntArray, columns: FloatArray, size: int) -> FloatArray:
    return np.column_stack([total(groups, column, size) for column in columns.T])

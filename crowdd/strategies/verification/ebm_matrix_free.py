"""Error bound minimisation without the Fisher matrix: the first step of descent, by probes."""

from collections.abc import Callable

import numpy as np

from crowdd.plugin import FloatArray
from crowdd.strategies.inference.vote_matrix import incidence
from crowdd.strategies.verification.ebm_design import Design

PROBES = 32
SOLVER_STEPS = 30
CELLS_AT_ONCE = 2_000_000  # probes are taken in groups, to bound memory

Operator = Callable[[FloatArray], FloatArray]


def leverages(
    design: Design, ridge: float, rng: np.random.Generator, probes: int = PROBES
) -> FloatArray:
    """(rows,): an estimate of tr(I_i V F V), where V is the inverse of F + ridge.

    For a probe u of covariance F and v = V u, that is the expectation of v' I_i v.
    Arrays are (rows or features, labels, probes).
    """
    n_rows, n_labels = design.probabilities.shape
    matrix = incidence(design.row, design.feature, (n_rows, design.n_features))
    transposed = matrix.T
    probabilities = design.probabilities[:, :, None]

    def per_row(values: FloatArray) -> FloatArray:
        return np.reshape(matrix @ values.reshape(len(values), -1), (n_rows, n_labels, -1))

    def per_feature(values: FloatArray) -> FloatArray:
        return np.reshape(
            transposed @ values.reshape(n_rows, -1), (design.n_features, n_labels, -1)
        )

    def centred(logits: FloatArray) -> FloatArray:
        logits -= design.probabilities[:, None, :] @ logits
        return logits

    def times_fisher(vectors: FloatArray) -> FloatArray:
        logits = centred(per_row(vectors))
        logits *= probabilities
        return per_feature(logits) + ridge * vectors

    diagonal = per_feature(probabilities * (1 - probabilities)) + ridge
    group = max(1, CELLS_AT_ONCE // (max(n_rows, design.n_features) * n_labels))
    total = np.zeros(n_rows)
    for done in range(0, probes, group):
        signs = rng.choice([-1.0, 1.0], (n_rows, n_labels, min(group, probes - done)))
        noise = np.sqrt(probabilities) * signs
        noise -= probabilities * noise.sum(axis=1, keepdims=True)
        solved = _conjugate_gradient(times_fisher, per_feature(noise), diagonal)
        total += (probabilities * centred(per_row(solved)) ** 2).sum(axis=(1, 2))
    return total / probes


def _conjugate_gradient(times: Operator, right: FloatArray, diagonal: FloatArray) -> FloatArray:
    """Solve for each probe at once, preconditioned by the diagonal."""

    def dot(first: FloatArray, second: FloatArray) -> FloatArray:
        products: FloatArray = np.einsum("flp,flp->p", first, second)
        return products

    solution, residual = np.zeros_like(right), right
    direction = residual / diagonal
    size = first_size = dot(residual, direction)
    for _ in range(SOLVER_STEPS):
        if (size <= 1e-6 * first_size).all():
            break
        image = times(direction)
        # The floors keep a probe that has converged from dividing zero by zero.
        step = size / np.maximum(dot(direction, image), 1e-300)
        solution += step * direction
        residual = residual - step * image
        scaled = residual / diagonal
        size, previous = dot(residual, scaled), size
        direction = scaled + size / np.maximum(previous, 1e-300) * direction
    return solution

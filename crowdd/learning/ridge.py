"""Kernel ridge regression that scores each task without that task's own target.

The leave-one-out score has a closed form (Rasmussen and Williams 2006, equation 5.12), so one
solve gives it for every task. More teachers than one solve can take are dealt into groups, whose
scores are averaged.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Matrix = Any  # It is a dense or a sparse array of 32-bit floats, with a row for each task.
Scores = NDArray[np.float32]  # (tasks, labels)

GROUP_SIZE = 1_500  # A solve costs the cube of this.
# The rows have a length of about 1, so this takes a target to be half signal and half noise.
PENALTY = 1.0
LEAST_PENALTY = 0.3  # Averaging groups removes noise too, so each needs less.


class Regression(NamedTuple):
    held_out: Scores  # These are for the first rows, which were the teachers.
    score: Callable[[Matrix], Scores]  # It is for any other rows.


def linear(rows: Matrix, targets: Scores, strength: float = 1.0) -> Regression:
    """strength multiplies the penalty."""
    n_groups = -(-rows.shape[0] // GROUP_SIZE)
    penalty = strength * max(PENALTY / n_groups, LEAST_PENALTY)
    weights = np.zeros((rows.shape[1], targets.shape[1]), np.float32)
    own_share = np.empty_like(targets)  # It is what a task's own target adds to its score.
    for number in range(n_groups):
        group = slice(number, None, n_groups)
        kernel = rows[group] @ rows[group].T
        dual, held_out = _solve(kernel, targets[group], penalty)
        own_weights = rows[group].T @ dual
        weights += own_weights
        own_share[group] = rows[group] @ own_weights - held_out
    return Regression(
        (rows @ weights - own_share) / n_groups, lambda others: others @ weights / n_groups
    )


def fine_linear(rows: Matrix, targets: Scores) -> Regression:
    """With a light penalty, for labels that follow directions in which the rows vary little."""
    return linear(rows, targets, 0.05)


def radial(rows: Matrix, targets: Scores) -> Regression:
    """With the kernel exp(-distance), for dense rows. Only the first group teaches.

    Scoring a task takes time in proportion to the teachers.
    """
    teachers = rows[:GROUP_SIZE]
    lengths = np.square(teachers).sum(axis=1)

    def kernel(others: Matrix) -> Matrix:
        squares = others @ (-2 * teachers.T)
        squares += lengths
        squares += np.square(others).sum(axis=1, keepdims=True)
        distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        return np.exp(np.negative(distances, out=distances), out=distances)

    dual, held_out = _solve(kernel(teachers), targets[:GROUP_SIZE], LEAST_PENALTY)
    return Regression(held_out, lambda others: kernel(others) @ dual)


def _solve(kernel: Matrix, targets: Scores, penalty: float) -> tuple[Scores, Scores]:
    """The dual coefficients, and each row's score when its own target is left out."""
    matrix = (kernel if isinstance(kernel, np.ndarray) else kernel.toarray()).astype(np.float64)
    matrix[np.diag_indices_from(matrix)] += penalty
    factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    root, _ = linalg.lapack.dtrtri(factor, lower=1, overwrite_c=1)  # The inverse is root.T @ root.
    dual = root.T @ (root @ targets)
    held_out = targets - dual / np.einsum("ij,ij->j", root, root)[:, None]
    return dual.astype(np.float32), held_out.astype(np.float32)

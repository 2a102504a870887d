"""The paper's form of error bound minimisation: PCA, then descent on the simplex."""

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, SettingsError
from crowdd.strategies.inference.vote_matrix import incidence
from crowdd.strategies.verification.ebm_design import Design

STEPS = 4
CHEAP_SIDE, LARGEST_SIDE = 800, 5_000  # of the Fisher matrix
CHEAP_CELLS, MOST_CELLS = 10_000_000, 100_000_000


def _size(design: Design) -> tuple[int, int]:
    """The side of the Fisher matrix, and the cells of the largest array over the tasks."""
    free = design.probabilities.shape[1] - 1
    products = int((np.bincount(design.row) ** 2).sum())
    return design.n_features * free, max(products, len(design.tasks) * free**2)


def is_cheap(design: Design) -> bool:
    side, cells = _size(design)
    return side <= CHEAP_SIDE and cells <= CHEAP_CELLS


class Bound:
    """Eq 4 times N, as a function of the shares a: tr((F + weight * sum a_i I_i + ridge)^-1 F).

    weight is the paper's lambda B. Logits are taken in an orthonormal basis of the differences
    between labels, not against the last label, so that the ridge treats all labels alike.
    """

    def __init__(self, design: Design, weight: float, ridge: float) -> None:
        side, cells = _size(design)
        if side > LARGEST_SIDE or cells > MOST_CELLS:
            raise SettingsError('the project is too large for form = "dense"; use "auto"')
        self._weight, self._ridge = weight, ridge
        n_rows, n_labels = design.probabilities.shape
        self._free, self._features = n_labels - 1, design.n_features

        contrasts = np.linalg.eigh(np.eye(n_labels) - 1 / n_labels)[1][:, 1:]
        squares = (contrasts[:, :, None] * contrasts[:, None, :]).reshape(n_labels, -1)
        mean = design.probabilities @ contrasts
        self._curvature = design.probabilities @ squares
        self._curvature -= (mean[:, :, None] * mean[:, None, :]).reshape(n_rows, -1)

        # Row i holds x_i x_i', flattened.
        lengths = np.bincount(design.row)
        repeats = lengths[design.row]
        first = np.repeat(np.arange(len(design.row)), repeats)
        offset = (np.cumsum(lengths) - lengths)[design.row] - (np.cumsum(repeats) - repeats)
        second = np.arange(len(first)) + offset[first]
        cell = design.feature[first] * self._features + design.feature[second]
        self._outer = incidence(design.row[first], cell, (n_rows, self._features**2))

        moments = (self._outer.T @ np.ones(n_rows)).reshape(self._features, -1)
        variances, axes = np.linalg.eigh(moments)
        self._axes = axes[:, variances > 1e-10 * variances[-1]]
        self._fisher = self._summed(np.ones(n_rows))

    def __call__(self, shares: FloatArray) -> tuple[float, FloatArray]:
        """The bound and its gradient, -weight * tr(I_i V F V). The paper prints the other sign."""
        information = self._fisher + self._weight * self._summed(shares)
        inverse = np.linalg.inv(information + self._ridge * np.eye(len(information)))
        product = inverse @ self._fisher
        rank = self._axes.shape[1]
        blocks = (product @ inverse).reshape(self._free, rank, self._free, rank).swapaxes(1, 2)
        blocks = (self._axes @ blocks @ self._axes.T).reshape(self._free**2, -1)
        leverages = np.einsum("tb,tb->t", self._outer @ blocks.T, self._curvature)
        return float(product.trace()), -self._weight * leverages

    def _summed(self, shares: FloatArray) -> FloatArray:
        """The sum of shares[i] * I_i, on the principal axes."""
        blocks = (self._outer.T @ (self._curvature * shares[:, None])).T
        blocks = np.ascontiguousarray(blocks).reshape(self._free, self._free, self._features, -1)
        summed: FloatArray = (self._axes.T @ blocks @ self._axes).swapaxes(1, 2)
        return summed.reshape(self._free * self._axes.shape[1], -1)


def best_shares(bound: Bound, candidates: BoolArray) -> FloatArray:
    """Descend from equal shares. Each step multiplies them, so none can leave the simplex."""
    shares: FloatArray = candidates / candidates.sum()
    value, gradient = bound(shares)
    power = 1.0
    for _ in range(STEPS):
        proposal = shares * np.maximum(-gradient, 1e-30) ** power
        proposal /= proposal.sum()
        new_value, new_gradient = bound(proposal)
        if new_value <= value:
            shares, value, gradient = proposal, new_value, new_gradient
        else:
            power /= 2
    return shares

"""Learn from verified tasks where the worker model goes wrong.

A softmax regression, in the form of Eq 2, that starts from the model's own logits:

    logits[k] = scale * model[k] + bias[k] + the sum over votes of shared[k, answer] + own[k, pair]

It models the truth given the votes, so tasks that were chosen for their votes do not bias it.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray
from crowdd.strategies.inference.descent import cross_entropy, minimise
from crowdd.strategies.inference.vote_matrix import VoteMatrix, incidence

TRUST = 0.5  # the model's logits are about twice too large

# The standard deviation of each prior. The scale stays positive: hard tasks, which are mostly
# what gets verified, must not teach that easy ones are the other way round.
LOG_SCALE_SPREAD = 0.5
BIAS_SPREAD = 0.5
SHARED_SPREAD = 1.0  # for all of a task's votes together
OWN_SPREAD = 0.3


class Correction(NamedTuple):
    """In the units of the model's logits. own covers the pairs seen on verified tasks."""

    scale: float
    bias: FloatArray  # (labels,)
    shared: FloatArray  # (truth, answer)
    own: FloatArray  # (truth, those pairs)


class CorrectionLoss:
    """The negative log posterior, over parameters that are scaled to standard normal priors."""

    def __init__(self, table: VoteMatrix, logits: FloatArray, tallies: FloatArray) -> None:
        n_labels, n_known = table.n_labels, len(table.known)
        place = np.full(len(table.tasks), -1)
        place[table.known] = np.arange(n_known)
        rows = place[table.vote_task]
        self.pairs, columns = np.unique(table.vote_pair[rows >= 0], return_inverse=True)
        self._votes = incidence(rows[rows >= 0], columns, (n_known, len(self.pairs)))
        self._transposed = self._votes.T
        self._model = logits[:, table.known]
        self._tallies = tallies[:, table.known]
        self._shared_spread = SHARED_SPREAD * len(table.tasks) / len(table.vote_task)
        self._targets = (np.arange(n_labels)[:, None] == table.truths).astype(float)
        self.size = 1 + n_labels * (1 + n_labels + len(self.pairs))

    def unpack(self, parameters: FloatArray) -> Correction:
        n_labels = len(self._model)
        by_label = parameters[1:].reshape(n_labels, -1) / TRUST
        return Correction(
            float(np.exp(min(LOG_SCALE_SPREAD * parameters[0], 20))),
            BIAS_SPREAD * by_label[:, 0],
            self._shared_spread * by_label[:, 1 : 1 + n_labels],
            OWN_SPREAD * by_label[:, 1 + n_labels :],
        )

    def __call__(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        scale, bias, shared, own = self.unpack(parameters)
        logits = scale * self._model + bias[:, None] + shared @ self._tallies
        logits += (self._votes @ own.T).T
        loss, slope = cross_entropy(TRUST * logits, self._targets)
        by_label = np.hstack(
            [
                BIAS_SPREAD * slope.sum(axis=1, keepdims=True),
                self._shared_spread * slope @ self._tallies.T,
                OWN_SPREAD * (self._transposed @ slope.T).T,
            ]
        )
        by_scale = TRUST * LOG_SCALE_SPREAD * scale * np.vdot(slope, self._model)
        gradient = np.append(by_scale, by_label) + parameters
        return loss + float(parameters @ parameters) / 2, gradient

    def best(self) -> Correction:
        return self.unpack(minimise(self, self.size, steps=40, tolerance=1e-6))

    def scale_alone(self) -> float:
        """The best scale if nothing else may change: a mere change of temperature."""
        deviations = np.linspace(-6, 3, 31)
        scales = np.exp(LOG_SCALE_SPREAD * deviations)
        losses = [cross_entropy(TRUST * each * self._model, self._targets)[0] for each in scales]
        return float(scales[np.argmin(losses + deviations**2 / 2)])

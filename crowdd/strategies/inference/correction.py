"""Learn from verified tasks where the worker model goes wrong.

A softmax regression, in the form of Eq 2, that starts from the model's own logits:

    logits[k] = scale * model[k] + bias[k] + the sum over votes of shared[k, answer] + own[k, pair]

It models the truth given the votes, so tasks that were chosen for their votes do not bias it.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray
from crowdd.strategies.inference.descent import cross_entropy, minimise
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.inference.vote_matrix import VoteMatrix, incidence

# The standard deviation of each prior. The scale's is on its log, so it stays positive: hard
# tasks, which are mostly what gets verified, must not teach that easy ones are the other way round.
SPREAD = 0.6
_SHARES = np.linspace(0, 1.2, 7)  # The shares of the correction that are tried.


class Correction(NamedTuple):
    """In the units of the model's logits. own covers the pairs seen on verified tasks."""

    scale: float
    bias: FloatArray  # (labels,)
    shared: FloatArray  # (truth, answer)
    own: FloatArray  # (truth, those pairs)


class CorrectionLoss:
    """The negative log posterior, over parameters that are scaled to standard normal priors."""

    def __init__(
        self, table: VoteMatrix, logits: FloatArray, tallies: FloatArray, slopes: FloatArray
    ) -> None:
        """logits and slopes, which turn them into honest log odds, are those of verified tasks."""
        n_labels, n_known = table.n_labels, len(table.known)
        place = np.full(len(table.tasks), -1)
        place[table.known] = np.arange(n_known)
        rows = place[table.vote_task]
        self.pairs, columns = np.unique(table.vote_pair[rows >= 0], return_inverse=True)
        self._votes = incidence(rows[rows >= 0], columns, (n_known, len(self.pairs)))
        self._transposed = self._votes.T
        self._model, self._slopes = logits, slopes
        self._tallies = tallies[:, table.known]
        self._shared_spread = SPREAD * (len(table.tasks) / len(table.vote_task)) ** 0.5
        self._targets = (np.arange(n_labels)[:, None] == table.truths).astype(float)
        self.size = 1 + n_labels * (1 + n_labels + len(self.pairs))

    def unpack(self, parameters: FloatArray) -> Correction:
        n_labels = len(self._model)
        by_label = parameters[1:].reshape(n_labels, -1)
        return Correction(
            float(np.exp(min(SPREAD * parameters[0], 20))),
            SPREAD * by_label[:, 0],
            self._shared_spread * by_label[:, 1 : 1 + n_labels],
            SPREAD * by_label[:, 1 + n_labels :],
        )

    def __call__(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        correction = self.unpack(parameters)
        loss, slope = cross_entropy(self._slopes * self._logits(correction), self._targets)
        slope *= self._slopes
        by_label = np.hstack(
            [
                SPREAD * slope.sum(axis=1, keepdims=True),
                self._shared_spread * slope @ self._tallies.T,
                SPREAD * (self._transposed @ slope.T).T,
            ]
        )
        by_scale = SPREAD * correction.scale * np.vdot(slope, self._model)
        gradient = np.append(by_scale, by_label) + parameters
        return loss + float(parameters @ parameters) / 2, gradient

    def validated(self) -> tuple[Correction, FloatArray]:
        """As much of the best correction as helps tasks that had no part in it, and their logits.

        It is given at a scale of 1, because how sure to be is not the correction's to say.
        """
        best = self.unpack(minimise(self, self.size, steps=40, tolerance=1e-6))
        change = self._held_out_logits(best) / best.scale - self._model
        slopes = best.scale * self._slopes
        losses = [
            cross_entropy(slopes * (self._model + share * change), self._targets)[0]
            for share in _SHARES
        ]
        share = float(softmax(-np.array(losses)) @ _SHARES)
        bias, shared, own = (share / best.scale * part for part in best[1:])
        return Correction(1, bias, shared, own), self._model + share * change

    def _held_out_logits(self, correction: Correction) -> FloatArray:
        """(labels, verified tasks): the corrected logits, less each task's pull on its own.

        This is one Newton step from the fit to the fit without the task, on a diagonal Hessian.
        """
        logits = self._logits(correction)
        chances = softmax(self._slopes * logits)
        curvature = self._slopes**2 * chances * (1 - chances)
        by_pair = (self._transposed @ curvature.T).T + SPREAD**-2
        by_answer = curvature @ (self._tallies**2).T + self._shared_spread**-2
        reach = (self._votes @ (1 / by_pair).T).T + (1 / by_answer) @ self._tallies**2
        reach += 1 / (curvature.sum(axis=1, keepdims=True) + SPREAD**-2)
        held_out: FloatArray = logits - reach * self._slopes * (self._targets - chances)
        return held_out

    def _logits(self, correction: Correction) -> FloatArray:
        scale, bias, shared, own = correction
        logits: FloatArray = scale * self._model + bias[:, None] + shared @ self._tallies
        logits += (self._votes @ own.T).T
        return logits

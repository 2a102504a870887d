"""The paper's estimator: a softmax regression on EM's posterior and the verified truths (Eq 3)."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import Belief, Evidence, FloatArray
from crowdd.strategies.inference.dawid_skene import DawidSkene
from crowdd.strategies.inference.descent import cross_entropy, minimise
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.inference.vote_matrix import VoteMatrix


class SemiSupervisedLoss:
    """U(W) + balance * L(W) + ridge / 2 * |W|^2, where W is (labels, pairs + 1), bias last."""

    def __init__(
        self, table: VoteMatrix, unsupervised: FloatArray, balance: float, ridge: float
    ) -> None:
        self._table, self._ridge = table, ridge
        self._targets = unsupervised.copy()
        self._targets[table.truths, table.known] += balance
        # In these units every weight has about the same curvature, which descent needs.
        uses = np.append(np.bincount(table.vote_pair, minlength=table.n_pairs), len(table.tasks))
        self._unit = 1 / np.sqrt(0.1 * uses + ridge + 1e-9)
        self.size = table.n_labels * len(uses)

    def unpack(self, parameters: FloatArray) -> FloatArray:
        weights: FloatArray = parameters.reshape(self._table.n_labels, -1) * self._unit
        return weights

    def __call__(self, parameters: FloatArray) -> tuple[float, FloatArray]:
        weights = self.unpack(parameters)
        logits = self._table.logits(weights[:, :-1], weights[:, -1])
        loss, slope = cross_entropy(logits, self._targets)
        gradient = np.hstack([self._table.per_pair(slope), slope.sum(axis=1, keepdims=True)])
        gradient += self._ridge * weights
        loss += self._ridge * float(np.vdot(weights, weights)) / 2
        return loss, (gradient * self._unit).ravel()


class SemiSupervised(DawidSkene):
    """The verification paper's softmax regression on Dawid-Skene's posterior and the truths."""

    name = "semi-supervised"

    class Options(DawidSkene.Options, frozen=True):
        balance: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
        ridge: Annotated[float, Meta(ge=0, le=1e6)] = 30.0

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        table = VoteMatrix(evidence, len(self.problem.labels))
        estimate = self._estimate(table, clamp=False)
        posterior = softmax(table.logits(estimate.log_confusion, np.log(estimate.prior)))
        loss = SemiSupervisedLoss(table, posterior, self.options.balance, self.options.ridge)
        weights = loss.unpack(minimise(loss, loss.size, steps=200, tolerance=1e-8))
        return self._belief(table, estimate, weights[:, :-1], weights[:, -1].copy())

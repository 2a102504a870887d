"""Dawid and Skene's model: a confusion matrix for each worker, fitted by EM (Eq 1)."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from crowdd.plugin import Belief, Change, Evidence, FloatArray, InferenceBackend, StrategyOptions
from crowdd.strategies.inference import linear
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.inference.vote_matrix import VoteMatrix

# Past this many cells the dense "confusion" array is left without rows.
CONFUSION_CELLS = 25_000_000
BLOCK_CELLS = 64_000
SINGLE_PRECISION_VOTES = 250_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """Where EM stopped."""

    log_confusion: FloatArray  # (truth, pairs)
    prior: FloatArray  # (labels,)
    row_totals: FloatArray  # (truth, workers): what each confusion row was divided by


class _Block:
    """Some of the tasks. An E-step and its counts are taken block by block, within the cache."""

    def __init__(self, table: VoteMatrix, start: int, stop: int, clamp: bool) -> None:
        # Single precision halves the time of a large fit, whose sampling error is far greater.
        self._dtype: Any = (
            np.float32 if len(table.vote_task) > SINGLE_PRECISION_VOTES else np.float64
        )
        self._votes = table.matrix[start:stop].astype(self._dtype, copy=False)
        self._transposed = self._votes.T
        inside = (table.known >= start) & (table.known < stop) & clamp
        self._known, self._truths = table.known[inside] - start, table.truths[inside]

    def counts(self, weights: FloatArray, prior: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Expected (pairs, truth) and (truth,) counts, over the prior. weights are at most 0."""
        weights, prior = (array.astype(self._dtype, copy=False) for array in (weights, prior))
        likelihood = self._votes @ weights
        np.exp(likelihood, out=likelihood)
        evidence = likelihood @ prior
        if evidence.min() < 1e-25:  # many votes in conflict; only then is the slow maximum needed
            logits = self._votes @ weights
            likelihood = np.exp(logits - logits.max(axis=1, keepdims=True))
            evidence = likelihood @ prior
        likelihood *= (1 / evidence)[:, None]
        if len(self._known):
            likelihood[self._known] = 0
            likelihood[self._known, self._truths] = 1 / prior[self._truths]
        return self._transposed @ likelihood, np.ones_like(evidence) @ likelihood


def expectation_maximization(
    table: VoteMatrix, iterations: int, smoothing: float, tolerance: float, clamp: bool
) -> Estimate:
    """EM from the vote shares. Smoothing is a Dirichlet prior, added to every count."""

    def maximized(counts: FloatArray, sizes: FloatArray) -> Estimate:
        row_totals = table.per_worker(counts) + smoothing * table.n_labels
        confusion = (counts + smoothing) / row_totals.take(table.pair_worker, axis=1)
        prior = (sizes + smoothing) / (sizes + smoothing).sum()
        return Estimate(np.log(confusion), prior, row_totals)

    shares = table.tallies()
    shares /= shares.sum(axis=0)
    counts = table.per_pair(table.clamp(shares) if clamp else shares)
    estimate = maximized(counts, shares.sum(axis=1))
    size = max(BLOCK_CELLS // table.n_labels, 2 * table.n_pairs)
    blocks = [_Block(table, row, row + size, clamp) for row in range(0, len(table.tasks), size)]
    for _ in range(iterations - 1):
        weights = np.ascontiguousarray(
            (estimate.log_confusion - estimate.log_confusion.max(axis=0)).T
        )
        by_pair, sizes = np.zeros_like(weights), np.zeros(table.n_labels)
        for block in blocks:
            block_pairs, block_sizes = block.counts(weights, estimate.prior)
            by_pair += block_pairs
            sizes += block_sizes
        previous, counts = counts, np.ascontiguousarray((by_pair * estimate.prior).T)
        estimate = maximized(counts, sizes * estimate.prior)
        if np.abs(counts - previous).max(initial=0) < tolerance:
            break
    return estimate


class DawidSkene(InferenceBackend):
    """A confusion matrix for each worker, fitted by EM with verified tasks clamped."""

    name = "dawid-skene"
    kinds = ("labeling",)
    provides = ("confusion",)

    class Options(StrategyOptions, frozen=True):
        iterations: Annotated[int, Meta(ge=1, le=10_000)] = 100
        smoothing: Annotated[float, Meta(ge=1e-9, le=1e6)] = 0.01
        tolerance: Annotated[float, Meta(ge=0, le=1e6)] = 1e-3

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        table = VoteMatrix(evidence, len(self.problem.labels))
        estimate = self._estimate(table, clamp=True)
        return self._belief(table, estimate, estimate.log_confusion, np.log(estimate.prior))

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        """An answer that a worker had not given at the fit is weighed by their accuracy alone."""
        n_labels = len(self.problem.labels)
        votes = change.votes
        weights, unseen = linear.look_up(belief.arrays, votes, n_labels)
        if len(unseen):
            accuracy = belief.worker_quality[votes.worker[unseen]].clip(1 / n_labels + 0.01, 0.95)
            weights[unseen] = 0
            weights[unseen, votes.label[unseen]] = linear.accuracy_log_odds(accuracy, n_labels)
        return softmax(linear.summed(weights, belief.arrays["bias"], change)).T

    def _estimate(self, table: VoteMatrix, clamp: bool) -> Estimate:
        options = self.options
        return expectation_maximization(
            table, options.iterations, options.smoothing, options.tolerance, clamp
        )

    def _belief(
        self, table: VoteMatrix, estimate: Estimate, weights: FloatArray, bias: FloatArray
    ) -> Belief:
        arrays = linear.as_arrays(table, weights, bias)
        fits = table.evidence.n_workers * table.n_labels**2 <= CONFUSION_CELLS
        shape = (table.evidence.n_workers if fits else 0, table.n_labels, table.n_labels)
        confusion = arrays["confusion"] = np.full(shape, 1 / table.n_labels)
        if fits:
            confusion[table.workers] = (self.options.smoothing / estimate.row_totals.T)[:, :, None]
            workers = table.workers[table.pair_worker]
            confusion[workers, :, table.pair_label] = np.exp(estimate.log_confusion.T)
        posterior = softmax(table.logits(weights, bias))
        return Belief(table.for_all_tasks(posterior, softmax(bias)), arrays=arrays)

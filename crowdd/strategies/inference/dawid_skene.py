"""Dawid and Skene's model: a confusion matrix for each worker, fitted by EM (Eq 1)."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import Belief, Change, Evidence, FloatArray, InferenceBackend, StrategyOptions
from crowdd.strategies.inference import linear
from crowdd.strategies.inference.vote_matrix import VoteMatrix, softmax

# Past this many cells the dense "confusion" array is left without rows.
CONFUSION_CELLS = 25_000_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """Where EM stopped. The posterior is that of these parameters, before any clamping."""

    log_confusion: FloatArray  # (truth, pairs)
    log_prior: FloatArray  # (labels,)
    row_totals: FloatArray  # (truth, workers): what each confusion row was divided by
    posterior: FloatArray  # (labels, tasks)


def expectation_maximization(
    table: VoteMatrix, iterations: int, smoothing: float, tolerance: float, clamp: bool
) -> Estimate:
    """EM from the vote shares. Smoothing is a Dirichlet prior, added to every count."""
    posterior = table.tallies()
    posterior /= posterior.sum(axis=0)
    previous = None
    for _ in range(iterations):
        if clamp:
            table.clamp(posterior)
        counts = table.per_pair(posterior)
        row_totals = table.per_worker(counts) + smoothing * table.n_labels
        log_confusion = np.log((counts + smoothing) / row_totals[:, table.pair_worker])
        prior = posterior.sum(axis=1) + smoothing
        log_prior = np.log(prior / prior.sum())
        logits = table.per_task(log_confusion)
        logits += log_prior[:, None]
        posterior = softmax(logits)
        if previous is not None and np.abs(counts - previous).max(initial=0) < tolerance:
            break
        previous = counts
    return Estimate(log_confusion, log_prior, row_totals, posterior)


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
        return self._belief(table, estimate, estimate.log_confusion, estimate.log_prior)

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        """An answer that a worker had not given at the fit is weighed by their accuracy alone."""
        n_labels = len(self.problem.labels)
        votes = change.votes
        weights, unseen = linear.look_up(belief.arrays, votes, n_labels)
        if len(unseen):
            accuracy = belief.worker_quality[votes.worker[unseen]].clip(1 / n_labels + 0.01, 0.95)
            weights[unseen] = 0
            weights[unseen, votes.label[unseen]] = np.log(
                accuracy * (n_labels - 1) / (1 - accuracy)
            )
        return softmax(linear.summed(weights, belief.arrays["bias"], change)).T

    def _estimate(self, table: VoteMatrix, clamp: bool) -> Estimate:
        options = self.options
        return expectation_maximization(
            table, options.iterations, options.smoothing, options.tolerance, clamp
        )

    def _belief(
        self, table: VoteMatrix, estimate: Estimate, weights: FloatArray, bias: FloatArray
    ) -> Belief:
        arrays = linear.frozen(table, weights, bias)
        fits = table.evidence.n_workers * table.n_labels**2 <= CONFUSION_CELLS
        shape = (table.evidence.n_workers if fits else 0, table.n_labels, table.n_labels)
        confusion = arrays["confusion"] = np.full(shape, 1 / table.n_labels)
        if fits:
            confusion[table.workers] = (self.options.smoothing / estimate.row_totals.T)[:, :, None]
            workers = table.workers[table.pair_worker]
            confusion[workers, :, table.pair_label] = np.exp(estimate.log_confusion.T)
        posterior = softmax(table.per_task(weights) + bias[:, None])
        return Belief(table.for_all_tasks(posterior, softmax(bias)), arrays=arrays)

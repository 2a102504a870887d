"""A particle filter over concepts that resamples seldom, and moves its particles when it does."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import (
    Belief,
    Evidence,
    FloatArray,
    IncrementalBackend,
    IntArray,
    SettingsError,
    StrategyOptions,
    Votes,
)
from crowdd.strategies.inference.expert_types import (
    answer_likelihoods,
    concept_belief,
    feature_priors,
    type_priors,
)
from crowdd.strategies.inference.logarithms import log, log_sum, softmax

MOST_STAGES = 20  # a large batch of answers enters in so many parts, with moves between them
GIBBS_SWEEPS = 4
MOST_CELLS = 10**7  # particles x features
QUICK_CELLS = 20_000
CHUNK_CELLS = 2**20  # particles x answers x types that are worked on at once


class _Answers:
    """The likelihood of a set of answers. Arrays have particles along their last axis."""

    def __init__(
        self, answers: IntArray, likelihoods: FloatArray, features: FloatArray, types: FloatArray
    ) -> None:
        self.feature, worker, answer = answers
        self.asked, self.expert = np.unique(worker, return_inverse=True)
        self.likelihoods = likelihoods.transpose(2, 0, 1)[answer]  # (answers, types, truth)
        self.log_likelihoods = np.log(self.likelihoods)
        self.log_features = log(features)[:, :, None]
        self.log_types = log(types[self.asked])[:, :, None]

    def type_logs(self, particles: IntArray) -> FloatArray:
        """(asked experts, types, particles): log P(type, the expert's answers | concept)."""
        logs = self.log_likelihoods @ _one_hot(particles, 3)[self.feature]
        return self.log_types + _sums(self.expert, logs, len(self.asked))

    def log_likelihood(self, particles: IntArray) -> FloatArray:
        """(particles,): log P(answers | concept)."""
        total: FloatArray = log_sum(self.type_logs(particles), axis=1).sum(axis=0)
        return total

    def moved(self, particles: IntArray, rng: np.random.Generator) -> IntArray:
        """Gibbs sweeps: draw every type given the concept, then every feature given the types."""
        for _ in range(GIBBS_SWEEPS):
            types = _draw(softmax(self.type_logs(particles), axis=1), rng)
            logs = self.log_likelihoods.mT @ _one_hot(types, self.log_types.shape[1])[self.expert]
            particles = _draw(self._posterior(logs), rng)
        return particles

    def conditionals(self, particles: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each feature given the particle's other features, and each type given the particle."""
        types = softmax(self.type_logs(particles), axis=1)
        own = self.likelihoods @ _one_hot(particles, 3)[self.feature]
        return self._posterior(np.log(self.likelihoods.mT @ (types[self.expert] / own))), types

    def chunks(self, particles: int) -> list[slice]:
        cells = (len(self.feature) + 1) * max(self.log_types.shape[1], 3)
        size = max(CHUNK_CELLS // cells, 1)
        return [slice(start, start + size) for start in range(0, particles, size)]

    def _posterior(self, logs: FloatArray) -> FloatArray:
        sums = _sums(self.feature, logs, len(self.log_features))
        return softmax(self.log_features + sums, axis=1)


class MonteCarlo(IncrementalBackend):
    """Weighted particles, each a concept, kept diverse by Gibbs moves.

    Particles are resampled only when their effective number falls below half. A marginal is the
    weighted mean of the feature's conditional in each particle, not a count of particles, so it
    is less noisy and no value that the prior allows is ever ruled out.
    """

    name = "monte-carlo"
    kinds = ("concept",)
    provides = ("types",)

    class Options(StrategyOptions, frozen=True):
        particles: Annotated[int, Meta(ge=2, le=100_000)] = 100

    def prepare(self) -> None:
        self.likelihoods = answer_likelihoods(self.concept)
        cells = self.options.particles * len(self.concept.feature_prior)
        if cells > MOST_CELLS:
            raise SettingsError(
                f"monte-carlo takes {MOST_CELLS:,} particles x features at most, not {cells:,}; "
                'use fewer particles, or inference = "belief-propagation"'
            )
        self.slow = cells > QUICK_CELLS

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        count = self.options.particles
        priors = feature_priors(self.concept, evidence)
        state = {
            "particles": _draw(np.repeat(priors[:, :, None], count, axis=2), rng),
            "log_weights": np.zeros(count),
            "log_likelihood": np.zeros(count),
            "answers": np.empty((3, 0), dtype=np.int64),
        }
        # Sorted votes would settle one feature before anything is known of the experts.
        votes, order = evidence.votes, rng.permutation(len(evidence.votes))
        shuffled = Votes(votes.task[order], votes.worker[order], votes.label[order])
        return self.update(Belief(priors, arrays=state), evidence, shuffled, rng)

    def update(
        self, belief: Belief, evidence: Evidence, added: Votes, rng: np.random.Generator
    ) -> Belief:
        state = belief.arrays
        particles, log_weights = state["particles"], state["log_weights"]
        log_likelihood = state["log_likelihood"]
        answers = np.concatenate([state["answers"], [added.task, added.worker, added.label]], 1)
        features, types = (
            feature_priors(self.concept, evidence),
            type_priors(self.concept, evidence),
        )
        count = len(log_weights)

        stages = min(max(len(added), 1), MOST_STAGES)
        for stage in range(1, stages + 1):
            seen = state["answers"].shape[1] + len(added) * stage // stages
            model = _Answers(answers[:, :seen], self.likelihoods, features, types)
            chunks = model.chunks(count)
            latest = np.hstack([model.log_likelihood(particles[:, chunk]) for chunk in chunks])
            log_weights, log_likelihood = log_weights + latest - log_likelihood, latest
            weights = softmax(log_weights)
            if weights @ weights > 2 / count:
                survivors = particles[:, _systematic_resample(weights, rng)]
                moved = [model.moved(survivors[:, chunk], rng) for chunk in chunks]
                log_likelihood = np.hstack([model.log_likelihood(part) for part in moved])
                particles, log_weights = np.hstack(moved), np.zeros(count)

        weights = softmax(log_weights)
        marginals = np.zeros_like(features)
        types[model.asked] = 0
        for chunk in chunks:
            of_features, of_types = model.conditionals(particles[:, chunk])
            marginals += of_features @ weights[chunk]
            types[model.asked] += of_types @ weights[chunk]
        return concept_belief(
            self.concept,
            np.minimum(marginals, 1),
            types,
            particles=particles,
            log_weights=log_weights,
            log_likelihood=log_likelihood,
            answers=answers,
        )


def _one_hot(values: IntArray, size: int) -> FloatArray:
    """(nodes, size, particles), from (nodes, particles)."""
    return np.equal(values[:, None], np.arange(size)[:, None]).astype(np.float64)


def _sums(nodes: IntArray, terms: FloatArray, size: int) -> FloatArray:
    """(size, values, particles): the (answers, values, particles) terms added up by node."""
    width = terms.shape[1] * terms.shape[2]
    cells = nodes[:, None] * width + np.arange(width)
    sums = np.bincount(cells.ravel(), terms.ravel(), size * width)
    return sums.astype(np.float64, copy=False).reshape(size, *terms.shape[1:])


def _draw(probabilities: FloatArray, rng: np.random.Generator) -> IntArray:
    """(nodes, particles): a value from each distribution along the middle axis."""
    cumulative = probabilities.cumsum(axis=1)
    points = rng.random(cumulative[:, :1].shape) * cumulative[:, -1:]
    values: IntArray = (cumulative <= points).sum(axis=1, dtype=np.int8)
    return values


def _systematic_resample(weights: FloatArray, rng: np.random.Generator) -> IntArray:
    points = (rng.random() + np.arange(len(weights))) / len(weights)
    return np.minimum(np.searchsorted(weights.cumsum(), points), len(weights) - 1)

"""Loopy belief propagation on the graph of features and experts, with an edge for each answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Belief, Evidence, FloatArray, IncrementalBackend, IntArray, Votes
from crowdd.strategies.inference.expert_types import (
    answer_likelihoods,
    concept_belief,
    feature_priors,
    type_priors,
)
from crowdd.strategies.inference.logarithms import log, softmax

SWEEPS_PER_ANSWER = 2
MOST_SWEEPS = 300
UNDAMPED_SWEEPS = 30  # messages that still move after so many may be going round in a cycle
SETTLED = 1e-11

State = Mapping[str, NDArray[Any]]


class Side:
    """The features or the experts. Arrays have the nodes, or the edges, along their last axis."""

    def __init__(self, priors: FloatArray, nodes: IntArray) -> None:
        self.log_priors = log(np.ascontiguousarray(priors.T))
        self.nodes = nodes
        self.cells = (nodes + len(priors) * np.arange(priors.shape[1])[:, None]).ravel()

    def beliefs(self, messages: FloatArray) -> FloatArray:
        """(values, nodes): each prior times the (values, edges) messages that reach it."""
        sums = np.bincount(self.cells, np.log(messages).ravel(), self.log_priors.size)
        return softmax(self.log_priors + sums.reshape(self.log_priors.shape))

    def without_own(self, beliefs: FloatArray, messages: FloatArray) -> FloatArray:
        """(values, edges): the belief of each edge's node, had that answer not been given."""
        cavity: FloatArray = beliefs.take(self.nodes, axis=1) / messages
        cavity /= cavity.sum(axis=0)
        return cavity


class BeliefPropagation(IncrementalBackend):
    """Near-exact beliefs at any size: what is learnt of an expert reweighs all of their answers.

    A sweep passes messages from all features to their experts, then back. Messages are kept
    between answers, so a few sweeps follow each. A fit is exact where the graph is a tree.
    """

    name = "belief-propagation"
    kinds = ("concept",)
    provides = ("types",)

    def prepare(self) -> None:
        self.likelihoods = answer_likelihoods(self.concept)

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        nothing = {"answers": np.empty((3, 0), dtype=np.int64), "messages": np.empty((3, 0))}
        return self.absorb(nothing, evidence, evidence.votes, MOST_SWEEPS)

    def update(
        self, belief: Belief, evidence: Evidence, added: Votes, rng: np.random.Generator
    ) -> Belief:
        sweeps = min(SWEEPS_PER_ANSWER * max(len(added), 1), UNDAMPED_SWEEPS)
        return self.absorb(belief.arrays, evidence, added, sweeps)

    def absorb(self, state: State, evidence: Evidence, added: Votes, sweeps: int) -> Belief:
        answers, messages = with_edges(state, added)
        experts = Side(type_priors(self.concept, evidence), answers[1])
        return self.propagate(evidence, experts, answers, messages, sweeps)

    def propagate(
        self,
        evidence: Evidence,
        experts: Side,
        answers: IntArray,
        to_features: FloatArray,
        sweeps: int,
    ) -> Belief:
        features = Side(feature_priors(self.concept, evidence), answers[0])
        likelihoods = self.likelihoods.take(answers[2], axis=2)
        marginals = features.beliefs(to_features)
        for sweep in range(sweeps):
            values = features.without_own(marginals, to_features)
            to_experts = np.einsum("tve,ve->te", likelihoods, values)
            types = experts.beliefs(to_experts)
            fresh = np.einsum("tve,te->ve", likelihoods, experts.without_own(types, to_experts))
            settled = sweep >= SWEEPS_PER_ANSWER and np.allclose(fresh, to_features, SETTLED, 0)
            to_features = fresh if sweep < UNDAMPED_SWEEPS else (fresh + to_features) / 2
            marginals = features.beliefs(to_features)
            if settled:
                break
        return concept_belief(
            self.concept, marginals.T, types.T, answers=answers, messages=to_features
        )


def with_edges(state: State, added: Votes) -> tuple[IntArray, FloatArray]:
    """The (3, edges) feature, expert and label of each answer, and its message to its feature."""
    answers = np.concatenate([state["answers"], [added.task, added.worker, added.label]], axis=1)
    return answers, np.concatenate([state["messages"], np.ones((3, len(added)))], axis=1)

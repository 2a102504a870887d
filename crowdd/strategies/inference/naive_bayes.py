"""The paper's naive Bayes: an answer moves its own feature and its own expert, once."""

import numpy as np

from crowdd.plugin import Belief, Evidence, FloatArray, IncrementalBackend, Votes
from crowdd.strategies.inference.expert_types import (
    answer_likelihoods,
    concept_belief,
    feature_priors,
    type_priors,
)
from crowdd.strategies.inference.logarithms import log, softmax


class NaiveBayes(IncrementalBackend):
    """Independent beliefs about features and experts: fastest, but it never revises the past.

    Equations 8 and 9, both from the beliefs held before the answer, so the result depends on the
    order of arrival. The state is in logarithms: no run of answers makes a value impossible.
    """

    name = "naive-bayes"
    kinds = ("concept",)
    provides = ("types",)
    sequential = True

    def prepare(self) -> None:
        self.likelihoods = answer_likelihoods(self.concept)

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        log_marginals = log(feature_priors(self.concept, evidence))
        log_types = log(type_priors(self.concept, evidence))
        return self._absorb(log_marginals, log_types, evidence.votes)

    def update(
        self, belief: Belief, evidence: Evidence, added: Votes, rng: np.random.Generator
    ) -> Belief:
        log_types = belief.arrays["log_types"]
        newcomers = log(type_priors(self.concept, evidence)[len(log_types) :])
        log_marginals = belief.arrays["log_marginals"].copy()
        return self._absorb(log_marginals, np.concatenate([log_types, newcomers]), added)

    def _absorb(self, log_marginals: FloatArray, log_types: FloatArray, votes: Votes) -> Belief:
        for feature, expert, answer in zip(votes.task, votes.worker, votes.label, strict=True):
            likelihood = self.likelihoods[:, :, answer]
            marginal, types = softmax(log_marginals[feature]), softmax(log_types[expert])
            log_marginals[feature] += np.log(types @ likelihood)
            log_types[expert] += np.log(likelihood @ marginal)
        return concept_belief(
            self.concept,
            softmax(log_marginals, axis=1),
            softmax(log_types, axis=1),
            log_marginals=log_marginals,
            log_types=log_types,
        )

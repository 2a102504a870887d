"""The posterior over all 3^n concepts, with each expert's type summed out."""

from collections.abc import Iterator

import numpy as np

from crowdd.plugin import (
    Belief,
    Evidence,
    FloatArray,
    IncrementalBackend,
    IntArray,
    SettingsError,
    Votes,
)
from crowdd.strategies.inference.expert_types import (
    answer_likelihoods,
    concept_belief,
    feature_priors,
    type_priors,
)
from crowdd.strategies.inference.logarithms import log, softmax

MOST_FEATURES = 14  # 4.8 million concepts: 38 MB a table, two of them in each snapshot
QUICK_FEATURES = 8
CHUNK_CELLS = 2**16  # experts x concepts that are worked on at once: what fits the CPU's cache
UNASKED = 3


class Exact(IncrementalBackend):
    """The exact posterior, for up to 14 features.

    Given the concept c, experts are independent, and expert j's answers have the likelihood
    L_j(c) = sum_t P(t) prod_i P(answer | t, c_i), as in Equation 5. With concepts laid out as a
    matrix, half of the features along each side, L_j is a product of two thin matrices. So it is
    made when needed, and memory does not grow as experts x concepts.
    """

    name = "exact"
    kinds = ("concept",)
    provides = ("types", "joint")

    def prepare(self) -> None:
        features = len(self.concept.feature_prior)
        if features > MOST_FEATURES:
            raise SettingsError(
                f"exact inference over {features:,} features would keep 3^{features} concepts "
                f"in memory, and takes {MOST_FEATURES} features at most; "
                'use inference = "belief-propagation", which is nearly exact at any size'
            )
        self.slow = features > QUICK_FEATURES
        self.shape = (3,) * features
        self.split = features // 2
        by_answer = answer_likelihoods(self.concept).transpose(2, 0, 1)
        self.likelihoods = np.concatenate([by_answer, np.ones_like(by_answer[:1])])

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        log_joint = np.zeros(1)
        for log_prior in log(feature_priors(self.concept, evidence)):
            log_joint = np.add.outer(log_joint, log_prior).ravel()
        nothing = np.empty((0, len(self.shape)), dtype=np.int8)
        return self._absorb(log_joint.reshape(3**self.split, -1), nothing, evidence, evidence.votes)

    def update(
        self, belief: Belief, evidence: Evidence, added: Votes, rng: np.random.Generator
    ) -> Belief:
        state = belief.arrays
        return self._absorb(state["log_joint"].copy(), state["answers"], evidence, added)

    def _absorb(
        self, log_joint: FloatArray, earlier: IntArray, evidence: Evidence, added: Votes
    ) -> Belief:
        types = type_priors(self.concept, evidence)
        answers = np.full((evidence.n_workers, len(self.shape)), UNASKED, dtype=np.int8)
        answers[: len(earlier)] = earlier
        changed = np.unique(added.worker)
        for _, left, right in self._factors(changed, answers, types):
            log_joint -= np.log(left @ right).sum(axis=0)
        answers[added.worker, added.task] = added.label
        for _, left, right in self._factors(changed, answers, types):
            log_joint += np.log(left @ right).sum(axis=0)

        joint = softmax(log_joint.ravel()).reshape(log_joint.shape)
        asked = np.flatnonzero((answers != UNASKED).any(axis=1))
        for experts, left, right in self._factors(asked, answers, types):
            without_expert = left @ right
            np.divide(joint, without_expert, out=without_expert)
            types[experts] = (left * (without_expert @ right.mT)).sum(axis=1)
        marginals = [*_marginals(joint.sum(axis=1)), *_marginals(joint.sum(axis=0))]
        return concept_belief(
            self.concept,
            np.minimum(marginals, 1),
            types,
            joint=joint.reshape(self.shape),
            log_joint=log_joint,
            answers=answers,
        )

    def _factors(
        self, experts: IntArray, answers: IntArray, priors: FloatArray
    ) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
        """In chunks: experts, and (experts, rows, types) @ (experts, types, columns) = L_j."""
        size = max(CHUNK_CELLS // 3 ** len(self.shape), 1)
        for start in range(0, len(experts), size):
            chunk = experts[start : start + size]
            by_feature = self.likelihoods[answers[chunk].T]
            prior = priors[chunk][:, :, None]
            left = _outer_products(prior, by_feature[: self.split])
            yield chunk, left.mT, _outer_products(np.ones_like(prior), by_feature[self.split :])


def _outer_products(table: FloatArray, factors: FloatArray) -> FloatArray:
    """(experts, types, 3^features), from (features, experts, types, 3) factors."""
    for factor in factors[::-1]:
        table = (factor[..., None] * table[:, :, None]).reshape(*table.shape[:2], -1)
    return table


def _marginals(joint: FloatArray) -> Iterator[FloatArray]:
    """Each feature's marginal in a flat joint of 3^features."""
    while len(joint) > 1:
        by_value = joint.reshape(3, -1)
        yield by_value.sum(axis=1)
        joint = by_value.sum(axis=0)

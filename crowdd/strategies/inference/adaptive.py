"""Belief propagation that does not take the settings' word for what the crowd is like."""

import math
from dataclasses import replace

import numpy as np

from crowdd.plugin import Belief, ConceptModel, Evidence, FloatArray, IntArray, Votes
from crowdd.strategies.inference.belief_propagation import (
    BeliefPropagation,
    Side,
    State,
    with_edges,
)
from crowdd.strategies.inference.expert_types import type_priors

SHARE_STRENGTH = 4.0  # the experts that the configured shares count for in the estimate
SHARE_ODDS = 10.0  # the likelihood ratio at which the estimate gets half of the say
HABIT_STRENGTH = 6.0  # the answers that a guesser's configured responses count for


class _LearningExperts(Side):
    """Experts whose common prior, the shares, is revised each time that their beliefs are made."""

    def __init__(
        self, concept: ConceptModel, evidence: Evidence, nodes: IntArray, log_habits: FloatArray
    ) -> None:
        super().__init__(type_priors(concept, evidence), nodes)
        self.own_log_priors, self.log_habits = self.log_priors, log_habits
        self.pooled = np.ones(evidence.n_workers, dtype=bool)
        if evidence.type_priors:
            self.pooled[list(evidence.type_priors)] = False
        self.counted = np.flatnonzero(self.pooled & (evidence.answers_per_worker > 0))
        self.configured = self.estimate = self.shares = np.maximum(concept.type_prior, 1e-300)

    def beliefs(self, messages: FloatArray) -> FloatArray:
        log_priors = np.where(self.pooled, np.log(self.shares)[:, None], self.own_log_priors)
        self.log_priors = log_priors + self.log_habits
        types = super().beliefs(messages)
        self._revise(types.take(self.counted, axis=1) / self.shares[:, None])
        return types

    def _revise(self, likelihoods: FloatArray) -> None:
        """A step of EM on (types, experts) likelihoods, adopted as far as they demand it.

        Following the estimate outright costs answers when the configured shares are right.
        """
        explained = self.estimate @ likelihoods
        counts = SHARE_STRENGTH * self.configured + self.estimate * (likelihoods @ (1 / explained))
        log_ratio = np.log(explained / (self.configured @ likelihoods)).sum()
        say = (1 + math.tanh((log_ratio - math.log(SHARE_ODDS)) / 2)) / 2
        self.estimate = counts / (SHARE_STRENGTH + len(explained))
        self.shares = say * self.estimate + (1 - say) * self.configured


class Adaptive(BeliefPropagation):
    """Belief propagation that also learns the share of each expert type, and guessers' habits.

    The shares leave the configured ones as the answers contradict them. A type whose responses
    ignore the truth is a guesser, and each guesser has a distribution of their own, Dirichlet
    around those responses. So saying T to everything earns little trust where T is mostly right.
    """

    name = "adaptive"

    def prepare(self) -> None:
        super().prepare()
        possible = 3 if self.concept.feature_prior[:, 2].any() else 2
        spread = np.ptp(self.likelihoods[:, :possible], axis=1).max(axis=1)
        self.guessers = np.flatnonzero(spread < 0.02)  # wide enough for thirds typed as 0.33
        # The Dirichlet-multinomial over the multinomial is a product of rising factorials.
        earlier = np.arange(-1, len(self.concept.feature_prior)).clip(0)
        strengths = HABIT_STRENGTH * self.likelihoods[self.guessers, 0]
        self.log_repeats = np.log1p(earlier / strengths[:, :, None]).cumsum(axis=2)
        self.log_totals = np.log1p(earlier / HABIT_STRENGTH).cumsum()

    def absorb(self, state: State, evidence: Evidence, added: Votes, sweeps: int) -> Belief:
        answers, messages = with_edges(state, added)
        log_habits = self._log_habits(answers, evidence.n_workers)
        experts = _LearningExperts(self.concept, evidence, answers[1], log_habits)
        if "shares" in state:
            experts.estimate, experts.shares = state["estimate"], state["shares"]
        belief = self.propagate(evidence, experts, answers, messages, sweeps)
        return replace(
            belief,
            newcomer_quality=min(float(experts.shares @ self.concept.type_quality), 1),
            arrays={**belief.arrays, "estimate": experts.estimate, "shares": experts.shares},
        )

    def _log_habits(self, answers: IntArray, workers: int) -> FloatArray:
        """(types, workers): how much likelier each expert's answers are if guessers have habits."""
        counts = np.bincount(answers[2] * workers + answers[1], minlength=3 * workers)
        counts = counts.reshape(3, workers)
        repeats = self.log_repeats[:, np.arange(3)[:, None], counts].sum(axis=1)
        logs = np.zeros((len(self.likelihoods), workers))
        logs[self.guessers] = repeats - self.log_totals[counts.sum(axis=0)]
        return logs

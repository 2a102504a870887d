"""The goal of a concept project: a configuration that is likely enough to satisfy the concept."""

import numpy as np

from crowdd import events
from crowdd.engine.goals import stopping
from crowdd.engine.goals.goal import Goal
from crowdd.engine.goals.verdicts import Verdicts
from crowdd.engine.ledger.tasks import DECIDED, OPEN
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray

# A recommendation is published again when its probability has moved this far.
PROBABILITY_STEP = 0.05


class ConceptGoal(Goal):
    judges_all_together = True
    _configured_at = -1  # The version of the ledger for which the configuration was chosen.

    @property
    def _probability(self) -> float:
        return (self.configuration and self.configuration.probability) or 0.0

    def follow_belief(self, step: StepContext) -> None:
        if self.configuration is None or self._configured_at != step.beliefs.seen.version:
            features = np.arange(self.ledger.tasks.size)
            self.configuration = step.strategies.recommend(step.view(), features, step.rng)
            self._configured_at = step.beliefs.seen.version

    def judge(self, step: StepContext, tasks: IntArray) -> Verdicts:
        estimate = stopping.estimate(step, tasks)
        sure = self._probability >= stopping.confidence_needed(self.ledger, tasks, estimate.label)
        return stopping.verdicts(step, self.dispatcher, tasks, estimate, sure)

    def decide(self, step: StepContext, tasks: IntArray) -> None:
        self._announce(step, PROBABILITY_STEP)
        if not self._no_feature_can_close(tasks):
            super().decide(step, tasks)

    def request_verifications(self, step: StepContext, settled: bool) -> None:
        # Once the configuration is likely enough, there is nothing left to ask an expert.
        if not self.ledger.tasks.by_status[DECIDED]:
            super().request_verifications(step, settled)

    def announce_finish(self, step: StepContext, reason: events.FinishReason) -> None:
        self._announce(step, 1e-9)
        super().announce_finish(step, reason)

    def _announce(self, step: StepContext, least_change: float) -> None:
        """Publish the recommendation if it is new, or if its probability has moved."""
        assert self.configuration is not None
        last = self.ledger.progress.recommendation
        values = self.configuration.values.astype(bool).tolist()
        if (
            last is None
            or abs(last.probability - self._probability) >= least_change
            or list(last.configuration.values()) != values
        ):
            configuration = dict(zip(self.ledger.tasks.names, values, strict=True))
            step.publish(events.Recommendation, configuration, self._probability)

    def _no_feature_can_close(self, tasks: IntArray) -> bool:
        """This holds at most steps, and is far quicker than judging."""
        ledger, rule = self.ledger, self.ledger.rules.stopping
        return (
            ledger.tasks.by_status[OPEN] == ledger.tasks.size
            and self._probability < rule.confidence
            and ledger.budget_left > 0
            and rule.max_answers is None
            and ledger.tasks.verified.values.max() < 0
            and not ledger.eligibility.nobody_left(tasks).any()
        )

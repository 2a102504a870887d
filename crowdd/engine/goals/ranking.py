"""The goal of a pairwise project: each item's place among the others is confident enough."""

import numpy as np

from crowdd.engine.goals.confidence import ConfidenceGoal
from crowdd.engine.goals.verdicts import Verdicts, publish_changes
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray

# Every refit moves every score. A closed item is published again only if its score has moved this
# far, and once more before the finish, so that the last outputs make up one ranking.
SCORE_STEP = 0.25


class RankingGoal(ConfidenceGoal):
    _exact_at = -1  # The version of the ledger whose scores are published exactly.

    def decide(self, step: StepContext, tasks: IntArray) -> None:
        self.plan_changed = False
        is_exact = self._exact_at == self.ledger.changes.version
        publish_changes(step, tasks, self.judge if is_exact else self._judge_coarsely)

    def wants_verifications(self, step: StepContext, settled: bool) -> bool:
        return self._owes_ranking(settled) or super().wants_verifications(step, settled)

    def request_verifications(self, step: StepContext, settled: bool) -> None:
        if super().wants_verifications(step, settled):
            super().request_verifications(step, settled)
        if self._owes_ranking(settled) and not self.ledger.verifications.requests:
            self._exact_at, self.plan_changed = self.ledger.changes.version, True

    def _owes_ranking(self, settled: bool) -> bool:
        ledger = self.ledger
        return settled and not ledger.progress.finished and self._exact_at != ledger.changes.version

    def _judge_coarsely(self, step: StepContext, tasks: IntArray) -> Verdicts:
        ledger, verdicts = self.ledger, self.judge(step, tasks)
        held, status = ledger.decisions.label.values[tasks], ledger.tasks.status.values[tasks]
        stands = (status != OPEN) & (status == verdicts.status)
        stands &= verdicts.reason == ledger.decisions.reason.values[tasks]
        stands[stands] = step.values.distances(held[stands], verdicts.label[stands]) < SCORE_STEP
        return verdicts._replace(label=np.where(stands, held, verdicts.label))

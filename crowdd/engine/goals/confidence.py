"""The goal of a labeling project: each task's label is confident enough."""

from crowdd.engine.goals import stopping
from crowdd.engine.goals.goal import Goal
from crowdd.engine.goals.verdicts import Verdicts
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray


class ConfidenceGoal(Goal):
    def judge(self, step: StepContext, tasks: IntArray) -> Verdicts:
        ledger = self.ledger
        recommended = step.recommend(tasks)
        estimate = stopping.estimate(step, tasks, recommended)
        same_label = estimate.label == ledger.decisions.label.values[tasks]
        needed = stopping.confidence_needed(ledger, tasks, estimate.label, same_label)
        sure = (estimate.confidence >= needed) & ~estimate.tie
        return stopping.verdicts(step, self.dispatcher, tasks, estimate, sure)

"""What a goal must say, and what it does unless it says otherwise."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from crowdd import events
from crowdd.engine.audit import requests, rounds
from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.goals.verdicts import Verdicts, publish_changes
from crowdd.engine.ledger.decisions import BY_NO_WORKERS
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.records import Checkpoint
from crowdd.engine.ledger.tasks import UNRESOLVED
from crowdd.engine.step import StepContext
from crowdd.plugin import Choice, IntArray


class Goal(ABC):
    """It is made anew when the settings change. What it must not forget belongs in the ledger.

    A project is settled when no task is open, no input is on its way, and the fit is fresh.
    """

    # Whether a change of one task can change the verdict on any other.
    judges_all_together: ClassVar[bool] = False

    def __init__(self, ledger: Ledger, dispatcher: Dispatcher) -> None:
        self.ledger, self.dispatcher = ledger, dispatcher
        self.configuration: Choice | None = None  # One choice for all tasks, if the goal has one.
        self.plan_changed = False  # Its last round may have changed the verdict on any task.

    @abstractmethod
    def judge(self, step: StepContext, tasks: IntArray) -> Verdicts:
        """The label and status that each task should have now. It publishes nothing."""

    def follow_belief(self, step: StepContext) -> None:  # noqa: B027 - Most goals keep nothing.
        """Called after each update of the belief, also for a reader. It publishes nothing."""

    def start_over(self) -> None:
        """Called after a refit, to forget what was concluded from the earlier belief."""
        self.configuration = None

    def decide(self, step: StepContext, tasks: IntArray) -> None:
        """Publish wherever the verdict on one of these tasks is not what was last published."""
        publish_changes(step, tasks, self.judge)

    def wants_verifications(self, step: StepContext, settled: bool) -> bool:
        """Whether to start a round. It is asked at every step, so it must be cheap."""
        settings = self.ledger.settings
        in_time = settled or settings.verification_start == "now"
        return in_time and self.ledger.verifications_left > 0

    def request_verifications(self, step: StepContext, settled: bool) -> None:
        """Request the next round. The audit comes last, so that it speaks of the final labels."""
        sizes = rounds.round_sizes(self.ledger)
        tasks, audit = rounds.most_worth_verifying(step, sizes.targeted), False
        if settled and not tasks and (tasks := rounds.drawn_at_random(step, sizes.audit)):
            audit = True
            self.record_checkpoint(step, tasks)
        for task in tasks:
            requests.request(step, self.ledger.tasks.names[task], audit)

    def record_checkpoint(self, step: StepContext, drawn: list[int]) -> None:
        """Note what is believed of tasks drawn at random, before their truth is known."""
        ledger, tasks = self.ledger, np.sort(drawn)
        probabilities = step.beliefs.belief.probabilities[tasks]
        labels = step.saved(self.judge(step, tasks).label)
        step.record(
            Checkpoint(
                time=step.now,
                answers=ledger.votes.count,
                population=len(np.union1d(ledger.verifications.unverified(), tasks)),
                verified=int(
                    (ledger.tasks.verified.values[ledger.tasks.present.values] >= 0).sum()
                ),
                model=step.strategies.model,
                tasks=[ledger.tasks.names[task] for task in tasks],
                labels=labels.tolist(),
                packed_probabilities=probabilities.astype("<f8").tobytes(),
            )
        )

    def finish(self, step: StepContext) -> None:
        """Called when the project is settled, to announce its end unless that has been done."""
        ledger, settings = self.ledger, self.ledger.settings
        if ledger.verifications.requests or settings.paused or not settings.announce_finish:
            return
        if (reason := self.finish_reason()) != ledger.progress.finished:
            self.announce_finish(step, reason)

    def finish_reason(self) -> events.FinishReason:
        ledger = self.ledger
        if ledger.tasks.by_status[UNRESOLVED]:
            cut_short = ledger.tasks.present.values & ledger.decisions.cut_short()
            if ledger.budget_left <= 0 and cut_short.any():
                return "budget"
            if (ledger.decisions.reason.values[cut_short] == BY_NO_WORKERS).any():
                return "no_workers"
        return "done"

    def announce_finish(self, step: StepContext, reason: events.FinishReason) -> None:
        ledger = self.ledger
        step.publish(events.ProjectFinished, reason, ledger.votes.spent, ledger.verifications.spent)

"""What the stages of one step share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crowdd.engine.belief.beliefs import Beliefs
from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.records import Record
from crowdd.engine.ledger.values import Labels
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.plugin import BoolArray, Evidence, IntArray, View


class LoadHints(NamedTuple):
    """What only the engine's driver can know."""

    may_refit: bool = True  # There is time for a refit that could wait.
    quiet: bool = True  # No more input is on its way, so the project may verify and finish.
    may_verify: bool = True  # There is time to choose a verification round.
    behind: bool = False  # Unread input may hold answers, so nothing expires or is offered.
    unread: bool = False  # Outputs pile up, so nothing expires to be offered again.
    reply_first: bool = False  # A worker who asks is reviewed in the next step, unless suspect.


@dataclass
class StepContext:
    """The facts, a belief that has followed them, and the means to act on both.

    A stage changes the ledger only by what it publishes or records, so that the journal has it.
    """

    ledger: Ledger
    beliefs: Beliefs
    strategies: StrategyRunner
    now: float
    id_prefix: str
    record: Callable[[Record], None]
    record_all: Callable[[Sequence[Record]], None]

    @cached_property
    def rng(self) -> np.random.Generator:
        """The same for the same ledger, in whichever process the step is made."""
        ledger = self.ledger
        seed = ledger.settings.seed << 96 | ledger.changes.version << 48 | ledger.progress.published
        return np.random.Generator(np.random.PCG64(seed))

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.ledger)

    def view(self, asking: int | None = None, free_workers: BoolArray | None = None) -> View:
        eligibility = self.ledger.eligibility
        view = View(
            self.evidence,
            self.beliefs.belief,
            self.ledger.leases.per_task.view,
            self.beliefs.calibrated,
            eligibility.eligible_workers,
            eligibility.unseen_tasks,
            asking,
            free_workers,
            None if self.beliefs.fusion is None else self.beliefs.fusion.ask_first,
        )
        return self.beliefs.completed(view)

    @cached_property
    def values(self) -> Labels:
        """How this step numbers labels. That of an estimate may not be in the ledger yet."""
        return self.ledger.values.draft()

    def recommend(self, tasks: IntArray) -> IntArray:
        """The label that the recommender gives each task."""
        choice = self.strategies.recommend(self.view(), tasks, self.rng)
        return self.beliefs.labels_of(choice, tasks, self.values)

    def saved(self, labels: IntArray) -> IntArray:
        """The labels as a note may hold them: numbered by the ledger."""
        if (note := self.values.unsaved(labels)) is not None:
            self.record(note)
        return self.values.saved(labels)

    def publish(self, kind: Callable[..., Record], *fields: Any, **named: Any) -> None:
        """Publish an event of this kind, given its fields after the id."""
        self.record(kind(output_id(self.id_prefix, self.ledger), *fields, **named))

    def next_ids(self, count: int) -> list[str]:
        """For so many outputs that go to record_all next."""
        prefix, first = self.id_prefix, self.ledger.progress.published
        return [f"{prefix}-{number}" for number in range(first, first + count)]


def output_id(prefix: str, ledger: Ledger) -> str:
    """The id of the next output."""
    return f"{prefix}-{ledger.progress.published}"

"""What the stages of one step share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crowdd.engine.beliefs import Beliefs
from crowdd.engine.evidence import evidence_of
from crowdd.engine.ledger import Ledger
from crowdd.engine.records import Record
from crowdd.engine.toolkit import Toolkit
from crowdd.plugin import BoolArray, Choice, Evidence, View


@dataclass
class Turn:
    ledger: Ledger
    beliefs: Beliefs
    toolkit: Toolkit
    now: float
    id_prefix: str
    record: Callable[[Record], None]
    configuration: Choice | None = None  # a concept project's present recommendation

    @cached_property
    def rng(self) -> np.random.Generator:
        """The same for the same ledger, in whichever process the step is made."""
        tally = self.ledger.tally
        seed = self.ledger.settings.seed << 96 | tally.version << 48 | tally.published
        return np.random.Generator(np.random.PCG64(seed))

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.ledger)

    def view(self, asking: int | None = None, free_workers: BoolArray | None = None) -> View:
        offers = self.ledger.offers
        return View(
            self.evidence,
            self.beliefs.belief,
            self.ledger.tasks.in_flight.view,
            self.beliefs.calibrated,
            offers.eligible_workers,
            offers.unseen_tasks,
            asking,
            free_workers,
        )

    def publish(self, kind: Callable[..., Record], *fields: Any) -> None:
        """Publish an event of this kind, given its fields after the id."""
        self.record(kind(f"{self.id_prefix}-{self.ledger.tally.published}", *fields))

"""What has been said of the project as a whole."""

from collections.abc import Mapping
from typing import Any

import msgspec

from crowdd import events
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.records import ChanceFinding


class Progress(Part):
    name = "progress"

    def __init__(self) -> None:
        super().__init__()
        self.published = 0  # It counts all records, and so numbers the outputs.
        self.rejected = 0
        self.finished: str | None = None
        self.at_chance = False
        self.recommendation: events.Recommendation | None = None

    def count_records(self, count: int) -> None:
        self.published += count

    def resume(self) -> None:
        """There is new work, so a finish that was announced no longer holds."""
        self.finished = None

    @handles(events.Query, events.TaskReopened, events.VerificationRequest, events.Certificate)
    def _asked_for_more(self, event: object, now: float) -> None:
        self.resume()

    @handles(events.ProjectFinished)
    def _finished(self, event: events.ProjectFinished, now: float) -> None:
        self.finished = event.reason

    @handles(events.Recommendation)
    def _recommended(self, event: events.Recommendation, now: float) -> None:
        self.recommendation = event

    @handles(events.Rejected)
    def _rejected(self, event: events.Rejected, now: float) -> None:
        self.rejected += 1

    @handles(ChanceFinding)
    def _found(self, finding: ChanceFinding, now: float) -> None:
        self.at_chance = finding.at_chance

    def dump(self) -> dict[str, Any]:
        return {
            "published": self.published,
            "rejected": self.rejected,
            "finished": self.finished,
            "at_chance": self.at_chance,
            "recommendation": msgspec.to_builtins(self.recommendation),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.published, self.rejected = state["published"], state["rejected"]
        self.finished, self.at_chance = state["finished"], state["at_chance"]
        self.recommendation = msgspec.convert(state["recommendation"], events.Recommendation | None)

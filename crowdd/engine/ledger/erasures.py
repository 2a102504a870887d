"""Erasing a worker: their row takes a name that says nothing of them, and their answers stay."""

from collections.abc import Mapping
from typing import Any

from crowdd import events
from crowdd.engine.ledger.answers import Answers
from crowdd.engine.ledger.event_ids import EventIds
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.votes import Votes
from crowdd.engine.ledger.workers import Workers


class Erasures(Part):
    """It comes last in the ledger, so that other parts can handle the event under the old name."""

    name = "erasures"

    def __init__(
        self, workers: Workers, answers: Answers, event_ids: EventIds, votes: Votes
    ) -> None:
        super().__init__()
        self._workers, self._answers = workers, answers
        self._event_ids, self._votes = event_ids, votes
        self.requested = 0  # Unknown workers count too, since a rejected event may name them.
        # The names that must still be taken out of the kept rejects. They are never stored.
        self._names: list[str] = []

    @property
    def names_to_remove(self) -> list[str]:
        return list(self._names)

    def forget_names(self) -> None:
        self._names.clear()

    @handles(events.WorkerErase)
    def _erase(self, event: events.WorkerErase, now: float) -> None:
        self.requested += 1
        self._names.append(event.worker)
        new_name = None
        if (worker := self._workers.index.get(event.worker)) is not None:
            new_name = self._workers.erase(worker)
            self._event_ids.unlink(self._answers.of_worker(worker))
        self._votes.rename_in_retractions(event.worker, new_name)

    def dump(self) -> dict[str, Any]:
        return {"requested": self.requested}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.requested = state["requested"]

"""Fields that a platform sent with a value that crowdd cannot use.

Unknown fields are ignored, so a platform may have used a name before crowdd gave it a meaning.
Such an event must stay accepted, and `status` warns of the field instead.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from crowdd import events
from crowdd.engine.ledger.part import Part, handles


class IgnoredFields(Part):
    name = "ignored_fields"

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()  # The keys are like "task.add gold".

    def note(self, event: events.Inbound, field: str) -> None:
        self.counts[f"{event.__struct_config__.tag} {field}"] += 1

    @handles(*events.LATER_FIELDS)
    def _note_unusable(self, event: events.TaskAdd | events.WorkerAdd, now: float) -> None:
        for field in events.LATER_FIELDS[type(event)]:
            if field in event.unusable:
                self.note(event, field)

    def dump(self) -> dict[str, Any]:
        return {"counts": dict(self.counts)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.counts = Counter(state["counts"])

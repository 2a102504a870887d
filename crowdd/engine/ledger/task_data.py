"""The small object that a platform puts on a task, and gets back in its queries and requests."""

from collections.abc import Mapping
from typing import Any

import msgspec

from crowdd import events
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.tasks import Tasks


class TaskData(Part):
    name = "task_data"

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._encoded: dict[int, bytes] = {}  # As bytes it is small, and no one can change it.

    def of(self, task: int) -> dict[str, Any] | None:
        encoded = self._encoded.get(task)
        return None if encoded is None else msgspec.msgpack.decode(encoded)

    @handles(events.TaskAdd)
    def _set(self, event: events.TaskAdd, now: float) -> None:
        if event.data is not None:
            self._encoded[self._tasks.index[event.task]] = msgspec.msgpack.encode(event.data)

    def dump(self) -> dict[str, Any]:
        return {"tasks": list(self._encoded), "data": list(self._encoded.values())}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._encoded = dict(zip(state["tasks"], state["data"], strict=True))

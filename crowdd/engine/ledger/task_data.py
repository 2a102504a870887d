"""The small object that a platform puts on a task, and gets back in its queries and requests."""

from collections.abc import Mapping
from typing import Any

import msgspec

from crowdd import events
from crowdd.engine.ledger.items import Items
from crowdd.engine.ledger.part import Part, handles
from crowdd.engine.ledger.tasks import Tasks
from crowdd.kinds.comparisons import comparison_named


class TaskData(Part):
    name = "task_data"

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._encoded: dict[int, bytes] = {}  # As bytes it is small, and no one can change it.
        self.bytes = 0

    def of(self, task: int) -> dict[str, Any] | None:
        encoded = self._encoded.get(task)
        return None if encoded is None else msgspec.msgpack.decode(encoded)

    def shown_with(self, name: str) -> tuple[Any, ...]:
        """The last fields of a query or a request: data, and a comparison's left and right."""
        index = self._tasks.index
        if not isinstance(self._tasks, Items) or not (comparison := comparison_named(name)):
            return (self.of(index[name]),)
        data = {"left": self.of(index[comparison.left]), "right": self.of(index[comparison.right])}
        return data if any(data.values()) else None, comparison.left, comparison.right

    @handles(events.TaskAdd)
    def _set(self, event: events.TaskAdd, now: float) -> None:
        if event.data is not None:
            task, encoded = self._tasks.index[event.task], msgspec.msgpack.encode(event.data)
            self.bytes += len(encoded) - len(self._encoded.get(task, b""))
            self._encoded[task] = encoded

    def dump(self) -> dict[str, Any]:
        return {"tasks": list(self._encoded), "data": list(self._encoded.values())}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._encoded = dict(zip(state["tasks"], state["data"], strict=True))
        self.bytes = sum(map(len, self._encoded.values()))

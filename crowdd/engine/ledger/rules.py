"""The settings in force, and the stopping rules that have been."""

from collections.abc import Mapping
from typing import Any

import msgspec

from crowdd.engine.ledger.part import Part
from crowdd.kinds import kind_of
from crowdd.registry import Registry
from crowdd.settings import Settings, Stopping


class Rules(Part):
    name = "rules"

    def __init__(self, settings: Settings, registry: Registry | None = None) -> None:
        super().__init__()
        self._registry = registry
        self.history: list[Stopping] = []
        self.use(settings)

    def use(self, settings: Settings) -> None:
        """Raises SettingsError, and changes nothing, if the kind refuses them."""
        self.kind = kind_of(settings, self._registry)
        self.settings = settings
        self.stopping = stopping = settings.stopping
        self.thresholds = [
            stopping.confidence_by_label.get(name, stopping.confidence)
            for name in settings.label_names
        ]
        if self.history[-1:] != [stopping]:
            self.history.append(stopping)

    def threshold_of(self, label: int) -> float:
        """All values share one."""
        return self.thresholds[0 if self.kind.has_values else label]

    def dump(self) -> dict[str, Any]:
        return {"history": msgspec.to_builtins(self.history)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.history = msgspec.convert(state["history"], list[Stopping])

"""What differs between the kinds of project, so that the engine never has to ask for the kind."""

from crowdd.kinds.concept import Concept
from crowdd.kinds.kind import Kind
from crowdd.kinds.labeling import Labeling
from crowdd.kinds.pairwise import Pairwise
from crowdd.kinds.valued import Valued
from crowdd.registry import Registry, installed
from crowdd.settings import Settings

__all__ = ["Kind", "Valued", "kind_of"]

_KINDS: dict[str, type[Kind]] = {"labeling": Labeling, "concept": Concept}


def kind_of(settings: Settings, registry: Registry | None = None) -> Kind:
    """Raises SettingsError if no plugin has the kind, or if the kind refuses the settings."""
    if settings.kind in _KINDS:
        return _KINDS[settings.kind](settings)
    kind = Pairwise if settings.kind == "pairwise" else Valued
    return kind(settings, (registry or installed()).find_kind(settings.kind))

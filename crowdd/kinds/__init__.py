"""What differs between the kinds of project, so that the engine never has to ask for the kind."""

from crowdd.kinds.concept import Concept
from crowdd.kinds.kind import Kind
from crowdd.kinds.labeling import Labeling
from crowdd.kinds.pairwise import Pairwise
from crowdd.kinds.valued import Valued
from crowdd.registry import Registry, installed
from crowdd.settings import Settings

__all__ = ["Kind", "Valued", "kind_of", "valued_class"]

_KINDS: dict[str, type[Kind]] = {"labeling": Labeling, "concept": Concept}


def kind_of(settings: Settings, registry: Registry | None = None) -> Kind:
    """Raises SettingsError if no plugin has the kind, or if the kind refuses the settings."""
    if settings.kind in _KINDS:
        return _KINDS[settings.kind](settings)
    return valued_class(settings.kind)(settings, (registry or installed()).find_kind(settings.kind))


def valued_class(name: str) -> type[Valued]:
    """The class that serves this kind of answer, for questions that need no settings."""
    return Pairwise if name == "pairwise" else Valued

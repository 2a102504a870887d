"""What differs between the kinds of project, so that the engine never has to ask for the kind."""

from crowdd.kinds.concept import Concept
from crowdd.kinds.kind import Kind
from crowdd.kinds.labeling import Labeling
from crowdd.settings import Settings

__all__ = ["Kind", "kind_of"]

_KINDS: dict[str, type[Kind]] = {"labeling": Labeling, "concept": Concept}


def kind_of(settings: Settings) -> Kind:
    return _KINDS[settings.kind](settings)

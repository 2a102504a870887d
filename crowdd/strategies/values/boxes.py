"""The default backend of the kind `boxes`."""

from crowdd.strategies.values.medoid import Medoid


class BoxesBackend(Medoid):
    """The answer that is nearest to the others on its task."""

    name = "boxes"
    kinds = ("boxes",)

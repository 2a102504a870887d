"""The default backend of the kind `spans`."""

from crowdd.strategies.values.medoid import Medoid


class SpansBackend(Medoid):
    """The answer that is nearest to the others on its task."""

    name = "spans"
    kinds = ("spans",)

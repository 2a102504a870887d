"""The default backend of the kind `text`."""

from crowdd.strategies.values.medoid import Medoid


class TextBackend(Medoid):
    """The answer that is nearest to the others on its task."""

    name = "text"
    kinds = ("text",)

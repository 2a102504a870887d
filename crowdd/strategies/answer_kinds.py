"""The built-in plugin with the kinds of answer that are more than one label, and their backends."""

from crowdd import plugin
from crowdd.strategies.values.medoid import Medoid


@plugin.hookimpl
def crowdd_answer_kinds() -> list[type[plugin.AnswerKind]]:
    return []


@plugin.hookimpl
def crowdd_inference_backends() -> list[type[plugin.InferenceBackend]]:
    return [
        Medoid,
    ]

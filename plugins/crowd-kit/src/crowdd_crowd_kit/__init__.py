"""crowd-kit's aggregators as inference backends."""

from crowdd import plugin

from .backends import DawidSkene, Glad, Mace, MajorityVote, OneCoin

CROWDD_API_VERSION = 1


@plugin.hookimpl
def crowdd_inference_backends() -> list[type[plugin.InferenceBackend]]:
    return [MajorityVote, DawidSkene, OneCoin, Glad, Mace]

"""The built-in plugin for labeling projects: selective verification, and crowdd's defaults."""

from crowdd import plugin
from crowdd.strategies.experts.optimistic import Optimistic
from crowdd.strategies.features.least_certain import LeastCertain
from crowdd.strategies.inference.dawid_skene import DawidSkene
from crowdd.strategies.inference.hierarchical import Hierarchical
from crowdd.strategies.inference.majority_vote import MajorityVote
from crowdd.strategies.inference.semi_supervised import SemiSupervised
from crowdd.strategies.verification.ebm import ErrorBound


@plugin.hookimpl
def crowdd_inference_backends() -> list[type[plugin.InferenceBackend]]:
    return [Hierarchical, MajorityVote, DawidSkene, SemiSupervised]


@plugin.hookimpl
def crowdd_feature_selectors() -> list[type[plugin.FeatureSelector]]:
    return [LeastCertain]


@plugin.hookimpl
def crowdd_expert_selectors() -> list[type[plugin.ExpertSelector]]:
    return [Optimistic]


@plugin.hookimpl
def crowdd_verification_selectors() -> list[type[plugin.VerificationSelector]]:
    return [ErrorBound]

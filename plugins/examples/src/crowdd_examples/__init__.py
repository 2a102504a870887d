"""One small, useful strategy for each hook but inference. Copy whichever is nearest your need."""

from crowdd import plugin

from .least_cost import LeastCost
from .priority import Priority
from .spot_check import SpotCheck
from .value_for_money import ValueForMoney

CROWDD_API_VERSION = 1


@plugin.hookimpl
def crowdd_feature_selectors() -> list[type[plugin.FeatureSelector]]:
    return [Priority]


@plugin.hookimpl
def crowdd_expert_selectors() -> list[type[plugin.ExpertSelector]]:
    return [ValueForMoney]


@plugin.hookimpl
def crowdd_recommenders() -> list[type[plugin.Recommender]]:
    return [LeastCost]


@plugin.hookimpl
def crowdd_verification_selectors() -> list[type[plugin.VerificationSelector]]:
    return [SpotCheck]

"""The built-in plugin with the strategies that know nothing of either paper's model."""

from crowdd import plugin
from crowdd.strategies.experts.at_random import RandomExpert
from crowdd.strategies.experts.greedy import Advised, Greedy
from crowdd.strategies.features.at_random import RandomFeatures
from crowdd.strategies.features.entropy import Entropy, MaxEnt
from crowdd.strategies.recommenders.most_probable import MostProbable
from crowdd.strategies.verification.at_random import RandomVerification
from crowdd.strategies.verification.uncertainty import Uncertainty


@plugin.hookimpl
def crowdd_feature_selectors() -> list[type[plugin.FeatureSelector]]:
    return [RandomFeatures, Entropy, MaxEnt]


@plugin.hookimpl
def crowdd_expert_selectors() -> list[type[plugin.ExpertSelector]]:
    return [RandomExpert, Greedy, Advised]


@plugin.hookimpl
def crowdd_recommenders() -> list[type[plugin.Recommender]]:
    return [MostProbable]


@plugin.hookimpl
def crowdd_verification_selectors() -> list[type[plugin.VerificationSelector]]:
    return [RandomVerification, Uncertainty]

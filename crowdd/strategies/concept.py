"""The built-in plugin for concept projects, after Viappiani, Zilles, Hamilton and Boutilier."""

from crowdd import plugin
from crowdd.strategies.features.evpi import NaiveEvpi
from crowdd.strategies.features.joint import Joint
from crowdd.strategies.features.minval import MinVal
from crowdd.strategies.inference.belief_propagation import BeliefPropagation
from crowdd.strategies.inference.naive_bayes import NaiveBayes
from crowdd.strategies.recommenders.mapsat import MapSat
from crowdd.strategies.verification.evpi import EvpiVerification


@plugin.hookimpl
def crowdd_inference_backends() -> list[type[plugin.InferenceBackend]]:
    return [BeliefPropagation, NaiveBayes]


@plugin.hookimpl
def crowdd_feature_selectors() -> list[type[plugin.FeatureSelector]]:
    return [Joint, MinVal, NaiveEvpi]


@plugin.hookimpl
def crowdd_recommenders() -> list[type[plugin.Recommender]]:
    return [MapSat]


@plugin.hookimpl
def crowdd_verification_selectors() -> list[type[plugin.VerificationSelector]]:
    return [EvpiVerification]

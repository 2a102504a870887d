"""The built-in plugin for concept projects, after Viappiani, Zilles, Hamilton and Boutilier."""

from crowdd import plugin
from crowdd.strategies.experts.softmax import Softmax
from crowdd.strategies.features.baselines import Broadcast, Dummy
from crowdd.strategies.features.evpi import NaiveEvpi
from crowdd.strategies.features.exact_evpi import ExactEvpi
from crowdd.strategies.features.explore_exploit import ExploreExploit
from crowdd.strategies.features.joint import Joint
from crowdd.strategies.features.minval import MinVal
from crowdd.strategies.inference.adaptive import Adaptive
from crowdd.strategies.inference.belief_propagation import BeliefPropagation
from crowdd.strategies.inference.exact import Exact
from crowdd.strategies.inference.monte_carlo import MonteCarlo
from crowdd.strategies.inference.naive_bayes import NaiveBayes
from crowdd.strategies.recommenders.joint_optimum import JointOptimum
from crowdd.strategies.recommenders.mapsat import MapSat
from crowdd.strategies.recommenders.most_popular import MostPopular
from crowdd.strategies.verification.evpi import EvpiVerification


@plugin.hookimpl
def crowdd_inference_backends() -> list[type[plugin.InferenceBackend]]:
    return [Adaptive, BeliefPropagation, Exact, MonteCarlo, NaiveBayes]


@plugin.hookimpl
def crowdd_feature_selectors() -> list[type[plugin.FeatureSelector]]:
    return [Joint, MinVal, NaiveEvpi, ExactEvpi, ExploreExploit, Broadcast, Dummy]


@plugin.hookimpl
def crowdd_expert_selectors() -> list[type[plugin.ExpertSelector]]:
    return [Softmax]


@plugin.hookimpl
def crowdd_recommenders() -> list[type[plugin.Recommender]]:
    return [MapSat, JointOptimum, MostPopular]


@plugin.hookimpl
def crowdd_verification_selectors() -> list[type[plugin.VerificationSelector]]:
    return [EvpiVerification]

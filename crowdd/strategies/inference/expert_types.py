"""The concept model as its backends use it: priors, responses and the belief that they return."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Belief, ConceptModel, Evidence, FloatArray

# An answer that the model rules out is taken as merely this unlikely, so that no belief is 0/0.
LEAST_RESPONSE = 1e-15


def feature_priors(concept: ConceptModel, evidence: Evidence) -> FloatArray:
    """(features, 3): the priors, with each verified feature pinned to its value."""
    priors = concept.feature_prior.copy()
    verified = evidence.verified >= 0
    priors[verified] = np.eye(3)[evidence.verified[verified]]
    return priors


def type_priors(concept: ConceptModel, evidence: Evidence) -> FloatArray:
    """(workers, types): each expert's own prior, or else the project's."""
    priors = np.repeat(concept.type_prior[None], evidence.n_workers, axis=0)
    if evidence.type_priors:
        priors[list(evidence.type_priors)] = list(evidence.type_priors.values())
    return priors


def answer_likelihoods(concept: ConceptModel) -> FloatArray:
    """(types, truth, answer): the response model, without zeros."""
    return np.maximum(concept.responses, LEAST_RESPONSE)


def concept_belief(
    concept: ConceptModel, marginals: FloatArray, types: FloatArray, **state: NDArray[Any]
) -> Belief:
    """The belief with these (features, 3) marginals and (workers, types) type posteriors."""
    return Belief(
        probabilities=marginals,
        worker_quality=np.minimum(types @ concept.type_quality, 1),
        newcomer_quality=min(float(concept.type_prior @ concept.type_quality), 1),
        arrays={"types": types, **state},
    )

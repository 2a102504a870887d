"""Settings as the arrays that strategies work with."""

from collections.abc import Sequence

import numpy as np

from crowdd.engine.tables import read_only
from crowdd.plugin import ConceptModel, FloatArray, Problem
from crowdd.settings import Settings


def problem_of(settings: Settings) -> Problem:
    concept = _concept_model(settings) if settings.kind == "concept" else None
    return Problem(settings.kind, settings.label_names, concept)


def _distributions(rows: Sequence[Sequence[float]]) -> FloatArray:
    """(rows, 3), each summing to 1. A row of two values gives DC no weight."""
    padded = np.array([[*row, 0.0][:3] for row in rows])
    normalised: FloatArray = padded / padded.sum(axis=1, keepdims=True)
    return normalised


def _concept_model(settings: Settings) -> ConceptModel:
    flat = (1.0, 1.0, 1.0) if settings.dont_care else (1.0, 1.0)
    features, types = settings.features, settings.all_expert_types
    type_prior = np.array([each.prior for each in types.values()])
    # Without "don't care" the row for a true DC is never used, but must be a distribution.
    responses = [_distributions([*each.responses, flat][:3]) for each in types.values()]
    costs = np.array([feature.cost for feature in features.values()])

    rows, bounds = [], []
    if settings.constraints.budget is not None:
        rows.append(costs)
        bounds.append(settings.constraints.budget)
    for row in settings.constraints.rows:
        weights = np.array([row.weights.get(name, 0.0) for name in features])
        for sign, bound in ((1, row.at_most), (-1, row.at_least)):
            if bound is not None:
                rows.append(sign * weights)
                bounds.append(sign * bound)

    return ConceptModel(
        feature_prior=read_only(_distributions([f.prior or flat for f in features.values()])),
        type_names=tuple(types),
        type_prior=read_only(type_prior / type_prior.sum()),
        responses=read_only(np.array(responses)),
        costs=read_only(costs),
        constraint_matrix=read_only(np.array(rows, float).reshape(len(rows), len(features))),
        constraint_bounds=read_only(np.array(bounds, float)),
    )

"""A project that learns one concept: its tasks are the features that the settings name."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from crowdd.arrays import read_only
from crowdd.errors import InputError, quoted, suggestion
from crowdd.events import WorkerAdd
from crowdd.kinds.kind import Kind, check_range
from crowdd.plugin import Belief, Change, Choice, ConceptModel, FloatArray, IntArray, Problem
from crowdd.settings import Settings


class Concept(Kind):
    delivers_labels = False
    queries_per_task = 3
    queries_per_project = 5

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.fixed_tasks = tuple(settings.features)
        if not settings.dont_care:
            del self.label_index["DC"]

    def check_new_task(self, name: str) -> None:
        hint = suggestion(name, self.settings.features)
        raise InputError(f"{quoted(name)} is not a feature in the settings; {hint}")

    def check_task_removal(self) -> None:
        raise InputError("a feature cannot be removed; verify it as DC to leave it out")

    def check_worker(self, event: WorkerAdd) -> None:
        if event.record is not None:
            raise InputError("a concept project takes a worker's prior as types, not as a record")

    @cached_property
    def problem(self) -> Problem:
        return Problem("concept", self.settings.label_names, self._model)

    def checked_choice(self, values: IntArray, choice: Choice) -> Choice:
        probability = choice.probability
        check_range(values, 2)
        if probability is None or not -1e-9 <= probability <= 1 + 1e-9:
            raise ValueError(f"the probability of the configuration is {probability}")
        if len(self._model.constraint_bounds) and not self._model.feasible(values):
            raise ValueError("the configuration breaks the constraints")
        return Choice(values, min(max(float(probability), 0.0), 1.0))

    def belief_given(
        self, belief: Belief, change: Change, rescore: Callable[[Change], FloatArray]
    ) -> FloatArray:
        model = self._model
        row = model.feature_prior[change.tasks[0]]
        for worker, label in zip(change.votes.worker, change.votes.label, strict=True):
            row = row * (self._type_chances(belief, worker) @ model.responses[:, :, label])
        posterior: FloatArray = row / max(float(row.sum()), 1e-300)
        return posterior

    def worker_types(self, belief: Belief, worker: int) -> dict[str, float] | None:
        if "types" not in belief.arrays:
            return None
        chances = self._type_chances(belief, worker)
        return dict(zip(self._model.type_names, chances.tolist(), strict=True))

    def _type_chances(self, belief: Belief, worker: int) -> FloatArray:
        """(types,). Unless the backend is incremental, it lacks those who came after its fit."""
        types = belief.arrays.get("types", np.empty(0))
        chances: FloatArray = types[worker] if worker < len(types) else self._model.type_prior
        return chances

    @cached_property
    def _model(self) -> ConceptModel:
        return _concept_model(self.settings)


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

"""Add the models' predictions to a backend's belief, each as far as people have borne it out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crowdd.engine.belief.models.learners import Learned, learn, with_learned
from crowdd.engine.ledger.ledger import Ledger
from crowdd.plugin import Belief, Evidence, FloatArray, IntArray, Predictions


@dataclass(frozen=True, eq=False)
class Fusion:
    """What a refit has learned of the models."""

    learned: Learned
    weights: dict[str, float]

    @classmethod
    def fit(cls, ledger: Ledger, evidence: Evidence, crowd: Belief) -> Self | None:
        """None if the project has no model."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        learned = learn(ledger, evidence, crowd.probabilities)
        if not learned and not ledger.predictions.count:
            return None
        tasks = np.flatnonzero((evidence.answers_per_task > 0) | (evidence.verified >= 0))
        predictions = with_learned(ledger.predictions.of_tasks(tasks), learned, tasks)
        targets = crowd.probabilities[tasks]

        def loss(weights: FloatArray) -> float:
            scores = _scores(predictions, weights, tasks, targets.shape[1])
            return float(weights @ weights - np.vdot(targets, log_softmax(scores, axis=1)))

        weights = minimize(loss, np.zeros(len(predictions.models))).x
        return cls(learned, dict(zip(predictions.models, weights.tolist(), strict=True)))

    def predictions(self, ledger: Ledger, tasks: IntArray) -> Predictions:
        """Those of every model, sent or learned, on some ascending tasks."""
        return with_learned(ledger.predictions.of_tasks(tasks), self.learned, tasks)

    def apply(self, ledger: Ledger, tasks: IntArray, crowd: FloatArray) -> FloatArray:
        """(tasks, labels): the backend's rows for some ascending tasks, with the models added."""
        predictions = self.predictions(ledger, tasks)
        weights = np.array([self.weights.get(name, 0.0) for name in predictions.models])
        scores = _scores(predictions, weights, tasks, crowd.shape[1])
        odds: FloatArray = crowd * np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def dump(self) -> dict[str, Any]:
        return {"learned": dict(self.learned), "weights": self.weights}

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["learned"], state["weights"])


def _scores(
    predictions: Predictions, weights: FloatArray, tasks: IntArray, n_labels: int
) -> FloatArray:
    cells = tasks.searchsorted(predictions.task) * n_labels + predictions.label
    said = weights[predictions.model] * np.nan_to_num(predictions.probability, nan=1.0)
    scores = np.bincount(cells, said, len(tasks) * n_labels).astype(np.float64)
    return scores.reshape(-1, n_labels)

"""The concept learning paper's experiments: their worlds, and the strategies that they compare."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdd.settings import CONCEPT_LABELS
from crowdd.simulation.concept_crowd import KNOWLEDGEABLE, ExpertCrowd

Strategies = Mapping[str, Any]


@dataclass(frozen=True)
class Preset:
    """A kind of world. The project is told the priors, and that share of experts know.

    budget: the part of all features' cost that a configuration may have.
    configured_share: the share that the project is told, where that is not the true one.
    in_flight: the queries that are out at once.
    """

    title: str
    features: int
    share: float
    queries: int
    compared: Mapping[str, Strategies]
    budget: float | None = None
    experts: int = 100
    configured_share: float | None = None
    in_flight: int = 1

    @property
    def description(self) -> str:
        text = f"{self.features} features, {self.experts} experts, {self.share:.0%} knowledgeable"
        if self.configured_share is not None:
            text += f" (configured as {self.configured_share:.0%})"
        return text + (f", a budget of {self.budget:.0%} of all costs" if self.budget else "")

    def world(self, seed: int, run: int) -> tuple[dict[str, Any], ExpertCrowd]:
        """A project's settings and its crowd. Every strategy gets the same for a seed and run."""
        rng = np.random.default_rng([seed, run])
        names = [f"feature-{number}" for number in range(1, self.features + 1)]
        priors = rng.dirichlet(np.ones(3), self.features)
        truth = rng.multinomial(1, priors).argmax(axis=1)
        costs = rng.uniform(1, 10, self.features)
        concept = {name: CONCEPT_LABELS[value] for name, value in zip(names, truth, strict=True)}
        told = self.share if self.configured_share is None else self.configured_share
        # In the paper costs only limit what is feasible. As a row, they break no ties.
        weights = dict(zip(names, costs.tolist(), strict=True))
        rows = (
            [{"weights": weights, "at_most": self.budget * float(costs.sum())}]
            if self.budget
            else []
        )
        settings = {
            "features": {
                name: {"prior": prior} for name, prior in zip(names, priors.tolist(), strict=True)
            },
            "constraints": {"rows": rows},
            "expert_types": {
                "knowledgeable": {"prior": told, "responses": KNOWLEDGEABLE},
                "ignorant": {"prior": 1 - told, "responses": [[1 / 3] * 3] * 3},
            },
            "dispatch": "push",
            "max_in_flight": self.in_flight,
            "confidence": 1,
            "screening": False,  # The paper has none.
            "seed": int(rng.integers(10**9)),
        }
        return settings, ExpertCrowd(concept, self.experts, self.share, rng)


def strategies(
    inference: str, features: str, experts: str = "greedy", recommender: str = "mapsat"
) -> Strategies:
    return {
        "inference": inference,
        "feature_selector": features,
        "expert_selector": experts,
        "recommender": recommender,
    }


_BASELINES = {
    name: strategies("naive-bayes", name, "advised", "most-popular")
    for name in ("broadcast", "dummy")
}

PRESETS = {
    "inference": Preset(
        "Inference methods (Figure 3)",
        features=5,
        share=0.2,
        queries=100,
        compared={
            name: strategies(name, "minval") for name in ("exact", "naive-bayes", "monte-carlo")
        }
        | _BASELINES,
    ),
    "recommenders": Preset(
        "Recommenders (Figure 4)",
        features=5,
        share=0.3,
        queries=100,
        compared={
            f"exact, {name}": strategies("exact", "minval", recommender=name)
            for name in ("mapsat", "most-popular")
        }
        | _BASELINES,
    ),
    "features": Preset(
        "Feature selectors (Figure 5)",
        features=30,
        share=0.5,
        queries=300,
        compared={
            f"naive-bayes, {name}": strategies("naive-bayes", name)
            for name in ("random", "maxent", "minval")
        },
    ),
    "experts": Preset(
        "Expert selectors (Figures 6 and 7)",
        features=20,
        share=0.2,
        queries=300,
        budget=0.8,
        compared={
            f"naive-bayes, {name}": strategies("naive-bayes", "naive-evpi", name)
            for name in ("random", "greedy", "softmax")
        }
        | {"naive-bayes, explore-exploit": strategies("naive-bayes", "explore-exploit", "advised")},
    ),
}

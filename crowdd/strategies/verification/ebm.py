"""Error bound minimisation: verify the tasks that say most about the workers (Eq 4)."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from crowdd.plugin import IntArray, StrategyOptions, VerificationSelector, View, best_first
from crowdd.strategies.verification import ebm_dense, ebm_matrix_free
from crowdd.strategies.verification.ebm_design import Design


class ErrorBound(VerificationSelector):
    """The tasks that most lower the paper's bound on the estimator's loss, over any backend."""

    name = "ebm"
    kinds = ("labeling",)
    slow = True

    class Options(StrategyOptions, frozen=True):
        balance: Annotated[float, Meta(ge=1e-6, le=1e6)] = 1.0
        ridge: Annotated[float, Meta(ge=1e-6, le=1e6)] = 10.0
        form: Literal["auto", "dense", "matrix-free"] = "auto"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        options = self.options
        design = Design.of(view.evidence, view.belief.probabilities)
        # A task without votes teaches nothing about the workers, so it comes last.
        scores = np.full(view.evidence.n_tasks, -1.0)
        candidates = np.isin(design.tasks, tasks)
        if candidates.any():
            if options.form == "dense" or (options.form == "auto" and ebm_dense.is_cheap(design)):
                bound = ebm_dense.Bound(design, options.balance * count, options.ridge)
                scores[design.tasks] = ebm_dense.best_shares(bound, candidates)
            else:
                scores[design.tasks] = ebm_matrix_free.leverages(design, options.ridge, rng)
        return best_first(tasks, scores[tasks], count, rng)

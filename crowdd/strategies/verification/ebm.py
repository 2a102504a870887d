"""Error bound minimisation: verify the tasks that say most about the workers (Eq 4)."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from crowdd.plugin import (
    FloatArray,
    IntArray,
    StrategyOptions,
    VerificationSelector,
    View,
    best_first,
)
from crowdd.strategies.verification import ebm_dense, ebm_matrix_free
from crowdd.strategies.verification.ebm_design import Design

# The bound takes a thousand passes over (tasks with votes, labels) cells, and as many for workers.
# With many labels that is too slow, and the least certain tasks are chosen instead.
MANY_LABELS, MOST_CELLS = 50, 5_000_000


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
        if options.form == "auto" and _is_too_large(view):
            return best_first(tasks, _doubt_of_answered(view, tasks), count, rng)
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


def _is_too_large(view: View) -> bool:
    evidence, n_labels = view.evidence, view.belief.probabilities.shape[1]
    pairs = np.minimum(evidence.answers_per_worker, n_labels).sum()
    cells = n_labels * (np.count_nonzero(evidence.answers_per_task) + pairs)
    return bool(n_labels > MANY_LABELS and cells > MOST_CELLS)


def _doubt_of_answered(view: View, tasks: IntArray) -> FloatArray:
    doubt = 1 - view.belief.probabilities.max(axis=1)[tasks]
    return np.where(view.evidence.answers_per_task[tasks] > 0, doubt, -1.0)

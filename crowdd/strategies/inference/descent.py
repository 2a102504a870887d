"""Minimise the smooth losses of the softmax estimators."""

from collections.abc import Callable

import numpy as np

from crowdd.plugin import FloatArray
from crowdd.strategies.lazy import minimize


def minimise(
    loss: Callable[[FloatArray], tuple[float, FloatArray]], size: int, steps: int, tolerance: float
) -> FloatArray:
    """L-BFGS from zero. loss gives a value and its gradient."""
    found: FloatArray = minimize(
        loss,
        np.zeros(size),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "ftol": tolerance, "maxcor": 5},
    ).x
    return found


def cross_entropy(logits: FloatArray, targets: FloatArray) -> tuple[float, FloatArray]:
    """Of (labels, tasks) arrays, with its gradient. A task's targets sum to its weight."""
    shifted = logits - logits.max(axis=0)
    odds = np.exp(shifted)
    totals, weight = odds.sum(axis=0), targets.sum(axis=0)
    loss = weight @ np.log(totals) - np.vdot(targets, shifted)
    return float(loss), odds * (weight / totals) - targets

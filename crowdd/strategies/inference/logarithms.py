"""From probabilities to their logarithms, and back."""

import numpy as np

from crowdd.plugin import FloatArray


def log(probabilities: FloatArray) -> FloatArray:
    """Logarithms, minus infinity for 0."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def softmax(logs: FloatArray, axis: int = 0) -> FloatArray:
    """The distributions along an axis that have these unnormalised logarithms."""
    odds: FloatArray = logs - logs.max(axis=axis, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds


def log_sum(logs: FloatArray, axis: int) -> FloatArray:
    """The logarithm of the sum, along an axis, of the numbers that have these logarithms."""
    top = logs.max(axis=axis, keepdims=True)
    sums: FloatArray = top.squeeze(axis) + np.log(np.exp(logs - top).sum(axis=axis))
    return sums

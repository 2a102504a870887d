"""From a belief about each number to its confidence, its interval and its expected loss."""

from typing import Any, NamedTuple

import numpy as np

from crowdd.plugin import Estimates, FloatArray
from crowdd.strategies.lazy import stdtr, stdtrit

COVERAGE = 0.9  # of an interval


class Warp(NamedTuple):
    """The scale on which errors have one size: the numbers, their roots or their logarithms.

    power is 1, 0.5 or 0. Within knee of 0 every scale is about linear.
    """

    power: float = 1.0
    knee: float = 1.0
    centre: float = 0.0
    spread: float = 1.0

    def forward(self, numbers: FloatArray) -> FloatArray:
        if self.power != 1:
            logs = np.log1p(np.abs(numbers) / self.knee)
            numbers = np.sign(numbers) * (np.expm1(logs * self.power) if self.power else logs)
        return (numbers - self.centre) / self.spread

    def back(self, points: FloatArray) -> FloatArray:
        points = points * self.spread + self.centre
        if self.power == 1:
            return points
        logs = np.log1p(np.abs(points)) / self.power if self.power else np.abs(points)
        numbers: FloatArray = np.sign(points) * self.knee * np.expm1(logs.clip(max=200))
        return numbers


class Guess(NamedTuple):
    """Student's t for each task, on a warp's scale. It holds with the chance sound."""

    centre: FloatArray
    scale: FloatArray
    freedom: FloatArray
    sound: FloatArray


def accepted_truths(kind: Any, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The least and the greatest truth for which each of these estimates is right."""
    tolerance = kind.tolerance * (1 + 1e-9)
    if not kind.tolerance_is_percent:
        return values - tolerance, values + tolerance
    near, far = values / (1 + tolerance), values / max(1 - tolerance, 1e-9)
    return np.minimum(near, far), np.maximum(near, far)


def bounds(guess: Guess, warp: Warp) -> tuple[FloatArray, FloatArray]:
    freedoms, which = np.unique(guess.freedom.round(1), return_inverse=True)
    reach = stdtrit(freedoms, (1 + COVERAGE) / 2)[which] * guess.scale
    return warp.back(guess.centre - reach), warp.back(guess.centre + reach)


def number_estimates(
    kind: Any,
    guess: Guess,
    warp: Warp,
    values: FloatArray,
    interval: tuple[FloatArray, FloatArray] | None = None,
) -> Estimates:
    least, most = (warp.forward(each) - guess.centre for each in accepted_truths(kind, values))
    scale = np.maximum(guess.scale, 1e-100)
    within = stdtr(guess.freedom, most / scale) - stdtr(guess.freedom, least / scale)
    confidence = guess.sound * np.where(guess.scale > 0, within, 1)
    return with_intervals(kind, values, confidence, *(interval or bounds(guess, warp)))


def with_intervals(
    kind: Any, values: FloatArray, confidence: FloatArray, low: FloatArray, high: FloatArray
) -> Estimates:
    low, high = np.minimum(low, values), np.maximum(high, values)
    # The mean error of a normal guess is a quarter of the width of its interval. An estimate that
    # is wrong is off by the tolerance at least.
    loss = (high - low) / 4
    if kind.tolerance_is_percent:
        loss /= np.maximum(np.abs(values), loss + 1e-100)
    loss = np.maximum(loss, (1 - confidence) * (kind.tolerance or 1e-6))
    details = [{"interval": pair} for pair in np.column_stack([low, high]).tolist()]
    return Estimates((values + 0.0).tolist(), confidence.clip(0, 1), loss, details)


def rounded(numbers: FloatArray, uncertainty: FloatArray) -> FloatArray:
    """Without the digits that are below a hundredth of the uncertainty."""
    digits = 2 - np.ceil(np.log10(uncertainty.clip(1e-18, 1e18)))
    up, down = 10.0 ** digits.clip(min=0), 10.0 ** (-digits).clip(min=0)
    short: FloatArray = np.round(numbers * up / down) * down / up
    return short

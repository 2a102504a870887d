"""How each worker turns the gap between two items into a verdict: left, right or a tie.

A worker perceives sharpness * gap + left_bias + standard normal noise, and calls a tie if that is
nearer to 0 than their tie_width. The expert is one more judge, who is sharp and has no bias.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.lazy import ndtr

EXPERT_SHARPNESS = 8.0
SLIPS, EXPERT_SLIPS = 0.01, 1e-6  # The share of verdicts that have nothing to do with the items.
# How far workers differ before the data has a say, and for how many workers that guess counts.
_SHARPNESS_SPREAD, _BIAS_SPREAD, _GUESSED_WORKERS = 0.5, 0.25, 3.0
_WIDEST_SHARPNESS = 0.6  # With more, a few workers could be made to explain mere noise.
_SHARED_BIAS_SPREAD = 0.3
_GUESSED_TIES = 2.0  # A worker's tie_width is the crowd's until they have called about so many.
_WIDEST_TIE = 4.0
_LONGEST_STEP = 0.7


class Verdicts(NamedTuple):
    """Votes and truths, as columns. The judge of a truth is the one after the last worker."""

    judge: IntArray
    question: IntArray
    side: FloatArray  # 1 if the question's first item was shown on the left, and -1 if not.
    outcome: FloatArray  # 1 for left, -1 for right, and 0 for a tie.


class Likelihood(NamedTuple):
    """Of each verdict, given a normal belief about its gap. Derivatives are by the perception."""

    chance: FloatArray
    slope: FloatArray  # Of the log chance.
    bend: FloatArray  # The second derivative of the chance, over the chance.
    information: FloatArray  # Fisher's.
    tie_chance: FloatArray
    variance: FloatArray  # Of what is perceived.


class Judges:
    """expected: (workers,), the sharpness that each is taken to have before they answer."""

    def __init__(self, verdicts: Verdicts, expected: FloatArray, shares_bias: bool) -> None:
        self._verdicts, self._shares_bias = verdicts, shares_bias
        self.expected, size = expected, len(expected) + 1
        self.sharpness = np.append(expected, EXPERT_SHARPNESS)
        self.left_bias = np.zeros(size)
        self._sharpness_spread, self._bias_spread = _SHARPNESS_SPREAD**2, _BIAS_SPREAD**2
        self._sharpness_doubt = np.append(np.full(size - 1, self._sharpness_spread), 0)
        self._is_left, self._is_right = verdicts.outcome > 0, verdicts.outcome < 0
        self._ties = np.bincount(verdicts.judge, verdicts.outcome == 0, size)
        self._usual_tie_width = 1.5 * self._ties.sum() / max(len(verdicts.judge), 1)
        self.tie_width = np.full(size, self._usual_tie_width)
        self._slips = np.where(verdicts.judge < size - 1, SLIPS, EXPERT_SLIPS) / 2

    def likelihood(self, gap: FloatArray, variance: FloatArray) -> Likelihood:
        """gap: for each verdict, the left item's lead as all other verdicts have it."""
        judge, left, right = self._verdicts.judge, self._is_left, self._is_right
        sharpness, width = self.sharpness[judge], self.tie_width[judge]
        noise = 1 + sharpness**2 * variance + self._sharpness_doubt[judge] * gap**2
        scale, perceived = noise**-0.5, sharpness * gap + self.left_bias[judge]
        low, high = (perceived - width) * scale, (perceived + width) * scale
        at_low, for_left = _density(low), ndtr(low)
        if self._usual_tie_width:
            at_high, for_right = _density(high), ndtr(-high)
        else:
            at_high, for_right = at_low, 1 - for_left
        for_tie = np.maximum(1 - for_left - for_right, 0)
        chances = [each + self._slips for each in (for_left, for_right, for_tie)]
        slopes = at_low, -at_high, at_high - at_low
        bends = -low * at_low, high * at_high, low * at_low - high * at_high
        chance, slope, bend = (
            np.where(left, each[0], np.where(right, each[1], each[2]))
            for each in (chances, slopes, bends)
        )
        information = sum(one**2 / other for one, other in zip(slopes, chances, strict=True))
        return Likelihood(
            chance,
            slope * scale / chance,
            bend / noise / chance,
            information / noise,
            for_tie,
            noise,
        )

    def caution(self, found: Likelihood) -> FloatArray:
        """The precision that draws each gap to 0, for what is unknown of its judge's sharpness.

        Without it, sharpness and scores together could be fitted to mere noise. Mean-field theory
        gives twice as much, which can silence a few good workers among many who guess.
        """
        precision: FloatArray = self._sharpness_doubt[self._verdicts.judge] * found.information
        return precision / 2

    def learn_sharpness(self, found: Likelihood, gap: FloatArray, variance: FloatArray) -> None:
        """One step of Fisher scoring. No verdict is judged by a gap that it has helped to set."""
        sharpness = self.sharpness[self._verdicts.judge]
        leverage = gap * (1 - sharpness**2 * variance / found.variance)
        slope = self._by_worker(found.slope * gap + found.bend * sharpness * variance)
        information = self._by_worker(found.information * leverage**2)
        offset, doubt = _shrunk(
            self.sharpness[:-1] - self.expected, slope, information, self._sharpness_spread
        )
        self.sharpness[:-1], self._sharpness_doubt[:-1] = self.expected + offset, doubt
        self._sharpness_spread = min(
            _spread(offset, information * doubt, _SHARPNESS_SPREAD), _WIDEST_SHARPNESS**2
        )

    def learn_habits(self, found: Likelihood) -> None:
        self._learn_bias(self._by_worker(found.slope), self._by_worker(found.information))
        if self._usual_tie_width:
            self._learn_ties(found.tie_chance)

    def _learn_bias(self, slope: FloatArray, information: FloatArray) -> None:
        bias, spread = self.left_bias[:-1], self._bias_spread
        # The crowd's bias is fitted with the workers' own integrated out.
        shrinkage = 1 / (1 + information * spread)
        evidence = shrinkage @ (slope + information * bias)
        shared = evidence / (shrinkage @ information + _SHARED_BIAS_SPREAD**-2)
        offset, doubt = _shrunk(bias - shared, slope, information, spread)
        self._bias_spread = _spread(offset, information * doubt, _BIAS_SPREAD)
        bias[:] = offset + (shared if self._shares_bias else 0)
        if not self._shares_bias and information.any():
            bias -= np.average(bias, weights=information)

    def _learn_ties(self, chance: FloatArray) -> None:
        """The chance of a tie is about proportional to the width, which has a gamma prior."""
        expected = np.bincount(self._verdicts.judge, chance, len(self._ties))
        per_width = expected / self.tie_width + 1e-9
        usual = min(self._ties.sum() / per_width.sum(), _WIDEST_TIE)
        width = (self._ties + _GUESSED_TIES) / (per_width + _GUESSED_TIES / usual)
        self._usual_tie_width, self.tie_width = usual, width.clip(1e-6, _WIDEST_TIE)

    def _by_worker(self, values: FloatArray) -> FloatArray:
        sums = np.bincount(self._verdicts.judge, values, len(self.sharpness))
        return sums[:-1].astype(np.float64, copy=False)


def _density(z: FloatArray) -> FloatArray:
    density: FloatArray = np.exp(-0.5 * z * z) * (2 * np.pi) ** -0.5
    return density


def _shrunk(
    offset: FloatArray, slope: FloatArray, information: FloatArray, spread: float
) -> tuple[FloatArray, FloatArray]:
    """The next offset from the prior's mean, and its variance."""
    doubt = 1 / (information + 1 / spread)
    step = (slope - offset / spread) * doubt
    return offset + step.clip(-_LONGEST_STEP, _LONGEST_STEP), doubt


def _spread(offset: FloatArray, determined: FloatArray, guess: float) -> float:
    """MacKay's update of a prior's variance. determined: how far the data has set each offset."""
    return float(
        (offset @ offset + _GUESSED_WORKERS * guess**2) / (determined.sum() + _GUESSED_WORKERS)
    )

"""How far workers tick together on one task, beyond what the truth explains.

On one task a label may be easy to miss, or may lure everyone. Its tally of ticks is then
beta-binomial, with one mean if it applies and another if it does not. The correlation shows as
tallies between the two means, which independent workers seldom give once they are many.
"""

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.lazy import gammaln
from crowdd.strategies.values.ticks import Ticks

MOST_TALLIES = 2_000  # More would tell the points of the grid apart by its coarseness alone.
USUAL_CORRELATION = 0.15  # the scale of its exponential prior

# The grid. Its last axis is left for the tallies.
_CORRELATIONS = np.array([0.003, 0.03, 0.06, 0.1, 0.15, 0.22, 0.3])[:, None, None, None]
_FOUND = np.linspace(0.15, 0.99, 15)[:, None, None]  # of the labels that apply
_TRUE_TICKS = 1 - np.linspace(0.06, 0.85, 14)[:, None] ** 2  # of all ticks
_LOG_PRIOR = np.log(_FOUND**2 * np.sqrt(1 - _FOUND) * _TRUE_TICKS)
_LOG_PRIOR = _LOG_PRIOR - _CORRELATIONS / USUAL_CORRELATION


def tick_correlation(ticks: Ticks, common: IntArray) -> float:
    """The posterior mean. It rests on the common labels, which have an entry on every task."""
    votes, radix = ticks.votes[ticks.task], ticks.votes.max(initial=0) + 1
    cells = np.sort((votes * radix + ticks.tallies)[np.isin(ticks.label, common) & (votes > 1)])
    step = len(cells) // MOST_TALLIES + 1
    cells, counts = np.unique(cells[step // 2 :: step], return_counts=True)
    votes, tallies = np.divmod(cells, radix)
    if not tallies.any():
        return 0.0
    # The share of all chances to tick that were taken settles the two remaining unknowns.
    ticked = float(counts @ (tallies / votes) / (counts.sum() + 1))
    applying = (_TRUE_TICKS * ticked / _FOUND).clip(max=0.99)
    invented = ((1 - _TRUE_TICKS) * ticked / (1 - applying)).clip(max=_FOUND)
    likelihoods = np.logaddexp(
        np.log(applying) + _log_beta_binomial(tallies, votes, _FOUND),
        np.log1p(-applying) + _log_beta_binomial(tallies, votes, invented),
    )
    logs = likelihoods @ counts + _LOG_PRIOR[..., 0]
    posterior = softmax(logs.ravel()).reshape(len(_CORRELATIONS), -1).sum(axis=1)
    return float(posterior @ _CORRELATIONS.ravel())


def _log_beta_binomial(tallies: IntArray, votes: IntArray, mean: FloatArray) -> FloatArray:
    """For each correlation, and without the binomial coefficient."""
    strength = 1 / _CORRELATIONS - 1

    def log_rising(start: FloatArray, steps: IntArray) -> FloatArray:
        logs: FloatArray = gammaln(start + steps) - gammaln(start)
        return logs

    return (
        log_rising(mean * strength, tallies)
        + log_rising((1 - mean) * strength, votes - tallies)
        - log_rising(strength, votes)
    )

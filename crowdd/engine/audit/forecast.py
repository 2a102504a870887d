"""What a certificate would cost in checks. Only the plan rests on this; the bound never does.

A label's doubt is the model's own chance that it is wrong. Models misjudge that both ways, so the
forecast averages over curves from doubt to error rate, weighted by the checks so far.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray

# The prior over curves. A curve shifts and steepens the log odds of the doubt, taken as a share of
# a guess's doubt, and ends at a base rate of errors among the labels of which the model is sure.
_SHIFT_SPREAD = 1.2
_STEEPNESS, _LOG_STEEPNESS_SPREAD = 1.25, 0.4
_BASE_RATES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 0.9])
_BASE_RATE_PRIOR = np.array([1, 0.35, 0.2, 0.12, 0.06, 0.02, 0.005, 0.002])
_PIVOT = -0.7  # The log odds at which steepness changes nothing.

_CURVES = 31  # How many curves stand for the posterior.
_BINS = 100  # Stretches of the order, in each of which the error rate is taken to be even.
_LUCK = (np.arange(5) + 0.5) / 5  # Quantiles of where a sample's errors fall.
# The numbers of errors that a sample may be sized for. Past the last, little is gained.
_SAMPLED_ERRORS = np.array(sorted(set(np.geomspace(1, 400, 22).round()))) - 1


class Checks(NamedTuple):
    """Labels that the expert has judged, with the doubt that each had before."""

    doubt: FloatArray
    wrong: FloatArray  # 1 or 0
    weight: FloatArray


class ErrorCurves:
    """Equally likely curves from doubt to error rate."""

    def __init__(self, checks: Checks, n_labels: int) -> None:
        self._guess = 1 - 1 / n_labels
        shifts, steepnesses = np.linspace(-3, 3, 19), np.linspace(-2, 2, 7)
        grid = np.indices((len(shifts), len(steepnesses), len(_BASE_RATES))).reshape(3, -1)
        shift, steepness, base = shifts[grid[0]], steepnesses[grid[1]], grid[2]
        log_posterior = np.log(_BASE_RATE_PRIOR[base]) - (shift**2 + steepness**2) / 2
        self._shift = _SHIFT_SPREAD * shift[:, None]
        self._steepness = _STEEPNESS * np.exp(_LOG_STEEPNESS_SPREAD * steepness[:, None])
        self._base = _BASE_RATES[base, None]

        # Pooling like doubts keeps the work the same for any number of checks.
        log_odds, pool = np.unique(self._log_odds(checks.doubt).round(1), return_inverse=True)
        rates = self._rates(log_odds).clip(1e-6, 1 - 1e-6)
        log_posterior += np.log(rates) @ np.bincount(pool, checks.weight * checks.wrong)
        log_posterior += np.log1p(-rates) @ np.bincount(pool, checks.weight * (1 - checks.wrong))
        mass = np.exp(log_posterior - log_posterior.max()).cumsum()
        kept = mass.searchsorted(mass[-1] * (np.arange(_CURVES) + 0.5) / _CURVES)
        self._shift, self._steepness = self._shift[kept], self._steepness[kept]
        self._base = self._base[kept]

    def rates(self, doubt: FloatArray) -> FloatArray:
        """(curves, doubts)."""
        return self._rates(self._log_odds(doubt))

    def _log_odds(self, doubt: FloatArray) -> FloatArray:
        share = (doubt / self._guess).clip(1e-4, 0.99)
        log_odds: FloatArray = np.log(share / (1 - share))
        return log_odds

    def _rates(self, log_odds: FloatArray) -> FloatArray:
        unsure = 1 / (1 + np.exp(-_PIVOT - self._shift - self._steepness * (log_odds - _PIVOT)))
        rates: FloatArray = unsure * self._guess + (1 - unsure) * self._base
        return rates


class AuditPlan(NamedTuple):
    checks: float  # The sample, and what it leaves to the expert.
    errors: int | None  # The errors that the sample is sized for; None if no audit would pay.
    size: int


class Forecast:
    """The errors expected along an order of labels.

    doubt: of each label in the order or, if count is given, of a sample of so many labels.
    """

    def __init__(self, curves: ErrorCurves, doubt: FloatArray, count: int | None = None) -> None:
        self.count = len(doubt) if count is None else count
        bins = min(_BINS, len(doubt))
        starts = np.arange(bins + 1) * len(doubt) // max(bins, 1)
        means = np.diff(np.append(0, doubt.cumsum())[starts]) / np.diff(starts)
        self.places: FloatArray = starts.astype(float) * (self.count / max(len(doubt), 1))
        errors = curves.rates(means).clip(1e-9) * np.diff(self.places)
        self.errors: FloatArray = np.pad(
            errors.cumsum(axis=1), ((0, 0), (1, 0))
        )  # (curves, places)

    def errors_before(self, place: float) -> float:
        return float(np.interp(place, self.places, self.errors.mean(axis=0)))

    def audit(self, limit: int, risk: float, population: int | None = None) -> AuditPlan:
        """The cheapest way to show that the first population labels keep under limit errors."""
        from scipy.special import betaincinv, gammaincinv

        population = self.count if population is None else population
        without = AuditPlan(max(population - limit + 1, 0), None, 0)
        if limit < 2 or population <= limit:
            return without
        errors = _SAMPLED_ERRORS[population - limit >= _SAMPLED_ERRORS]
        # The share to draw is a beta quantile, narrowed because the draws are without replacement.
        usual = (errors + 1) / (limit + errors + 1)
        narrowing = np.sqrt(1 - (limit + errors) / population)
        share = usual + (betaincinv(errors + 1, limit, 1 - risk) - usual) * narrowing
        errors_at_cut = gammaincinv(errors[:, None] + 1, _LUCK) / share[:, None]
        cuts = np.array([np.interp(errors_at_cut, each, self.places) for each in self.errors])
        spared = np.maximum(cuts.clip(0, population) * (1 - share[:, None]), limit - 1)
        checks = population - spared.mean(axis=(0, 2))
        best = int(checks.argmin())
        if checks[best] > without.checks - 1:
            return without
        return AuditPlan(float(checks[best]), int(errors[best]), int(share[best] * population) + 1)

    def checks_to_mend(self, errors: int, place: int) -> float:
        """How many labels before the place must be checked, last first, to find so many errors."""
        left = self.errors_before(place) - errors
        return place - float(np.interp(left, self.errors.mean(axis=0), self.places))

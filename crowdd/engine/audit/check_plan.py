"""Which checks to buy next: a pilot, targeted rounds, an audit's stages, and what they leave.

Throughout, limit is the number of unnoticed errors that would break the promise, and funds the
number of checks that may still be bought.
"""

import math
from typing import NamedTuple

import numpy as np

from crowdd.engine.audit.bound import Findings, best_proof, capped_design, prove, staged_design
from crowdd.engine.audit.forecast import Forecast
from crowdd.events import AuditDesign
from crowdd.plugin import BoolArray, IntArray

FIRST_AUDIT_RISK = 0.9  # The share of the risk for the first audit. Later ones share the rest.
_PILOT_PER_ROOT_TASK = 0.4
_PILOT_PER_CHECK = 0.1  # The pilot grows with the targeted checks, which are ever more to waste.
_FIRST_ROUND, _ROUND_GROWTH = 0.02, 0.6  # Shares of the tasks, and of the checks so far.
# What a targeted check teaches the model, in checks saved later. It halves after so many checks.
_LESSON, _LESSON_HALVED_AFTER = 0.3, 200
_LESSON_PER_CORRECTION, _MOST_CORRECTIONS = 0.3, 2
_LEAST_LESSON = 0.025  # A smaller gain is not worth the chance that the forecast is wrong.
_STAGE_SIZES = (0.6, 1.1, 2.1)  # As multiples of the best size for a single stage.
_SAFE_FUNDS = 1.5  # With less than this times the forecast, an audit is made to fit the funds.
_MEASURING_SAMPLE = 100  # For an order that cannot be met, to say what holds instead.
_LUCK_SAMPLES = 3  # For each curve of the forecast.


def risk_share(audit: int) -> float:
    """The share of the order's risk for a project's audit number 1, 2, 3... They sum to 1."""
    return FIRST_AUDIT_RISK if audit == 1 else (1 - FIRST_AUDIT_RISK) / (audit * (audit - 1))


class Learning(NamedTuple):
    """What targeted checks have done so far."""

    checked: int
    corrections: float  # Other labels that the model changed for each check of the last round.


def pilot_size(tasks: int, pilots: int, learning: Learning, limit: int, funds: float) -> int:
    """How many random checks should have shown how far to trust the model, if that matters."""
    size = pilots * _PILOT_PER_ROOT_TASK * math.sqrt(tasks) + _PILOT_PER_CHECK * learning.checked
    return 0 if limit < 3 else int(min(size, funds / 5))


def affordable_limit(forecast: Forecast, limit: int, risk: float, funds: float) -> int:
    """The limit itself, or else the least one that the funds are expected to prove."""
    low, high = limit, max(forecast.count + 1, limit)
    if forecast.audit(limit, risk).checks <= funds:
        return limit
    while high - low > 1 + low // 50:
        middle = (low + high) // 2
        low, high = (
            (low, middle) if forecast.audit(middle, risk).checks <= funds else (middle, high)
        )
    return high


def round_size(
    forecast: Forecast, limit: int, risk: float, funds: float, learning: Learning
) -> int:
    """The next round of targeted checks, or 0 if it is time to freeze the labels.

    A check that the audit would leave to the expert anyway costs nothing more now, and lets the
    model learn first. So a round is bought if its waste is less than its lessons are worth.
    """
    if limit < 1:
        return 0
    unaudited = min(forecast.count - limit + 1, funds)
    limit = affordable_limit(forecast, limit, risk, funds)
    now = forecast.audit(limit, risk)
    size = math.ceil(max(_FIRST_ROUND * forecast.count, _ROUND_GROWTH * learning.checked, 5))
    if now.errors is None:
        return int(max(min(max(size, now.checks / 2), unaudited), 0))
    lesson = _LESSON / (1 + learning.checked / _LESSON_HALVED_AFTER)
    # Only a round can show how much the model corrects, so until then the middle is assumed.
    corrections = learning.corrections if learning.checked else _MOST_CORRECTIONS / 2
    lesson += _LESSON_PER_CORRECTION * min(corrections, _MOST_CORRECTIONS)
    if lesson < _LEAST_LESSON:
        return 0
    for each in (size, size // 2 + 1):
        if each + now.size <= min(funds, forecast.count):
            later = forecast.audit(limit, risk, forecast.count - each)
            if each + later.checks - now.checks <= lesson * each:
                return each
    return 0


def design_audit(forecast: Forecast, limit: int, risk: float, funds: float) -> AuditDesign | None:
    """None if no sample would prove more than checking the same number of labels."""
    population = forecast.count
    if limit < 1:
        size = int(min(_MEASURING_SAMPLE, population // 2, funds))
        return capped_design(population, 1, size, population, risk) if size else None
    plan = forecast.audit(affordable_limit(forecast, limit, risk, funds), risk)
    if plan.errors is None:
        return None
    if funds >= min(_SAFE_FUNDS * plan.checks, population - limit + 1):
        # A sample grows in proportion to its errors plus about 3, which even a clean one implies.
        errors = [max(round((plan.errors + 3) * each) - 3, 0) for each in _STAGE_SIZES]
        return staged_design(population, limit, errors, risk)
    size = int(min(plan.size, funds))
    # The labels past the floor must be few enough for the funds that the sample leaves.
    past_floor = (funds - size) / max(1 - size / population, 1e-9)
    floor = population - int(min(past_floor, population))
    return capped_design(population, limit, size, floor, risk)


class NextChecks(NamedTuple):
    """Places in the frozen order, and the checks expected until the end, these included."""

    places: IntArray
    at_random: bool
    expected: float


def after_freeze(
    design: AuditDesign,
    draws: IntArray,
    findings: Findings,
    askable: BoolArray,
    forecast: Forecast,
    allowed: int,
) -> NextChecks | None:
    """The next stage if that is expected to pay, or else the least confident labels.

    allowed: how many of the frozen labels may be wrong. None says that no checks would prove it.
    """
    proof = best_proof(design, draws, findings)
    unchecked = findings.delivered & ~findings.checked
    excess = int(unchecked.sum()) - proof.cleared - allowed
    if excess <= 0:
        return NextChecks(np.empty(0, np.int64), False, 0)
    last_first = np.flatnonzero(askable)[::-1]
    # A label that the expert has skipped counts as wrong, unless the sample vouches for it.
    lost = unchecked & ~askable
    vouched = np.arange(design.population) < proof.accepted
    vouched[draws[: design.stages[proof.stage].size]] = False
    if not len(last_first) or np.count_nonzero(lost & ~vouched) > allowed:
        return None
    # A check past the cut removes one possible error. Before it, only a mended error does.
    certain = min(excess, int((last_first >= proof.accepted).sum()))
    to_mend = forecast.checks_to_mend(excess - certain, proof.accepted) if excess > certain else 0
    to_mend *= float(askable[: proof.accepted].mean()) if proof.accepted else 0
    finish = min(certain + to_mend, int(unchecked.sum()) - allowed, len(last_first))

    sizes = [stage.size for stage in design.stages]
    stages = [stage for stage, size in enumerate(sizes) if askable[draws[:size]].any()]
    costs = [_cost_by_stage(design, draws, findings, askable, forecast, allowed, s) for s in stages]
    if stages and min(costs) < finish:
        drawn = draws[: sizes[stages[0]]]
        return NextChecks(drawn[askable[drawn]], True, min(costs))
    count = certain or math.ceil(max(finish / 2, excess))
    return NextChecks(last_first[:count], False, max(finish, count))


def _cost_by_stage(
    design: AuditDesign,
    draws: IntArray,
    findings: Findings,
    askable: BoolArray,
    forecast: Forecast,
    allowed: int,
    stage: int,
) -> float:
    """The checks expected to finish by way of a stage whose sample is not yet all checked."""
    size, errors = design.stages[stage].size, design.stages[stage].errors
    sample = draws[:size]
    pending = int(askable[sample].sum())
    failed = np.sort(sample[(findings.wrong | ~findings.checked & ~askable)[sample]])
    rates = np.diff(forecast.errors).repeat(_LUCK_SAMPLES, axis=0) * pending / design.population
    # The seed is fixed because this is only a way to average, and should not vary between calls.
    found = np.random.default_rng(0).poisson(rates).cumsum(axis=1)
    found += failed.searchsorted(forecast.places[1:])
    places = np.append((forecast.places[:-1] + forecast.places[1:]) / 2, design.population)
    cuts = places[(found <= errors).sum(axis=1)].astype(int)
    cuts = np.maximum(cuts, prove(design, draws, findings, stage).accepted)

    undrawn = askable.copy()
    undrawn[sample] = False
    left_from = np.append(undrawn[::-1].cumsum()[::-1], 0)
    unaskable = int((findings.delivered & ~findings.checked & ~askable).sum())
    excess = design.limit - 1 + unaskable - allowed
    if excess <= 0:
        return pending + float(np.maximum(left_from[cuts] + excess, 0).mean())
    return (
        pending + float(left_from[cuts].mean()) + forecast.checks_to_mend(excess, int(cuts.mean()))
    )

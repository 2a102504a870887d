"""The exact bound behind a certificate. docs/quality-method.md has the argument.

An audit freezes some labels in an order, most confident first, and draws a uniform sample of them
in up to three growing stages. A stage accepts the labels before its sampled error number
`errors + 1`. It is misled only if `limit` unsampled errors come before that one, which means that
at most `errors` of the first `limit + errors` wrong labels were drawn. The chance of that is
hypergeometric, whatever the labels are and however they were ordered.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crowdd.events import AuditDesign, AuditStage
from crowdd.plugin import BoolArray, FloatArray, IntArray

# A design stays this far under its risk, so that another program's rounding cannot pass it.
_ROUNDING_MARGIN = 1 - 1e-6


class Findings(NamedTuple):
    """What is known of each frozen label, in the frozen order."""

    checked: BoolArray
    wrong: BoolArray  # The label was checked, and the expert gave another.
    delivered: BoolArray  # The task has not been removed since.


class Proof(NamedTuple):
    """What one stage shows of the frozen labels that are delivered."""

    stage: int
    accepted: int  # The labels before this place in the order need no check.
    sampled_errors: int  # Among those; a drawn task without a truth counts.
    unsampled_errors: int  # The most that the accepted labels held outside the sample.
    mended: int  # Those of them that a check has found since.
    vouched: int  # The accepted labels outside the sample that are delivered unchecked.

    @property
    def hidden(self) -> int:
        """The most errors among the vouched labels. Any other unchecked label counts as wrong."""
        # If checks have found more errors than the bound allows, this audit was one that misled.
        left = self.unsampled_errors - self.mended
        return min(left, self.vouched) if left >= 0 else self.vouched

    @property
    def cleared(self) -> int:
        """How many unchecked labels are shown to be right."""
        return self.vouched - self.hidden


def hypergeometric(count: ArrayLike, total: int, marked: ArrayLike, drawn: int) -> FloatArray:
    """The chance of drawing count marked items. scipy.stats has it, but is slow to import."""
    from scipy.special import gammaln

    def log_choices(of: ArrayLike, chosen: ArrayLike) -> FloatArray:
        # gammaln is infinite where the choice is impossible, which makes its chance 0.
        n, k = np.maximum(of, 0), np.asarray(chosen)
        logs: FloatArray = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        return logs

    count, marked = np.asarray(count), np.asarray(marked)
    ways = log_choices(marked, count) + log_choices(total - marked, drawn - count)
    return np.exp(ways - log_choices(total, drawn))


def chance_of_at_most(count: int, total: int, marked: int, drawn: int) -> float:
    return float(hypergeometric(np.arange(count + 1), total, marked, drawn).sum())


def chance_to_mislead(population: int, limit: int, stages: Sequence[AuditStage]) -> float:
    """The chance that any stage is misled, for stages that grow in both size and errors.

    A stage's count is how many of the first `limit + errors` wrong labels it drew. Given that
    count, the count of the stage before follows from two more hypergeometric draws.
    """
    last = stages[-1]
    mean = (limit + last.errors) * last.size / population
    counts = np.arange(min(last.size, limit + last.errors, int(mean + 7 * mean**0.5 + 20)) + 1)
    misled = (counts <= stages[0].errors).astype(float)
    for before, stage in pairwise(stages):
        in_sample = hypergeometric(counts, stage.size, counts[:, None], before.size)
        in_errors = hypergeometric(
            counts, limit + stage.errors, counts[:, None], limit + before.errors
        )
        possible = counts[:, None] <= min(stage.size, limit + stage.errors)
        misled = (possible * in_errors) @ ((possible * in_sample) @ misled)
        misled[: stage.errors + 1] = 1
    # Counts too large to have been listed are taken to mislead.
    return 1 - float(
        hypergeometric(counts, population, limit + last.errors, last.size) @ (1 - misled)
    )


def smallest_sample(population: int, limit: int, errors: int, risk: float) -> int:
    """The fewest draws with which a single stage may allow so many errors."""
    return bisect_left(
        range(population + 1),
        True,
        key=lambda size: chance_of_at_most(errors, population, limit + errors, size) <= risk,
    )


def staged_design(population: int, limit: int, errors: Sequence[int], risk: float) -> AuditDesign:
    """Stages that allow these numbers of errors, at risks that together keep this one.

    Most audits end with their first stage, so each stage gets half the risk of the one before.
    """
    allowed = sorted({min(each, population - limit) for each in errors})
    shares = [0.5**stage for stage in range(len(allowed))]

    def stages_at(level: float) -> tuple[AuditStage, ...]:
        sizes = [
            smallest_sample(population, limit, each, level * share)
            for each, share in zip(allowed, shares, strict=True)
        ]
        return tuple(map(AuditStage, np.maximum.accumulate(sizes).tolist(), allowed))

    def too_risky(level: float) -> bool:
        return chance_to_mislead(population, limit, stages_at(level)) > risk * _ROUNDING_MARGIN

    # At the first level the stages' risks sum to the whole, which is always safe.
    levels = np.linspace(1 / sum(shares), 1, 32 if len(allowed) > 1 else 1)
    levels = (levels * risk * _ROUNDING_MARGIN).tolist()
    safe = max(bisect_left(levels, True, key=too_risky) - 1, 0)
    return AuditDesign(population, limit, risk, stages_at(levels[safe]), None)


def capped_design(population: int, limit: int, size: int, floor: int, risk: float) -> AuditDesign:
    """One stage that accepts at least floor labels, and proves what it can of them."""
    allowed = bisect_left(
        range(min(size, population - limit) + 1),
        True,
        key=lambda errors: not _refutes(errors, population, limit, size, risk),
    )
    return AuditDesign(population, limit, risk, (AuditStage(size, allowed - 1),), floor)


def prove(design: AuditDesign, draws: IntArray, findings: Findings, stage: int) -> Proof:
    """draws: places in the frozen order, as drawn; a stage's sample is the first of them."""
    size, allowed = design.stages[stage].size, design.stages[stage].errors
    drawn = np.zeros(design.population, np.bool_)
    drawn[draws[:size]] = True
    errors = np.flatnonzero(drawn & (findings.wrong | ~findings.checked))
    accepted = design.population
    if len(errors) > allowed:
        accepted = int(errors[allowed]) if allowed >= 0 else 0
    accepted = max(accepted, design.floor or 0)
    sampled = int(errors.searchsorted(accepted))
    unsampled = design.limit - 1
    if sampled > allowed:
        unsampled = bisect_left(
            range(design.population - sampled + 1),
            True,
            key=lambda limit: _refutes(sampled, design.population, limit, size, design.risk),
        )
        unsampled -= 1

    undrawn = ~drawn
    undrawn[accepted:] = False
    mended = int(np.count_nonzero(undrawn & findings.wrong))
    vouched = int(np.count_nonzero(undrawn & findings.delivered & ~findings.checked))
    return Proof(stage, accepted, sampled, unsampled, mended, vouched)


def best_proof(design: AuditDesign, draws: IntArray, findings: Findings) -> Proof:
    """The risk covers all stages at once, so any may be used, and at any time."""
    proofs = (prove(design, draws, findings, stage) for stage in range(len(design.stages)))
    return max(proofs, key=lambda proof: (proof.cleared, proof.accepted))


def _refutes(sampled: int, population: int, unsampled: int, size: int, risk: float) -> bool:
    """Whether so few sampled errors rule out so many unsampled ones."""
    chance = chance_of_at_most(sampled, population, unsampled + sampled, size)
    return chance <= risk * _ROUNDING_MARGIN

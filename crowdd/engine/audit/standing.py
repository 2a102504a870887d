"""What is proved of an order now. It follows from the ledger alone, with no model."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from crowdd import events
from crowdd.engine.audit.bound import Findings, best_proof
from crowdd.engine.audit.check_plan import risk_share
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.order_records import FrozenLabels
from crowdd.plugin import BoolArray


class Standing(NamedTuple):
    tasks: int
    verified: int
    allowed: int  # The most wrong labels that keep the promise.
    most_wrong: int
    evidence: events.AuditEvidence | None  # None if the verified tasks alone prove as much.
    certified: bool  # The last certificate is for the present labels and terms, and still holds.

    @property
    def met(self) -> bool:
        return self.tasks > 0 and self.most_wrong <= self.allowed

    @property
    def proved(self) -> float:
        return (self.tasks - self.most_wrong) / max(self.tasks, 1)


def standing_of(ledger: Ledger) -> Standing:
    """For a project that has a target. It is cheap to ask again."""
    order = ledger.order
    if order.cached_standing is None or order.cached_standing[0] != ledger.tasks.count:
        order.cached_standing = (ledger.tasks.count, _work_out(ledger))
    standing: Standing = order.cached_standing[1]
    return standing


def errors_allowed(target: float, tasks: int) -> int:
    """The target is read as the decimal that was written: 1 - 0.9 is not 0.1 in binary."""
    return int((1 - Fraction(str(target))) * tasks)


def usable_audit(ledger: Ledger) -> FrozenLabels | None:
    """The last audit, unless the risk has since been set lower than it was drawn for."""
    state = ledger.order.state
    if state.audit is None:
        return None
    within = state.audit.design.risk <= ledger.settings.target_risk * risk_share(state.audits)
    return state.audit if within else None


def findings_of(ledger: Ledger, audit: FrozenLabels) -> Findings:
    truth = ledger.tasks.truth.values[audit.tasks]
    wrong = ledger.values.wrong(audit.labels, truth)
    return Findings(truth >= 0, wrong, ledger.order.covered()[audit.tasks])


def unchecked(ledger: Ledger) -> BoolArray:
    """The tasks of the order that have no truth."""
    mask: BoolArray = ledger.order.covered() & (ledger.tasks.truth.values < 0)
    return mask


def answer_price(ledger: Ledger) -> float:
    """What the next answer is likely to cost, given whose answers there are."""
    if not ledger.votes.count:
        return ledger.settings.answer_price
    shares = ledger.votes.per_worker.values
    return float(ledger.spend.worker_prices() @ shares / max(shares.sum(), 1))


def target_report(ledger: Ledger) -> events.TargetReport | None:
    settings, outlook = ledger.settings, ledger.order.state.outlook
    if settings.target_accuracy is None:
        return None
    standing = standing_of(ledger)
    answers, checks = 0, 0 if standing.met else None
    if not standing.met and outlook is not None and outlook.checks is not None:
        answers = max(outlook.answers - ledger.votes.spent, 0)
        requested = len(ledger.verifications.requests)
        checks = max(outlook.checks - ledger.verifications.spent, requested, 1)
    cost = answers * answer_price(ledger) + (checks or 0) * settings.verification_price
    return events.TargetReport(
        accuracy=settings.target_accuracy,
        risk=settings.target_risk,
        certified=standing.certified,
        proved=standing.proved,
        answers_to_finish=None if checks is None else answers,
        checks_to_finish=checks,
        cost_to_finish=None if checks is None else cost,
    )


def _work_out(ledger: Ledger) -> Standing:
    order, settings = ledger.order, ledger.settings
    assert settings.target_accuracy is not None
    covered = order.covered()
    tasks, n_unchecked = int(np.count_nonzero(covered)), int(np.count_nonzero(unchecked(ledger)))
    most_wrong, evidence = n_unchecked, None
    if (audit := usable_audit(ledger)) is not None:
        proof = best_proof(audit.design, audit.draws, findings_of(ledger, audit))
        if proof.cleared:
            most_wrong -= proof.cleared
            evidence = events.AuditEvidence(
                number=order.state.audits,
                design=audit.design,
                stage=proof.stage + 1,
                accepted=proof.accepted,
                sampled_errors=proof.sampled_errors,
                unsampled_errors=proof.unsampled_errors,
                mended=proof.mended,
                vouched=proof.vouched,
            )
    allowed, last = errors_allowed(settings.target_accuracy, tasks), order.state.certificate
    certified = (
        last is not None
        and most_wrong <= allowed
        and (last.target, last.risk) == (settings.target_accuracy, settings.target_risk)
        and last.tasks == tasks
        and _has_certified_labels(ledger, covered)
    )
    return Standing(tasks, tasks - n_unchecked, allowed, most_wrong, evidence, certified)


def _has_certified_labels(ledger: Ledger, covered: BoolArray) -> bool:
    tasks = np.flatnonzero(covered)
    then = ledger.order.certified.values[tasks]
    return bool((then >= 0).all() and (then == ledger.order.fixed_labels(tasks)).all())

"""Divide the verification budget into targeted rounds and a random audit, and choose the tasks."""

import math
from typing import NamedTuple

from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.step import StepContext


class RoundSizes(NamedTuple):
    targeted: int  # The next targeted round.
    audit: int
    left: int  # All that is left of the budget.


def round_sizes(ledger: Ledger) -> RoundSizes:
    settings, done = ledger.settings, ledger.verifications
    for_audit = round(done.budget * settings.audit_share) if ledger.kind.delivers_labels else 0
    targeted = done.budget - for_audit
    left = ledger.verifications_left
    round_size = min(math.ceil(targeted / settings.verification_rounds), targeted - done.targeted)
    # A skipped audit is not drawn again: the tasks that can be verified may be the easy ones.
    audit_size = min(for_audit - done.audits_drawn, left)
    if audit_size < max(1, len(done.checkpoints[-1].tasks) / 2 if done.checkpoints else 0):
        audit_size = 0  # It would say less than the last one.
    return RoundSizes(min(max(round_size, 0), left), audit_size, left)


def most_worth_verifying(step: StepContext, count: int) -> list[int]:
    tasks = step.ledger.verifications.unverified()
    if not (count := min(count, len(tasks))):
        return []
    return step.strategies.select_verifications(step.view(), tasks, count, step.rng)


def drawn_at_random(step: StepContext, count: int) -> list[int]:
    tasks = step.ledger.verifications.unverified()
    drawn: list[int] = step.rng.choice(tasks, min(count, len(tasks)), replace=False).tolist()
    return drawn

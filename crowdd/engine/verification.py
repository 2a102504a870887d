"""Spend the verification budget: targeted rounds first, then the random audit."""

import math

import numpy as np

from crowdd import events
from crowdd.engine.ledger import Ledger
from crowdd.engine.records import Checkpoint
from crowdd.engine.stopping import judge
from crowdd.engine.turn import Turn
from crowdd.plugin import IntArray


def budgets_left(ledger: Ledger) -> tuple[int, int, int]:
    """The size of the next targeted round, of the audit, and all that is left."""
    settings, tally = ledger.settings, ledger.tally
    budget = settings.verifications_allowed(ledger.tasks.count)
    for_audit = round(budget * settings.audit_share) if settings.kind == "labeling" else 0
    targeted = budget - for_audit
    left = max(budget - tally.targeted - tally.audited, 0)
    round_size = min(math.ceil(targeted / settings.verification_rounds), targeted - tally.targeted)
    # A skipped audit is not drawn again: the tasks that can be verified may be the easy ones.
    audit_size = min(for_audit - tally.audits_drawn, left)
    if audit_size < max(1, len(tally.checkpoints[-1].tasks) / 2 if tally.checkpoints else 0):
        audit_size = 0  # it would say less than the last one
    return min(max(round_size, 0), left), audit_size, left


def unverified(ledger: Ledger) -> IntArray:
    tasks = ledger.tasks
    return np.flatnonzero(
        tasks.present.values & (tasks.truth.values < 0) & ~tasks.unverifiable.values
    )


def most_worth_verifying(turn: Turn, count: int) -> list[int]:
    tasks = unverified(turn.ledger)
    if not (count := min(count, len(tasks))):
        return []
    return turn.toolkit.select_verifications(turn.view(), tasks, count, turn.rng)


def drawn_at_random(turn: Turn, count: int) -> list[int]:
    tasks = unverified(turn.ledger)
    drawn: list[int] = turn.rng.choice(tasks, min(count, len(tasks)), replace=False).tolist()
    return drawn


def start_round(turn: Turn, settled: bool) -> None:
    """Request the next round. The audit comes last, so that it speaks of the final labels."""
    round_size, audit_size, _ = budgets_left(turn.ledger)
    tasks, audit = most_worth_verifying(turn, round_size), False
    if settled and not tasks and (tasks := drawn_at_random(turn, audit_size)):
        audit = True
        _freeze(turn, tasks)
    for task in tasks:
        _request(turn, turn.ledger.tasks.names[task], audit)


def renew_requests(turn: Turn) -> None:
    """Ask again for the same tasks: drawing others would bias an audit to the easy ones."""
    requests = turn.ledger.tally.requests
    for request in [each for each in requests.values() if each.expires <= turn.now]:
        _request(turn, request.task, request.audit)


def score_own_audits(turn: Turn) -> None:
    """Freeze the labels of the tasks that the user audited, which lets their truths in."""
    ledger = turn.ledger
    _freeze(turn, [ledger.tasks.index[name] for name in ledger.tally.unscored_audits])


def _request(turn: Turn, task: str, audit: bool) -> None:
    expires = turn.now + turn.ledger.settings.verification_lease_seconds
    turn.publish(events.VerificationRequest, task, audit, expires)


def _freeze(turn: Turn, drawn: list[int]) -> None:
    ledger, tasks = turn.ledger, np.sort(drawn)
    turn.record(
        Checkpoint(
            time=turn.now,
            answers=ledger.tally.votes,
            population=len(np.union1d(unverified(ledger), tasks)),
            verified=int((ledger.tasks.verified.values >= 0).sum()),
            model=turn.toolkit.model,
            tasks=[ledger.tasks.names[task] for task in tasks],
            labels=judge(turn, tasks).label.tolist(),
            packed_probabilities=turn.beliefs.belief.probabilities[tasks].astype("<f8").tobytes(),
        )
    )

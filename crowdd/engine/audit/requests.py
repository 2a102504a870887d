"""Ask an expert about a task, and ask again until there is a reply."""

import math

from crowdd import events
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.step import LoadHints, StepContext


def request(step: StepContext, task: str, audit: bool) -> None:
    expires = step.now + step.ledger.settings.verification_lease_seconds
    shown = step.ledger.task_data.shown_with(task)
    step.publish(events.VerificationRequest, task, audit, expires, *shown)


def renew_expired(step: StepContext, hints: LoadHints) -> None:
    """Ask again for the same tasks: drawing others would bias an audit to the easy ones."""
    if not _on_hold(step.ledger, hints):
        requests = step.ledger.verifications.requests.values()
        for expired in [each for each in requests if each.expires <= step.now]:
            request(step, expired.task, expired.audit)


def next_expiry(ledger: Ledger, hints: LoadHints) -> float:
    if _on_hold(ledger, hints):
        return math.inf
    return min((each.expires for each in ledger.verifications.requests.values()), default=math.inf)


def _on_hold(ledger: Ledger, hints: LoadHints) -> bool:
    return hints.behind or hints.unread or ledger.settings.paused

"""The certificate: as an output, and whole, with a row for each task."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct

from crowdd import events
from crowdd.engine.audit.standing import standing_of
from crowdd.engine.ledger.ledger import Ledger


class CertifiedLabel(Struct, frozen=True, gc=False):
    task: str
    label: str
    verified: bool


class AuditedLabel(Struct, frozen=True, gc=False):
    """A label as it was frozen, the first stage that drew it, and what the expert said."""

    task: str
    label: str
    stage: int | None
    truth: str | None


class FullCertificate(events.Certificate, frozen=True):
    """With the labels that are delivered, and the audit's in their frozen order."""

    labels: list[CertifiedLabel]
    audited: list[AuditedLabel]


def digest_of(labels: Iterable[tuple[str, str]]) -> str:
    """The SHA-256 of the sorted (task, label) pairs as compact JSON, in UTF-8."""
    text = json.dumps(sorted(labels), ensure_ascii=False, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def statement(ledger: Ledger, labels: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The fields of a certificate for these labels, after its id."""
    standing = standing_of(ledger)
    return {
        "target": ledger.settings.target_accuracy,
        "risk": ledger.settings.target_risk,
        "assumption": events.ASSUMPTION,
        "tasks": standing.tasks,
        "verified": standing.verified,
        "most_wrong": standing.most_wrong,
        "proved": standing.proved,
        "digest": digest_of(labels),
        "audit": standing.evidence,
        "tolerance": ledger.kind.tolerance,
    }


def full_certificate(ledger: Ledger) -> FullCertificate | None:
    """The last certificate with the evidence as it stands now, or None if it does not hold."""
    order, table = ledger.order, ledger.tasks
    if not order.active or not (standing := standing_of(ledger)).certified:
        return None
    assert order.state.certificate is not None
    tasks = np.flatnonzero(order.covered())
    labels = [
        CertifiedLabel(table.names[task], label, table.truth.cells[task] >= 0)
        for task, label in zip(
            tasks.tolist(), ledger.values.texts(order.fixed_labels(tasks)), strict=True
        )
    ]
    return FullCertificate(
        id=order.state.certificate.id,
        **statement(ledger, ((each.task, each.label) for each in labels)),
        labels=labels,
        audited=_audited(ledger) if standing.evidence else [],
    )


def _audited(ledger: Ledger) -> list[AuditedLabel]:
    audit, table, text = ledger.order.state.audit, ledger.tasks, ledger.values.text
    assert audit is not None
    drawn_in = np.zeros(audit.design.population, np.int64)
    for number, stage in reversed(list(enumerate(audit.design.stages, 1))):
        drawn_in[audit.draws[: stage.size]] = number
    columns = (audit.tasks, audit.labels, drawn_in, table.truth.values[audit.tasks])
    return [
        AuditedLabel(
            table.names[task], text(label), stage or None, text(truth) if truth >= 0 else None
        )
        for task, label, stage, truth in zip(*(each.tolist() for each in columns), strict=True)
    ]

"""A project's counts, as last published. They need no belief, so they are cheap."""

import numpy as np
from msgspec import Struct

from crowdd.engine.audit.report import AuditReport
from crowdd.engine.audit.standing import target_report
from crowdd.engine.dispatch.screening.bench import is_stalled
from crowdd.engine.ledger.decisions import BY_NO_WORKERS
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.tasks import OPEN, UNRESOLVED
from crowdd.engine.views.content import ContentSummary, summarise_content
from crowdd.events import TargetReport
from crowdd.plugin import IntArray


class _SummaryByName(Struct, frozen=True, kw_only=True):
    """Fields that are given by name, so that the others keep their positions."""

    at_chance: bool = False  # The answers agree no more than guesses would.
    # What has been paid for, at the prices in force at the time.
    cost: float = 0.0
    answer_cost: float = 0.0
    verification_cost: float = 0.0
    spend_limit: float | None = None
    # Control tasks are not among the tasks. Their answers are among the answers.
    control_tasks: int = 0
    control_answers: int = 0
    # Unfinished tasks whose needs no available worker meets, and what one of them needs.
    unmet_tasks: int = 0
    unmet_needs: list[str] = []
    # How many worker.erase events there were, and how many of them named a known worker.
    erasures: int = 0
    erased_workers: int = 0
    # How often a field was ignored for its value, under keys such as "task.add gold".
    ignored_fields: dict[str, int] = {}
    target: TargetReport | None = None
    content: ContentSummary | None = None  # It is None if no task came with text or features.
    benched: int = 0
    stalled: bool = False  # Work remains, but only benched workers are there to do it.


class Summary(_SummaryByName, frozen=True):
    """A project's counts. answers are the votes that count; spent, all that were paid for."""

    kind: str
    tasks: int
    open: int
    decided: int
    verified: int
    unresolved: int
    workers: int
    excluded: int
    answers: int
    spent: int
    answer_budget: int | None
    in_flight: int
    verifications: int
    verification_budget: int
    verifications_requested: int
    rejected: int
    paused: bool
    finished: str | None
    recommendation: dict[str, bool] | None
    probability: float | None
    audit: AuditReport | None


def summarise(ledger: Ledger, audit: AuditReport | None) -> Summary:
    settings, progress, last = ledger.settings, ledger.progress, ledger.progress.recommendation
    n_open, decided, verified, unresolved = ledger.tasks.by_status
    controls = ledger.controls.in_use
    unmet = _unmet(ledger)
    return Summary(
        kind=settings.kind,
        tasks=ledger.tasks.count,
        open=n_open,
        decided=decided,
        verified=verified,
        unresolved=unresolved,
        workers=ledger.workers.size,
        excluded=ledger.workers.n_excluded,
        answers=ledger.votes.count,
        spent=ledger.votes.spent,
        answer_budget=settings.answer_budget,
        in_flight=ledger.leases.count,
        verifications=ledger.verifications.spent,
        verification_budget=ledger.verifications.budget if settings.verification_budget else 0,
        verifications_requested=len(ledger.verifications.requests),
        rejected=progress.rejected,
        paused=settings.paused,
        finished=progress.finished,
        recommendation=last.configuration if last else None,
        probability=last.probability if last else None,
        audit=audit,
        at_chance=progress.at_chance,
        cost=ledger.spend.cost,
        answer_cost=ledger.spend.for_answers,
        verification_cost=ledger.spend.for_checks,
        spend_limit=settings.spend_limit,
        control_tasks=len(controls),
        control_answers=int(ledger.votes.per_task.values[controls].sum()) if len(controls) else 0,
        target=target_report(ledger),
        unmet_tasks=len(unmet),
        unmet_needs=sorted(ledger.skills.needs_of(unmet[0])) if len(unmet) else [],
        erasures=ledger.erasures.requested,
        erased_workers=ledger.workers.n_erased,
        ignored_fields=dict(ledger.ignored_fields.counts),
        content=summarise_content(ledger),
        benched=len(ledger.standings.benchings),
        stalled=is_stalled(ledger),
    )


def _unmet(ledger: Ledger) -> IntArray:
    if not ledger.skills.in_use:
        return np.empty(0, np.int64)
    tasks = ledger.skills.beyond(~ledger.standings.unavailable())
    status, reason = ledger.tasks.status.values[tasks], ledger.decisions.reason.values[tasks]
    unfinished = (status == OPEN) | ((status == UNRESOLVED) & (reason == BY_NO_WORKERS))
    unmet: IntArray = tasks[unfinished & ledger.tasks.present.values[tasks]]
    return unmet

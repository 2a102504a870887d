"""Fold what the engine published into the ledger, live and in recovery alike."""

from crowdd import events
from crowdd.engine.ledger import Ledger
from crowdd.engine.offers import Lease
from crowdd.engine.records import ChanceFinding, Checkpoint, Record
from crowdd.engine.roster import OPEN, REASONS, STATUSES


def remember(ledger: Ledger, record: Record, now: float) -> None:
    tally, tasks = ledger.tally, ledger.tasks
    tally.published += 1
    match record:
        case events.TaskDecided():
            _decide(ledger, record, now)
        case events.Query():
            task = tasks.index[record.task]
            worker = None if record.worker is None else ledger.workers.index[record.worker]
            ledger.offers.open(Lease(record.id, task, worker, record.expires))
            tasks.declared.cells[task] = True
            tally.finished = None
        case events.QueryCancel():
            lease = ledger.offers.leases[record.query]
            ledger.offers.close(lease)
            ledger.touched.add(lease.task)
        case events.NoWork(reason="none_eligible") if tally.unserved_since is None:
            tally.unserved_since = now
        case events.TaskReopened():
            tasks.set_status(tasks.index[record.task], OPEN)
            tally.finished = None
        case events.VerificationRequest():
            tally.audits_drawn += record.audit and record.task not in tally.requests
            tally.requests[record.task] = record
            tally.finished = None
        case events.Recommendation():
            tally.recommendation = record
        case events.ProjectFinished():
            tally.finished = record.reason
        case events.Rejected():
            tally.rejected += 1
        case ChanceFinding():
            tally.at_chance = record.at_chance
        case Checkpoint():
            tally.checkpoints.append(record)
            for name in record.tasks:
                if name in tally.unscored_audits:
                    ledger.set_truth(tasks.index[name], tally.unscored_audits.pop(name))


def _decide(ledger: Ledger, decision: events.TaskDecided, now: float) -> None:
    tasks = ledger.tasks
    task, label = tasks.index[decision.task], ledger.label_index[decision.label]
    tasks.set_status(task, STATUSES.index(decision.status))
    tasks.label.cells[task] = label
    tasks.reason.cells[task] = REASONS.index(decision.reason)
    tasks.confidence.cells[task] = decision.confidence
    tasks.threshold.cells[task] = ledger.thresholds[label]
    tasks.decided_at.cells[task] = now
    tasks.decided_on.cells[task] = decision.answers
    tasks.rule.cells[task] = len(ledger.tally.rules) - 1

"""What a project can tell about itself. Nothing here publishes an event."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from crowdd import events
from crowdd.engine import verification
from crowdd.engine.answers import RETRACTED, STANDING, TIMED
from crowdd.engine.audit import AuditReport
from crowdd.engine.evidence import change_of
from crowdd.engine.ledger import Ledger
from crowdd.engine.project import Project
from crowdd.engine.roster import OPEN, REASONS, STATUSES
from crowdd.engine.stopping import judge
from crowdd.engine.turn import Turn
from crowdd.engine.workers import WorkerReport, worker_reports
from crowdd.errors import InputError, quoted
from crowdd.plugin import BoolArray, Change, FloatArray, IntArray, Votes
from crowdd.settings import Stopping


@dataclass(frozen=True, eq=False)
class Results:
    """The best label for each task, as columns, in the order that the tasks arrived.

    calibrated says whether a random audit has checked the confidence. If not, it is the model's
    own. recommendation and its probability are for concept projects. at_chance says that the
    answers agree no more than guesses would.
    """

    labels: tuple[str, ...]
    tasks: list[str]
    label: list[str]
    confidence: FloatArray
    answers: IntArray
    status: list[events.Status]
    tie: BoolArray
    probabilities: FloatArray  # (tasks, labels)
    calibrated: bool
    recommendation: dict[str, bool] | None
    probability: float | None
    at_chance: bool = False


class _SummaryByName(Struct, frozen=True, kw_only=True):
    """Fields that are given by name, so that the others keep their positions."""

    at_chance: bool = False  # the answers agree no more than guesses would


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


class ExplainedAnswer(Struct, frozen=True):
    """weight: how far this vote alone moves the log odds of its label. state: if it counts."""

    worker: str
    label: str
    state: str
    worker_quality: float
    weight: float | None
    time: float | None


class Decision(Struct, frozen=True):
    """The last published decision, and the settings in force when it was made."""

    label: str
    confidence: float
    reason: events.StopReason
    answers: int
    time: float
    settings: Stopping


class Explanation(Struct, frozen=True):
    task: str
    label: str
    confidence: float
    status: events.Status
    tie: bool
    calibrated: bool
    probabilities: dict[str, float]
    answers: list[ExplainedAnswer]
    skipped_by: list[str]
    in_flight: int
    decision: Decision | None


def summarise(ledger: Ledger, audit: AuditReport | None) -> Summary:
    tally, settings, last = ledger.tally, ledger.settings, ledger.tally.recommendation
    n_open, decided, verified, unresolved = ledger.tasks.by_status
    return Summary(
        kind=settings.kind,
        tasks=ledger.tasks.count,
        open=n_open,
        decided=decided,
        verified=verified,
        unresolved=unresolved,
        workers=ledger.workers.size,
        excluded=ledger.workers.n_excluded,
        answers=tally.votes,
        spent=tally.spent,
        answer_budget=settings.answer_budget,
        in_flight=len(ledger.offers.leases),
        verifications=tally.targeted + tally.audited,
        verification_budget=settings.verifications_allowed(ledger.tasks.count),
        verifications_requested=len(tally.requests),
        rejected=tally.rejected,
        paused=settings.paused,
        finished=tally.finished,
        recommendation=last.configuration if last else None,
        probability=last.probability if last else None,
        audit=audit,
        at_chance=tally.at_chance,
    )


def fresh_look(project: Project) -> Turn:
    """The belief given every accepted event. The project decides as if no one had looked."""
    twin = project.twin_for_reading()
    turn = twin.look(refit=twin.beliefs.stale)
    if twin.ledger.tally.unscored_audits:
        verification.score_own_audits(turn)
        turn = twin.look(refit=True)
    return turn


def results_of(project: Project) -> Results:
    turn = fresh_look(project)
    table, labels = project.ledger.tasks, project.ledger.settings.label_names
    tasks = np.flatnonzero(table.present.values)
    verdicts, choice = judge(turn, tasks), turn.configuration
    names = [table.names[task] for task in tasks.tolist()]
    return Results(
        labels=labels,
        tasks=names,
        label=[labels[label] for label in verdicts.label.tolist()],
        confidence=verdicts.confidence,
        answers=table.votes.values[tasks],
        status=[STATUSES[status] for status in verdicts.status.tolist()],
        tie=verdicts.tie,
        probabilities=verdicts.probabilities,
        calibrated=turn.beliefs.calibration is not None,
        recommendation=dict(zip(names, (choice.values > 0).tolist(), strict=True))
        if choice
        else None,
        probability=choice.probability if choice else None,
        at_chance=turn.beliefs.at_chance,
    )


def workers_of(project: Project) -> list[WorkerReport]:
    turn = fresh_look(project)
    probabilities = turn.beliefs.calibrated(np.arange(project.ledger.tasks.size))
    return worker_reports(turn.ledger, turn.toolkit.problem, turn.beliefs.belief, probabilities)


def tasks_to_review(project: Project, count: int, audit: bool) -> list[str]:
    if count < 0:
        raise InputError(f"the number of tasks to review is {count}; it must be 0 or more")
    choose = verification.drawn_at_random if audit else verification.most_worth_verifying
    return [project.ledger.tasks.names[task] for task in choose(fresh_look(project), count)]


def explain(project: Project, name: str) -> Explanation:
    ledger = project.ledger
    table, labels = ledger.tasks, ledger.settings.label_names
    task = table.index.get(name)
    if task is None or not table.present.cells[task]:
        raise InputError(f"the project has no task {quoted(name)}")
    turn = fresh_look(project)
    verdicts = judge(turn, np.array([task]))
    decision = None
    if table.status.cells[task] != OPEN:
        decision = Decision(
            label=labels[table.label.cells[task]],
            confidence=table.confidence.cells[task],
            reason=REASONS[table.reason.cells[task]],
            answers=table.decided_on.cells[task],
            time=table.decided_at.cells[task],
            settings=ledger.tally.rules[table.rule.cells[task]],
        )
    unanswered = ledger.offers.unanswered.get(task, {})
    return Explanation(
        task=name,
        label=labels[verdicts.label[0]],
        confidence=float(verdicts.confidence[0]),
        status=STATUSES[verdicts.status[0]],
        tie=bool(verdicts.tie[0]),
        calibrated=turn.beliefs.calibration is not None,
        probabilities=dict(zip(labels, verdicts.probabilities[0].tolist(), strict=True)),
        answers=_explained_answers(turn, task),
        skipped_by=[ledger.workers.names[w] for w, skipped in unanswered.items() if skipped],
        in_flight=table.in_flight.cells[task],
        decision=decision,
    )


def _explained_answers(turn: Turn, task: int) -> list[ExplainedAnswer]:
    ledger, answers = turn.ledger, turn.ledger.answers
    weights = _weights(turn, change_of(ledger, np.array([task])))
    explained = []
    for row in sorted(answers.of_tasks([task]).tolist()):
        worker, flags = answers.worker.cells[row], answers.flags.cells[row]
        state = "counts" if flags & STANDING else "retracted" if flags & RETRACTED else "replaced"
        if state == "counts" and ledger.workers.excluded.cells[worker]:
            state = "excluded"
        explained.append(
            ExplainedAnswer(
                worker=ledger.workers.names[worker],
                label=ledger.settings.label_names[answers.label.cells[row]],
                state=state,
                worker_quality=float(turn.beliefs.belief.worker_quality[worker]),
                weight=weights.get(worker) if state == "counts" else None,
                time=answers.time.cells[row] if flags & TIMED else None,
            )
        )
    return explained


def _weights(turn: Turn, change: Change) -> dict[int, float]:
    """By worker: the log odds of a vote's label given that vote alone, less those given none."""
    votes, belief, concept = change.votes, turn.beliefs.belief, turn.toolkit.problem.concept

    def belief_given(chosen: slice) -> FloatArray:
        some = Votes(votes.task[chosen], votes.worker[chosen], votes.label[chosen])
        if concept is None:
            alone = Change(change.tasks, some, change.position[chosen])
            row: FloatArray = turn.toolkit.rescore(belief, turn.evidence, alone)[0]
            return row
        row = concept.feature_prior[change.tasks[0]]
        for worker, label in zip(some.worker, some.label, strict=True):
            types = (
                belief.arrays["types"][worker] if "types" in belief.arrays else concept.type_prior
            )
            row = row * (types @ concept.responses[:, :, label])
        posterior: FloatArray = row / max(float(row.sum()), 1e-300)
        return posterior

    unaided = _log_odds(belief_given(slice(0)))
    return {
        int(worker): float((_log_odds(belief_given(slice(place, place + 1))) - unaided)[label])
        for place, (worker, label) in enumerate(zip(votes.worker, votes.label, strict=True))
    }


def _log_odds(probabilities: FloatArray) -> Any:
    clipped = np.clip(probabilities, 1e-9, 1 - 1e-9)
    return np.log(clipped / (1 - clipped))

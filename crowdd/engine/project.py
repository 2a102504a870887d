"""The engine: events and a time go in, outputs come out. No Redis, clock, file or global state."""

from collections import deque
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self, cast

import numpy as np

from crowdd import events
from crowdd.engine import (
    answer_runs,
    audit,
    dispatch,
    intake,
    published,
    roster,
    stopping,
    verification,
)
from crowdd.engine.agenda import Agenda
from crowdd.engine.beliefs import Beliefs, Fit
from crowdd.engine.decoding import Refusal
from crowdd.engine.ledger import Ledger
from crowdd.engine.records import ChanceFinding, Configure, Input, Record, Step
from crowdd.engine.toolkit import Observer, Toolkit
from crowdd.engine.turn import Turn
from crowdd.errors import InputError, StoreError
from crowdd.plugin import Choice, IntArray
from crowdd.registry import Registry

# A recommendation is published again when its probability has moved this far.
PROBABILITY_STEP = 0.05


class Pace(NamedTuple):
    """What only the engine's driver can know."""

    patient: bool = True  # there is time for a refit that could wait
    quiet: bool = True  # no more input is on its way, so the project may verify and finish
    may_verify: bool = True  # there is time to choose a verification round
    behind: bool = False  # unread input may hold answers, so nothing expires or is offered
    unread: bool = False  # outputs pile up, so nothing expires to be offered again


class Project:
    """Use it in steps: begin, accept each input, think, and take what happened."""

    def __init__(self, ledger: Ledger, registry: Registry, id_prefix: str) -> None:
        self.ledger = ledger
        self.beliefs = Beliefs(ledger)
        self.agenda = Agenda()
        self.waiting: deque[events.WorkerReady] = deque()
        self.step = Step(0.0, [], [])
        self.observer = Observer()
        self._registry = registry
        self._id_prefix = id_prefix
        self._toolkit: Toolkit | None = None
        self._twin: Project | None = None

    def think(self, pace: Pace) -> None:
        """Do what the ledger now calls for. Raises PluginError or SettingsError if it cannot."""
        self.agenda.more = self.agenda.round_due = False
        turn = self._decide(
            refit=pace.patient and self.beliefs.outgrown(self.toolkit, pace.behind), pace=pace
        )
        if self.ledger.tally.unscored_audits:
            turn = self._score_own_audits(pace)
        if pace.patient and pace.quiet and self.beliefs.stale and self._out_of_work():
            turn = self._decide(refit=True, pace=pace)
        settled = pace.quiet and not self.beliefs.stale and self._out_of_work()
        self._verify(turn, settled, pace)
        while self.waiting:
            dispatch.serve(turn, self.waiting[0])
            self.waiting.popleft()
        self.agenda.more = not pace.behind and dispatch.offer(turn)
        if settled and not self.agenda.round_due:
            self._finish(turn)

    def begin(self, now: float) -> None:
        self.step = Step(now, [], [])

    def accept(self, event: Input) -> None:
        """Take in a fact or a request. Raises InputError, and changes nothing, to refuse it."""
        if not intake.accept(self.ledger, event, self.step.now):
            return
        self.step.inputs.append(event)
        if type(event) is events.WorkerReady:
            self.waiting.append(event)
        elif type(event) is Configure:
            self._toolkit = self._twin = None
            self.agenda.start_over()

    def accept_all(self, inputs: Sequence[Input | Refusal]) -> list[tuple[int, str]]:
        """Accept each in turn. Returns the place and the cause of those that are refused."""
        refused, place, next_run = [], 0, 0
        while place < len(inputs):
            if place >= next_run:
                start, place = place, answer_runs.accept_run(self.ledger, inputs, place)
                self.step.inputs.extend(cast("Sequence[Input]", inputs[start:place]))
                is_mixed = place - start < answer_runs.SHORTEST_RUN
                next_run = place + (answer_runs.SHORTEST_RUN if is_mixed else 1)
                continue
            try:
                if isinstance(event := inputs[place], Refusal):
                    raise InputError(event.reason)
                self.accept(event)
            except InputError as error:
                refused.append((place, str(error)))
            place += 1
        return refused

    def reject(self, entry: str, index: int | None, reason: str) -> str:
        """Publish a refusal, and return its id."""
        event_id = self._next_id()
        self.record(events.Rejected(event_id, entry, index, reason))
        return event_id

    def turn_away_waiting(self) -> None:
        """Reply to those who asked for work, when the strategies cannot."""
        while self.waiting:
            self.record(events.NoWork(self._next_id(), self.waiting.popleft().worker, "halted"))

    def record(self, record: Record) -> None:
        published.remember(self.ledger, record, self.step.now)
        self.step.records.append(record)

    def repeat(self, step: Step) -> None:
        """Fold in a step from the journal. No strategy is asked to decide again."""
        self.begin(step.now)
        if refused := self.accept_all(step.inputs):
            raise StoreError(f"an event in the journal can no longer be accepted: {refused[0][1]}")
        self.waiting.clear()
        for record in step.records:
            published.remember(self.ledger, record, step.now)
        self.ledger.touched.clear()
        self.agenda = Agenda()
        self.begin(step.now)

    @property
    def toolkit(self) -> Toolkit:
        """The strategies, made on first use: a ledger works without them."""
        if self._toolkit is None:
            self._toolkit = Toolkit(self.ledger.settings, self._registry, self.observer)
            self.beliefs.calibration = audit.calibration_of(self.ledger, self._toolkit.model)
        return self._toolkit

    def copy(self) -> "Project":
        return Project.restore(deepcopy(self.dump()), self._registry, self._id_prefix)

    def twin_for_reading(self) -> "Project":
        """The same facts with a belief and strategies of their own, which a reader may refit."""
        if self.ledger.tally.unscored_audits:
            return self.copy()  # scoring them changes the ledger
        if self._twin is None:
            self._twin = Project(self.ledger, self._registry, self._id_prefix)
        twin = self._twin
        if twin.beliefs.stale and not self.beliefs.stale:
            twin.beliefs.restore(self.beliefs.dump())
            twin.agenda.start_over()
        twin.beliefs.calibration = audit.calibration_of(self.ledger, twin.toolkit.model)
        twin.step = Step(self.step.now, [], [])
        return twin

    def adopt(self, fit: Fit) -> None:
        if fit.key == self.toolkit.belief_key and fit.stamp.version >= self.beliefs.fitted.version:
            self.beliefs.adopt(fit, self.toolkit)
            self.agenda.start_over()

    def look(self, refit: bool, touched: IntArray | None = None) -> Turn:
        """Bring the belief up to date, and return the means to act on it."""
        toolkit, beliefs, agenda = self.toolkit, self.beliefs, self.agenda
        if refit or beliefs.must_refit(toolkit):
            self.adopt(beliefs.fit(toolkit))
        turn = Turn(self.ledger, beliefs, toolkit, self.step.now, self._id_prefix, self.record)
        beliefs.catch_up(turn, touched if agenda.followed else None)
        agenda.followed = True
        if toolkit.problem.concept:
            if agenda.configuration is None or agenda.configured_at != beliefs.seen.version:
                features = np.arange(self.ledger.tasks.size)
                agenda.configuration = toolkit.recommend(turn.view(), features, turn.rng)
                agenda.configured_at = beliefs.seen.version
            turn.configuration = agenda.configuration
        return turn

    def next_deadline(self, pace: Pace) -> float:
        """The time at which the project has something to do even without input."""
        ledger = self.ledger
        times = [np.inf]
        if not self._holds_leases(pace) and (lease := ledger.offers.next_expiry()):
            times.append(lease.expires)
        if not self._holds_requests(pace):
            times += [request.expires for request in ledger.tally.requests.values()]
        since = ledger.tally.unserved_since
        if since is not None and not stopping.gave_up_waiting(ledger, self.step.now):
            times.append(since + stopping.NEWCOMER_WAIT_SECONDS)
        return min(times)

    def _round_may_start(self, settled: bool) -> bool:
        ledger, settings = self.ledger, self.ledger.settings
        if not settings.verification_budget or settings.paused or ledger.tally.requests:
            return False
        if self.agenda.nothing_to_verify_at == (ledger.tally.version, settled):
            return False
        in_time = settled or settings.verification_start == "now"
        return in_time and verification.budgets_left(ledger)[2] > 0

    def dump(self) -> dict[str, Any]:
        return {"ledger": self.ledger.dump(), "beliefs": self.beliefs.dump()}

    @classmethod
    def restore(cls, state: Mapping[str, Any], registry: Registry, id_prefix: str) -> Self:
        project = cls(Ledger.restore(state["ledger"]), registry, id_prefix)
        project.beliefs.restore(state["beliefs"])
        return project

    def _decide(self, refit: bool, pace: Pace) -> Turn:
        """Follow the ledger with the belief, and the belief with decisions."""
        ledger = self.ledger
        turn = self.look(refit, _sorted(ledger.touched))
        if self.beliefs.at_chance != ledger.tally.at_chance:
            self.record(ChanceFinding(self.beliefs.at_chance))
        if not self._holds_leases(pace):
            dispatch.expire_leases(turn)
        dispatch.cancel_unaffordable(turn, ledger.roster_changed)
        if turn.configuration is not None:
            self._announce(turn, turn.configuration, PROBABILITY_STEP)
        hurried = not pace.patient and not pace.behind
        tasks = self.agenda.tasks_to_judge(turn, _sorted(ledger.touched), hurried)
        stopping.close_and_reopen(turn, tasks)
        dispatch.cancel_unwanted(turn, tasks)
        ledger.touched.clear()
        ledger.roster_changed = False
        return turn

    def _score_own_audits(self, pace: Pace) -> Turn:
        verification.score_own_audits(self.look(refit=self.beliefs.stale))
        return self._decide(refit=True, pace=pace)

    def _verify(self, turn: Turn, settled: bool, pace: Pace) -> None:
        ledger = self.ledger
        if not self._holds_requests(pace):
            verification.renew_requests(turn)
        if pace.behind or not self._round_may_start(settled) or not self.beliefs.knows_all_truths:
            return
        reached_target = turn.configuration is not None and ledger.tasks.by_status[roster.DECIDED]
        if not reached_target and not pace.may_verify:
            self.agenda.round_due = True
            return
        if not reached_target:
            verification.start_round(turn, settled)
        if not ledger.tally.requests:
            self.agenda.nothing_to_verify_at = (ledger.tally.version, settled)

    def _announce(self, turn: Turn, choice: Choice, step: float) -> None:
        last = self.ledger.tally.recommendation
        values, probability = choice.values.astype(bool).tolist(), choice.probability or 0.0
        if (
            last is None
            or abs(last.probability - probability) >= step
            or list(last.configuration.values()) != values
        ):
            configuration = dict(zip(self.ledger.tasks.names, values, strict=True))
            turn.publish(events.Recommendation, configuration, probability)

    def _finish(self, turn: Turn) -> None:
        ledger, tally, tasks = self.ledger, self.ledger.tally, self.ledger.tasks
        settings = ledger.settings
        if tally.requests or settings.paused or not settings.announce_finish:
            return
        reason: events.FinishReason = "done"
        if tasks.by_status[roster.UNRESOLVED]:
            unresolved = tasks.present.values & (tasks.status.values == roster.UNRESOLVED)
            reasons = tasks.reason.values[unresolved]
            if ledger.budget_left <= 0 and (reasons != roster.BY_MAXIMUM).any():
                reason = "budget"
            elif (reasons == roster.BY_NO_WORKERS).any():
                reason = "no_workers"
        if reason == tally.finished:
            return
        if turn.configuration is not None:
            self._announce(turn, turn.configuration, 1e-9)
        turn.publish(events.ProjectFinished, reason, tally.spent, tally.targeted + tally.audited)

    def _out_of_work(self) -> bool:
        tasks = self.ledger.tasks
        return tasks.count > 0 and not tasks.by_status[roster.OPEN] and not self.agenda.busy

    def _holds_leases(self, pace: Pace) -> bool:
        """In pull mode each query was asked for, so those cannot pile up by themselves."""
        return pace.behind or (pace.unread and self.ledger.settings.dispatch != "pull")

    def _holds_requests(self, pace: Pace) -> bool:
        return pace.behind or pace.unread or self.ledger.settings.paused

    def _next_id(self) -> str:
        return f"{self._id_prefix}-{self.ledger.tally.published}"


def _sorted(tasks: set[int]) -> IntArray:
    ascending = np.fromiter(tasks, np.int64, len(tasks))
    ascending.sort()
    return ascending

"""A project's engine. It has no Redis, clock, file or global state."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

from crowdd import events
from crowdd.engine.audit import requests
from crowdd.engine.belief.beliefs import Beliefs, Fit
from crowdd.engine.belief.estimates import beliefs_for
from crowdd.engine.dispatch import dispatcher_for, withdrawal
from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.dispatch.screening.screening import Screening
from crowdd.engine.goals import goal_for
from crowdd.engine.goals.goal import Goal
from crowdd.engine.ingest import intake
from crowdd.engine.ingest.decoding import Refusal
from crowdd.engine.ledger.content_log import ContentLog
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.records import ChanceFinding, Input, Record, Step
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.pending import PendingWork
from crowdd.engine.step import LoadHints, StepContext, output_id
from crowdd.engine.strategy_runner import Observer, StrategyRunner
from crowdd.errors import InputError, StoreError
from crowdd.plugin import IntArray
from crowdd.registry import Registry


@dataclass
class WorkingState:
    """All that a step changes outside the ledger. It can be worked out again from the ledger."""

    beliefs: Beliefs
    pending: PendingWork
    dispatcher: Dispatcher
    screening: Screening
    goal: Goal


class Project:
    """Use it in steps: begin, accept the inputs, advance, and take what `step` then holds."""

    def __init__(self, ledger: Ledger, registry: Registry, id_prefix: str) -> None:
        self.ledger, self.registry, self.id_prefix = ledger, registry, id_prefix
        self.step = Step(0.0, [], [])
        self.waiting: deque[events.WorkerReady] = deque()
        self.observer = Observer()
        self._strategies: StrategyRunner | None = None
        self._follow_settings(beliefs_for(ledger), PendingWork())

    def advance(self, hints: LoadHints) -> None:
        """Do what the ledger now calls for. Raises PluginError or SettingsError if it cannot."""
        pending, screening, goal = self.pending, self.working.screening, self.goal
        pending.more_to_offer = pending.round_due = False
        self._publish_refused_content()
        for refit in self._belief_updates(hints):
            step = self.update_belief(refit)
            screening.screen(step, hints, self.waiting)
            pending.put_off = bool(screening.put_off)
            self._decide(step, hints)
        if screening.recall_needed(step):
            self._decide(step, hints)
        settled = hints.quiet and not self.beliefs.stale and self._out_of_work()
        self._request_verifications(step, hints, settled)
        screening.serve(step, self.waiting)
        pending.more_to_offer = not hints.behind and screening.offer(step)
        pending.follow_budget(self.ledger)
        if settled and not pending.round_due and not pending.busy:
            goal.finish(step)

    def begin(self, now: float) -> None:
        self.step = Step(now, [], [])

    def accept_all(self, inputs: Sequence[Input | Refusal]) -> list[tuple[int, str]]:
        """Take in facts and requests. Returns the place and the cause of each refusal."""
        settings, known = self.ledger.settings, len(self.step.inputs)
        erasures = self.ledger.erasures.requested
        refused = intake.accept_all(self.ledger, self.step, inputs)
        self.waiting += [e for e in self.step.inputs[known:] if type(e) is events.WorkerReady]
        if self.ledger.erasures.requested != erasures:
            names = self.ledger.workers.index
            self.waiting = deque(each for each in self.waiting if each.worker in names)
        if self.ledger.settings is not settings:
            self._follow_settings(self.beliefs, self.pending)
            self.start_over()
        return refused

    def accept(self, event: Input) -> None:
        """The same for one. Raises InputError, and changes nothing, to refuse it."""
        for _, reason in self.accept_all([event]):
            raise InputError(reason)

    def reject(self, entry: str, index: int | None, reason: str) -> str:
        """Publish a refusal, and return its id."""
        event_id = output_id(self.id_prefix, self.ledger)
        self.record(events.Rejected(event_id, entry, index, reason))
        return event_id

    def turn_away_waiting(self) -> None:
        """Reply to those who asked for work, when the strategies cannot."""
        while self.waiting:
            worker = self.waiting.popleft().worker
            self.record(events.NoWork(output_id(self.id_prefix, self.ledger), worker, "halted"))

    def record(self, record: Record) -> None:
        self.ledger.record(record, self.step.now)
        self.step.records.append(record)

    def record_all(self, records: Sequence[Record]) -> None:
        self.ledger.record_all(records, self.step.now)
        self.step.records.extend(records)

    def replay_step(self, step: Step) -> None:
        """Apply a step from the journal. No strategy is asked to decide again."""
        self.begin(step.now)
        if refused := self.accept_all(step.inputs):
            raise StoreError(f"an event in the journal can no longer be accepted: {refused[0][1]}")
        self.ledger.record_all(step.records, step.now)
        self.waiting.clear()
        self.ledger.changes.mark_as_judged()
        self.working.pending = PendingWork()
        self.begin(step.now)

    def update_belief(self, refit: bool) -> StepContext:
        """Bring the belief up to date, and return the means to act on it."""
        ledger, strategies = self.ledger, self.strategies
        beliefs, pending = self.beliefs, self.pending
        if refit or beliefs.must_refit(strategies):
            self.adopt(beliefs.fit(strategies))
        step = StepContext(
            ledger, beliefs, strategies, self.step.now, self.id_prefix, self.record, self.record_all
        )
        if beliefs.behind:
            beliefs.catch_up(strategies, step.evidence, self._touched(), lambda: step.rng)
        pending.belief_follows = True
        self.goal.follow_belief(step)
        return step

    def votes_to_rescore(self) -> int:
        """How many votes the backend must read for the belief to catch up."""
        return int(self.ledger.votes.per_task.values[self.beliefs.changed(self._touched())].sum())

    def adopt(self, fit: Fit) -> None:
        """Take a fit that may have been made elsewhere, unless it is out of date."""
        is_newer = fit.stamp.version >= self.beliefs.fitted.version
        if fit.key == self.strategies.belief_key and is_newer:
            self.beliefs.adopt(fit, self.strategies)
            self.start_over()

    def start_over(self) -> None:
        """Forget all that was concluded from the earlier belief or settings."""
        self.pending.start_over()
        self.goal.start_over()

    def score_own_audits(self) -> None:
        """Note the labels of the tasks that the user audited, which lets their truths in."""
        step = self.update_belief(refit=self.beliefs.stale)
        audited = [self.ledger.tasks.index[n] for n in self.ledger.verifications.unscored_audits]
        self.goal.record_checkpoint(step, audited)

    def next_deadline(self, hints: LoadHints) -> float:
        """The time at which the project has something to do even without input."""
        dispatcher = self.working.dispatcher
        return min(
            dispatcher.next_deadline(self.step.now, hints), requests.next_expiry(self.ledger, hints)
        )

    @property
    def beliefs(self) -> Beliefs:
        return self.working.beliefs

    @property
    def pending(self) -> PendingWork:
        return self.working.pending

    @property
    def goal(self) -> Goal:
        return self.working.goal

    @property
    def strategies(self) -> StrategyRunner:
        """They are made on first use, because a ledger works without them."""
        if self._strategies is None:
            self._strategies = StrategyRunner(self.ledger.settings, self.registry, self.observer)
            self.beliefs.calibrate(self._strategies)
        return self._strategies

    def dump(self) -> dict[str, Any]:
        return {"ledger": self.ledger.dump(), "beliefs": self.beliefs.dump()}

    @classmethod
    def restore(
        cls,
        state: Mapping[str, Any],
        registry: Registry,
        id_prefix: str,
        content: ContentLog | None = None,
    ) -> Self:
        project = cls(Ledger.restore(state["ledger"], content, registry), registry, id_prefix)
        project.beliefs.restore(state["beliefs"])
        return project

    def copy(self) -> Self:
        content = self.ledger.content.log.copy()
        return self.restore(deepcopy(self.dump()), self.registry, self.id_prefix, content)

    def _follow_settings(self, beliefs: Beliefs, pending: PendingWork) -> None:
        dispatcher = dispatcher_for(self.ledger)
        goal = goal_for(self.ledger, dispatcher)
        self.working = WorkingState(beliefs, pending, dispatcher, Screening(dispatcher), goal)
        self._strategies = None

    def _touched(self) -> IntArray | None:
        """The tasks that the belief may have missed a change of, or None if that could be any."""
        return self.ledger.changes.touched() if self.pending.belief_follows else None

    def _publish_refused_content(self) -> None:
        for refusal in list(self.ledger.content.unpublished):
            self.record(events.ContentRefused(output_id(self.id_prefix, self.ledger), *refusal))

    def _belief_updates(self, hints: LoadHints) -> Iterator[bool]:
        """Whether to refit, for each update that this step needs. Most steps need one."""
        yield hints.may_refit and self.beliefs.outgrown(self.strategies, hints.behind)
        if self.ledger.verifications.unscored_audits:
            self.score_own_audits()
            yield True
        # A project verifies and finishes only on a fresh fit.
        if hints.may_refit and hints.quiet and self.beliefs.stale and self._out_of_work():
            yield True

    def _decide(self, step: StepContext, hints: LoadHints) -> None:
        """Close and reopen tasks as the belief says, and withdraw the queries no longer wanted."""
        dispatcher, goal = self.working.dispatcher, self.goal
        if self.beliefs.at_chance != self.ledger.progress.at_chance:
            self.record(ChanceFinding(self.beliefs.at_chance))
        if not dispatcher.holds_leases(hints):
            withdrawal.cancel_expired(step)
        withdrawal.cancel_unaffordable(step)
        gave_up = dispatcher.gave_up_waiting(step.now)
        tasks = self.pending.tasks_to_judge(step, hints, goal.judges_all_together, gave_up)
        goal.decide(step, tasks)
        withdrawal.cancel_unwanted(step, tasks)
        self.ledger.changes.mark_as_judged()

    def _request_verifications(self, step: StepContext, hints: LoadHints, settled: bool) -> None:
        """Have the goal choose a round, once the last one is in and the belief knows it."""
        ledger, pending = self.ledger, self.pending
        requests.renew_expired(step, hints)
        occasion = (ledger.changes.version, ledger.tasks.count, settled)
        if (
            hints.behind
            or ledger.settings.paused
            or ledger.verifications.requests
            or pending.nothing_to_verify_at == occasion
            or not self.beliefs.knows_all_truths
            or not self.goal.wants_verifications(step, settled)
        ):
            return
        if not hints.may_verify:
            pending.round_due = True
            return
        self.goal.request_verifications(step, settled)
        if self.goal.plan_changed:
            self.start_over()
        elif not ledger.verifications.requests:
            pending.nothing_to_verify_at = occasion

    def _out_of_work(self) -> bool:
        tasks = self.ledger.tasks
        return tasks.count > 0 and not tasks.by_status[OPEN] and not self.pending.busy

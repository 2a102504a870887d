"""One project in a serving process: entries in, a step of the engine, one commit."""

import math
import time
from collections.abc import Callable

from crowdd.daemon import logs
from crowdd.daemon.blame import Blame, Remedy
from crowdd.daemon.commits import Committer
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.inbox import Inbox
from crowdd.daemon.jobs import Job, Outcome, RepeatableJob
from crowdd.daemon.states import TRANSITIONS, State, TrialSchedule, Trigger
from crowdd.daemon.timing import Costs
from crowdd.daemon.upkeep import Upkeep
from crowdd.engine import offload
from crowdd.engine.belief.beliefs import Fit
from crowdd.engine.step import LoadHints
from crowdd.errors import PluginError, SettingsError
from crowdd.store import catalog, journal
from crowdd.store.batches import Batch, feed
from crowdd.store.connection import Entry
from crowdd.store.log import ProjectLog

POLL_SECONDS = 0.05  # A background job, or work that had to wait, is looked at this often.
# Above so many votes and tasks, replies come first. A query that an earlier review or a fresher
# belief would have saved is then a tiny part of the project.
REPLY_FIRST_SIZE = 20_000
GATHER_SECONDS = 0.05
# While input flows, the pause after a background refit is so many times as long as the refit.
REFIT_PAUSE, LONGEST_REFIT_PAUSE_SECONDS = 4, 5.0


class ProjectRunner:
    """Drives one project through the states in states.py.

    Making one loads the project. After a StaleError it must be thrown away.
    """

    def __init__(
        self, context: ProcessContext, log: ProjectLog, blame: Blame | None = None
    ) -> None:
        self._context, self.log = context, log
        self._project = log.load(context.registry)
        self._project.observer = context.stopwatch
        self.inbox = Inbox(log.cursor)
        self._costs = Costs(self._project, unsafe=blame is not None)
        self._committer = Committer(self._project, log, context.health)
        self._upkeep = Upkeep(context, log, self._project)

        self.state = State.HALTED if log.halted else State.RUNNING
        self._halt_cause = log.halted
        self._trials = TrialSchedule(time.monotonic())
        self._step_job: Job | None = None  # There is one exactly while a step is awaited.
        self._fit_job: Job | None = None  # It is a refit or, on trial, the trial.
        self._refit: RepeatableJob | None = None  # It is the last, which may have ended.
        self._fit_waits = False  # If so, this turn leaves a finished fit for the next.
        self._refit_pause_ends = 0.0  # Until this monotonic time, flowing input holds refits back.
        self._awaited_snapshot: Job | None = None  # The next refit has waited for this one.

        self.due_at = 0.0  # At this monotonic time, advance has something to do.
        self._is_dormant = False  # Until input comes, only upkeep can be due.
        self._batch = Batch(log.cursor)  # It is the input of the current step.
        self._step_is_due = True
        self._last_hints = LoadHints()
        self._changed_at = time.monotonic()

        if blame and blame.remedy is Remedy.AWAIT_SETTINGS and blame.cause == log.halted:
            self._trials.suspend()
        if log.fell_back:
            logs.warning("newest snapshot is damaged; used the one before", project=log.name)

    def receive(self, entries: list[Entry], caught_up: bool) -> None:
        inbox = self.inbox
        if entries or caught_up != inbox.caught_up:
            inbox.add(entries, caught_up)
            self.due_at = min(self.due_at, inbox.gathers_until) if inbox.is_gathering else 0.0
            self._is_dormant = False

    def advance(self) -> None:
        """Do the next piece of work. After a Redis error it can be called again."""
        inbox = self.inbox
        # Taking over a large fit is slow, so a request may go first, every other time.
        may_be_asked = inbox.is_flowing and not inbox.wants_entries
        self._fit_waits = may_be_asked and not self._fit_waits
        inbox.is_gathering = False
        if self._is_dormant and self._stays_dormant():
            return
        self._committer.send()
        if self.state is State.AWAITING_STEP and not self._collect_step():
            return
        if not self._halting_on_failure(self._work):
            self._step_is_due = True
        if self.state is not State.AWAITING_STEP:
            is_busy = bool(self._fit_job) or inbox.is_flowing
            self._upkeep.run(self._is_quiet(), caught_up=not inbox.is_behind, busy=is_busy)
        work_at = self._next_due()
        self.due_at = min(work_at, self._upkeep.tidy_at)
        self._is_dormant = work_at == math.inf and self.state is State.RUNNING

    def close(self, save: bool) -> None:
        """End the project's jobs. With save, leave a snapshot if its last step is committed."""
        is_committed = self.state is not State.AWAITING_STEP and not self._committer.unsent
        for job in (self._step_job, self._fit_job, self._refit):
            if job:
                job.cancel()
        self._upkeep.close(save and is_committed)

    def _stays_dormant(self) -> bool:
        """Do the upkeep alone, and say whether it left nothing else to do."""
        upkeep, self._is_dormant = self._upkeep, False
        before = (self.log.redis_is_full, upkeep.outputs_pile_up)
        upkeep.run(self._last_hints.quiet, caught_up=not self.inbox.is_behind)
        if not upkeep.job and before == (self.log.redis_is_full, upkeep.outputs_pile_up):
            self.due_at, self._is_dormant = upkeep.tidy_at, True
        return self._is_dormant

    def _move(self, trigger: Trigger) -> None:
        """Nothing else changes the state."""
        self.state = TRANSITIONS[self.state][trigger]

    def _work(self) -> None:
        if not self._fit_waits:
            self._collect_fit()
        if self._wants_step():
            self._step()
        if self.state is State.AWAITING_STEP or self._fit_job or not self._wants_fit():
            return
        if self.state is State.HALTED:
            self._start_trial()
        else:
            self._start_refit()

    # A step takes in a batch, lets the engine act on it, and commits the result.

    def _step(self) -> None:
        project, inbox = self._project, self.inbox
        version = project.ledger.changes.version
        project.begin(time.time())
        decoded, inbox.decoded = inbox.decoded, None
        self._batch = feed(project, inbox.entries, self.log.cursor, decoded)
        if project.ledger.changes.version != version:
            self._changed_at = time.monotonic()
        if self._batch.configured:
            self._follow_new_settings()
        self._step_is_due, self._last_hints = False, self._hints()
        if self.state is State.RUNNING:
            self._halting_on_failure(self._run_engine)
        if self.state is not State.AWAITING_STEP:
            self._end_step()

    def _run_engine(self) -> None:
        project, costs, context, hints = self._project, self._costs, self._context, self._last_hints
        if costs.step_is_cheap(hints.behind):
            may_refit = bool(context.spare_time) and not self._fit_job and costs.fit_is_cheap()
            hints = hints._replace(
                may_refit=may_refit,
                may_verify=costs.round_is_cheap(),
                reply_first=costs.size > REPLY_FIRST_SIZE,
            )
            started = time.monotonic()
            project.advance(hints)
            # Where crowdd offers the work, each answer frees a slot that a worker waits for.
            if hints.reply_first and not project.working.dispatcher.offers_unasked:
                self.inbox.gathers_until = time.monotonic() + GATHER_SECONDS
            could_wait = hints.quiet and not self._batch.entries
            self._note_timings(time.monotonic() - started if could_wait else 0.0)
        else:
            hints = hints._replace(may_refit=False)
            self._step_job = context.start(
                "a step", lambda: offload.advance(project, hints), urgent=True
            )
            self._move(Trigger.STEP_OFFLOADED)

    def _collect_step(self) -> bool:
        """End the awaited step if its job is over, and say whether it is."""
        assert self._step_job
        if (outcome := self._step_job.poll() or self._give_up_on(self._step_job)) is None:
            return False
        self._step_job = None
        self._halting_on_failure(lambda: self._adopt_step(outcome))
        self._end_step()
        return True

    def _adopt_step(self, outcome: Outcome) -> None:
        if outcome.failure:
            raise PluginError(outcome.failure)
        offload.take_over(self._project, outcome.value)
        self._costs.note(outcome.timings)
        self._move(Trigger.STEP_RETURNED)

    def _give_up_on(self, job: Job) -> Outcome | None:
        """End a long step if new settings wait behind it, since they may be the repair it needs."""
        took = time.monotonic() - job.started
        if took > 10 * POLL_SECONDS:
            self.due_at = time.monotonic() + POLL_SECONDS
        if took < self._context.config.hang_seconds:
            return None
        self.due_at = time.monotonic() + 10 * POLL_SECONDS
        if catalog.settings_of(self.log.server, self.log.name) == self._project.ledger.settings:
            return None
        job.cancel()
        return Outcome(None, f"a step was ended after {took:.0f} s, for new settings", {})

    def _end_step(self) -> None:
        self._project.turn_away_waiting()
        if self._refit and self._refit.can_repeat:
            self._refit.tell(journal.encode_step(self._project.step))
        self._committer.commit_step(self._batch, self._halt_cause)
        # A project may stay idle for long, and must not hold on to its last batch.
        self._project.begin(self._project.step.now)

    def _follow_new_settings(self) -> None:
        """Forget all that was learnt about the old strategies."""
        self._cancel_fit()
        self._costs = Costs(self._project)
        self._trials = TrialSchedule(time.monotonic())
        self._upkeep.settings_may_differ = True
        self._move(Trigger.SETTINGS_CHANGED)

    # Refits and trials happen between steps, and both yield a fit.

    def _start_refit(self) -> None:
        project, context = self._project, self._context
        if not self._costs.fit_is_cheap():
            if self.inbox.is_flowing and time.monotonic() < self._refit_pause_ends:
                return
            # A refit beside a snapshot would keep replies waiting for a core. It waits for only
            # one, since erasures or failures can bring snapshots with no pause between them.
            snapshot = self._upkeep.job
            self._awaited_snapshot = self._awaited_snapshot or snapshot
            if context.has_room_for_job() and not (snapshot and snapshot is self._awaited_snapshot):
                self._fit_job = self._refit = self._refit_job()
                self._awaited_snapshot = None
        elif context.spare_time:
            self._adopt_fit(project.beliefs.fit(project.strategies))
            self._note_timings()

    def _refit_job(self) -> RepeatableJob:
        if self._refit and self._refit.can_repeat and not self._refit.is_over:
            self._refit.repeat()
            return self._refit
        project, strategies = self._project, self._project.strategies
        return self._context.start_repeatable(
            "a refit",
            lambda: project.beliefs.fit(strategies),
            lambda step: project.replay_step(journal.decode_step(step)),
        )

    def _start_trial(self) -> None:
        project, entries, cursor = self._project, self.inbox.entries, self.log.cursor
        self._fit_job = self._context.start(
            "a trial of the strategies",
            lambda: offload.rehearse(project, lambda: feed(project, entries, cursor)),
        )
        self._move(Trigger.TRIAL_STARTED)

    def _collect_fit(self) -> None:
        if not self._fit_job or (outcome := self._fit_job.poll()) is None:
            return
        now = time.monotonic()
        pause = min(REFIT_PAUSE * (now - self._fit_job.started), LONGEST_REFIT_PAUSE_SECONDS)
        self._fit_job, self._refit_pause_ends = None, now + pause
        if outcome.failure:
            raise PluginError(outcome.failure)
        self._adopt_fit(outcome.value)
        self._costs.note(outcome.timings)
        if self.state is State.ON_TRIAL:
            logs.info("project resumed", project=self.log.name)
            self._halt_cause = ""
            self._move(Trigger.TRIAL_PASSED)

    def _adopt_fit(self, fit: Fit) -> None:
        self._project.adopt(fit)
        self._context.health.refits += 1
        self._step_is_due = True

    def _cancel_fit(self) -> None:
        for job in filter(None, (self._fit_job, self._refit)):
            job.cancel()
        self._fit_job = self._refit = None

    def _note_timings(self, spare_seconds: float = 0.0) -> None:
        timings = self._context.stopwatch.take()
        self._costs.note(timings)
        self._context.spare_time.spend(max(timings.get("fit", 0.0), spare_seconds))

    # A strategy that fails halts its project, and no other.

    def _halting_on_failure(self, work: Callable[[], None]) -> bool:
        """Do work that calls strategies, and say whether it succeeded."""
        try:
            work()
        except (PluginError, SettingsError) as error:
            self._halt(str(error), error.__cause__)
        except KeyboardInterrupt as error:
            self._halt(str(self._context.stopwatch.interrupted()), error)
        else:
            return True
        return False

    def _halt(self, cause: str, origin: BaseException | None) -> None:
        if cause != self._halt_cause:
            logs.error("project halted", origin, project=self.log.name, cause=cause)
        self._context.stopwatch.take()  # The times of failed calls say nothing of their cost.
        self._cancel_fit()
        self._halt_cause = cause
        self._trials.postpone(time.monotonic())
        self._move(Trigger.STRATEGY_FAILED)

    # The rest decides what is due, and changes nothing.

    def _wants_step(self) -> bool:
        if self.state is not State.RUNNING:
            is_held = time.monotonic() < self._trials.holds_input_until
            return self._halt_cause != self.log.halted or (bool(self.inbox.entries) and not is_held)
        pending, hints = self._project.pending, self._hints()
        if self.inbox.entries or self._step_is_due or pending.busy or pending.round_due:
            return True
        return hints != self._last_hints or time.time() >= self._project.next_deadline(hints)

    def _wants_fit(self) -> bool:
        if self.state is not State.RUNNING:
            # A trial includes the waiting input, which may be what the strategy failed on.
            has_read = self.inbox.caught_up or bool(self.inbox.entries)
            return has_read and time.monotonic() >= self._trials.due_at
        beliefs = self._project.beliefs
        outgrown = beliefs.outgrown(self._project.strategies, self.inbox.is_behind)
        return beliefs.stale and (outgrown or self._is_quiet())

    def _hints(self) -> LoadHints:
        # A full Redis turns answers away, so it is no time to offer work or let a query expire.
        behind = self.inbox.is_behind or self.log.redis_is_full
        return LoadHints(quiet=self._is_quiet(), behind=behind, unread=self._upkeep.outputs_pile_up)

    def _is_quiet(self) -> bool:
        """Going quiet brings work that can wait, such as reviews, so it takes spare time."""
        has_time = self._last_hints.quiet or bool(self._context.spare_time)
        return has_time and not self.inbox.is_behind and time.monotonic() >= self._quiet_at()

    def _quiet_at(self) -> float:
        return self._changed_at + self._costs.quiet_seconds

    def _next_due(self) -> float:
        """When there is work other than trimming."""
        now = time.monotonic()
        if self.state is State.AWAITING_STEP or self._wants_step():
            return now
        if self._fit_job or self._upkeep.job or self.inbox.entries or self._wants_fit():
            return now + POLL_SECONDS
        if self.state is State.HALTED:
            return max(self._trials.due_at, now + POLL_SECONDS)
        deadline = now + self._project.next_deadline(self._last_hints) - time.time()
        quiet_at = self._quiet_at()
        if quiet_at <= now:
            quiet_at = math.inf if self._last_hints.quiet else now + POLL_SECONDS
        return min(deadline, quiet_at)

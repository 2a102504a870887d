"""One project in a serving process: entries in, a step of the engine, one commit."""

import math
import time
from collections import deque

from crowdd.daemon import logs
from crowdd.daemon.blame import Blame, Remedy
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.jobs import Job, Outcome
from crowdd.daemon.timing import Costs
from crowdd.daemon.upkeep import Upkeep
from crowdd.engine import apart
from crowdd.engine.audit import AuditReport, audit_report
from crowdd.engine.beliefs import Fit
from crowdd.engine.project import Pace
from crowdd.engine.results import summarise
from crowdd.errors import PluginError, SettingsError
from crowdd.store import catalog
from crowdd.store.batches import Batch, feed
from crowdd.store.connection import Entry
from crowdd.store.log import Commit, ProjectLog

POLL_SECONDS = 0.05  # how soon to look again at a background job, or at work that had to wait
LONGEST_RETRY_SECONDS = 30.0
# Input waits this long for a halted project's new settings to prove themselves, so that those
# who ask for work just after the repair are not turned away.
REPAIR_WAIT_SECONDS = 3.0


class ProjectRunner:
    """Making one loads the project. After a StaleError it must be thrown away."""

    def __init__(
        self, context: ProcessContext, log: ProjectLog, blame: Blame | None = None
    ) -> None:
        self._context, self.log = context, log
        self._project = log.load(context.registry)
        self._project.observer = context.stopwatch
        self._costs = Costs(self._project, unsafe=blame is not None)
        self._upkeep = Upkeep(context, log, self._project)
        self.entries: deque[Entry] = deque()
        self.read_cursor = log.cursor
        self.caught_up = False
        self.due_at = 0.0  # when advance has something to do, on the monotonic clock
        self.thinking: Job | None = None  # a whole step, for which the project waits
        self._fitting: Job | None = None  # a refit or, when halted, a rehearsal
        self._batch = Batch(log.cursor)
        self._unsent: Commit | None = None
        self._step_is_due = True
        self._last_pace = Pace()
        self._changed_at = time.monotonic()
        self._halted = log.halted
        self._halts = 0
        self._retry_at = 0.0
        self._repair_until = self._changed_at + REPAIR_WAIT_SECONDS
        self._audit: tuple[tuple[int, int], AuditReport | None] = ((-1, 0), None)
        if blame and blame.remedy is Remedy.AWAIT_SETTINGS and blame.cause == log.halted:
            self._retry_at, self._repair_until = math.inf, 0.0
        if log.fell_back:
            logs.warning("newest snapshot is damaged; used the one before", project=log.name)

    def receive(self, entries: list[Entry], caught_up: bool) -> None:
        if entries:
            self.entries.extend(entries)
            self.read_cursor = entries[-1][0]
        if entries or caught_up != self.caught_up:
            self.due_at = 0.0
        self.caught_up = caught_up

    def advance(self) -> None:
        """Do the next piece of work. After a Redis error it can be called again."""
        self._commit()
        if self.thinking and not self._collect_thought(self.thinking):
            return
        try:
            self._collect_fit()
            if self._wants_step():
                self._step()
            if not self.thinking:
                self._start_fit()
        except (PluginError, SettingsError) as error:
            self._halt(str(error), error.__cause__)
            self._step_is_due = True
        except KeyboardInterrupt as error:
            self._halt(str(self._context.stopwatch.interrupted()), error)
            self._step_is_due = True
        if not self.thinking:
            self._upkeep.run(self._is_quiet(), caught_up=not self._is_behind())
        self.due_at = self._next_due()

    def close(self, save: bool) -> None:
        is_committed = not self.thinking and not self._unsent
        for job in (self.thinking, self._fitting):
            if job:
                job.cancel()
        self._upkeep.close(save and is_committed)

    def _step(self) -> None:
        project = self._project
        version = project.ledger.tally.version
        project.begin(time.time())
        self._batch = feed(project, self.entries, self.log.cursor)
        if project.ledger.tally.version != version:
            self._changed_at = time.monotonic()
        if self._batch.configured:
            self._start_afresh()
        self._step_is_due, self._last_pace = False, self._pace()
        if not self._halted:
            try:
                self._think(self._last_pace)
            except (PluginError, SettingsError) as error:
                self._halt(str(error), error.__cause__)
            except KeyboardInterrupt as error:
                self._halt(str(self._context.stopwatch.interrupted()), error)
        if not self.thinking:
            self._end_step()

    def _think(self, pace: Pace) -> None:
        project, costs, context = self._project, self._costs, self._context
        if not costs.step_is_cheap():
            pace = pace._replace(patient=False)
            self.thinking = context.start("a step", lambda: apart.think(project, pace), urgent=True)
            return
        patient = bool(context.spare_time) and not self._fitting and costs.fit_is_cheap()
        project.think(pace._replace(patient=patient, may_verify=costs.round_is_cheap()))
        self._note_timings()

    def _collect_thought(self, job: Job) -> bool:
        if (outcome := job.poll() or self._give_up_on(job)) is None:
            return False
        self.thinking = None
        if outcome.failure:
            self._halt(outcome.failure)
        else:
            apart.take_over(self._project, outcome.value)
            self._costs.note(outcome.timings)
        self._end_step()
        return True

    def _give_up_on(self, job: Job) -> Outcome | None:
        """New settings wait behind a long step, and may be the very repair that it needs."""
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
        project, batch = self._project, self._batch
        project.turn_away_waiting()
        if batch.entries or project.step.records or self._halted != self.log.halted:
            self._unsent = Commit(
                step=project.step,
                cursor=batch.cursor,
                entries=batch.entries,
                summary=summarise(project.ledger, self._audit_report()),
                halted=self._halted,
                output_format=project.ledger.settings.output_format,
                rejects=batch.rejects,
            )
            self._commit()

    def _commit(self) -> None:
        if (commit := self._unsent) is None:
            return
        self.log.commit(commit)
        self._unsent = None
        health = self._context.health
        health.head = self.log.head.encode()
        health.commits += 1
        health.events += len(commit.step.inputs)
        health.outputs += len(commit.step.outputs)
        if commit.rejects:
            health.rejected += len(commit.rejects)
            count, first = len(commit.rejects), commit.rejects[0].reason
            logs.warning("rejected events", project=self.log.name, count=count, first=first)

    def _start_fit(self) -> None:
        project, context = self._project, self._context
        if self._fitting or not self._wants_fit():
            return
        if self._halted:
            self._fitting = context.start("a trial of the strategies", self._rehearse)
        elif not self._costs.fit_is_cheap():
            if context.has_room_for_job():
                toolkit = project.toolkit
                self._fitting = context.start("a refit", lambda: project.beliefs.fit(toolkit))
        elif context.spare_time:
            self._adopt(project.beliefs.fit(project.toolkit))
            self._note_timings()

    def _rehearse(self) -> Fit:
        project = self._project
        return apart.rehearse(project, lambda: feed(project, self.entries, self.log.cursor))

    def _collect_fit(self) -> None:
        if not self._fitting or (outcome := self._fitting.poll()) is None:
            return
        self._fitting, self._repair_until = None, 0.0
        if outcome.failure:
            raise PluginError(outcome.failure)
        self._adopt(outcome.value)
        self._costs.note(outcome.timings)
        if self._halted:
            logs.info("project resumed", project=self.log.name)
            self._halted = ""

    def _adopt(self, fit: Fit) -> None:
        self._project.adopt(fit)
        self._context.health.refits += 1
        self._step_is_due = True

    def _note_timings(self) -> None:
        timings = self._context.stopwatch.take()
        self._costs.note(timings)
        self._context.spare_time.spend(timings.get("fit", 0.0))

    def _halt(self, cause: str, origin: BaseException | None = None) -> None:
        if cause != self._halted:
            logs.error("project halted", origin, project=self.log.name, cause=cause)
        self._context.stopwatch.take()
        self._cancel_fit()
        self._halted, self._repair_until = cause, 0.0
        self._retry_at = time.monotonic() + min(2.0**self._halts, LONGEST_RETRY_SECONDS)
        self._halts = min(self._halts + 1, 10)

    def _start_afresh(self) -> None:
        self._cancel_fit()
        self._costs = Costs(self._project)
        self._upkeep.settings_may_differ = True
        self._halts, self._retry_at = 0, 0.0
        self._repair_until = time.monotonic() + REPAIR_WAIT_SECONDS

    def _cancel_fit(self) -> None:
        if self._fitting:
            self._fitting.cancel()
            self._fitting = None

    def _wants_step(self) -> bool:
        if self._halted:
            repairing = time.monotonic() < self._repair_until
            return self._halted != self.log.halted or (bool(self.entries) and not repairing)
        agenda, pace = self._project.agenda, self._pace()
        if self.entries or self._step_is_due or agenda.busy or agenda.round_due:
            return True
        return pace != self._last_pace or time.time() >= self._project.next_deadline(pace)

    def _wants_fit(self) -> bool:
        if self._halted:
            has_read = self.caught_up or bool(self.entries)
            return has_read and time.monotonic() >= self._retry_at
        beliefs = self._project.beliefs
        outgrown = beliefs.outgrown(self._project.toolkit, self._is_behind())
        return beliefs.stale and (outgrown or self._is_quiet())

    def _pace(self) -> Pace:
        # A full Redis turns answers away, so it is no time to offer work or let a query expire.
        behind = self._is_behind() or self.log.redis_is_full
        return Pace(quiet=self._is_quiet(), behind=behind, unread=self._upkeep.unread)

    def _is_behind(self) -> bool:
        return bool(self.entries) or not self.caught_up

    def _is_quiet(self) -> bool:
        return not self._is_behind() and time.monotonic() >= self._quiet_at()

    def _quiet_at(self) -> float:
        return self._changed_at + self._costs.quiet_seconds

    def _next_due(self) -> float:
        now = time.monotonic()
        if self.thinking or self._wants_step():
            return now
        if self._fitting or self._upkeep.job or self.entries or self._wants_fit():
            return now + POLL_SECONDS
        if self._halted:
            return min(self._upkeep.tidy_at, max(self._retry_at, now + POLL_SECONDS))
        deadline = now + self._project.next_deadline(self._last_pace) - time.time()
        quiet_at = self._quiet_at() if now < self._quiet_at() else math.inf
        return min(self._upkeep.tidy_at, deadline, quiet_at)

    def _audit_report(self) -> AuditReport | None:
        tally = self._project.ledger.tally
        if (state := (tally.truths_at, len(tally.checkpoints))) != self._audit[0]:
            self._audit = (state, audit_report(self._project.ledger))
        return self._audit[1]

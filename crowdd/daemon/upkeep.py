"""Snapshots and trimming for one project, which keep restarts quick and Redis small."""

import time

from crowdd import limits
from crowdd.daemon import logs
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.jobs import Job
from crowdd.daemon.purge import Purge
from crowdd.engine.project import Project
from crowdd.store import catalog, reconfigure
from crowdd.store.log import ProjectLog, Upload

# A snapshot is due when the journal since the last is this share of the project. Writing them
# all then costs a fixed multiple of writing the last.
SNAPSHOT_GROWTH = 0.25
SNAPSHOT_GROWTH_WHEN_BUSY = 0.5  # A backlog, a refit and replies come before a quicker restart.
SNAPSHOT_LEAST = 2_000
QUIET_GROWTH = 0.01
QUIET_LEAST = 200
_PURGE_POLL_SECONDS = 0.05
INLINE_ROWS = 50_000  # A larger project's snapshot is written by a forked process.


class Upkeep:
    def __init__(self, context: ProcessContext, log: ProjectLog, project: Project) -> None:
        self._context, self._log, self._project = context, log, project
        self.job: Job | None = None
        self._purge = Purge(log, project.ledger.erasures)
        self.tidy_at: float = 0.0
        self.outputs_pile_up = False  # If so, nothing should be offered again.
        self.settings_may_differ = True  # If so, the stored ones may not be in force.
        self._saved_fit = project.beliefs.fitted
        self._reported_losses: tuple[int, str] = (0, "")
        self._needs_snapshot = log.fell_back
        self._saved_commits = (-1, -1)  # The last two snapshots were made at these commits.

    def run(self, quiet: bool, caught_up: bool, busy: bool = False) -> None:
        """Call it only when the project's last step is committed."""
        self._purge.start()
        if self.job and (outcome := self.job.poll()):
            self.job = None
            if outcome.failure:
                logs.warning("snapshot failed", project=self._log.name, cause=outcome.failure)
            else:
                self._switch(outcome.value)
        if not self.job and self._snapshot_is_due(quiet, busy or not caught_up):
            self.snapshot(inline=self._size() <= INLINE_ROWS)
        if not self.job:
            self._purge.finish()
        if self._log.redis_is_full:  # Look again soon, however many projects there are.
            self.tidy_at = min(self.tidy_at, time.monotonic() + 1.0)
        if time.monotonic() >= self.tidy_at:
            self.outputs_pile_up = self._log.tidy() > limits.UNREAD_OUTPUTS
            pause = 1.0 if self._log.redis_is_full else self._context.tidy_seconds
            # The time is rounded so that many idle projects wake the process once.
            self.tidy_at = round(time.monotonic() + pause)
        if self._purge.is_due:
            self.tidy_at = min(self.tidy_at, time.monotonic() + _PURGE_POLL_SECONDS)
        if self._log.lost_input != self._reported_losses:
            self.settings_may_differ = True  # A change may be among the lost entries.
            self._reported_losses = self._log.lost_input
            for loss in catalog.describe_losses(*self._log.lost_input):
                logs.error(loss, project=self._log.name)
        if self.settings_may_differ and caught_up:
            if reconfigure.reconcile(self._log.server, self._log.name, self._project.ledger):
                logs.info("applying the stored settings", project=self._log.name)
            self.settings_may_differ = False

    def snapshot(self, inline: bool) -> None:
        self._purge.start()
        self._purge.note_upload()
        if inline:
            started = time.monotonic()
            self._switch(self._log.upload(self._project))
            self._context.spare_time.spend(time.monotonic() - started)
        else:
            self.job = self._context.start("a snapshot", self._upload_in_job, urgent=True)
        self._log.journalled, self._needs_snapshot = 0, False
        self._saved_commits = (self._saved_commits[1], self._log.commit_number)
        self._saved_fit = self._project.beliefs.fitted

    def close(self, save: bool) -> None:
        """With save, leave a snapshot so that whoever comes next starts quickly."""
        unsaved = (
            self.job or self._log.journalled or self._saved_fit != self._project.beliefs.fitted
        )
        if self.job:
            self.job.cancel()
        if save and unsaved:
            self.snapshot(inline=True)

    def _snapshot_is_due(self, quiet: bool, busy: bool) -> bool:
        size, journalled = self._size(), self._log.journalled
        if self._purge.wants_snapshot:
            return True
        # Only a snapshot frees the journal, so a full Redis must not wait for one.
        can_wait = busy and not self._log.redis_is_full
        growth = SNAPSHOT_GROWTH_WHEN_BUSY if can_wait else SNAPSHOT_GROWTH
        if self._needs_snapshot or journalled >= max(SNAPSHOT_LEAST, growth * size):
            return True
        if not quiet or not self._context.spare_time:
            return False
        # The journal reaches back to the older snapshot, so it takes two to free all of it.
        if self._log.redis_is_full and self._saved_commits[0] != self._log.commit_number:
            return True
        costly_fit_is_unsaved = (
            size > INLINE_ROWS and self._saved_fit != self._project.beliefs.fitted
        )
        return costly_fit_is_unsaved or journalled >= max(QUIET_LEAST, QUIET_GROWTH * size)

    def _size(self) -> int:
        ledger = self._project.ledger
        return ledger.answers.size + ledger.tasks.size + ledger.workers.size

    def _upload_in_job(self) -> Upload:
        with self._context.server.plain_errors():
            return self._log.upload(self._project)

    def _switch(self, upload: Upload) -> None:
        if self._log.switch_to(upload):
            self._purge.note_switch()
        self._context.health.snapshots += 1

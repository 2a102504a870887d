"""Turn a finished step into a commit, and keep it until Redis has taken it."""

from crowdd.daemon import logs
from crowdd.daemon.health import SharedHealth
from crowdd.engine.audit.report import AuditReport, audit_report
from crowdd.engine.project import Project
from crowdd.engine.views.summary import summarise
from crowdd.store.batches import Batch
from crowdd.store.log import Commit, ProjectLog


class Committer:
    def __init__(self, project: Project, log: ProjectLog, health: SharedHealth) -> None:
        self._project, self._log, self._health = project, log, health
        self.unsent: Commit | None = None
        self._audit: tuple[tuple[int, int], AuditReport | None] = ((-1, 0), None)

    def commit_step(self, batch: Batch, halt_cause: str) -> None:
        """Commit the project's current step, unless nothing happened in it."""
        project = self._project
        if batch.entries or project.step.records or halt_cause != self._log.halted:
            self.unsent = Commit(
                step=project.step,
                cursor=batch.cursor,
                entries=batch.entries,
                summary=summarise(project.ledger, self._audit_report()),
                halted=halt_cause,
                output_format=project.ledger.settings.output_format,
                rejects=batch.rejects,
            )
            self.send()

    def send(self) -> None:
        """Send the commit that waits, if any. After a Redis error it still waits."""
        if (commit := self.unsent) is None:
            return
        self._log.commit(commit)
        self.unsent = None
        health = self._health
        health.head = self._log.head.encode()
        health.commits += 1
        health.events += len(commit.step.inputs)
        health.outputs += len(commit.step.outputs)
        if commit.rejects:
            health.rejected += len(commit.rejects)
            count, first = len(commit.rejects), commit.rejects[0].reason
            logs.warning("rejected events", project=self._log.name, count=count, first=first)

    def _audit_report(self) -> AuditReport | None:
        """The report is costly, so it is made again only after a truth or a checkpoint."""
        ledger = self._project.ledger
        state = (ledger.changes.truths_at, len(ledger.verifications.checkpoints))
        if state != self._audit[0]:
            self._audit = (state, audit_report(self._project.ledger))
        return self._audit[1]

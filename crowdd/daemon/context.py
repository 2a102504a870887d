"""What the projects of one serving process share."""

import time
from collections.abc import Callable
from typing import Any

from crowdd.daemon.config import Config
from crowdd.daemon.health import SharedHealth
from crowdd.daemon.jobs import Job, RepeatableJob
from crowdd.daemon.timing import SpareTime, Stopwatch
from crowdd.registry import Registry
from crowdd.store.connection import Server

_JOBS_AT_ONCE = 2
_JOB_TURN_SECONDS = 10.0  # An older job may be hanging, and no longer keeps others waiting.
# A repeatable job's process waits this long to be needed again, which outlasts a pause in refits.
_STAY_SECONDS = 6.0


class ProcessContext:
    def __init__(
        self, config: Config, server: Server, registry: Registry, health: SharedHealth
    ) -> None:
        self.config, self.server, self.registry, self.health = config, server, registry, health
        self.stopwatch = Stopwatch(health, registry)
        self.spare_time = SpareTime()
        self.tidy_seconds = 1.0
        self._jobs: list[Job] = []
        self._repeatable: list[RepeatableJob] = []

    def start(self, what: str, work: Callable[[], Any], urgent: bool = False) -> Job:
        job = Job(what, work, self.stopwatch, self.config.job_seconds, urgent)
        if not urgent:
            self._jobs.append(job)
        return job

    def start_repeatable(
        self, what: str, work: Callable[[], Any], follow: Callable[[bytes], None]
    ) -> RepeatableJob:
        job = RepeatableJob(what, work, follow, self.stopwatch, self.config.job_seconds)
        self._repeatable.append(job)
        return job

    def has_room_for_job(self) -> bool:
        recently = time.monotonic() - _JOB_TURN_SECONDS
        self._jobs = [job for job in self._jobs if job.running]
        jobs = [*self._jobs, *self._repeatable]
        return sum(job.running and job.started > recently for job in jobs) < _JOBS_AT_ONCE

    def dismiss_idle_jobs(self) -> None:
        """A process that waits holds memory, so only the latest stays, and not for long."""
        if not self._repeatable:
            return
        self._repeatable = [job for job in self._repeatable if job.running or not job.is_over]
        latest = max([time.monotonic() - _STAY_SECONDS, *(job.done_at for job in self._repeatable)])
        for job in self._repeatable:
            if not job.running and (job.done_at < latest or not job.can_repeat):
                job.dismiss()

"""What the projects of one serving process share."""

import time
from collections.abc import Callable
from typing import Any

from crowdd.daemon.config import Config
from crowdd.daemon.health import SharedHealth
from crowdd.daemon.jobs import Job
from crowdd.daemon.timing import SpareTime, Stopwatch
from crowdd.registry import Registry
from crowdd.store.connection import Server

_JOBS_AT_ONCE = 2
_JOB_TURN_SECONDS = 10.0  # An older job may be hanging, and no longer keeps others waiting.


class ProcessContext:
    def __init__(
        self, config: Config, server: Server, registry: Registry, health: SharedHealth
    ) -> None:
        self.config, self.server, self.registry, self.health = config, server, registry, health
        self.stopwatch = Stopwatch(health, registry)
        self.spare_time = SpareTime()
        self.tidy_seconds = 1.0
        self._jobs: list[Job] = []

    def start(self, what: str, work: Callable[[], Any], urgent: bool = False) -> Job:
        job = Job(what, work, self.stopwatch, self.config.job_seconds, urgent)
        if not urgent:
            self._jobs.append(job)
        return job

    def has_room_for_job(self) -> bool:
        recently = time.monotonic() - _JOB_TURN_SECONDS
        self._jobs = [job for job in self._jobs if job.running and job.started > recently]
        return len(self._jobs) < _JOBS_AT_ONCE

"""The loop: poll Label Studio, tell crowdd, hear its verdicts, and steer Label Studio by them."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from crowdd import InputError, Settings, StoreError
from crowdd_label_studio import report
from crowdd_label_studio.api import Api, LabelStudioError, UnavailableError
from crowdd_label_studio.daemon import Daemon
from crowdd_label_studio.mirror import Mirror
from crowdd_label_studio.projects import QuestionProject, project_name, settings_for
from crowdd_label_studio.questions import read_questions, text_field
from crowdd_label_studio.state import State
from crowdd_label_studio.steering import Plan, Steering, make_plan
from crowdd_label_studio.terminal import notice, say
from crowdd_label_studio.verdicts import BUSY_TOLERANCE, QUIET_TOLERANCE

QUIET_SECONDS = 30.0
SETTLE_SECONDS = 1.0  # the daemon refits and requests verifications when its input pauses
REPORT_SECONDS = 10.0
LONGEST_PAUSE_SECONDS = 60.0
# When these change, the server rewrites tasks without moving their timestamps.
_REWRITES_TASKS = attrgetter("maximum_annotations", "skip_queue")


@dataclass(frozen=True)
class Options:
    settings: Mapping[str, Any]
    write: bool = False
    reviewers: Sequence[str] = ()
    questions: Sequence[str] = ()
    name: str | None = None
    with_models: bool | None = None  # None keeps the earlier choice.
    with_text: bool | None = None


class Connector:
    def __init__(self, api: Api, daemon: Daemon, options: Options) -> None:
        self._api, self._daemon, self._options = api, daemon, options
        self._project = api.project()
        self._reviewers = self._find_reviewers()
        self._state = State(self._project)
        self._mirror = Mirror(api)
        self._steering = Steering(api, self._mirror, self._state)
        self._projects: list[QuestionProject] = []
        self._plan = Plan()
        self._tolerance = math.inf  # that the plan was made with
        self._told_at = -math.inf
        self._said: list[str] = []
        self._emails: dict[str, str] = {}

    def close(self) -> None:
        self._state.close()

    def catch_up(self) -> None:
        """Bring both sides in step, and report. The second round takes what the first set off."""
        for pause in (SETTLE_SECONDS, 0):
            while self.step(QUIET_TOLERANCE):
                pass
            time.sleep(pause)
        self._report(with_hindsight=True)

    def run(self, interval: float) -> None:
        """Step for good, through outages of Label Studio and Redis once the first step is made."""
        self.step(BUSY_TOLERANCE)
        self._report(with_hindsight=True)
        failures, report_at = 0, time.monotonic() + REPORT_SECONDS
        while True:
            is_quiet = time.monotonic() >= self._told_at + QUIET_SECONDS
            try:
                is_behind = self.step(QUIET_TOLERANCE if is_quiet else BUSY_TOLERANCE)
            except (UnavailableError, StoreError) as error:
                pause = min(2.0**failures, LONGEST_PAUSE_SECONDS)
                if isinstance(error, UnavailableError):
                    pause = max(pause, error.retry_after)
                failures = min(failures + 1, 10)
                notice(f"{error}; trying again in {pause:g} s")
                self._start_over()
                time.sleep(pause)
                continue
            failures = 0
            if time.monotonic() >= report_at:
                self._report(with_hindsight=False)
                report_at = time.monotonic() + REPORT_SECONDS
            time.sleep(0 if is_behind else interval)

    def step(self, tolerance: float) -> bool:
        """One pass. Returns whether writes are left."""
        earlier, self._project = self._project, self._api.project()
        if self._project.created_at != earlier.created_at:
            raise InputError(f"{self._api.url} now has another project {earlier.id}; start again")
        is_new = not self._projects or self._project.label_config != earlier.label_config
        if is_new:
            self._projects = self._open_projects()
            if not self._api.reads_data and any(each.text_field for each in self._projects):
                self._api.reads_data = True
                self._mirror.mark_all_stale()
        if _REWRITES_TASKS(self._project) != _REWRITES_TASKS(earlier):
            self._mirror.mark_all_stale()
        changed, tasks = self._mirror.poll(), self._mirror.tasks
        for project in self._projects:
            ids = {*tasks, *map(int, project.told.items)} if is_new else changed
            if project.tell(tasks, ids, self._reviewers):
                self._told_at = time.monotonic()
        heard = [project.listen() for project in self._projects]
        if changed or any(heard) or tolerance != self._tolerance:
            self._plan = make_plan(tasks, [each.verdicts for each in self._projects], tolerance)
            self._tolerance = tolerance
        if not self._options.write:
            return False
        # New settings make the server change overlaps, so the plan waits for another poll.
        return self._steering.take_over(self._project) or self._steering.carry_out(self._plan)

    def _open_projects(self) -> list[QuestionProject]:
        project, options = self._project, self._options
        config = project.label_config or "<View/>"
        questions, others = read_questions(config, options.questions)
        prefix, known = options.name or f"label-studio-{project.id}", self._daemon.client.projects()
        names = {each: project_name(prefix, each) for each in questions}
        if not options.questions and set(names.values()).intersection(known):
            # A project that is under way takes on no costly new kind of question unasked.
            later = [q for q in questions if q.control != "Choices" and names[q] not in known]
            questions = [each for each in questions if each not in later]
            others += [f'"{each.name}" (not named with --question)' for each in later]
        # Those are made first, so that a crash halfway does not leave them out for good.
        questions.sort(key=lambda each: each.control == "Choices")
        values = [settings_for(each, questions, options.settings) for each in questions]
        for each in values:
            Settings.from_dict(each)  # all are checked before any project is made
        mode = "Steering" if options.write else "Watching (nothing is written without --write)"
        notice(f'{mode}: "{project.title}", project {project.id} at {self._api.url}.')
        opened = []
        for question, settings in zip(questions, values, strict=True):
            name = names[question]
            opened.append(
                QuestionProject(
                    name,
                    question,
                    settings,
                    self._daemon,
                    self._state,
                    with_models=options.with_models,
                    with_text=options.with_text,
                    text_field=text_field(config, question),
                )
            )
            notice(f'Question "{question.name}" is the crowdd project {name}.')
        is_ordered = any(each.settings.target_accuracy for each in opened)
        if is_ordered and not (options.write and self._reviewers):
            notice("A target needs an expert's checks: give --write and --reviewer EMAIL.")
        if others:
            notice(f"Left alone: {', '.join(others)}.")
        notice("Reading every task, which can take minutes in a large project.")
        return opened

    def _find_reviewers(self) -> set[str]:
        emails = self._options.reviewers
        users = {user.email.lower(): str(user.id) for user in self._api.users()} if emails else {}
        for email in emails:
            if email.lower() not in users:
                raise InputError(f"--reviewer: Label Studio has no user with the email {email!r}")
        return {users[email.lower()] for email in emails}

    def _email_of(self, worker: str) -> str:
        if worker not in self._emails:
            with suppress(LabelStudioError):  # A report is not worth stopping for.
                self._emails = {str(user.id): user.email for user in self._api.users()}
        return self._emails.setdefault(worker, "an unknown user")

    def _start_over(self) -> None:
        """Trust nothing in memory: either side may have lost or missed something."""
        self._state.rollback()
        self._steering = Steering(self._api, self._mirror, self._state)
        self._mirror.mark_all_stale()
        self._projects = []

    def _report(self, with_hindsight: bool) -> None:
        lines = []
        for project in self._projects:
            lines += [report.standing(project), *report.details(project, self._email_of)]
        if not self._options.write:
            lines += report.would_do(self._project, self._mirror.tasks, self._plan)
        if lines != self._said:
            self._said = lines
            for line in lines:
                say(line)
        if with_hindsight and not self._options.write:
            for line in report.hindsight(self._projects):
                say(line)

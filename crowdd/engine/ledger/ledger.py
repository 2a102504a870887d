"""The list of the ledger's parts. It hands each event to those that handle it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import Any, Self

import numpy as np

from crowdd import limits
from crowdd.engine.ledger.answers import Answers
from crowdd.engine.ledger.arrivals import Arrivals
from crowdd.engine.ledger.changes import Changes
from crowdd.engine.ledger.comparisons import (
    ComparisonLeases,
    ComparisonVerifications,
    ComparisonVotes,
)
from crowdd.engine.ledger.content import Content
from crowdd.engine.ledger.content_log import ContentLog
from crowdd.engine.ledger.controls import Controls
from crowdd.engine.ledger.decisions import Decisions
from crowdd.engine.ledger.eligibility import Eligibility
from crowdd.engine.ledger.erasures import Erasures
from crowdd.engine.ledger.event_ids import EventIds
from crowdd.engine.ledger.ignored_fields import IgnoredFields
from crowdd.engine.ledger.items import Items
from crowdd.engine.ledger.leases import Leases
from crowdd.engine.ledger.order import Order
from crowdd.engine.ledger.part import Part
from crowdd.engine.ledger.predictions import Predictions
from crowdd.engine.ledger.priorities import Priorities
from crowdd.engine.ledger.progress import Progress
from crowdd.engine.ledger.records import Configure, Input, Record, Relabeled, SettingsChanged
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.skills import Skills
from crowdd.engine.ledger.spend import Spend
from crowdd.engine.ledger.standings import Standings
from crowdd.engine.ledger.task_data import TaskData
from crowdd.engine.ledger.tasks import Tasks
from crowdd.engine.ledger.values import values_for
from crowdd.engine.ledger.verifications import Verifications
from crowdd.engine.ledger.votes import Votes
from crowdd.engine.ledger.workers import Workers
from crowdd.errors import InputError, SettingsError
from crowdd.kinds import Kind
from crowdd.registry import Registry
from crowdd.settings import Settings


class Ledger:
    """What came in, and what crowdd published. Live and in recovery, events change it alike."""

    def __init__(
        self,
        settings: Settings,
        stored: Mapping[str, Any] | None = None,
        registry: Registry | None = None,
    ) -> None:
        # The parts handle an event, and are restored, in this order.
        self.rules = rules = Rules(settings, registry)
        self.values = values = values_for(rules)
        in_pairs = rules.kind.compares_items
        self.changes = changes = Changes()
        self.progress = Progress()
        self.event_ids = EventIds()
        self.tasks = tasks = (Items if in_pairs else Tasks)(rules, changes, self.progress)
        self.workers = workers = Workers(rules, changes)
        self.answers = answers = Answers(tasks, workers, values.dtype)
        self.standings = standings = Standings(changes, workers, answers)
        self.priorities = Priorities(tasks)
        self.task_data = TaskData(tasks)
        self.skills = Skills(changes, tasks, workers)
        self.eligibility = Eligibility(changes, tasks, workers, answers, standings, self.skills)
        self.leases = (ComparisonLeases if in_pairs else Leases)(
            changes, tasks, workers, self.eligibility
        )
        self.votes = (ComparisonVotes if in_pairs else Votes)(
            rules,
            values,
            changes,
            tasks,
            workers,
            answers,
            self.event_ids,
            self.eligibility,
            self.leases,
        )
        self.order = Order(rules, tasks)
        self.decisions = Decisions(rules, values, tasks, answers, self.votes, standings, self.order)
        self.verifications = (ComparisonVerifications if in_pairs else Verifications)(
            rules, values, tasks
        )
        self.predictions = Predictions(rules, tasks)
        self.content = Content(tasks)
        self.ignored_fields = IgnoredFields()
        self.controls = Controls(rules, values, tasks, self.verifications, self.ignored_fields)
        self.spend = Spend(rules, workers, answers, self.leases, self.votes, self.verifications)
        self.arrivals = Arrivals(answers)
        self.erasures = Erasures(workers, answers, self.event_ids, self.votes)

        self.parts = [part for part in vars(self).values() if isinstance(part, Part)]
        self._checks, self._handlers = self._methods("checks"), self._methods("handles")
        self._run_handlers = self._methods("handles_runs")
        if stored is None:
            tasks.add_fixed_tasks()
        else:
            self._restore_parts(stored)

    @property
    def settings(self) -> Settings:
        return self.rules.settings

    @property
    def kind(self) -> Kind:
        return self.rules.kind

    @property
    def budget_left(self) -> float:
        """Answers that may still be bought, those in flight included."""
        budget = self.settings.answer_budget
        left = np.inf if budget is None else budget - self.votes.spent
        return min(left, self.spend.answers_affordable())

    @property
    def verifications_left(self) -> int:
        """Verifications that may still be bought, those already requested included."""
        return self.spend.checks_left()

    def check(self, event: Input) -> None:
        """Raise InputError if a part would refuse the event before any has handled it."""
        for check in self._checks.get(type(event), ()):
            check(event)

    def accept(self, event: Input, now: float) -> None:
        """Apply an input. Raises InputError, and changes nothing, to refuse it."""
        if isinstance(event, Configure):
            self._configure(event, now)
            return
        self.check(event)
        self._apply(event, now)

    def record(self, record: Record, now: float) -> None:
        """Apply something that the engine has published or noted."""
        self.progress.count_records(1)
        self._apply(record, now)
        for handle in self._run_handlers.get(type(record), ()):
            handle([record], now)

    def record_all(self, records: Iterable[Record], now: float) -> None:
        """The same for each in turn."""
        for kind, group in groupby(records, type):
            run = list(group)
            self.progress.count_records(len(run))
            for record in run if kind in self._handlers else ():
                self._apply(record, now)
            for handle in self._run_handlers.get(kind, ()):
                handle(run, now)

    def dump(self) -> dict[str, Any]:
        """Plain values and arrays, which share memory with the ledger. content.log is left out."""
        parts = {part.name: part.dump() for part in self.parts}
        return {"settings": self.settings.to_stored(), "parts": parts}

    @classmethod
    def restore(
        cls,
        state: Mapping[str, Any],
        content: ContentLog | None = None,
        registry: Registry | None = None,
    ) -> Self:
        ledger = cls(Settings.from_stored(state["settings"]), state["parts"], registry)
        ledger.content.attach(content or ContentLog())
        return ledger

    def _restore_parts(self, stored: Mapping[str, Any]) -> None:
        for part in self.parts:
            if part.name in stored:
                part.restore(stored[part.name])
            else:
                part.restore_default()

    def _configure(self, event: Configure, now: float) -> None:
        earlier = self.settings
        try:
            settings = Settings.from_stored(event.settings)
            settings.check_follows(earlier)
            if self.tasks.size * len(settings.label_names) > limits.CELLS:
                most = f"{limits.CELLS:,}"
                raise InputError(f"a project's tasks times its labels may be {most} at most")
            self.rules.use(settings)
        except SettingsError as error:
            raise InputError(str(error)) from None
        if settings.labels[: len(earlier.labels)] != earlier.labels:
            new_index = np.array([self.kind.label(name) for name in earlier.labels])
            self._apply(Relabeled(earlier.labels, new_index, len(settings.labels)), now)
        self._apply(SettingsChanged(earlier), now)

    def _apply(self, event: object, now: float) -> None:
        for handle in self._handlers.get(type(event), ()):
            handle(event, now)

    def _methods(self, role: str) -> dict[type, list[Callable[..., None]]]:
        methods = defaultdict(list)
        for part in self.parts:
            for kind, method in part.marked(role):
                methods[kind].append(method)
        return methods

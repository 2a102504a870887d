"""Run a project in your own process, with no Redis. It is the daemon's engine."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from crowdd.engine.audit.certificate import FullCertificate
from crowdd.engine.ingest import history
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.engine.ingest.content_columns import ContentColumns, load_content
from crowdd.engine.ingest.decoding import as_event, event_or_refusal, several
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.records import Configure
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.engine.views.answers import AnswerList, Payout
from crowdd.engine.views.content import StoredContent
from crowdd.engine.views.explanation import Explanation
from crowdd.engine.views.models import ModelReport
from crowdd.engine.views.reader import Reader
from crowdd.engine.views.results import Results
from crowdd.engine.views.summary import Summary
from crowdd.engine.views.workers import WorkerReport
from crowdd.events import Inbound, Outbound
from crowdd.registry import Registry, installed
from crowdd.relabeling import relabeled
from crowdd.settings import Settings


class LocalProject:
    """A project in memory. Raises SettingsError if its strategies cannot serve the settings."""

    def __init__(
        self, settings: Settings | Mapping[str, Any], registry: Registry | None = None
    ) -> None:
        self._registry = registry or installed()
        self.engine = Project(
            Ledger(Settings.of(settings), registry=self._registry), self._registry, "local"
        )
        self._reader = Reader(self.engine)
        self._sends = 0
        self._given_time: float | None = None
        self._undelivered: list[Outbound] = []
        _ = self.engine.strategies

    @property
    def settings(self) -> Settings:
        return self.engine.ledger.settings

    def send(
        self, events: Iterable[Inbound | Mapping[str, Any]] = (), now: float | None = None
    ) -> list[Outbound]:
        """Process events at a time (by default the clock's), and return all that follows.

        A bad event gives a Rejected, as it does in the daemon. With no events, this lets time
        pass, so that queries expire.
        """
        self._given_time = now
        self._begin()
        self._sends += 1
        for index, reason in self.engine.accept_all(
            [event_or_refusal(each) for each in several(events)]
        ):
            self.engine.reject(str(self._sends), index, reason)
        return self._advance()

    def configure(self, changes: Mapping[str, Any]) -> list[Outbound]:
        """Change settings, as Settings.changed does, and return all that follows.

        It happens now by the clock, unless the last send was given a time.
        """
        return self._use(self.settings.changed(changes))

    def relabel(self, renames: Mapping[str, str]) -> list[Outbound]:
        """Rename or merge labels, as Client.relabel does, and return all that follows."""
        return self._use(relabeled(self.settings, renames))

    def load(
        self,
        answers: AnswerColumns,
        facts: Iterable[Inbound] = (),
        content: ContentColumns | None = None,
    ) -> None:
        """Fill a new project with a history, any content, and then facts such as gold.

        Nothing is published. If it raises, the project is as it was.
        """
        history.require_new(self.engine.ledger)
        filled = self.engine.copy()
        history.load_history(filled.ledger, answers)
        if content is not None:
            load_content(filled.ledger, content)
        filled.beliefs.key = None
        filled.begin(self.engine.step.now)
        for fact in several(facts):
            filled.accept(as_event(fact))
        if filled.ledger.verifications.unscored_audits:
            filled.score_own_audits()
        self.engine = filled

    def results(self, *, copy: bool = True) -> Results:
        """The best label for each task, given every event so far.

        Without copy, the probabilities may be a read-only view that holds until the next event.
        """
        return self._read().results(copy)

    def workers(self) -> list[WorkerReport]:
        """How good each worker is, those with most answers first."""
        return self._read().workers()

    def models(self) -> list[ModelReport]:
        """How good each model is and how much it counts, the weightiest first."""
        return self._read().models()

    def explain(self, task: str) -> Explanation:
        """Why a task has its label."""
        return self._read().explain(task)

    def content(self, tasks: Iterable[str]) -> dict[str, StoredContent]:
        """The text and features of each task. A task that the project does not know is left out."""
        return self._read().content(tasks)

    def review(self, count: int, audit: bool = False) -> list[str]:
        """The unverified tasks most worth verifying or, for an audit, some drawn at random."""
        return self._read().review(count, audit)

    def answers(self) -> AnswerList:
        """Every answer, with its time, price and standing."""
        return self._read().answers()

    def payouts(
        self, since: float | None = None, until: float | None = None, *, by_arrival: bool = False
    ) -> list[Payout]:
        """What each worker is owed, as in Client.payouts."""
        return self._read().payouts(since, until, by_arrival)

    def summary(self) -> Summary:
        """Counts and spend as last published, and the audit's bound if there is one."""
        return self._read().summary()

    def certificate(self) -> FullCertificate | None:
        """The certificate for the labels that results gives, or None while there is none."""
        return self._read().certificate()

    def _use(self, settings: Settings) -> list[Outbound]:
        settings.check_follows(self.settings)
        StrategyRunner(settings, self._registry)
        self._begin()
        self.engine.accept(Configure(settings.to_stored()))
        return self._advance()

    def _read(self) -> Reader:
        if self._reader.project is not self.engine:
            self._reader = Reader(self.engine)
        return self._reader

    def _begin(self) -> None:
        self.engine.begin(time.time() if self._given_time is None else self._given_time)

    def _advance(self) -> list[Outbound]:
        """If a strategy fails, what was published before that comes with the next call."""
        try:
            self.engine.advance(LoadHints())
            while self.engine.pending.busy:
                self.engine.advance(LoadHints())
        finally:
            self._undelivered += self.engine.step.outputs
        outputs, self._undelivered = self._undelivered, []
        return outputs

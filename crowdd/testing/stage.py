"""A strategy in the real engine, called as the engine calls it, one step at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crowdd import events
from crowdd.engine.ledger import Ledger
from crowdd.engine.project import Project
from crowdd.engine.tables import read_only
from crowdd.engine.toolkit import Toolkit
from crowdd.engine.turn import Turn
from crowdd.engine.verification import unverified
from crowdd.errors import SettingsError
from crowdd.plugin import FloatArray, IntArray, Pick, Strategy
from crowdd.registry import Offer, Registry
from crowdd.settings import DEFAULT_STRATEGIES, Kind, Settings
from crowdd.store import snapshots
from crowdd.testing.findings import Verdict
from crowdd.testing.samples import VARIANTS, Crowd


@dataclass
class Case:
    """A strategy on one kind of project."""

    registry: Registry
    offer: Offer
    kind: Kind
    options: Mapping[str, Any]

    @cached_property
    def variants(self) -> dict[str, Settings]:
        """The sample settings that the strategy accepts."""
        accepted, refusal = {}, None
        for title, values in VARIANTS[self.kind].items():
            try:
                accepted[title] = self.accepted(values)
            except SettingsError as error:
                refusal = refusal or error
        if not accepted:
            raise Verdict("failed", f"every sample project is refused: {refusal}")
        return accepted

    @property
    def settings(self) -> Settings:
        return next(iter(self.variants.values()))

    def accepted(self, values: Mapping[str, Any]) -> Settings:
        """Raises SettingsError if the strategy refuses these settings."""
        settings = Settings.from_dict({**values, "strategies": self._strategies()})
        Toolkit(settings, self.registry)
        return settings

    def _strategies(self) -> dict[str, Any]:
        """The defaults for the other hooks, but for those that cannot work with this strategy."""
        chosen: dict[str, Any] = {}
        tested = self.offer.strategy
        if self.offer.hook == "inference":
            backend = tested
        else:
            backend = self._first("inference", lambda each: _serves(each, tested))
        for hook in DEFAULT_STRATEGIES[self.kind].keys() - {"inference", self.offer.hook}:
            chosen[hook] = self._first(hook, lambda each: _serves(backend, each)).name
        chosen["inference"] = backend.name
        return chosen | {self.offer.hook: {**self.options, "name": tested.name}}

    def _first(self, hook: str, suits: Callable[[type[Strategy]], bool]) -> type[Strategy]:
        """Where none suits, the default, so that the engine says what is lacking."""
        default = self.registry.find(hook, DEFAULT_STRATEGIES[self.kind][hook])
        others = [offer.strategy for offer in self.registry.offers.values() if offer.hook == hook]
        able = (each for each in [default, *others] if self.kind in each.kinds and suits(each))
        return next(able, default)


def _serves(backend: type[Strategy], strategy: type[Strategy]) -> bool:
    return set(strategy.needs) <= set(getattr(backend, "provides", ()))


class Stage:
    """A project that decides nothing by itself, so that a check controls every call."""

    def __init__(self, case: Case, settings: Settings | None = None) -> None:
        self.case = case
        self.settings = settings or case.settings
        self.crowd = Crowd(self.settings)
        self.project = Project(Ledger(self.settings), case.registry, "check")

    @property
    def strategy(self) -> Strategy:
        strategy: Strategy = self.project.toolkit.strategies[self.case.offer.hook]
        return strategy

    def play(self, facts: Iterable[events.Inbound], refit: bool = True) -> FloatArray:
        """Take in facts, and call the strategy in each way. Returns all its results in one row."""
        for fact in facts:
            self.project.accept(fact)
        turn = self.project.look(refit)
        results = [np.ravel(result) for result in _CALLS[self.case.offer.hook](turn)]
        return np.concatenate([np.empty(0), *results])

    def start(self) -> FloatArray:
        """The sample history and a fit, with a query in flight."""
        for fact in [*self.crowd.history(), events.WorkerAdd("w5")]:
            self.project.accept(fact)
        self.project.record(events.Query("check-query", "t0", "w5", 600.0))
        return self.play([])

    def grow(self) -> FloatArray:
        """After start, more tasks and workers than the fit has seen."""
        return self.play(self.crowd.growth(), refit=False)

    def restart(self) -> None:
        """Go on from a snapshot, with new strategy objects."""
        state = snapshots.decode(snapshots.encode(self.project.dump()))
        self.project = Project.restore(state, self.case.registry, "check")


def _portions(candidates: IntArray) -> Iterator[tuple[IntArray, int]]:
    """Candidates and counts. Those with gaps show up a position returned in place of an index."""
    for portion, count in ((candidates, 1), (candidates[1::2], 3), (candidates[-1:], 1)):
        if len(portion):
            yield portion, min(count, len(portion))
    if len(candidates) > 1:
        yield candidates, len(candidates)


def _believe(turn: Turn) -> Iterator[Any]:
    yield turn.beliefs.belief.probabilities
    yield turn.beliefs.belief.worker_quality


def _select_tasks(turn: Turn) -> Iterator[Any]:
    ledger, tasks = turn.ledger, unverified(turn.ledger)
    free = read_only(~ledger.workers.excluded.values & (ledger.workers.in_flight.values == 0))
    occasions = [(turn.view(), tasks)]
    for worker in np.flatnonzero(free)[-1:].tolist():
        occasions.append((turn.view(free_workers=free), tasks))
        occasions.append((turn.view(worker), tasks[ledger.offers.unseen_tasks(worker)[tasks]]))
    for view, allowed in occasions:
        for portion, count in _portions(allowed):
            for pick in turn.toolkit.select_tasks(view, portion, count, turn.rng):
                if pick.worker not in [None, *view.eligible_workers(pick.task).tolist()]:
                    advice = f"it advises worker {pick.worker!r} for task {pick.task}"
                    raise Verdict("failed", f"{advice}, who is not among its eligible_workers")
                yield pick.task, -1 if pick.worker is None else pick.worker


def _select_workers(turn: Turn) -> Iterator[Any]:
    view = turn.view()
    for task in unverified(turn.ledger)[:4].tolist():
        for workers, _ in _portions(view.eligible_workers(task)):
            # Advice may name a worker who has since become busy.
            not_offered = np.setdiff1d(np.arange(view.evidence.n_workers), workers)
            for advice in (None, int(workers[0]), *not_offered[:1].tolist()):
                yield turn.toolkit.select_worker(view, Pick(task, advice), workers, turn.rng)


def _recommend(turn: Turn) -> Iterator[Any]:
    tasks = np.arange(turn.ledger.tasks.size)
    for portion in [tasks] if turn.toolkit.problem.concept else [tasks, tasks[1::2], tasks[:0]]:
        choice = turn.toolkit.recommend(turn.view(), portion, turn.rng)
        yield choice.values
        yield choice.probability or 0.0


def _select_verifications(turn: Turn) -> Iterator[Any]:
    for tasks, count in _portions(unverified(turn.ledger)):
        yield turn.toolkit.select_verifications(turn.view(), tasks, count, turn.rng)


_CALLS = {
    "inference": _believe,
    "feature_selector": _select_tasks,
    "expert_selector": _select_workers,
    "recommender": _recommend,
    "verification_selector": _select_verifications,
}

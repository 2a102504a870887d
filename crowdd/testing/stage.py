"""A strategy in the real engine, called as the engine calls it, one step at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from crowdd import events
from crowdd.arrays import read_only
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.project import Project
from crowdd.engine.step import StepContext
from crowdd.engine.strategy_runner import StrategyRunner, serves
from crowdd.errors import SettingsError
from crowdd.plugin import Admission, FloatArray, IntArray, Pick, Standing, Strategy
from crowdd.registry import Offer, Registry
from crowdd.settings import Settings, default_strategies
from crowdd.store import snapshots
from crowdd.testing.findings import Verdict
from crowdd.testing.samples import Crowd, variants_of


@dataclass
class Case:
    """A strategy on one kind of project."""

    registry: Registry
    offer: Offer
    kind: str
    options: Mapping[str, Any]

    @cached_property
    def variants(self) -> dict[str, Settings]:
        """The sample settings that the strategy accepts."""
        accepted, refusal = {}, None
        for title, values in variants_of(self.kind, self.registry).items():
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
        settings = Settings.from_dict(
            {**values, "strategies": self._strategies(Settings.from_dict(values))}
        )
        StrategyRunner(settings, self.registry)
        return settings

    def _strategies(self, settings: Settings) -> dict[str, Any]:
        """The defaults for the other hooks, but for those that cannot work with this strategy."""
        chosen: dict[str, Any] = {}
        tested = self.offer.strategy
        if self.offer.hook == "inference":
            backend = tested
        else:
            backend = self._first(settings, "inference", lambda each: _serves(each, tested))
        for hook in default_strategies(settings.kind).keys() - {"inference", self.offer.hook}:
            chosen[hook] = self._first(settings, hook, lambda each: _serves(backend, each)).name
        chosen["inference"] = backend.name
        return chosen | {self.offer.hook: {**self.options, "name": tested.name}}

    def _first(
        self, settings: Settings, hook: str, suits: Callable[[type[Strategy]], bool]
    ) -> type[Strategy]:
        """Where none suits, the default, so that the engine says what is lacking."""
        default = self.registry.find(hook, default_strategies(settings.kind)[hook])
        others = [offer.strategy for offer in self.registry.offers.values() if offer.hook == hook]
        able = (each for each in [default, *others] if serves(each, settings) and suits(each))
        return next(able, default)


def _serves(backend: type[Strategy], strategy: type[Strategy]) -> bool:
    return set(strategy.needs) <= set(getattr(backend, "provides", ()))


class Stage:
    """A project that decides nothing by itself, so that a check controls every call."""

    def __init__(self, case: Case, settings: Settings | None = None) -> None:
        self.case = case
        self.settings = settings or case.settings
        self.crowd = Crowd(self.settings, case.registry)
        self.project = Project(
            Ledger(self.settings, registry=case.registry), case.registry, "check"
        )

    @property
    def strategy(self) -> Strategy:
        strategy: Strategy = self.project.strategies.by_hook[self.case.offer.hook]
        return strategy

    def play(self, facts: Iterable[events.Inbound], refit: bool = True) -> FloatArray:
        """Take in facts, and call the strategy in each way. Returns all its results in one row."""
        for fact in facts:
            self.project.accept(fact)
        step = self.project.update_belief(refit)
        results = [np.ravel(result) for result in _CALLS[self.case.offer.hook](step)]
        return np.concatenate([np.empty(0), *results])

    def start(self) -> FloatArray:
        """The sample history and a fit, with a query in flight."""
        for fact in [*self.crowd.history(), events.WorkerAdd("w5")]:
            self.project.accept(fact)
        self.project.record(events.Query("check-query", self.crowd.asked("t0"), "w5", 600.0))
        return self.play([])

    def grow(self) -> FloatArray:
        """After start, more tasks and workers than the fit has seen."""
        return self.play(self.crowd.growth(), refit=False)

    def restart(self) -> None:
        """Go on from a snapshot, with new strategy objects."""
        state = snapshots.decode_project(snapshots.encode(self.project.dump()))
        content = self.project.ledger.content.log
        self.project = Project.restore(state, self.case.registry, "check", content)


def _portions(candidates: IntArray) -> Iterator[tuple[IntArray, int]]:
    """Candidates and counts. Those with gaps show up a position returned in place of an index."""
    for portion, count in ((candidates, 1), (candidates[1::2], 3), (candidates[-1:], 1)):
        if len(portion):
            yield portion, min(count, len(portion))
    if len(candidates) > 1:
        yield candidates, len(candidates)


def _believe(step: StepContext) -> Iterator[Any]:
    yield step.beliefs.belief.probabilities
    yield step.beliefs.belief.worker_quality


def _select_tasks(step: StepContext) -> Iterator[Any]:
    ledger = step.ledger
    tasks = np.flatnonzero(ledger.tasks.present.values & (ledger.tasks.truth.values < 0))
    free = read_only(~ledger.workers.excluded.values & (ledger.leases.per_worker.values == 0))
    occasions = [(step.view(), tasks)]
    for worker in np.flatnonzero(free)[-1:].tolist():
        occasions.append((step.view(free_workers=free), tasks))
        occasions.append((step.view(worker), tasks[ledger.eligibility.unseen_tasks(worker)[tasks]]))
    for view, allowed in occasions:
        for portion, count in _portions(allowed):
            for pick in step.strategies.select_tasks(view, portion, count, step.rng):
                if pick.worker not in [None, *view.eligible_workers(pick.task).tolist()]:
                    advice = f"it advises worker {pick.worker!r} for task {pick.task}"
                    raise Verdict("failed", f"{advice}, who is not among its eligible_workers")
                yield pick.task, -1 if pick.worker is None else pick.worker


def _select_workers(step: StepContext) -> Iterator[Any]:
    view = step.view()
    for task in step.ledger.verifications.unverified()[:4].tolist():
        for workers, _ in _portions(view.eligible_workers(task)):
            # Advice may name a worker who has since become busy.
            not_offered = np.setdiff1d(np.arange(view.evidence.n_workers), workers)
            for advice in (None, int(workers[0]), *not_offered[:1].tolist()):
                yield step.strategies.select_worker(view, Pick(task, advice), workers, step.rng)
    for worker in range(view.evidence.n_workers):
        for standing in _standings(worker):
            for seen_as in (view, step.view(worker)):
                yield get_args(Admission).index(step.strategies.screen(seen_as, standing))


def _standings(worker: int) -> Iterator[Standing]:
    """A newcomer, a good worker who costs nothing, one too dear, and a guesser on the bench."""
    newcomer = Standing(worker, False, 0, 0.45, 0.25, 1.0, 0.0, None)
    yield newcomer
    yield replace(newcomer, compared=90, skill=0.9, doubt=0.0, price=0.0, value=1e12)
    yield replace(newcomer, compared=20, doubt=0.01, price=50.0, overpriced=1.0, value=0.0)
    yield replace(newcomer, benched=True, compared=30, skill=0.0, doubt=1.0)


def _recommend(step: StepContext) -> Iterator[Any]:
    tasks = np.arange(step.ledger.tasks.size)
    for portion in [tasks] if step.strategies.problem.concept else [tasks, tasks[1::2], tasks[:0]]:
        choice = step.strategies.recommend(step.view(), portion, step.rng)
        yield choice.values
        yield choice.probability or 0.0


def _select_verifications(step: StepContext) -> Iterator[Any]:
    for tasks, count in _portions(step.ledger.verifications.unverified()):
        yield step.strategies.select_verifications(step.view(), tasks, count, step.rng)


_CALLS = {
    "inference": _believe,
    "feature_selector": _select_tasks,
    "expert_selector": _select_workers,
    "recommender": _recommend,
    "verification_selector": _select_verifications,
}

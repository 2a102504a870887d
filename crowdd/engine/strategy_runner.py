"""A project's five strategies. Every call to one passes through here, and is checked."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from crowdd import plugin
from crowdd.arrays import read_only
from crowdd.conversion import convert
from crowdd.engine import strategy_checks as checks
from crowdd.errors import PluginError, SettingsError, quoted
from crowdd.extras import install_command
from crowdd.kinds import kind_of
from crowdd.plugin import Belief, Change, Choice, Evidence, FloatArray, IntArray, Pick, View, Votes
from crowdd.registry import HOOKS, Registry
from crowdd.settings import Settings

T = TypeVar("T")
Rng = np.random.Generator
Work = Literal["prepare", "fit", "verify", "select", "step"]


class Observer:
    """Told of each call to a strategy, so that a daemon can time it and notice a hang."""

    def entered(self, strategy: str, work: Work) -> None:
        pass

    def left(self) -> None:
        pass


class StrategyRunner:
    """Making one raises SettingsError if the strategies cannot serve the settings."""

    def __init__(
        self, settings: Settings, registry: Registry, observer: Observer | None = None
    ) -> None:
        self._observer = observer or Observer()
        self._titles: dict[str, str] = {}
        self._kind = kind_of(settings, registry)
        self.problem = self._kind.problem
        self._n_labels = len(settings.label_names)
        self.by_hook: dict[str, Any] = {
            hook: self._make(hook, settings, registry) for hook in HOOKS
        }
        self.backend: plugin.InferenceBackend = self.by_hook["inference"]
        self.incremental = isinstance(self.backend, plugin.IncrementalBackend)
        if settings.has_values and not isinstance(self.backend, plugin.ValueBackend):
            raise SettingsError(f"{self._titles['inference']} is not a ValueBackend")
        self._check_needs(registry)
        _check_embedding_extra(settings)
        # A belief is good for as long as these stay the same.
        self.model = msgspec.json.encode([self.backend.name, self.backend.options]).decode()
        self.belief_key = msgspec.json.encode(
            [
                self.model,
                registry.offers["inference", self.backend.name].origin.version,
                self.problem.labels,
                [feature.prior for feature in settings.features.values()],
                settings.all_expert_types,
                settings.dont_care,
                # It is left out when it is off, so that the beliefs of older projects stay good.
                *([["content", settings.embedding_model]] if settings.learn_from_content else []),
                *([["tolerance", self._kind.tolerance]] if settings.has_values else []),
            ]
        )

    def fit(self, evidence: Evidence, rng: Rng) -> Belief:
        return self._believe(evidence, lambda backend: backend.fit(evidence, rng), "fit")

    def update(self, belief: Belief, evidence: Evidence, added: Votes, rng: Rng) -> Belief:
        return self._believe(
            evidence, lambda backend: backend.update(belief, evidence, added, rng), "step"
        )

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        return self._call(
            "inference",
            lambda backend: backend.rescore(belief, evidence, change),
            lambda result: checks.probabilities(result, len(change.tasks), self._n_labels),
        )

    def learn(self, evidence: Evidence, rng: Rng) -> Belief:
        return self._call(
            "inference",
            lambda backend: backend.learn(evidence, rng),
            lambda result: checks.crowd_model(result, evidence, self.backend.provides),
            "fit",
        )

    def estimate(
        self, belief: Belief, evidence: Evidence, change: Change, work: Work = "step"
    ) -> checks.EstimateColumns:
        model = plugin.CrowdModel(belief.worker_quality, belief.newcomer_quality, belief.arrays)
        return self._call(
            "inference",
            lambda backend: backend.estimate(model, evidence, change),
            lambda result: checks.estimates(result, len(change.tasks), self._kind),
            work,
        )

    def select_tasks(self, view: View, tasks: IntArray, count: int, rng: Rng) -> list[Pick]:
        return self._call(
            "feature_selector",
            lambda selector: selector.select(view, read_only(tasks), count, rng),
            lambda result: checks.picks(result, tasks, 1, count),
            "select",
        )

    def select_worker(self, view: View, pick: Pick, workers: IntArray, rng: Rng) -> int:
        return self._call(
            "expert_selector",
            lambda selector: selector.select(view, pick, read_only(workers), rng),
            lambda result: checks.member(result, workers, "worker"),
            "select",
        )

    def screen(self, view: View, standing: plugin.Standing) -> plugin.Admission:
        return self._call(
            "expert_selector", lambda selector: selector.screen(view, standing), checks.admission
        )

    def recommend(self, view: View, tasks: IntArray, rng: Rng) -> Choice:
        return self._call(
            "recommender",
            lambda recommender: recommender.recommend(view, read_only(tasks), rng),
            lambda result: checks.choice(result, tasks, self._kind),
        )

    def select_verifications(self, view: View, tasks: IntArray, count: int, rng: Rng) -> list[int]:
        return self._call(
            "verification_selector",
            lambda selector: selector.select(view, read_only(tasks), count, rng),
            lambda result: [pick.task for pick in checks.picks(result, tasks, 0, count)],
            "verify",
        )

    def _believe(self, evidence: Evidence, call: Callable[[Any], Any], work: Work) -> Belief:
        provides = self.backend.provides
        return self._call(
            "inference",
            call,
            lambda result: checks.belief(result, evidence, self._n_labels, provides),
            work,
        )

    def _call(
        self, hook: str, call: Callable[[Any], Any], check: Callable[[Any], T], work: Work = "step"
    ) -> T:
        who = self._titles[hook]
        self._observer.entered(who, work)
        try:
            try:
                result = call(self.by_hook[hook])
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                raise _raised(who, error) from error
            try:
                return check(result)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                raise PluginError(f"{who} gave a result that cannot be used: {error}") from error
        finally:
            self._observer.left()

    def _make(self, hook: str, settings: Settings, registry: Registry) -> plugin.Strategy:
        name, options = settings.strategy(hook)
        kind = registry.find(hook, name)
        who = self._titles[hook] = _title(hook, name)
        if not serves(kind, settings):
            raise SettingsError(f"{who} does not serve {settings.kind} projects")
        self._observer.entered(who, "prepare")
        try:
            return kind(self.problem, convert(options, kind.Options, "option"))
        except SettingsError as error:
            raise SettingsError(f"{who}: {error}") from None
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise _raised(who, error) from error
        finally:
            self._observer.left()

    def _check_needs(self, registry: Registry) -> None:
        for hook, strategy in self.by_hook.items():
            for need in set(strategy.needs) - set(self.backend.provides):
                able = [
                    name
                    for (_, name), offer in registry.offers.items()
                    if need in getattr(offer.strategy, "provides", ())
                    and self.problem.kind in offer.strategy.kinds
                ]
                raise SettingsError(
                    f"{_title(hook, strategy.name)} needs {quoted(need)}, which "
                    f"{_title('inference', self.backend.name)} does not provide"
                    + (f"; use {' or '.join(able)}" if able else "")
                )


def serves(strategy: type[plugin.Strategy], settings: Settings) -> bool:
    return settings.kind in strategy.kinds or (settings.has_values and "values" in strategy.kinds)


def _check_embedding_extra(settings: Settings) -> None:
    """Importing the library would take seconds, so it is only looked for."""
    if settings.embedding_model and not find_spec("sentence_transformers"):
        raise SettingsError(
            "embedding_model needs sentence-transformers; install it with: "
            + install_command("embeddings")
        )


def _title(hook: str, name: str) -> str:
    return f"{HOOKS[hook].title} {quoted(name)}"


def _raised(who: str, error: BaseException) -> PluginError:
    detail = str(error)[:500].encode(errors="replace").decode()
    return PluginError(f"{who} raised {type(error).__name__}: {detail}")

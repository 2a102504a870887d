"""Find plugins and their strategies, one plugin at a time so that a broken one harms no other."""

import copy
import difflib
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import msgspec
import pluggy

from crowdd import hookspecs, plugin
from crowdd.errors import KindError, SettingsError, quoted, suggestion


@dataclass(frozen=True)
class Hook:
    spec: str
    base: type[plugin.Strategy]
    title: str


# Keyed as in the [strategies] table of the settings.
HOOKS = {
    "inference": Hook("crowdd_inference_backends", plugin.InferenceBackend, "inference backend"),
    "feature_selector": Hook(
        "crowdd_feature_selectors", plugin.FeatureSelector, "feature selector"
    ),
    "expert_selector": Hook("crowdd_expert_selectors", plugin.ExpertSelector, "expert selector"),
    "recommender": Hook("crowdd_recommenders", plugin.Recommender, "recommender"),
    "verification_selector": Hook(
        "crowdd_verification_selectors", plugin.VerificationSelector, "verification selector"
    ),
}
# By each plugin's name, its module.
STRATEGY_PLUGINS = {
    "common": "crowdd.strategies.common",
    "labeling": "crowdd.strategies.labeling",
    "concept": "crowdd.strategies.concept",
    "answer-kinds": "crowdd.strategies.answer_kinds",
}
BUILT_IN = {**STRATEGY_PLUGINS, "file-formats": "crowdd.files.formats"}


@dataclass(frozen=True)
class Origin:
    plugin: str
    package: str
    version: str


@dataclass(frozen=True)
class Offer:
    """A strategy, and where it came from."""

    hook: str
    strategy: type[plugin.Strategy]
    origin: Origin


@dataclass(frozen=True)
class Failure:
    origin: Origin
    reason: str


class Registry:
    """What a set of plugins offers. Of two with one name, the first stays."""

    def __init__(self, taken_commands: Iterable[str] = ()) -> None:
        self._taken_commands = set(taken_commands)
        self.offers: dict[tuple[str, str], Offer] = {}
        self.commands: dict[str, Any] = {}
        self.command_origins: dict[str, Origin] = {}
        self.formats: dict[str, tuple[Any, Origin]] = {}
        self.answer_kinds: dict[str, tuple[type[plugin.AnswerKind], Origin]] = {}
        self.loaded: list[Origin] = []
        self.disabled: list[Origin] = []
        self.failures: list[Failure] = []
        self.unmatched: list[str] = []  # allowed or disabled by name, but not installed

    def add(self, module: object, origin: Origin) -> None:
        """Take what a plugin offers. Whatever is wrong with it goes to failures."""
        try:
            manager = _registered(module)
            kinds = [_checked_kind(each) for each in _ask(manager, "crowdd_answer_kinds")]
            offers = [
                Offer(key, _checked(strategy, hook), origin)
                for key, hook in HOOKS.items()
                for strategy in _ask(manager, hook.spec)
            ]
            commands = [_checked_command(each) for each in _ask(manager, "crowdd_commands")]
            formats = [_checked_format(each) for each in _ask(manager, "crowdd_file_formats")]
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.failures.append(Failure(origin, f"{type(error).__name__}: {error}"))
            return
        self.loaded.append(origin)
        for offer in offers:
            holder = self.offers.setdefault((offer.hook, offer.strategy.name), offer)
            if holder is not offer:
                what = f"{HOOKS[offer.hook].title} {quoted(offer.strategy.name)}"
                reason = f"the name of {what} is taken by plugin {holder.origin.plugin}"
                self.failures.append(Failure(origin, reason))
        self._take("file format", formats, self.formats, origin)
        self._take("kind", kinds, self.answer_kinds, origin)
        for name, command in commands:
            if name in self._taken_commands or name in self.commands:
                first = self.command_origins.get(name)
                owner = f"plugin {first.plugin}" if first else "crowdd itself"
                reason = f"the name of command {quoted(name)} is taken by {owner}"
                self.failures.append(Failure(origin, reason))
            else:
                self.commands[name], self.command_origins[name] = command, origin

    def load(self, entry_point: metadata.EntryPoint, origin: Origin) -> None:
        if any(origin.plugin == other.plugin for other in self.loaded):
            self.failures.append(Failure(origin, "another plugin has this name"))
            return
        try:
            module = entry_point.load()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.failures.append(Failure(origin, f"{type(error).__name__}: {error}"))
        else:
            self.add(module, origin)

    def with_strategy(self, strategy: type[plugin.Strategy]) -> tuple["Registry", Offer]:
        """A copy that offers a class too, in place of any with its name. Raises TypeError."""
        for key, hook in HOOKS.items():
            if isinstance(strategy, type) and issubclass(strategy, hook.base):
                offer = Offer(key, _checked(strategy, hook), Origin(strategy.__module__, "", ""))
                registry = copy.copy(self)
                registry.offers = {**self.offers, (key, strategy.name): offer}
                return registry, offer
        raise TypeError(f"{strategy!r} is not a subclass of any hook's base class")

    def find(self, hook: str, name: str) -> type[plugin.Strategy]:
        if offer := self.offers.get((hook, name)):
            return offer.strategy
        hint = self._hint(name, sorted(known for key, known in self.offers if key == hook))
        raise SettingsError(f"no {HOOKS[hook].title} {quoted(name)} is installed; {hint}")

    def find_kind(self, name: str) -> type[plugin.AnswerKind]:
        if name in self.answer_kinds:
            return self.answer_kinds[name][0]
        hint = self._hint(name, [*plugin.Strategy.kinds, *self.answer_kinds])
        raise KindError(f"no kind {quoted(name)} is installed; {hint}")

    def _take(
        self, what: str, offered: list[Any], held: dict[str, tuple[Any, Origin]], origin: Origin
    ) -> None:
        for each in offered:
            if (holder := held.setdefault(each.name, (each, origin))) != (each, origin):
                name, owner = quoted(each.name), holder[1].plugin
                reason = f"the name of {what} {name} is taken by plugin {owner}"
                self.failures.append(Failure(origin, reason))

    def _hint(self, name: str, known: list[str]) -> str:
        hint = suggestion(name, known)
        if self.failures or self.disabled:
            hint += " (some plugins are not loaded: see `crowdd plugins list`)"
        for failure in self.failures[:3]:
            hint += f"; plugin {failure.origin.plugin} failed: {failure.reason[:200]}"
        return hint


def _registered(module: object) -> pluggy.PluginManager:
    version = getattr(module, "CROWDD_API_VERSION", plugin.API_VERSION)
    if version != plugin.API_VERSION:
        raise TypeError(f"it is written for plugin API {version}, not {plugin.API_VERSION}")
    manager = pluggy.PluginManager("crowdd")
    manager.add_hookspecs(hookspecs)
    specs = [name for name in vars(hookspecs) if name.startswith("crowdd_")]
    for name in dir(module):
        is_marked = manager.parse_hookimpl_opts(module, name) is not None
        if is_marked and name not in specs:
            raise TypeError(f"there is no hook {name}; {suggestion(name, specs)}")
        if name.startswith("crowdd_") and callable(getattr(module, name)) and not is_marked:
            raise TypeError(f"{name} lacks the @hookimpl decorator")
    manager.register(module)
    if not manager.get_hookcallers(module):
        raise TypeError("it implements no hook")
    return manager


def _ask(manager: pluggy.PluginManager, spec: str) -> Iterator[Any]:
    hook = getattr(manager.hook, spec)
    results = hook()
    if len(results) < len(hook.get_hookimpls()):
        raise TypeError(f"{spec} returned nothing; it must return a list")
    for result in results:
        if not isinstance(result, Iterable):
            raise TypeError(f"{spec} must return a list, not {result!r}")
        yield from result


def _checked(strategy: Any, hook: Hook) -> type[plugin.Strategy]:
    if not (isinstance(strategy, type) and issubclass(strategy, hook.base)):
        raise TypeError(f"{hook.spec} returned {strategy!r}, not a {hook.base.__name__} class")
    title = strategy.__name__
    if not isinstance(getattr(strategy, "name", None), str) or not strategy.name:
        raise TypeError(f"{title} has no name")
    if inspect.isabstract(strategy):
        missing = ", ".join(sorted(vars(strategy)["__abstractmethods__"]))
        raise TypeError(f"{title} does not implement {missing}")
    for attribute in ("kinds", "needs", "provides"):
        names = getattr(strategy, attribute, ())
        if not isinstance(names, tuple | list) or not all(isinstance(n, str) for n in names):
            raise TypeError(f"{title}.{attribute} must be a tuple of strings, not {names!r}")
    # Any other name may be that of a kind in a plugin that is yet to be loaded.
    general = (*plugin.Strategy.kinds, "values")
    others = set(strategy.kinds).difference(general)
    if not strategy.kinds or any(difflib.get_close_matches(n, general, 1, 0.85) for n in others):
        raise TypeError(f'{title}.kinds must hold "labeling", "concept", "values" or a kind')
    options = strategy.Options
    if not (isinstance(options, type) and issubclass(options, plugin.StrategyOptions)):
        raise TypeError(f"{title}.Options must be a subclass of StrategyOptions")
    if "name" in options.__struct_fields__:
        raise TypeError(f'{title}.Options cannot have a field "name", which picks the strategy')
    try:
        msgspec.json.encode(options())
    except TypeError as error:
        raise TypeError(f"each of {title}.Options needs a plain default: {error}") from None
    return strategy


def _checked_kind(kind: Any) -> type[plugin.AnswerKind]:
    if not (isinstance(kind, type) and issubclass(kind, plugin.AnswerKind)):
        raise TypeError(f"crowdd_answer_kinds returned {kind!r}, not an AnswerKind class")
    name = getattr(kind, "name", None)
    if not isinstance(name, str) or name in ("", "values", *plugin.Strategy.kinds):
        raise TypeError(f"{kind.__name__} has no name of its own")
    if inspect.isabstract(kind):
        missing = ", ".join(sorted(vars(kind)["__abstractmethods__"]))
        raise TypeError(f"{kind.__name__} does not implement {missing}")
    return kind


def _checked_format(kind: Any) -> Any:
    # crowdd.formats lies above this module, so its base class is known here by what it has.
    if not (isinstance(kind, type) and hasattr(kind, "has_marks")):
        raise TypeError(f"crowdd_file_formats returned {kind!r}, not a FileFormat class")
    if not isinstance(name := getattr(kind, "name", None), str) or not name:
        raise TypeError(f"{kind.__name__} has no name")
    if inspect.isabstract(kind):
        raise TypeError(f"{kind.__name__} does not implement read")
    for attribute in ("marks", "time_columns", "obeys"):
        names = getattr(kind, attribute)
        if not isinstance(names, tuple | list) or not all(isinstance(n, str) for n in names):
            raise TypeError(f"{kind.__name__}.{attribute} must be a tuple of strings")
    return kind


def _checked_command(command: Any) -> tuple[str, Any]:
    import click

    if not (isinstance(command, click.Command) and command.name):
        raise TypeError(f"crowdd_commands returned {command!r}, not a named click command")
    return command.name, command


def _names_in(variable: str) -> set[str]:
    return set(os.environ.get(variable, "").replace(",", " ").split())


def load_plugins(
    built_in: Iterable[str] = BUILT_IN,
    taken_commands: Iterable[str] = (),
    unloadable: Mapping[str, str] | None = None,
    on_load: Callable[[str], None] = lambda plugin: None,
) -> Registry:
    """The built-ins, then the installed plugins that the environment allows, by name.

    A daemon learns through on_load which plugin ends its process, and then lists it as unloadable,
    with the reason.
    """
    registry = Registry(taken_commands)
    version = metadata.version("crowdd")
    for name in built_in:
        entry_point = metadata.EntryPoint(name, BUILT_IN[name], "crowdd")
        registry.load(entry_point, Origin(name, "crowdd", version))
    allowed, disabled = _names_in("CROWDD_PLUGINS"), _names_in("CROWDD_DISABLE_PLUGINS")
    entry_points = metadata.entry_points(group="crowdd")
    registry.unmatched = sorted((allowed | disabled) - entry_points.names)
    for entry_point in sorted(entry_points, key=lambda e: e.name):
        dist = entry_point.dist
        origin = Origin(entry_point.name, dist.name if dist else "", dist.version if dist else "")
        if origin.plugin in disabled or (allowed and origin.plugin not in allowed):
            registry.disabled.append(origin)
        elif unloadable and origin.plugin in unloadable:
            registry.failures.append(Failure(origin, unloadable[origin.plugin]))
        else:
            on_load(origin.plugin)
            registry.load(entry_point, origin)
    return registry


@functools.cache
def installed() -> Registry:
    """The plugins of this environment, loaded on first use."""
    return load_plugins()

"""Which checks there are, and what they are run on."""

import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

from crowdd.errors import InputError, PluginError, quoted, suggestion
from crowdd.plugin import Strategy
from crowdd.registry import Offer, Registry, installed
from crowdd.testing import backend_checks, common_checks
from crowdd.testing.findings import Finding, Outcome, Verdict
from crowdd.testing.stage import Case

Check = Callable[[Case], None]

COMMON_CHECKS: tuple[Check, ...] = (
    common_checks.setup,
    common_checks.valid_results,
    common_checks.empty_project,
    common_checks.extreme_evidence,
    common_checks.growing_project,
    common_checks.inputs_untouched,
    common_checks.same_seed,
    common_checks.snapshot,
    common_checks.cache,
    common_checks.live_project,
)
CONCEPT_CHECKS: tuple[Check, ...] = (common_checks.constraints,)
BACKEND_CHECKS: tuple[Check, ...] = (
    backend_checks.provided_arrays,
    backend_checks.follows_the_crowd,
    backend_checks.bystanders,
    backend_checks.order_of_arrival,
)


def check(target: str | type[Strategy], options: Mapping[str, Any] | None = None) -> list[Finding]:
    """Run the suite on an installed plugin or strategy, by name, or on a strategy's class.

    options are a strategy's, as its settings would give them. Raises InputError for an unknown
    name.
    """
    return list(findings(target, options or {}, installed()))


def assert_conforms(target: str | type[Strategy], options: Mapping[str, Any] | None = None) -> None:
    """Like check, for a test: failures raise AssertionError, and each warning is a UserWarning."""
    __tracebackhide__ = True
    found = check(target, options)
    for finding in found:
        if finding.outcome == "warning":
            warnings.warn(str(finding), stacklevel=2)
    if failures := [str(finding) for finding in found if finding.outcome == "failed"]:
        raise AssertionError("\n".join(failures))


def findings(
    target: str | type[Strategy], options: Mapping[str, Any], registry: Registry
) -> Iterator[Finding]:
    if isinstance(target, str):
        offers = yield from _named(target, registry)
    else:
        try:
            registry, offer = registry.with_strategy(target)
        except TypeError as error:
            yield Finding(getattr(target, "__name__", ""), None, None, "load", "failed", str(error))
            return
        offers = [offer]
    for offer in offers:
        for kind in offer.strategy.kinds:
            yield from _check_case(Case(registry, offer, kind, options))


def _named(name: str, registry: Registry) -> Generator[Finding, None, list[Offer]]:
    """Yields how a plugin loaded, and returns its strategies, or else those with the name."""
    offers = list(registry.offers.values())
    failures = [each.reason for each in registry.failures if each.origin.plugin == name]
    plugins = [origin.plugin for origin in registry.loaded]
    for reason in failures:
        yield Finding(name, None, None, "load", "failed", reason)
    if name in plugins and not failures:
        yield Finding(name, None, None, "load", "passed")
    if name in plugins or failures:
        return [offer for offer in offers if offer.origin.plugin == name]
    if named := [offer for offer in offers if offer.strategy.name == name]:
        return named
    if any(origin.plugin == name for origin in registry.disabled):
        raise InputError(
            f"plugin {quoted(name)} is left out by CROWDD_PLUGINS or CROWDD_DISABLE_PLUGINS"
        )
    hint = suggestion(name, dict.fromkeys([*plugins, *(offer.strategy.name for offer in offers)]))
    raise InputError(f"no plugin or strategy {quoted(name)} is installed; {hint}")


def _check_case(case: Case) -> Iterator[Finding]:
    checks = COMMON_CHECKS + (CONCEPT_CHECKS if case.kind == "concept" else ())
    checks += BACKEND_CHECKS if case.offer.hook == "inference" else ()
    for each in checks:
        outcome, detail = _outcome(each, case)
        title = each.__name__.replace("_", " ")
        yield Finding(case.offer.strategy.name, case.offer.hook, case.kind, title, outcome, detail)
        # Every later check would only repeat this failure.
        is_basic = each in (common_checks.setup, common_checks.valid_results)
        if is_basic and outcome in ("failed", "skipped"):
            return


def _outcome(each: Check, case: Case) -> tuple[Outcome, str]:
    try:
        each(case)
    except Verdict as verdict:
        return verdict.outcome, str(verdict)
    except PluginError as error:
        return "failed", f"{error}{_place(error.__cause__, case.offer.strategy)}"
    except Exception as error:
        return "failed", f"the engine cannot work with it: {type(error).__name__}: {error}"
    return "passed", ""


def _place(cause: BaseException | None, strategy: type[Strategy]) -> str:
    """The last line of the strategy's own package that the error passed through."""
    package = strategy.__module__.rpartition(".")[0] or strategy.__module__
    place = ""
    for frame, line in traceback.walk_tb(cause.__traceback__ if cause else None):
        if f"{frame.f_globals.get('__name__')}.".startswith(f"{package}."):
            place = f" (at {Path(frame.f_code.co_filename).name}:{line})"
    return place

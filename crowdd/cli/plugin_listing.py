"""What `crowdd plugins list` shows."""

import inspect
import json
from dataclasses import asdict
from typing import Any

import msgspec

from crowdd.cli.terminal import table
from crowdd.files.text import visible
from crowdd.plugin import API_VERSION
from crowdd.registry import HOOKS, Offer, Registry
from crowdd.settings import default_strategies


def listing(registry: Registry) -> dict[str, Any]:
    offers = [offer for hook in HOOKS for offer in registry.offers.values() if offer.hook == hook]
    return {
        "api_version": API_VERSION,
        "strategies": [_strategy(offer) for offer in offers],
        "commands": [
            {"name": name, **asdict(origin)} for name, origin in registry.command_origins.items()
        ],
        "formats": [
            {"name": name, **asdict(origin)} for name, (_, origin) in registry.formats.items()
        ],
        "kinds": [
            {"name": name, **asdict(origin), "summary": _summary(kind)}
            for name, (kind, origin) in registry.answer_kinds.items()
        ],
        "loaded": [asdict(origin) for origin in registry.loaded],
        "disabled": [asdict(origin) for origin in registry.disabled],
        "failures": [{**asdict(each.origin), "reason": each.reason} for each in registry.failures],
    }


def as_text(found: dict[str, Any]) -> str:
    sections = {
        f"{hook.title.capitalize()}s ({key})": _strategies(
            [each for each in found["strategies"] if each["hook"] == key]
        )
        for key, hook in HOOKS.items()
    }
    sections["Kinds of answer"] = [
        f"{each['name']}: {_plugin(each)}. {each['summary']}" for each in found["kinds"]
    ]
    sections["File formats"] = [f"{each['name']}: {_plugin(each)}" for each in found["formats"]]
    sections["Commands"] = [f"{each['name']}: {_plugin(each)}" for each in found["commands"]]
    sections["Disabled"] = [_plugin(each) for each in found["disabled"]]
    sections["Not loaded"] = [f"{_plugin(each)}: {each['reason']}" for each in found["failures"]]
    blocks = [
        "\n  ".join([heading, *map(visible, lines)]) for heading, lines in sections.items() if lines
    ]
    return "\n\n".join([*blocks, "* The default for that kind of project."])


def _strategy(offer: Offer) -> dict[str, Any]:
    strategy = offer.strategy
    defaults = [k for k in strategy.kinds if default_strategies(k)[offer.hook] == strategy.name]
    return {
        "hook": offer.hook,
        "name": strategy.name,
        **asdict(offer.origin),
        "kinds": strategy.kinds,
        "default_for": defaults,
        "options": msgspec.to_builtins(strategy.Options()),
        "needs": strategy.needs,
        "provides": getattr(strategy, "provides", ()),
        "summary": _summary(strategy),
    }


def _summary(documented: type) -> str:
    return inspect.cleandoc(documented.__doc__ or "").partition("\n")[0]


def _strategies(strategies: list[dict[str, Any]]) -> list[str]:
    rows = [
        (
            each["name"],
            ", ".join(kind + "*" * (kind in each["default_for"]) for kind in each["kinds"]),
            _plugin(each),
        )
        for each in strategies
    ]
    lines = []
    for each, row in zip(strategies, table((), rows).splitlines(), strict=True):
        details = [each["summary"]]
        if each["options"]:
            pairs = (f"{name} = {json.dumps(value)}" for name, value in each["options"].items())
            details.append(f"options: {', '.join(pairs)}")
        details += [f"{key}: {', '.join(each[key])}" for key in ("needs", "provides") if each[key]]
        lines += [row, *(f"    {detail}" for detail in details if detail)]
    return lines


def _plugin(origin: dict[str, Any]) -> str:
    return f"plugin {origin['plugin']} ({origin['package']} {origin['version']})"

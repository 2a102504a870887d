"""What crowdd promises to programs, as one line a promise. Run this to record new ones."""

import dataclasses
import inspect
import json
import sys
from importlib import import_module
from pathlib import Path

import click
import msgspec

from crowdd import hookspecs, settings
from crowdd.cli.main import COMMANDS, cli
from crowdd.events import json_schemas
from crowdd.registry import load_plugins

PINNED = Path(__file__).with_name("surface.json")
MODULES = ("crowdd", "crowdd.events", "crowdd.formats", "crowdd.plugin", "crowdd.testing")
TABLES = ("Strategies", "Feature", "Constraints", "ConstraintRow", "ExpertType")


def built_in_strategies():
    return [offer for offer in load_plugins().offers.values() if offer.origin.package == "crowdd"]


def commands():
    """Each built-in command, by the words that call it."""
    context = click.Context(cli)
    todo = [(name, cli.get_command(context, name)) for part in COMMANDS.values() for name in part]
    for words, command in todo:
        todo += [(f"{words} {name}", sub) for name, sub in getattr(command, "commands", {}).items()]
    return dict(todo)


def _parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        position = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {place}"
        required = ", required" if parameter.default is parameter.empty else ""
        yield f"{name}({parameter.name} {position}{required})"


def _members(name, kind):
    fields = getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", ())
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind)]
    yield from (f"{name}.{field}" for field in fields)
    for base in kind.__mro__:
        for member, value in vars(base).items() if base.__module__.startswith("crowdd") else ():
            is_own_init = member == "__init__" and not fields
            if is_own_init or not member.startswith("_"):
                yield f"{name}.{member}"
                if inspect.isfunction(value := getattr(value, "__func__", value)):
                    yield from _parameters(f"{name}.{member}", value)


def _leaves(path, value):
    if isinstance(value, dict):
        for key, part in value.items():
            if key not in ("description", "title"):
                yield from _leaves(f"{path}/{key}", part)
    elif isinstance(value, list):
        for part in value:
            yield from _leaves(path, part)
    else:
        yield f"{path} {json.dumps(value)}"


def promises():
    for module in map(import_module, MODULES):
        for short_name in module.__all__:
            name, value = f"{module.__name__}.{short_name}", getattr(module, short_name)
            yield name
            if inspect.isfunction(value):
                yield from _parameters(name, value)
            elif inspect.isclass(value) and value.__module__.startswith("crowdd"):
                yield from _members(name, value)
    yield from (f"hook {name}" for name in vars(hookspecs) if name.startswith("crowdd_"))
    for name in TABLES:
        yield from (
            f"setting {name}.{field}" for field in getattr(settings, name).__struct_fields__
        )
    for words, command in commands().items():
        yield f"command {words}"
        options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
        yield from (f"command {words} {flag}" for option in options for flag in option.opts)
    for offer in built_in_strategies():
        name = f"strategy {offer.hook} {offer.strategy.name}"
        yield from (f"{name} for {kind}" for kind in offer.strategy.kinds)
        yield from (
            f"{name}.{field.name}" for field in msgspec.structs.fields(offer.strategy.Options)
        )
    for direction, schema in json_schemas().items():
        yield from _leaves(direction, schema["$defs"])


if __name__ == "__main__":
    present = set(promises())
    if PINNED.exists() and (broken := set(json.loads(PINNED.read_text())) - present):
        sys.exit("\n".join(["These promises would be broken:", *sorted(broken)]))
    PINNED.write_text(json.dumps(sorted(present), indent=0) + "\n")

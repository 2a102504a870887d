"""crowdd project"""

import csv
import sys
import tomllib
from pathlib import Path
from typing import Any

import click

from crowdd.cli.options import (
    client_for,
    config_option,
    json_flag,
    kind_option,
    redis_option,
    settings_values,
    strategy_options,
)
from crowdd.cli.terminal import notice, table, write_json, write_text
from crowdd.errors import InputError, StoreError, one_of, quoted
from crowdd.files.text import comma_separated

_LISTS = ("labels", "features")
assignments_argument = click.argument("assignments", nargs=-1, metavar="[KEY=VALUE]...")


@click.group("project")
def command() -> None:
    """Create, change and delete projects. No daemon need be running."""


@command.command()
@click.argument("name")
@assignments_argument
@kind_option
@click.option("--labels", metavar="A,B,C", help="The labels that workers choose from.")
@click.option("--features", metavar="A,B,C", help="The features of a concept project.")
@config_option
@strategy_options
@redis_option
def create(
    name: str,
    assignments: tuple[str, ...],
    kind: str | None,
    labels: str | None,
    features: str | None,
    config: Path | None,
    strategies: dict[str, str],
    redis_url: str | None,
) -> None:
    """Create a project.

    \b
      crowdd project create birds --labels finch,wren max_answers=5
      crowdd project create pets --labels cat,dog target_accuracy=0.95
      crowdd project create prices --kind number tolerance=5%
      crowdd project create cake --config recipe.toml
    """
    from crowdd.store.keys import Keys

    keys = Keys(name)
    lists = [f"{key}={text}" for key, text in zip(_LISTS, (labels, features), strict=True) if text]
    lists += [f"kind={kind}"] if kind else []
    if not (lists or config or assignments):
        raise click.UsageError("give --labels, --kind, --features or --config")
    values = _with_assignments(settings_values(config, strategies), (*lists, *assignments))
    with client_for(redis_url) as client:
        client.create(name, {key: value for key, value in values.items() if value is not None})
    notice(f"Created {name}. It reads {keys.input} and writes {keys.output}.")


@command.command("set")
@click.argument("name")
@assignments_argument
@config_option
@strategy_options
@redis_option
def set_values(
    name: str,
    assignments: tuple[str, ...],
    config: Path | None,
    strategies: dict[str, str],
    redis_url: str | None,
) -> None:
    """Change settings of a live project. Those not named stay as they are.

    \b
      crowdd project set birds confidence=0.95 confidence_by_label.wren=0.99
      crowdd project set birds --inference dawid-skene
      crowdd project set birds answer_budget=        (back to the default)
    """
    if not (changes := _with_assignments(settings_values(config, strategies), assignments)):
        raise click.UsageError("give KEY=VALUE, --config or a strategy")
    with client_for(redis_url) as client:
        client.configure(name, changes)
    notice(f"Changed {name}.")


@command.command("list")
@json_flag
@redis_option
def list_projects(as_json: bool, redis_url: str | None) -> None:
    """List the projects."""
    from crowdd.cli.status import state_of

    with client_for(redis_url) as client:
        statuses = []
        for name in client.projects():
            try:
                statuses.append(client.status(name))
            except StoreError as error:
                notice(f"Warning: {name} cannot be read: {error}")
    if as_json:
        write_json(statuses)
    elif not statuses:
        notice("There are no projects. Make one with `crowdd project create`.")
    else:
        rows = [(s.name, s.kind, s.tasks, s.open, s.answers, s.lag, state_of(s)) for s in statuses]
        write_text(table(["project", "kind", "tasks", "open", "answers", "lag", "state"], rows))


@command.command()
@click.argument("name")
@json_flag
@redis_option
def show(name: str, as_json: bool, redis_url: str | None) -> None:
    """Show all settings in force, as TOML that --config takes."""
    import tomli_w

    with client_for(redis_url) as client:
        values = client.settings(name).in_force()
    if as_json:
        write_json(values)
    else:
        write_text(tomli_w.dumps(values).rstrip())


@command.command()
@click.argument("name")
@click.argument("renames", nargs=-1, required=True, metavar="OLD=NEW...")
@redis_option
def relabel(name: str, renames: tuple[str, ...], redis_url: str | None) -> None:
    """Rename labels, or merge one into another that exists.

    Answers, truths and thresholds follow, and late answers may still use the old name.
    A merge cannot be undone.
    """
    with client_for(redis_url) as client:
        settings = client.settings(name)
        pairs = [
            _old_and_new(each, [*settings.labels, *settings.renamed_labels]) for each in renames
        ]
        if len(dict(pairs)) < len(set(pairs)):
            raise InputError("a label is given two new names")
        labels = client.relabel(name, dict(pairs)).labels
    notice(f"The labels of {name} are now {one_of(labels)}.")


def _old_and_new(text: str, labels: list[str]) -> tuple[str, str]:
    """A label may itself hold an equals sign."""
    if "=" not in text:
        raise InputError(f"{quoted(text)} is not of the form OLD=NEW")
    starts = [label for label in labels if text.startswith(f"{label}=")]
    old = max(starts, key=len, default=text.partition("=")[0])
    return old.strip() if old not in labels else old, text[len(old) + 1 :].strip()


@command.command()
@click.argument("name")
@redis_option
def pause(name: str, redis_url: str | None) -> None:
    """Stop asking. Answers that come are still counted."""
    with client_for(redis_url) as client:
        client.configure(name, {"paused": True})
    notice(f"Paused {name}.")


@command.command()
@click.argument("name")
@redis_option
def resume(name: str, redis_url: str | None) -> None:
    """Ask again. A halted project tries its strategies at once."""
    with client_for(redis_url) as client:
        client.configure(name, {"paused": False})
    notice(f"Resumed {name}.")


@command.command()
@click.argument("name")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first, even on a terminal.")
@redis_option
def delete(name: str, yes: bool, redis_url: str | None) -> None:
    """Delete a project, with all its answers."""
    with client_for(redis_url) as client:
        if not yes and sys.stdin.isatty():
            click.confirm(
                f"Delete {name} with its {client.status(name).spent:,} answers?", abort=True
            )
        client.delete(name)
    notice(f"Deleted {name}.")


def _with_assignments(values: dict[str, Any], assignments: tuple[str, ...]) -> dict[str, Any]:
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"{quoted(assignment)} is not of the form KEY=VALUE")
        *tables, last = next(csv.reader([key.strip()], delimiter="."))
        place = values
        for part in tables:
            present = place.get(part)
            if not isinstance(present, dict):  # a strategy's name becomes a table for its options
                place[part] = {"name": present} if isinstance(present, str) else {}
            place = place[part]
        place[last] = _value(text.strip(), is_list=key.strip() in _LISTS)
    return values


def _value(text: str, is_list: bool) -> Any:
    """A TOML value, or else plain text. Nothing at all means the default."""
    if not text:
        return None
    if is_list and not text.startswith("["):
        return comma_separated(text)
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text

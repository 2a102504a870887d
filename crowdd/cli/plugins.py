"""crowdd plugins: see what is installed, check a plugin, start a new one."""

from __future__ import annotations

import shlex
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli.main import COMMANDS
from crowdd.cli.options import json_flag

if TYPE_CHECKING:
    from crowdd.registry import Registry
    from crowdd.testing import Finding

HOOKS = (
    "inference",
    "feature-selector",
    "expert-selector",
    "recommender",
    "verification-selector",
    "command",
)


@click.group("plugins")
def command() -> None:
    """List, check and write plugins."""


@command.command("list")
@json_flag
def list_plugins(as_json: bool) -> None:
    """Show each strategy, and each plugin that did not load.

    CROWDD_PLUGINS names the only installed plugins to load, and CROWDD_DISABLE_PLUGINS those to
    leave out, with commas between the names.
    """
    from crowdd.cli.plugin_listing import as_text, listing
    from crowdd.cli.terminal import notice, write_json, write_text

    registry = _registry()
    found = listing(registry)
    if as_json:
        write_json(found)
    else:
        write_text(as_text(found))
    if registry.unmatched:
        names = ", ".join(registry.unmatched)
        notice(f"Allowed or disabled to no effect, being built in or not installed: {names}")


@command.command()
@click.argument("name")
@json_flag
def check(name: str, as_json: bool) -> None:
    """Run the conformance suite on an installed plugin, or on one strategy.

    The exit status is 1 if a check fails. Warnings leave it at 0.
    """
    from crowdd.cli.terminal import write_json, write_text
    from crowdd.files.text import visible
    from crowdd.testing.suite import findings

    found: list[Finding] = []
    run = findings(name, {}, _registry())
    for (subject, hook, kind), group in groupby(run, lambda f: (f.name, f.hook, f.kind)):
        batch = list(group)
        found += batch
        if not as_json:
            heading = f"{hook} {subject} ({kind})" if hook else f"plugin {subject}"
            notes = [f"  {f.outcome}: {f.check}: {f.detail}" for f in batch if f.detail]
            write_text("\n".join(map(visible, [f"{heading}: {_tally(batch)}", *notes])))
    if as_json:
        write_json(found)
    else:
        write_text(f"\nIn all: {_tally(found)}")
    if any(finding.outcome == "failed" for finding in found):
        raise SystemExit(1)


@command.command(context_settings={"token_normalize_func": lambda text: text.replace("_", "-")})
@click.argument("name", type=click.Path(path_type=Path))
@click.option(
    "--hook",
    "hooks",
    multiple=True,
    default=["inference"],
    show_default=True,
    type=click.Choice(HOOKS, case_sensitive=False),
    help="What the plugin offers. May be repeated.",
)
def new(name: Path, hooks: tuple[str, ...]) -> None:
    """Write a working, typed and tested plugin package into the folder NAME."""
    from crowdd.cli.scaffold import write_package
    from crowdd.cli.terminal import write_text

    write_package(name, [hook.replace("-", "_") for hook in dict.fromkeys(hooks)], _registry())
    # A bare name would make pip look for a package in an index.
    folder = shlex.quote(str(name) if name.is_absolute() else f"./{name}")
    write_text(
        f"Wrote the plugin {name.name}. Next, in the environment that has crowdd:\n"
        f"  pip install --editable {folder}\n"
        f"  crowdd plugins check {name.name}"
    )


def _tally(found: list[Finding]) -> str:
    counts: Counter[str] = Counter(finding.outcome for finding in found)
    words = {"passed": "passed", "skipped": "skipped", "warning": "warned", "failed": "FAILED"}
    return ", ".join(f"{counts[key]} {word}" for key, word in words.items() if key in counts)


def _registry() -> Registry:
    from crowdd.registry import load_plugins

    return load_plugins(taken_commands=[name for names in COMMANDS.values() for name in names])

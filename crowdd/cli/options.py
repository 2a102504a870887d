"""Flags that several commands share. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from crowdd.client import Client
    from crowdd.store.connection import Server

F = TypeVar("F", bound=Callable[..., Any])

_STRATEGY_HELP = {
    "inference": "How answers become a belief.",
    "feature_selector": "How the next task is chosen.",
    "expert_selector": "How the worker to ask is chosen.",
    "recommender": "How the belief becomes labels or a configuration.",
    "verification_selector": "How tasks to verify are chosen.",
}

json_flag = click.option("--json", "as_json", is_flag=True, help="Write JSON.")
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write to this file, not to standard output.",
)
config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Project settings, as TOML.",
)
kind_option = click.option(
    "--kind",
    metavar="NAME",
    help="What an answer is, if not one label: multi, rating, number, pairwise, spans, boxes, "
    "text, or a plugin's kind.",
)
redis_option = click.option(
    "--redis",
    "redis_url",
    envvar="CROWDD_REDIS_URL",
    show_envvar=True,
    metavar="URL",
    help="The Redis to use. Without it, crowdd runs a private one.",
)


def strategy_options(command: F) -> F:
    """Add the five strategy flags. The command gets those given as strategies: {hook: name}."""

    @functools.wraps(command)
    def gathered(*args: Any, **kwargs: Any) -> Any:
        given = {hook: name for hook in _STRATEGY_HELP if (name := kwargs.pop(hook))}
        return command(*args, strategies=given, **kwargs)

    decorated: Any = gathered
    for hook, text in reversed(_STRATEGY_HELP.items()):
        decorated = click.option(f"--{hook.replace('_', '-')}", metavar="NAME", help=text)(
            decorated
        )
    result: F = decorated
    return result


def names_in(flag: str | None) -> list[str] | None:
    """The names in a flag's value, or None if the flag was not given."""
    from crowdd.files.text import comma_separated

    return None if flag is None else list(filter(None, comma_separated(flag)))


def settings_values(config: Path | None, strategies: Mapping[str, str]) -> dict[str, Any]:
    """The file's values with the flags' strategies on top, for Settings.from_dict."""
    from crowdd.plain_settings import merged, read_toml

    values = read_toml(config) if config else {}
    return merged(values, {"strategies": strategies}) if strategies else values


def client_for(redis_url: str | None) -> Client:
    from crowdd.client import Client

    return Client(redis_url, retry_seconds=2.0)


@contextmanager
def server_for(redis_url: str | None) -> Iterator[Server]:
    """For what Client does not offer. The library's errors come out as StoreError."""
    from crowdd.store.embedded import reach

    with reach(redis_url) as server, server.plain_errors():
        yield server

"""The commands. Every crowdd process imports this module, so it imports the rest on use."""

import os
import re
import signal
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from crowdd import InputError
from crowdd.plugin import hookimpl

CROWDD_API_VERSION = 1
TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"  # as in Label Studio's own SDK

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@hookimpl
def crowdd_commands() -> Iterable[click.Command]:
    return [label_studio]


@click.group("label-studio")
def label_studio() -> None:
    """Have Label Studio ask more people about only the hard tasks."""


def _which_project(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        click.option(
            "--token-file", type=_FILE, help=f"A file that holds the token, for {TOKEN_VARIABLE}."
        ),
        click.option(
            "--project",
            type=click.IntRange(1),
            metavar="ID",
            help="The project's number, unless URL is the project's own page.",
        ),
        click.argument("url"),
    ):
        command = decorate(command)
    return command


@label_studio.command()
@_which_project
@click.option("--write", is_flag=True, help="Open and close tasks, and write the consensus.")
@click.option("--once", is_flag=True, help="Catch up, and end.")
@click.option("--config", type=_FILE, help="Settings of the crowdd projects, as TOML.")
@click.option(
    "--target",
    type=float,
    metavar="SHARE",
    help="Go on until this share of the labels, such as 0.95, is proved right. Needs a reviewer.",
)
@click.option(
    "--reviewer",
    "reviewers",
    multiple=True,
    metavar="EMAIL",
    help="Take this user's annotations as the truth. May be repeated.",
)
@click.option(
    "--question",
    "questions",
    multiple=True,
    metavar="NAME",
    help="Run this control, and no other unless it is named too. May be repeated.",
)
@click.option(
    "--predictions/--no-predictions",
    "with_models",
    default=None,
    help="Take other models' predictions as evidence. The choice is remembered.  "
    "[default: yes, in a new project]",
)
@click.option(
    "--text/--no-text",
    "with_text",
    default=None,
    help="Send crowdd the text that a question is about, to learn from. The choice is remembered.  "
    "[default: yes, in a new project]",
)
@click.option(
    "--name",
    metavar="PREFIX",
    help="The crowdd projects are called PREFIX-QUESTION.  [default: label-studio-ID]",
)
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 3600),
    default=2.0,
    show_default=True,
    help="Seconds between polls.",
)
@click.option(
    "--redis",
    "redis_url",
    envvar="CROWDD_REDIS_URL",
    show_envvar=True,
    metavar="URL",
    help="The Redis to use. Without it, crowdd runs a private one.",
)
def sync(
    url: str,
    project: int | None,
    token_file: Path | None,
    once: bool,
    config: Path | None,
    target: float | None,
    interval: float,
    redis_url: str | None,
    **rest: Any,
) -> None:
    """Keep a Label Studio project and crowdd in step.

    The token comes from LABEL_STUDIO_API_KEY or --token-file. Without --write nothing changes in
    Label Studio: the command prints what it would do, and what that would save.
    """
    from crowdd_label_studio.api import Api
    from crowdd_label_studio.connector import Connector, Options
    from crowdd_label_studio.daemon import Daemon
    from crowdd_label_studio.projects import read_settings

    settings = read_settings(config) if config else {}
    if target is not None:
        settings["target_accuracy"] = target
    options = Options(settings=settings, **rest)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        closing(Api(*_address(url, project), _token(token_file))) as api,
        closing(Daemon(redis_url)) as daemon,
        closing(Connector(api, daemon, options)) as connector,
    ):
        if once:
            connector.catch_up()
        else:
            with suppress(KeyboardInterrupt):
                connector.run(interval)


@label_studio.command()
@_which_project
def restore(url: str, project: int | None, token_file: Path | None) -> None:
    """Undo what `sync --write` changed in Label Studio.

    It puts back the project's settings and each task's overlap, and removes crowdd's predictions
    and tab. Annotations and the crowdd projects stay.
    """
    from crowdd_label_studio.api import Api
    from crowdd_label_studio.restore import restore_project

    with closing(Api(*_address(url, project), _token(token_file))) as api:
        restore_project(api)


def _address(url: str, project: int | None) -> tuple[str, int]:
    """The server's root and the project's id."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web:
        raise InputError("URL must look like http://localhost:8080 or https://example.com")
    if parts.username is not None:
        raise InputError(f"leave the user and password out of URL; set {TOKEN_VARIABLE} instead")
    page = re.search(r"(/api)?(/projects(/([0-9]+)(/.*)?)?)?/*$", parts.path)
    assert page  # every part is optional
    in_url = int(page[4]) if page[4] else None
    if project and in_url and project != in_url:
        raise InputError(f"URL names project {in_url}, and --project names {project}")
    if not (project := project or in_url):
        raise InputError("name the project: give --project ID, or a URL that has /projects/ID")
    return f"{parts.scheme}://{parts.netloc}{parts.path[: page.start()]}", project


def _token(file: Path | None) -> str:
    text = file.read_text("utf-8-sig", "replace") if file else os.environ.get(TOKEN_VARIABLE, "")
    source = file or TOKEN_VARIABLE
    if not (token := text.strip()):
        raise InputError(
            f"there is no token in {source}; copy yours from Account & Settings in Label Studio"
        )
    # Checked here because the HTTP library would quote a malformed header in its error.
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{source} must hold the token alone, on one line")
    return token

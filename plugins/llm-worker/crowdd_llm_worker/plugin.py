"""The command. Every crowdd process imports this module, so it imports the rest on use."""

import hashlib
import json
import math
import os
import signal
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from crowdd import InputError
from crowdd.plugin import hookimpl

CROWDD_API_VERSION = 1
# It is not a provider's own variable, so that no key goes to an endpoint that it was not meant for.
KEY_VARIABLE = "CROWDD_LLM_API_KEY"


class _Number(click.FloatRange):
    """click lets NaN through a range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


_MONEY = _Number(0, 1e9)


@hookimpl
def crowdd_commands() -> Iterable[click.Command]:
    return [llm_worker]


@click.command("llm-worker", context_settings={"show_default": True})
@click.argument("project")
@click.option("--url", required=True, help="The API's address, up to and with any /v1.")
@click.option("--model", required=True, help="The model's name at that address.")
@click.option("--name", help="The worker's name in crowdd.  [default: the model's]")
@click.option("--price", type=_MONEY, required=True, help="What crowdd counts for each answer.")
@click.option("--max-spend", type=_MONEY, help="The most that all its runs together may cost.")
@click.option(
    "--token-prices",
    type=(_MONEY, _MONEY),
    metavar="IN OUT",
    help="Prices of a million tokens, for --max-spend. Without them a request costs --price.",
)
@click.option(
    "--prompt",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file with the prompt, with {text} and {labels} in it.",
)
@click.option("--body", metavar="JSON", default="{}", help="More fields for each request.")
@click.option("--per-minute", type=_Number(0.01, 1e9), default=60, help="The most requests.")
@click.option("--parallel", type=click.IntRange(1, 64), default=1, help="Requests at once.")
@click.option("--retries", type=click.IntRange(0, 100), default=5, help="For each task.")
@click.option("--timeout", type=_Number(0.01, 3_600), default=60, help="Seconds for a reply.")
@click.option("--until-idle", is_flag=True, help="End when crowdd has no work for it.")
@click.option(
    "--state",
    "state_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file of its spend and replies.  [default: one in crowdd's data folder]",
)
@click.option(
    "--redis",
    "redis_url",
    envvar="CROWDD_REDIS_URL",
    show_envvar=True,
    metavar="URL",
    help="The Redis to use. Without it, crowdd's private one.",
)
def llm_worker(
    project: str,
    url: str,
    model: str,
    name: str | None,
    price: float,
    token_prices: tuple[float, float] | None,
    prompt: Path | None,
    body: str,
    timeout: float,
    until_idle: bool,
    state_file: Path | None,
    redis_url: str | None,
    **limit_values: Any,
) -> None:
    """Have a language model answer a project's queries.

    It sends the content of tasks to any OpenAI-compatible endpoint. A key, if that needs one,
    comes from CROWDD_LLM_API_KEY. It is safe to stop and start at any time.
    """
    from crowdd import Client
    from crowdd_llm_worker.billing import Tariff
    from crowdd_llm_worker.endpoint import Endpoint
    from crowdd_llm_worker.prompts import DEFAULT_TEMPLATE, Template
    from crowdd_llm_worker.queries import Queries
    from crowdd_llm_worker.state import State
    from crowdd_llm_worker.worker import Limits, Worker

    name, limits, tariff = name or model, Limits(**limit_values), Tariff(price, token_prices)
    if limits.max_spend is None and (price or any(token_prices or ())):
        raise InputError("a model that has a price needs --max-spend")
    template = Template(_read(prompt) if prompt else DEFAULT_TEMPLATE)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        closing(Endpoint(_checked_url(url), model, _key(), _fields(body), timeout)) as endpoint,
        Client(redis_url) as client,
        closing(State(state_file or _state_path(project, name))) as state,
    ):
        if token_prices and math.isinf(endpoint.most_output_tokens):
            raise InputError("--token-prices needs max_tokens or max_completion_tokens in --body")
        queries = Queries(client, project, name, price, state)
        if client.status(project).owner is None:
            _notice("No daemon is running, so no work will come until `crowdd serve` is started.")
        worker = Worker(queries, endpoint, template, tariff, limits, state, _notice)
        try:
            _notice(f"Stopped: {worker.run(until_idle)}.")
        except KeyboardInterrupt:
            _notice("Stopped.")
        finally:
            click.echo(
                f"Answers: {worker.answers:,}. Skips: {worker.skips:,}. "
                f"Spent in all runs: {state.spent:,.6g}."
            )


def _notice(line: str) -> None:
    click.echo(line, err=True)


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from None


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_plain = parts.port != 0 and not (parts.username or parts.query or parts.fragment)
        if parts.scheme in ("http", "https") and parts.hostname and is_plain and url.isprintable():
            return url
    except ValueError:
        pass
    raise InputError(
        "--url takes an address such as http://localhost:8000/v1, with no password or query; "
        f"a key goes in {KEY_VARIABLE}"
    )


def _key() -> str | None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY_VARIABLE} holds characters that no key has")
    return key or None


def _fields(body: str) -> dict[str, Any]:
    try:
        fields = json.loads(body)
        json.dumps(fields, allow_nan=False)
    except ValueError as error:
        raise InputError(f"--body is not JSON: {error}") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("messages", []), list):
        raise InputError(
            '--body is an object such as {"max_tokens": 50}, with any messages in a list'
        )
    return fields


def _state_path(project: str, worker: str) -> Path:
    import platformdirs

    home = Path(os.environ.get("CROWDD_DATA_DIR") or platformdirs.user_data_dir("crowdd"))
    home.mkdir(0o700, parents=True, exist_ok=True)
    digest = hashlib.sha256(json.dumps([project, worker]).encode()).hexdigest()[:16]
    return home / "llm-worker" / f"{digest}.sqlite"

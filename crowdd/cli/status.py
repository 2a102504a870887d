"""crowdd status"""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from crowdd.cli.certificate import describe_target
from crowdd.cli.options import client_for, json_flag, redis_option
from crowdd.cli.terminal import amount, notice, table, write_json, write_text

if TYPE_CHECKING:
    from crowdd.store.catalog import Status


@click.command("status")
@click.argument("name")
@json_flag
@redis_option
def command(name: str, as_json: bool, redis_url: str | None) -> None:
    """Show a project's progress, spend and health."""
    with client_for(redis_url) as client:
        status = client.status(name)
    if as_json:
        write_json(status)
        return
    write_text(table([], _lines(status)))
    for warning in status.warnings:
        notice(f"Warning: {warning}.")
    if " is installed; " in (status.halted or ""):
        notice("A daemon knows only the plugins that it started with: restart it after installing.")


def state_of(status: Status) -> str:
    if status.halted:
        return "halted"
    if status.redis_full:
        return "Redis is out of memory"
    if status.paused:
        return "paused"
    return f"finished ({status.finished})" if status.finished else "running"


def _lines(s: Status) -> list[tuple[str, str]]:
    budget = f" of {s.answer_budget:,}" if s.answer_budget else ""
    asked = f"{s.in_flight:,} more asked for"
    if s.answer_budget == 0 and not s.in_flight:
        asked = "and no more will be asked for"
    limit = "" if s.spend_limit is None else f" of {amount(s.spend_limit)}"
    cap = "" if s.target and not s.verification_budget else f" of {s.verification_budget:,}"
    controls = ""
    if s.control_tasks:
        controls = f", {s.control_answers:,} of them on {s.control_tasks:,} control tasks"
    lines = [
        ("project", f"{s.name} ({s.kind})"),
        ("state", f"halted: {s.halted}" if s.halted else state_of(s)),
        (
            "tasks",
            f"{s.tasks:,}: {s.open:,} open, {s.decided:,} decided, {s.verified:,} verified, "
            f"{s.unresolved:,} unresolved",
        ),
        ("workers", _workers(s)),
        ("answers", f"{s.answers:,} that count{controls}"),
        ("spend", f"{s.spent:,}{budget} answers, {asked}"),
        (
            "verifications",
            f"{s.verifications:,}{cap}, {s.verifications_requested:,} more asked for",
        ),
        (
            "cost",
            f"{amount(s.cost)}{limit}: {amount(s.answer_cost)} for answers, "
            f"{amount(s.verification_cost)} for verifications",
        ),
    ]
    if content := s.content:
        held = f"{content.texts:,} tasks with text, {content.features:,} with features"
        lines.append(("content", f"{held}; {content.bytes / 2**20:,.1f} MiB"))
    if s.recommendation is not None:
        chosen = ", ".join(name for name, is_set in s.recommendation.items() if is_set)
        lines.append(
            ("recommendation", f"{chosen or 'nothing set'} (probability {s.probability:.3f})")
        )
    if s.target is not None:
        lines += describe_target(s.target)
    elif s.kind != "concept":
        lines.append(("accuracy", _accuracy(s)))
    return [
        *lines,
        ("rejected", f"{s.rejected:,}" + (" (see `crowdd rejected list`)" if s.rejected else "")),
        ("lag", f"{s.lag:,} entries"),
        ("unread outputs", f"{s.unread:,}"),
        ("served by", s.owner or "no one"),
    ]


def _workers(status: Status) -> str:
    counts = {"excluded": status.excluded, "benched": status.benched}
    return ", ".join([f"{status.workers:,}", *(f"{n:,} {what}" for what, n in counts.items() if n)])


def _accuracy(status: Status) -> str:
    if (audit := status.audit) is None:
        return "no audit yet: confidence is the model's own, and unchecked"
    when = datetime.fromtimestamp(audit.time, UTC).strftime("%Y-%m-%d %H:%M UTC")
    return (
        f"{audit.accuracy:.1%}, and at least {audit.lower_bound:.1%} with 95% confidence, for the "
        f"labels at checkpoint {audit.checkpoint} ({when}); {audit.correct:,} right of "
        f"{audit.answered:,} audited, {audit.drawn:,} drawn"
    )

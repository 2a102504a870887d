"""crowdd explain"""

from __future__ import annotations

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click

from crowdd.cli.certificate import describe_tolerance
from crowdd.cli.export import UNCHECKED, warn_of_lag
from crowdd.cli.models import predictions_table
from crowdd.cli.options import client_for, json_flag, redis_option
from crowdd.cli.terminal import table, write_json, write_text
from crowdd.files.text import counted

if TYPE_CHECKING:
    from crowdd.engine.views.explanation import Decision, Explanation

_LABELS_SHOWN = 5
_NOT_PROVED = "Confidence is the model's own: a certificate is about all the labels together."


@click.command("explain")
@click.argument("name")
@click.argument("task")
@json_flag
@redis_option
def command(name: str, task: str, as_json: bool, redis_url: str | None) -> None:
    """Show why a task has its label.

    The weight of an answer or a prediction is how far it alone moves the log odds of its label.
    An answer that is a value is shown with its distance from the task's value.
    """
    with client_for(redis_url) as client:
        warn_of_lag(client, name)
        explanation = client.explain(name, task)
        has_target = client.settings(name).target_accuracy is not None
    if as_json:
        write_json(explanation)
        return
    parts = [table([], _lines(explanation))]
    figure = "weight" if explanation.value is None else "distance"
    if explanation.answers and "rank" in (explanation.details or ()):
        parts.append(table(["against", "won", "tied", "lost"], _record(explanation)))
    elif rows := [
        (a.worker, a.label, a.worker_quality, getattr(a, figure), a.state)
        for a in explanation.answers
    ]:
        parts.append(table(["worker", "answer", "quality", figure, "state"], rows))
    else:
        parts.append("It has no answers yet.")
    if explanation.predictions:
        parts.append(predictions_table(explanation.predictions))
    if not explanation.calibrated and explanation.status != "verified":
        parts.append(_NOT_PROVED if has_target else UNCHECKED)
    write_text("\n\n".join(parts))


def _record(e: Explanation) -> list[tuple[str, int, int, int]]:
    """An item may have thousands of answers, so they are summed. --json has each."""
    against: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for answer in e.answers:
        if answer.state == "counts":
            own, other = ("left", answer.right) if answer.left == e.task else ("right", answer.left)
            result = "won" if answer.label == own else "tied" if answer.label == "tie" else "lost"
            against[str(other)][result] += 1
    most_met = sorted(against.items(), key=lambda item: (-item[1].total(), item[0]))
    return [(other, count["won"], count["tied"], count["lost"]) for other, count in most_met]


def _lines(e: Explanation) -> list[tuple[str, str]]:
    lines = [
        ("task", e.task),
        (
            "label" if e.value is None else "value",
            f"{e.label}, confidence {e.confidence:.4f}" + (" (a tie)" if e.tie else ""),
        ),
        ("status", e.status + (f", {e.in_flight} asked for" if e.in_flight else "")),
    ]
    details = {"probabilities": e.probabilities} if e.value is None else e.details or {}
    lines += [(name, _detail(detail)) for name, detail in details.items()]
    if e.tolerance is not None:
        lines.append(("right", describe_tolerance(e.tolerance)))
    if e.skipped_by:
        lines.append(("skipped by", ", ".join(e.skipped_by)))
    return lines + (_decision_lines(e.decision) if e.decision else [])


def _detail(detail: Any) -> str:
    if isinstance(detail, dict) and all(type(each) in (int, float) for each in detail.values()):
        likeliest = sorted(detail.items(), key=lambda item: -item[1])[:_LABELS_SHOWN]
        return ", ".join(f"{label} {p:.3f}" for label, p in likeliest)
    if isinstance(detail, list):
        return ", ".join(map(_detail, detail))
    return f"{detail:.6g}" if isinstance(detail, float) else str(detail)


def _decision_lines(decision: Decision) -> list[tuple[str, str]]:
    rule = decision.settings
    when = datetime.fromtimestamp(decision.time, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    threshold = rule.confidence_by_label.get(decision.label, rule.confidence)
    return [
        (
            "decision",
            f"{decision.label} at {decision.confidence:.4f} "
            f"on {counted(decision.answers, 'answer')} "
            f"({decision.reason}), {when}",
        ),
        (
            "settings then",
            f"confidence {threshold:g}, min_answers {rule.min_answers}, "
            f"max_answers {rule.max_answers or 'none'}",
        ),
    ]

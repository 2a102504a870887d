"""crowdd certificate"""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crowdd.cli.export import warn_of_lag
from crowdd.cli.options import client_for, json_flag, output_option, redis_option
from crowdd.cli.terminal import amount, table, write_json, write_text
from crowdd.errors import InputError, quoted

if TYPE_CHECKING:
    from crowdd.events import Certificate, TargetReport
    from crowdd.local import LocalProject
    from crowdd.store.catalog import Status


@click.command("certificate")
@click.argument("name")
@output_option
@json_flag
@redis_option
def command(name: str, output: Path | None, as_json: bool, redis_url: str | None) -> None:
    """Show the proof that a project's labels meet its target accuracy.

    With --json or --output it is given whole, with a row for each task, so that anyone can
    recompute it. It fails if the labels that `crowdd export` gives are not certified.
    """
    with client_for(redis_url) as client:
        warn_of_lag(client, name)
        if (certificate := client.certificate(name)) is None:
            raise InputError(_why_none(name, client.status(name)))
    if as_json or output:
        write_json(certificate, output)
    else:
        write_text(table([], describe_certificate(certificate)))


def describe_certificate(certificate: Certificate) -> list[tuple[str, str]]:
    """Rows for a table of two columns."""
    tasks, verified = certificate.tasks, certificate.verified
    lines = [
        ("promise", f"at least {_percent(certificate.target)} of {tasks:,} labels are right"),
        ("risk", f"{_percent(certificate.risk)}, assuming that {certificate.assumption}"),
        ("labels", f"SHA-256 {certificate.digest}"),
        ("verified", f"{verified:,} labels are the expert's"),
    ]
    if certificate.tolerance is not None:
        lines.insert(1, ("right", describe_tolerance(certificate.tolerance)))
    vouched = 0
    if (audit := certificate.audit) is not None:
        vouched, drawn = audit.vouched, audit.design.stages[audit.stage - 1].size
        lines.append(
            (
                f"audit {audit.number}",
                f"{drawn:,} of {audit.design.population:,} frozen labels drawn at random, with "
                f"{audit.sampled_errors:,} wrong among the {audit.accepted:,} most confident; so "
                f"{vouched:,} unchecked ones hold at most "
                f"{audit.unsampled_errors - audit.mended:,} errors",
            )
        )
    if others := tasks - verified - vouched:
        lines.append(("unchecked", f"{others:,} labels count as wrong"))
    return [*lines, ("errors", f"at most {certificate.most_wrong:,} in all")]


def describe_tolerance(tolerance: float | str) -> str:
    if not tolerance:
        return "A value counts as right only if it is exactly the truth."
    shown = tolerance if isinstance(tolerance, str) else f"{tolerance:g}"
    return f"A value counts as right within a tolerance of {shown}."


def describe_target(report: TargetReport) -> list[tuple[str, str]]:
    """Rows for a table of two columns."""
    state = "certified" if report.certified else "not certified"
    # Rounding up would claim more than is proved.
    proved = math.floor(report.proved * 1000 + 1e-9) / 1000
    lines = [
        ("target", f"{_percent(report.accuracy)} right: {state}"),
        (
            "proved",
            f"at least {proved:.1%} right, at a risk of {_percent(report.risk)}, "
            f"assuming that {report.assumption}",
        ),
    ]
    if report.certified:
        return lines
    rest = "not known: there is no plan yet, or the expert has skipped too many tasks"
    if report.cost_to_finish is not None:
        rest = (
            f"a cost of about {amount(report.cost_to_finish)}, for {report.answers_to_finish:,} "
            f"answers and {report.checks_to_finish:,} checks"
        )
    return [*lines, ("to finish", rest)]


def describe_order(project: LocalProject) -> list[str]:
    """Sentences on the certificate of a project with a target, or else on what is proved."""
    report, certificate = project.summary().target, project.certificate()
    assert report is not None
    rows = describe_certificate(certificate) if certificate else describe_target(report)
    return [f"{key.capitalize()}: {text}." for key, text in rows]


def _why_none(name: str, status: Status) -> str:
    if status.kind in ("concept", "pairwise"):
        return f"a {status.kind} project has no certificate; `crowdd export {name}` has its results"
    if (report := status.target) is None:
        return (
            f"project {quoted(name)} has no target; order one with "
            f"`crowdd project set {name} target_accuracy=0.95`"
        )
    state = "; ".join(f"{key}: {text}" for key, text in describe_target(report)[1:])
    return f"the labels of project {quoted(name)} are not certified; {state}"


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"

"""crowdd replay: what a file's answers would have cost, and reached, under crowdd."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crowdd.cli import file_options, options
from crowdd.cli.certificate import describe_target, describe_tolerance
from crowdd.cli.file_options import SettingsFlags
from crowdd.cli.terminal import amount, notice, progress_bar, table, write_json, write_text
from crowdd.errors import InputError, quoted
from crowdd.files.options import FileOptions

if TYPE_CHECKING:
    from crowdd.kinds import Kind
    from crowdd.simulation.replay import Replay


@click.command("replay")
@file_options.files_argument
@file_options.truth_option
@file_options.tasks_option
@file_options.predictions_option
@click.option(
    "--answer-budget",
    metavar="N|SHARE",
    help="Answers to spend, such as 2000 or 40%. Without it, the stopping rule decides.",
)
@click.option("--verify", metavar="N|SHARE", help="Truths to reveal, such as 100 or 10%.")
@click.option(
    "--target",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="Buy the cheapest answers and truths that prove this accuracy, such as 0.95. "
    "With --answer-budget 100%, all the answers are in hand.",
)
@click.option("--answer-price", type=float, metavar="P", help="What an answer costs (default 1).")
@click.option(
    "--verification-price", type=float, metavar="P", help="What a truth costs (default 10)."
)
@click.option(
    "--compare",
    metavar="CHANGES",
    multiple=True,
    help="Also replay with other strategies, such as inference=dawid-skene,expert-selector=random,"
    " or with the settings in a TOML file. May be repeated.",
)
@options.output_option
@options.json_flag
@file_options.reading_options
@file_options.settings_options
def command(
    files: tuple[Path, ...],
    truth: Path | None,
    tasks: Path | None,
    predictions: tuple[Path, ...],
    answer_budget: str | None,
    verify: str | None,
    target: float | None,
    answer_price: float | None,
    verification_price: float | None,
    compare: tuple[str, ...],
    output: Path | None,
    as_json: bool,
    reading: FileOptions,
    flags: SettingsFlags,
) -> None:
    """Play a file through the engine to see what it would have saved.

    The engine sees an answer or a truth only after it asks for it. Without --truth, the file's
    own gold scores the result or, if it has none, the labels that all its answers give.
    """
    import msgspec

    from crowdd.cli.file_input import read_job
    from crowdd.kinds import kind_of
    from crowdd.local import LocalProject
    from crowdd.simulation.replay import replay

    changes = {"crowdd": {}, **{text: _changes(text) for text in compare}}
    # The truth gives the accuracy, so by default no verification goes to an audit.
    job = read_job(
        files,
        reading,
        flags,
        truth=truth,
        tasks=tasks,
        predictions=predictions,
        outputs=[output],
        defaults={"audit_share": 0},
    )
    order = {
        "target_accuracy": target,
        "answer_price": answer_price,
        "verification_price": verification_price,
    }
    ordered = job.settings.changed({key: v for key, v in order.items() if v is not None})
    variants = {name: ordered.changed(each) for name, each in changes.items()}
    for settings in variants.values():
        LocalProject(settings)  # a wrong name is refused before the first replay, not after it
    own_truth = {} if job.inputs.comparisons else job.inputs.gold  # A ranking's is by item.
    if not job.truth and own_truth:
        notice("Scoring against the file's own gold; --truth or --ignore-gold changes that.")
    runs = {}
    for name, settings in variants.items():
        with progress_bar(f"Replaying {name}") as advance:
            runs[name] = replay(
                job.inputs.answers,
                job.truth or own_truth,
                settings,
                answer_budget=answer_budget,
                verify=verify,
                predictions=job.inputs.predictions,
                progress=advance,
                content=job.inputs.content,
            )
    if as_json:
        document = msgspec.to_builtins(runs.pop("crowdd"))
        write_json(document | {"compared": runs} if runs else document, output)
    else:
        write_text(_side_by_side(runs, kind_of(job.settings)), output)


def _changes(text: str) -> dict[str, Any]:
    from crowdd.plain_settings import read_toml

    if text.lower().endswith(".toml"):
        return read_toml(text)
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(hook.strip() and name.strip() for hook, _, name in pairs):
        raise InputError(
            f"--compare is {quoted(text)}; give strategies such as inference=dawid-skene, "
            "or a TOML file"
        )
    return {"strategies": {hook.strip().replace("-", "_"): name.strip() for hook, _, name in pairs}}


def _side_by_side(runs: dict[str, Replay], kind: Kind) -> str:
    plain = kind.problem.answer_kind.baseline if kind.has_values else "majority vote"
    first = next(iter(runs.values()))
    has_truth = first.scored_against == "truth"
    points = {name: run.curve[-1] for name, run in runs.items()}
    alike = min(first.majority_vote, key=lambda point: abs(point.answers - first.answers_used))
    if alike != first.majority_vote[-1]:
        points[f"{plain}, {'random pairs' if kind.compares_items else 'fixed overlap'}"] = alike
    if first.answers_available:
        points[f"{plain}, all answers"] = first.majority_vote[-1]
    rows = [
        (
            name,
            p.answers,
            f"{p.answers / max(first.answers_available, 1):.0%}",
            p.verified,
            f"{p.accuracy:.1%}",
            *([] if p.distance is None else [f"{p.distance:.4g}"]),
            *([] if p.tau is None else [f"{p.tau:.3f}"]),
        )
        for name, p in points.items()
    ]
    header = ["", "answers", "share", "verified", "accuracy" if has_truth else "agreement"]
    footnote = (
        f"Accuracy is over the {first.scored:,} tasks with a true label."
        if has_truth
        else "Agreement is with the labels that the same strategies give from all the answers.\n"
        "It is not accuracy, which takes --truth."
    )
    if kind.compares_items:
        header.append("tau")
        against = "the truth" if has_truth else "the ranking from all the answers"
        footnote = (
            f"{header[-2].capitalize()} is the share of the pairs of {first.scored:,} items that "
            f"are in the same order as in {against}.\ntau is Kendall's."
        )
    if kind.tolerance is not None:
        header.append("mean distance")
        footnote += f"\n{describe_tolerance(kind.tolerance)}"
    orders = [
        table([], [("replay", name), ("cost", _cost(run)), *describe_target(run.target)])
        for name, run in runs.items()
        if run.target
    ]
    return "\n\n".join([table(header, rows), footnote, *orders])


def _cost(run: Replay) -> str:
    return f"{amount(run.cost)} for {run.answers_used:,} answers and {run.verified:,} checks"

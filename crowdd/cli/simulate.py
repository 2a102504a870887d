"""crowdd simulate: the papers' experiments, on the real engine."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crowdd.cli.options import json_flag, output_option, strategy_options
from crowdd.cli.simulate_options import in_a_folder, plot_option
from crowdd.cli.simulate_verification import verification

if TYPE_CHECKING:
    from crowdd.simulation.concept import Curve
    from crowdd.simulation.concept_presets import Preset, Strategies

CONCEPT_PRESETS = {
    "inference": "Concept inference methods: 5 features, 20% knowledgeable.",
    "recommenders": "Concept recommenders: 5 features, 30% knowledgeable.",
    "features": "Concept feature selectors: 30 features, 50% knowledgeable.",
    "experts": "Concept expert selectors: 20 features, 20% knowledgeable.",
}
TABLE_COLUMNS = 4


@click.group("simulate")
def command() -> None:
    """Run the papers' experiments against simulated crowds."""


def _concept_command(name: str, summary: str) -> click.Command:
    @click.command(name, short_help=summary, context_settings={"show_default": True})
    @click.option("--runs", type=click.IntRange(1, 100_000), default=100, help="Worlds to play.")
    @click.option(
        "--queries", type=click.IntRange(0, 3_000), show_default="the paper's", help="In each run."
    )
    @click.option("--seed", type=click.IntRange(min=0), default=0, help="Picks the worlds.")
    @strategy_options
    @click.option("--compare", is_flag=True, help="Also run the strategies of the paper's figure.")
    @click.option(
        "--configured-share",
        type=click.FloatRange(0, 1),
        show_default="the true one",
        help="The share of knowledgeable experts that the project is told.",
    )
    @plot_option
    @click.option(
        "--jobs", type=click.IntRange(1, 256), show_default="one a core", help="Processes to use."
    )
    @json_flag
    @output_option
    def run(
        runs: int,
        queries: int | None,
        seed: int,
        strategies: Strategies,
        compare: bool,
        configured_share: float | None,
        plot: Path | None,
        jobs: int | None,
        as_json: bool,
        output: Path | None,
    ) -> None:
        from crowdd.cli.terminal import write_json, write_text
        from crowdd.simulation.concept_presets import PRESETS

        in_a_folder(output)
        preset = replace(PRESETS[name], configured_share=configured_share)
        if queries is not None:
            preset = replace(preset, queries=queries)
        label = ", ".join(strategies.values()) or "default"
        compared = {**preset.compared} if compare else {}
        if label in compared:
            label += " (with the defaults)"
        curves = _play(preset, {label: strategies, **compared}, runs, seed, jobs or _cores())
        if as_json:
            about = {"preset": name, "runs": runs, "queries": preset.queries, "seed": seed}
            others = {other: _figures(curves[other]) for other in compared}
            write_json({**about, **_figures(curves[label]), "compared": others}, output)
        else:
            write_text(_report(preset, curves, runs), output)
        if plot:
            _draw(preset, curves, plot)

    run.help = f"""{summary}

    Plays the default strategy, or the one that the flags name, and reports how often its
    recommendation satisfies the true concept. For a seed, all strategies meet the same worlds.
    """
    return run


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _play(
    preset: Preset, contenders: Mapping[str, Strategies], runs: int, seed: int, jobs: int
) -> dict[str, Curve]:
    from crowdd.cli.terminal import progress_bar
    from crowdd.simulation.concept import project_for, simulate

    for strategies in contenders.values():
        project_for(preset.world(seed, 0)[0], strategies)
    curves: dict[str, Curve] = {}
    with progress_bar("Simulating") as show:

        def progress(before: int, done: int) -> None:
            show(before + done, runs * len(contenders))

        for label, strategies in contenders.items():
            told = partial(progress, runs * len(curves))
            curves[label] = simulate(preset, strategies, runs, seed, jobs, told)
    return curves


def _figures(curve: Curve) -> dict[str, Any]:
    return {
        "success": float(curve.success[-1]),
        "standard_error": float(curve.standard_error[-1]),
        "predicted_success": float(curve.predicted[-1]),
        "success_by_queries": curve.success.tolist(),
    }


def _report(preset: Preset, curves: Mapping[str, Curve], runs: int) -> str:
    from crowdd.cli.terminal import table

    points = sorted({preset.queries * (part + 1) // TABLE_COLUMNS for part in range(TABLE_COLUMNS)})
    rows = [
        [
            label,
            *(f"{c.success[at] * 100:.1f} ± {c.standard_error[at]:.1%}" for at in points),
            f"{c.predicted[-1]:.1%}",
        ]
        for label, c in curves.items()
    ]
    header = ["strategy", *(f"{at} queries" for at in points), "predicted"]
    return (
        f"{preset.description}; {runs:,} simulated runs\n"
        "How often the recommendation satisfies the concept, ± 1 standard error:\n\n"
        + table(header, rows)
    )


def _draw(preset: Preset, curves: Mapping[str, Curve], path: Path) -> None:
    from crowdd.files.output import whole_file
    from crowdd.simulation.concept_plot import plot

    with whole_file(path) as file:
        plot(preset, curves, file, path.suffix[1:].lower())


for _name, _summary in CONCEPT_PRESETS.items():
    command.add_command(_concept_command(_name, _summary))
command.add_command(verification)

"""crowdd simulate verification: the verification paper's synthetic experiments."""

from pathlib import Path

import click

from crowdd.cli.options import json_flag, output_option, strategy_options
from crowdd.cli.simulate_options import in_a_folder, plot_option


@click.command(
    "verification",
    short_help="Verification selectors: 1,000 tasks, 25 workers, 5 labels.",
    context_settings={"show_default": True},
)
@click.option("--runs", type=click.IntRange(1, 100_000), default=5, help="Worlds to play.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Picks the worlds.")
@strategy_options
@click.option("--sweeps", is_flag=True, help="Also vary lambda, and stop EM early.")
@click.option(
    "--diagonal",
    type=click.FloatRange(0, 100),
    default=0.2,
    help="How much workers favour the truth. With the paper's 0.1, EM often swaps labels.",
)
@plot_option
@json_flag
@output_option
def verification(
    runs: int,
    seed: int,
    strategies: dict[str, str],
    sweeps: bool,
    diagonal: float,
    plot: Path | None,
    as_json: bool,
    output: Path | None,
) -> None:
    """Compare ways to choose the tasks that an expert verifies.

    Plays the paper's random, uncertainty and EBM selection with its estimator in one round, and
    crowdd's default pipeline. Strategy flags add a line, in which they replace the paper's
    estimator or its uncertainty selection. For a seed, all lines meet the same worlds.
    """
    from crowdd.cli.terminal import progress_bar, table, write_json, write_text
    from crowdd.simulation.verification import BUDGETS, simulate

    in_a_folder(output)
    if diagonal != diagonal:  # NaN passes a range check
        raise click.BadParameter("give a number", param_hint="--diagonal")
    if unused := sorted({"feature_selector", "expert_selector"} & set(strategies)):
        flag = unused[0].replace("_", "-")
        raise click.UsageError(f"--{flag} has no effect here: every worker answers every task")
    with progress_bar("Simulating") as show:
        panels = simulate(runs, seed, diagonal, sweeps, strategies, show)
    if as_json:
        about = {"preset": "verification", "runs": runs, "seed": seed, "diagonal": diagonal}
        write_json({**about, "budgets": BUDGETS, "panels": panels}, output)
    else:
        header = ["strategy", *(f"{budget} verified" for budget in BUDGETS)]
        parts = [f"Accuracy over {runs:,} simulated runs, ± 1 standard error"]
        for panel in panels:
            rows = [
                [name, *map(_figure, line.accuracy, line.standard_error)]
                for name, line in panel.strategies.items()
            ]
            parts.append(f"{panel.title}\n{table(header, rows)}")
        write_text("\n\n".join(parts), output)
    if plot:
        from crowdd.files.output import whole_file
        from crowdd.simulation import verification_plot

        with whole_file(plot) as file:
            verification_plot.plot(panels, file, plot.suffix[1:].lower())


def _figure(accuracy: float, error: float) -> str:
    return f"{accuracy * 100:.1f} ± {error:.1%}"

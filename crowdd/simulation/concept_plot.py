"""The concept learning paper's Figures 3 to 7, from simulated runs."""

from collections.abc import Mapping
from typing import IO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from crowdd.simulation.concept import Curve
from crowdd.simulation.concept_presets import Preset


def plot(preset: Preset, curves: Mapping[str, Curve], file: IO[bytes], file_format: str) -> None:
    """Success by number of queries, beside how the queries were spread over the experts."""
    figure = Figure(figsize=(12, 4.8), layout="constrained")
    success, spread = figure.subplots(1, 2, width_ratios=(3, 2))
    runs = next(iter(curves.values())).runs
    figure.suptitle(f"{preset.title}: {preset.description}; {runs:,} simulated runs")
    _success(success, curves)
    _spread(spread, curves)
    for axes in (success, spread):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    figure.savefig(file, format=file_format)


def _success(axes: Axes, curves: Mapping[str, Curve]) -> None:
    for label, curve in curves.items():
        queries, error = np.arange(len(curve.success)), curve.standard_error
        axes.plot(queries, curve.success, label=label)
        axes.fill_between(queries, curve.success - error, curve.success + error, alpha=0.15)
    axes.set(xlabel="Queries", ylabel="Concept satisfied (± 1 standard error)", ylim=(0, 1))
    axes.margins(x=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)


def _spread(axes: Axes, curves: Mapping[str, Curve]) -> None:
    width = 0.8 / len(curves)
    for place, curve in enumerate(curves.values()):
        queries = np.arange(len(curve.experts_by_queries))
        axes.bar(queries - 0.4 + width * (place + 0.5), curve.experts_by_queries, width)
    axes.set(xlabel="Queries put to an expert", ylabel="Experts (mean of the runs)")

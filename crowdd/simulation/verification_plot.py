"""Draw the verification experiments in the manner of the paper's Figure 2."""

from collections.abc import Sequence
from typing import IO

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from crowdd.simulation.verification import BUDGETS, Panel

COLUMNS = 4
MARKERS = "os^Dv"


def plot(panels: Sequence[Panel], file: IO[bytes], file_format: str) -> None:
    """With the sweeps, lambda varies along the first row and EM's iterations along the second."""
    columns = min(len(panels), COLUMNS)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(6.4, 4 * columns), 1 + 3.5 * rows), layout="constrained")
    grid = figure.subplots(rows, columns, sharex=True, sharey="row", squeeze=False)
    ordered = sorted(panels, key=lambda panel: (panel.iterations or 0, panel.balance))
    for axes, panel in zip(grid.flat, ordered, strict=False):
        for (name, line), marker in zip(panel.strategies.items(), MARKERS, strict=False):
            axes.errorbar(BUDGETS, line.accuracy, line.standard_error, marker=marker, label=name)
        axes.set_title(panel.title, fontsize="medium")
        axes.set_xticks(BUDGETS)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
        if panel is panels[0]:
            axes.legend()
    figure.supxlabel("Tasks verified")
    figure.supylabel("Accuracy on simulated crowds")
    figure.savefig(file, format=file_format, dpi=150)

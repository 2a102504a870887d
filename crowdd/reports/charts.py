"""The report's charts, as SVG. No text of the user's is drawn in them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from crowdd.engine.views.workers import WorkerReport
from crowdd.reports.savings import Savings
from crowdd.simulation.replay import CurvePoint

BLUE, ORANGE, GREY = "#1d5fb8", "#c2570c", "#667085"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "crowdd",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cbd6",
    "axes.labelcolor": GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e9ecf1",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
}
_THOUSANDS = "{x:,.0f}"


@contextmanager
def _chart(svg: io.StringIO, height: float) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, height), layout="constrained")
        yield figure.subplots()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", transparent=True, metadata=no_metadata)


def _inline(svg: io.StringIO) -> Markup:
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])


def savings_chart(savings: Savings) -> Markup:
    # Before each task has had an answer, the curve only shows how many are still unasked.
    start = savings.whole.majority_vote[0].answers

    def line(points: Sequence[CurvePoint]) -> tuple[list[int], list[float]]:
        shown = {point.answers: point.accuracy for point in points if point.answers >= start}
        return list(map(savings.bought, shown)), list(shown.values())

    with _chart(svg := io.StringIO(), 3.3) as axes:
        axes.axhline(savings.majority.accuracy, color=GREY, linewidth=0.8, linestyle=(0, (4, 4)))
        axes.plot(*line(savings.whole.curve), color=BLUE, linewidth=2.2, label="crowdd")
        axes.plot(
            *line(savings.whole.majority_vote),
            color=GREY,
            marker="o",
            markersize=4,
            label="Fixed overlap, majority vote",
        )
        stopped = savings.stopped
        axes.plot(
            savings.bought(stopped.answers_used),
            stopped.accuracy,
            "D",
            color=ORANGE,
            markeredgecolor="white",
            markersize=9,
            clip_on=False,
            label="crowdd, stopping by itself",
        )
        low, high = axes.get_ylim()
        axes.set(xlabel="Answers bought", xlim=(0, None), ylim=(max(low, 0), min(high, 1.005)))
        axes.set_ylabel("Accuracy" if savings.has_truth else "Agreement with the full-data result")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(_THOUSANDS)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
        axes.legend(loc="lower right")
    return _inline(svg)


def workers_chart(workers: Sequence[WorkerReport]) -> Markup:
    """How the workers, and the answers that they gave, are spread over accuracy."""
    accuracy = [worker.accuracy for worker in workers]
    answers = np.array([worker.answers for worker in workers])
    with _chart(svg := io.StringIO(), 2.3) as axes:
        axes.hist(
            [accuracy, accuracy],
            bins=np.linspace(0, 1, 21).tolist(),
            weights=[np.full(len(workers), 1 / len(workers)), answers / answers.sum()],
            color=[BLUE, "#b4bdcc"],
            label=["Share of the workers", "Share of the answers"],
        )
        axes.set(xlabel="Estimated accuracy of the worker", xlim=(0, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return _inline(svg)

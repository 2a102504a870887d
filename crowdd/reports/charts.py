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

from crowdd.reports.ratings import Rating
from crowdd.reports.savings import Outlook, Savings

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
WIDE, NARROW = 9.0, 4.0  # These are inches, for a desk and for a phone.
_THOUSANDS = "{x:,.0f}"


@contextmanager
def _chart(svg: io.StringIO, width: float, height: float) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.subplots()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", transparent=True, metadata=no_metadata)


def _inline(svg: io.StringIO) -> Markup:
    text = svg.getvalue()
    return Markup(text[text.index("<svg") :])


def savings_chart(outlook: Outlook, savings: Savings, width: float, by_majority: bool) -> Markup:
    majority = outlook.majority_vote
    scale = outlook.answers / majority[-1].answers
    with _chart(svg := io.StringIO(), width, 3.3) as axes:
        axes.plot(
            [point.answers * scale for point in majority],
            [point.accuracy for point in majority],
            color=GREY,
            marker="o",
            markersize=4,
            label=f"{'Majority' if by_majority else 'Baseline'} of 1, 2, 3... answers a task",
        )
        axes.plot(
            [run.bought * outlook.answers for run in savings.runs],
            [run.accuracy for run in savings.runs],
            "D",
            color=ORANGE,
            markeredgecolor="white",
            markersize=8,
            clip_on=False,
            label="crowdd, stopping by itself (each replay)",
        )
        everything = (outlook.answers, outlook.all_answers or 0)
        axes.plot(*everything, "s", color=BLUE, clip_on=False, label="crowdd, all answers")
        low, high = axes.get_ylim()
        axes.set(xlabel="Answers bought", xlim=(0, None), ylim=(max(low, 0), min(high, 1.005)))
        axes.set_ylabel("Accuracy")
        axes.xaxis.set_major_locator(MaxNLocator(int(width), integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(_THOUSANDS)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2 if width == WIDE else 1)
    return _inline(svg)


def workers_chart(workers: Sequence[Rating], width: float) -> Markup:
    """How the workers, and the answers that they gave, are spread over accuracy."""
    accuracy = [worker.accuracy for worker in workers]
    answers = np.array([worker.answers for worker in workers])
    with _chart(svg := io.StringIO(), width, 2.3) as axes:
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
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2 if width == WIDE else 1)
    return _inline(svg)

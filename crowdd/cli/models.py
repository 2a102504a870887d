"""Models as several commands show them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crowdd.cli.terminal import table
from crowdd.files.text import counted

if TYPE_CHECKING:
    from collections.abc import Sequence

    from crowdd.engine.views.models import ExplainedPrediction, ModelReport


def models_table(reports: Sequence[ModelReport]) -> str:
    rows = [
        (r.model, r.predictions, r.checked, _share(r.accuracy), f"{r.weight:.2f}", standing(r))
        for r in reports
    ]
    return table(["model", "predictions", "checked", "accuracy", "weight", "notes"], rows)


def predictions_table(predictions: Sequence[ExplainedPrediction]) -> str:
    rows = [(p.model, p.label, p.stated, _share(p.accuracy), p.weight) for p in predictions]
    return table(["model", "prediction", "stated", "accuracy", "weight"], rows)


def describe(report: ModelReport) -> str:
    """One line for a command that has written its result elsewhere."""
    if not report.trusted:
        return f"Model {report.model} has no weight: {standing(report)}."
    return (
        f"Model {report.model}: about {_share(report.accuracy)} right, weight {report.weight:.2f}."
    )


def standing(report: ModelReport) -> str:
    if report.trusted:
        return ""
    if not report.checked:
        return "no answer or true label has checked it yet"
    return f"not shown to be better than chance on {counted(report.checked, 'checked task')}"


def _share(accuracy: float | None) -> str:
    return "" if accuracy is None else f"{accuracy:.1%}"

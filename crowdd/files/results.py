"""A project's results, models, workers, payouts and answers as tables."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from crowdd.engine.views.answers import AnswerList, Payout
from crowdd.engine.views.models import ModelReport
from crowdd.engine.views.results import Results
from crowdd.engine.views.workers import WorkerReport
from crowdd.files.output import write_table
from crowdd.plugin import FloatArray

_ANSWER_COLUMNS = ("task", "worker", "label", "time", "price", "standing", "gold", "received")
_LAST_SECOND = datetime(9999, 12, 31, tzinfo=UTC).timestamp()


def rounded(confidence: FloatArray) -> list[float]:
    """To four places, but never up to 1: only what is certain reads as certain."""
    short: list[float] = np.where(confidence < 1, confidence.round(4).clip(0, 0.9999), 1).tolist()
    return short


def yes_or_no(value: bool) -> str:
    """Not true and false, which a spreadsheet would translate into its own language."""
    return "yes" if value else "no"


def answer_column(has_values: bool) -> str:
    return "value" if has_values else "label"


def detail_columns(results: Results) -> dict[str, list[Any]]:
    """A column for each detail that is one figure or word, and two for each interval."""
    rows = []
    for details in results.details or ():
        row = {}
        for name, detail in details.items():
            if name == "interval":
                row["low"], row["high"] = detail
            elif not isinstance(detail, list | dict):
                row[name] = detail
        rows.append(row)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def write_results(path: str | Path | None, results: Results) -> None:
    columns: dict[str, list[Any]] = {
        "task": results.tasks,
        answer_column(results.value is not None): _cells(results),
        "confidence": rounded(results.confidence),
        "answers": results.answers.tolist(),
        "status": results.status,
    }
    if results.value is None:
        columns["tie"] = list(map(yes_or_no, results.tie.tolist()))
    columns = columns | detail_columns(results) | columns
    if results.recommendation is not None:
        columns["recommended"] = list(map(yes_or_no, results.recommendation.values()))
    write_table(path, list(columns), zip(*columns.values(), strict=True))


def _cells(results: Results) -> list[Any]:
    """A number stays one, for the formats that know the difference."""
    values = results.value or ()
    are_numbers = values and all(type(value) in (int, float) for value in values)
    return list(values if are_numbers else results.label)


def write_models(path: str | Path | None, models: Iterable[ModelReport]) -> None:
    rows = (
        (m.model, m.predictions, m.checked, m.accuracy and round(m.accuracy, 4), round(m.weight, 4))
        for m in models
    )
    write_table(path, ["model", "predictions", "checked", "accuracy", "weight"], rows)


def write_workers(path: str | Path | None, workers: Iterable[WorkerReport]) -> None:
    """Records that another project can take as its prior."""
    workers = list(workers)
    traits = list(dict.fromkeys(trait for each in workers for trait in each.traits))
    rows = (
        (
            each.worker,
            each.answers,
            round(each.accuracy, 4),
            round(each.low, 4),
            round(each.high, 4),
            *(float(f"{each.traits[t]:.4g}") if t in each.traits else None for t in traits),
        )
        for each in workers
    )
    write_table(path, ["worker", "answers", "accuracy", "low", "high", *traits], rows)


def write_payouts(path: str | Path | None, payouts: Iterable[Payout]) -> None:
    rows = ((p.worker, p.answers, p.amount, round(p.accuracy, 4)) for p in payouts)
    write_table(path, ["worker", "answers", "amount", "accuracy"], rows)


def write_answers(path: str | Path | None, answers: AnswerList) -> None:
    columns = {column: getattr(answers, column) for column in _ANSWER_COLUMNS}
    columns["price"] = answers.price.tolist()
    for column in ("time", "received"):
        columns[column] = _spelled(columns[column].tolist())
    write_table(path, _ANSWER_COLUMNS, zip(*columns.values(), strict=True))


def _spelled(times: list[float]) -> list[str | float | None]:
    """As ISO 8601, unless a platform's times are too large to be seconds."""
    known = {time for time in times if not math.isnan(time)}
    if not all(0 <= time <= _LAST_SECOND for time in known):
        return [None if math.isnan(time) else time for time in times]
    texts = {time: datetime.fromtimestamp(time, UTC).isoformat() for time in known}
    return [texts.get(time) for time in times]

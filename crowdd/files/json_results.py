"""A project's results as the JSON that aggregate and export share."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from crowdd.engine.views.results import Results
from crowdd.files.output import whole_file

Row = tuple[str, dict[str, Any]]

_PROBABILITIES_AT_ONCE = 20_000
_HEAD, _TAIL = '{\n  "tasks": {', "\n  }\n}"


def write_results_json(path: str | Path | None, results: Results) -> None:
    """A few tasks at a time, since all their probabilities as text can take gigabytes.

    It is in ASCII, so that users' control characters never reach a terminal.
    """
    rows = _label_rows(results) if results.value is None else _value_rows(results)
    at_once = max(_PROBABILITIES_AT_ONCE // results.probabilities.shape[1], 1)
    frame = json.dumps({"tasks": {}, **_about_project(results)}, indent=2)
    with whole_file(path) as stream:
        stream.write(_HEAD.encode())
        separator = ""
        while some := dict(islice(rows, at_once)):
            text = json.dumps({"tasks": some}, indent=2).removeprefix(_HEAD).removesuffix(_TAIL)
            stream.write((separator + text).encode())
            separator = ","
        indent = "\n  " if results.tasks else ""
        stream.write(f"{indent}{frame.removeprefix(_HEAD)}\n".encode())


def _about_project(results: Results) -> dict[str, Any]:
    about: dict[str, Any] = {} if results.value is None else {"tolerance": results.tolerance}
    about |= {"calibrated": results.calibrated, "at_chance": results.at_chance}
    if results.recommendation is not None:
        about |= {"recommendation": results.recommendation, "probability": results.probability}
    return about


def _label_rows(results: Results) -> Iterator[Row]:
    confidence, answers = results.confidence.tolist(), results.answers.tolist()
    for place, task in enumerate(results.tasks):
        probabilities = results.probabilities[place].tolist()
        row = {
            "label": results.label[place],
            "confidence": confidence[place],
            "probabilities": dict(zip(results.labels, probabilities, strict=True)),
            "answers": answers[place],
            "status": results.status[place],
            "tie": bool(results.tie[place]),
        }
        yield task, row


def _value_rows(results: Results) -> Iterator[Row]:
    assert results.value is not None
    assert results.details is not None
    confidence, answers = results.confidence.tolist(), results.answers.tolist()
    for place, task in enumerate(results.tasks):
        row = {
            "value": results.value[place],
            "confidence": confidence[place],
            **results.details[place],
            "answers": answers[place],
            "status": results.status[place],
        }
        yield task, row

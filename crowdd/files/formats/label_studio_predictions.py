"""The predictions in a Label Studio export, apart from those that crowdd wrote back itself."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from crowdd.formats import Column, Fields, Table, cell_text, counted, parsed

# These are columns of the table of annotations. A task's own data is unlikely to have their names.
PREDICTIONS, COPIED = "predictions of the task", "copied from a prediction"
_OWN_MODELS = ("crowdd", "crowdd-verify")
_UNNAMED_MODEL = "unnamed"


def held_by(task_predictions: str, annotations: list[dict[str, Any]]) -> str:
    """A cell with all that a task says of predictions: whole ones, and the ids of others.

    The JSON export lists only ids, but gives each annotation the prediction that went with it.
    """
    listed = parsed(task_predictions) if task_predictions else None
    beside = [annotation.get("prediction") for annotation in annotations]
    found = [each for each in (*beside, *(listed if isinstance(listed, list) else ())) if each]
    return json.dumps(found) if found else ""


def take_predictions(
    fields: Fields, table: Table, question: str, label_of: Callable[[list[Any]], Any]
) -> None:
    """table has a row for each of the answers, and the columns PREDICTIONS and COPIED."""
    held, missing = table.named(PREDICTIONS), set[str]()

    def about_the_question(cell: str) -> str:
        listed = json.loads(cell or "[]")
        whole = [each for each in listed if isinstance(each, dict)]
        ids = {str(each) for each in listed if not isinstance(each, dict)}
        missing.update(ids - {str(each.get("id")) for each in whole})
        said = list(_said(whole, question, label_of))
        return json.dumps(said) if said else ""

    taken: Column = held.mapped(about_the_question)
    fields.predictions = None if taken.is_empty() else taken
    if (copied := table.named(COPIED).where(bool)).any():
        fields.left_out["made in bulk from a prediction"] = copied
    if missing:
        fields.notices.append(
            f"The export has only the ids of {counted(len(missing), 'prediction')}. To use another "
            "model's, give them with --predictions, or run `crowdd label-studio sync`."
        )


def _said(
    predictions: list[dict[str, Any]], question: str, label_of: Callable[[list[Any]], Any]
) -> Iterator[tuple[str, str, float | None]]:
    """The model, label and confidence of each, the oldest first."""
    for each in sorted(predictions, key=lambda each: _number(each.get("id")) or 0):
        model, result = cell_text(each.get("model_version")), each.get("result")
        regions = [
            region
            for region in (result if isinstance(result, list) else ())
            if isinstance(region, dict) and region.get("from_name") == question
        ]
        if regions and model not in _OWN_MODELS:
            label = cell_text(label_of([region.get("value") for region in regions]))
            # A score may be any number. Only one that could be a probability is taken as such.
            scores = (_number(regions[0].get("score")), _number(each.get("score")))
            confidence = next((score for score in scores if score and 0 < score <= 1), None)
            yield model or _UNNAMED_MODEL, label, confidence


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return float(value)
    return None

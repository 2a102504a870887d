"""Predictions that come inside a file of answers, as a platform's pre-annotations do."""

import json
from collections.abc import Sequence

from crowdd import limits
from crowdd.errors import quoted
from crowdd.events import Prediction
from crowdd.files import labels as labeling
from crowdd.files.table import Column
from crowdd.files.text import counted


def carried_predictions(
    task: Column, cells: Column, labels: Sequence[str], notices: list[str]
) -> list[Prediction]:
    """The two columns have a value for each answer. A cell is as Fields.predictions describes.

    The user asked for the answers, so a prediction that cannot be used is only left out.
    """
    latest: dict[tuple[str, str], tuple[str, float | None]] = {}
    for name, cell in dict.fromkeys(zip(task.cells(), cells.cells(), strict=True)):
        for model, label, confidence in json.loads(cell or "[]"):
            latest[name, model[: limits.NAME_LENGTH]] = (labeling.unwrapped(label), confidence)
    meaning = labeling.match_labels({label for label, _ in latest.values()}, labels)
    if unusable := [label for label, _ in latest.values() if label not in meaning]:
        notices.append(
            f"Did not use {counted(len(unusable), 'prediction')} with a label that is not one of "
            f"the answers' (first: {quoted(unusable[0])})."
        )
    if (n_models := len({model for _, model in latest})) > limits.MODELS:
        notices.append(
            f"Did not use the predictions: they are of {n_models:,} models, and the limit is "
            f"{limits.MODELS}."
        )
        return []
    return [
        Prediction(name, model, label=meaning[label], confidence=confidence)
        for (name, model), (label, confidence) in latest.items()
        if label in meaning
    ]

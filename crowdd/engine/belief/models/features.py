"""Turn predictions into the terms of a softmax regression on a task's label.

A term adds value * weights[parameter] to the score of one label of one task. Only the labels that
a prediction names have terms, so a top label among 1,000 costs no more than one among two.
"""

import math
from typing import NamedTuple

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray, Predictions

# Up to this many labels, crowdd also learns which ones a model mixes up.
FEW_LABELS = 32
# Every weight has a standard normal prior, so a term's scale says how much it may come to count.
_PER_LABEL_SCALE = 0.7
_CURVES = 5
_USUAL_WEIGHTS = (2.0, 1.2)


class Terms(NamedTuple):
    place: IntArray  # Where the task stands among those asked for.
    label: IntArray
    parameter: IntArray
    value: FloatArray


def parameter_count(n_models: int, n_labels: int) -> int:
    return n_labels + n_models * _per_model(n_labels)


def usual_weights(n_models: int, n_labels: int) -> FloatArray:
    """The centre of the prior: together, models that have proved useful mean most of what they say.

    Without it, checks of doubtful tasks alone would leave the order of the sure ones to chance.
    """
    weights = np.zeros(parameter_count(n_models, n_labels))
    for curve, weight in enumerate(_USUAL_WEIGHTS):
        weights[n_labels + curve :: _per_model(n_labels)] = weight / n_models
    return weights


def only(predictions: Predictions, models: tuple[str, ...]) -> Predictions:
    """The predictions of these models, numbered by their place among them."""
    places = [models.index(name) if name in models else -1 for name in predictions.models]
    model = np.array(places, np.int64)[predictions.model]
    kept = model >= 0
    task, label, probability = predictions.task, predictions.label, predictions.probability
    return Predictions(models, task[kept], model[kept], label[kept], probability[kept])


def stated(predictions: Predictions) -> FloatArray:
    """(entries,): the probabilities, with 1 for a label that came without a confidence."""
    return np.where(np.isnan(predictions.probability), 1, predictions.probability)


def starts(predictions: Predictions) -> BoolArray:
    """(entries,): which ones are the first of their prediction."""
    task, model = predictions.task, predictions.model
    first = np.ones(len(task), np.bool_)
    first[1:] = (task[1:] != task[:-1]) | (model[1:] != model[:-1])
    return first


def top_entries(predictions: Predictions) -> IntArray:
    """The entry of each prediction's likeliest label."""
    first, probability = starts(predictions), stated(predictions)
    if first.all():
        return np.arange(len(first))
    row = first.cumsum() - 1
    tops = np.flatnonzero(probability == np.maximum.reduceat(probability, first.nonzero()[0])[row])
    entries: IntArray = tops[np.diff(row[tops], prepend=-1) > 0]
    return entries


def terms_of(predictions: Predictions, tasks: IntArray, n_labels: int) -> Terms:
    """The terms of the predictions on some ascending tasks."""
    place, label = tasks.searchsorted(predictions.task), predictions.label
    first = n_labels + predictions.model * _per_model(n_labels)
    probability, is_bare = stated(predictions), np.isnan(predictions.probability)
    row, top = starts(predictions).cumsum() - 1, top_entries(predictions)
    unnamed = n_labels - np.bincount(row)
    left = np.maximum(1 - np.bincount(row, probability), 0) * (unnamed > 0)
    rest = (left / np.maximum(unnamed, 1))[row]

    # Three curves of the stated probability, whose sum can bend it into a calibrated one.
    small, large = 1e-4 / (n_labels - 1), 0.02 / (n_labels - 1)
    steep = np.log((probability + small) / (rest + small)) / 8 * ~is_bare
    mild = np.log((probability + large) / (rest + large)) / 2 * ~is_bare
    straight = (probability - rest) * ~is_bare
    on_top, by_label = (place[top], label[top]), first[top] + _CURVES + 2 * label[top]
    # With many labels each has few checks, which would mostly teach noise.
    scale = _PER_LABEL_SCALE * min(1, FEW_LABELS / n_labels) ** 0.4
    parts = [
        (place, label, first, steep),
        (place, label, first + 1, mild),
        (place, label, first + 2, straight),
        (*on_top, first[top] + 3 + is_bare[top], np.where(is_bare[top], 2, 0.5)),
        # A model may be better with some labels than with others.
        (*on_top, by_label, np.full(len(top), scale)),
        (
            *on_top,
            by_label + 1,
            scale / 2 * mild[top] / (1 + math.log(n_labels - 1) / 2),
        ),
    ]
    if n_labels <= FEW_LABELS:
        mixed_up = first[top] + _CURVES + (2 + label[top]) * n_labels
        parts.append(_on_every_label(place[top], mixed_up, probability[top], n_labels))
        every = np.arange(len(tasks))
        parts.append(_on_every_label(every, 0 * every, np.ones(len(tasks)), n_labels))
    return Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _on_every_label(place: IntArray, first: IntArray, value: FloatArray, n_labels: int) -> Terms:
    label = np.arange(len(place) * n_labels) % n_labels
    parameter, value = first.repeat(n_labels) + label, _PER_LABEL_SCALE * value.repeat(n_labels)
    return Terms(place.repeat(n_labels), label, parameter, value)


def _per_model(n_labels: int) -> int:
    return _CURVES + 2 * n_labels + (n_labels**2 if n_labels <= FEW_LABELS else 0)

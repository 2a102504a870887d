"""How good each model is, and how much its predictions count."""

import math
from dataclasses import replace

import numpy as np
from msgspec import Struct

from crowdd.engine.belief.evidence import change_of
from crowdd.engine.belief.models import features
from crowdd.engine.belief.models.fusion import Fusion
from crowdd.engine.step import StepContext
from crowdd.plugin import FloatArray, IntArray, Predictions


class ModelReport(Struct, frozen=True):
    """checked counts the predictions on tasks that have an answer or a truth.

    accuracy is an estimate: over all its tasks if the model is trusted, otherwise over those that
    were checked, and None if there are none. weight is how far a prediction moves the log odds of
    its label on average. Models that err together share one weight.
    """

    model: str
    predictions: int
    checked: int
    accuracy: float | None
    weight: float
    trusted: bool


class ExplainedPrediction(Struct, frozen=True):
    """stated: the model's own confidence. weight: how far it moves the log odds of its label."""

    model: str
    label: str
    stated: float | None
    accuracy: float | None
    weight: float


def model_reports(step: StepContext) -> list[ModelReport]:
    """A report for every model, the weightiest first."""
    ledger, fusion = step.ledger, step.beliefs.fusion
    if fusion is None:
        return []
    names = (*ledger.predictions.models, *fusion.learned)
    seen = (step.evidence.answers_per_task > 0) | (step.evidence.verified >= 0)
    sums = np.zeros((5, len(names)))
    for tasks in fusion.portions(np.arange(ledger.tasks.size)):
        predictions = fusion.predictions(ledger, tasks)
        top = features.top_entries(predictions)
        task, label = predictions.task[top], predictions.label[top]
        right = _best_estimate(step, fusion, tasks)[tasks.searchsorted(task), label]
        weights = _weights(fusion, predictions)
        for row, values in enumerate((None, seen[task], right, right * seen[task], weights)):
            sums[row] += np.bincount(predictions.model[top], values, len(names))
    reports = []
    for name, column in zip(names, sums.T.tolist(), strict=True):
        count, checked, all_right, checked_right, weight = column
        trusted = name in fusion.trusted and count > 0
        accuracy = all_right / count if trusted else checked_right / checked if checked else None
        mean_weight = weight / max(count, 1)
        reports.append(ModelReport(name, int(count), int(checked), accuracy, mean_weight, trusted))
    return sorted(reports, key=lambda report: (-report.weight, report.model))


def explained_predictions(step: StepContext, task: int) -> list[ExplainedPrediction]:
    ledger, fusion, tasks = step.ledger, step.beliefs.fusion, np.array([task])
    if fusion is None or not len(predictions := fusion.predictions(ledger, tasks)):
        return []
    accuracy = {report.model: report.accuracy for report in model_reports(step)}
    weights = _weights(fusion, predictions)
    if fusion.trusted:
        weights *= fusion.say(change_of(ledger, tasks))
    explained = []
    for entry, weight in zip(features.top_entries(predictions), weights.tolist(), strict=True):
        model = predictions.models[predictions.model[entry]]
        label = ledger.settings.label_names[predictions.label[entry]]
        stated = round(float(predictions.probability[entry]), 6)
        explained.append(
            ExplainedPrediction(
                model, label, None if math.isnan(stated) else stated, accuracy[model], weight
            )
        )
    return explained


def _best_estimate(step: StepContext, fusion: Fusion, tasks: IntArray) -> FloatArray:
    """The panel's doubt errs on the safe side, so it is left out unless audits correct it."""
    rows = step.beliefs.calibrated(tasks)
    if step.beliefs.calibration is not None:
        return rows
    crowd = step.beliefs.crowd.probabilities[tasks]
    plain = replace(fusion, overruling_chances=None).apply(step.ledger, tasks, crowd)
    return np.where(step.evidence.verified[tasks, None] < 0, plain, rows)


def _weights(fusion: Fusion, predictions: Predictions) -> FloatArray:
    """For each prediction: what it adds to the log odds of its label against all the others."""
    top = features.top_entries(predictions)
    weights = np.zeros(len(top))
    for model, name in enumerate(predictions.models):
        own = predictions.model[top] == model
        if name in fusion.trusted and own.any():
            alone = features.only(features.only(predictions, (name,)), fusion.trusted)
            scores = fusion.scores(alone, predictions.task[top[own]], with_bias=False)
            on_label = np.arange(len(scores)), predictions.label[top[own]]
            others = fusion.shares * np.exp((scores - scores[on_label][:, None]).clip(-30, 30))
            others[on_label] = 0
            weights[own] = np.log((1 - fusion.shares[on_label[1]]) / others.sum(axis=1))
    return weights

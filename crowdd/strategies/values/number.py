"""The default backend for numbers. The answers show whether they are judged or copied."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from crowdd.plugin import (
    Change,
    CrowdModel,
    Estimates,
    Evidence,
    FloatArray,
    StrategyOptions,
    ValueBackend,
)
from crowdd.strategies.values.calibration import NO_CORRECTION, corrected, correction
from crowdd.strategies.values.copying import are_copied, copied_estimates, fitted_copying
from crowdd.strategies.values.judging import fitted_judging, judged_estimates
from crowdd.strategies.values.pooling import Answers
from crowdd.strategies.values.sums import Arrays, answered, medians, numbers_at, part_of
from crowdd.strategies.values.trust import trust_in_scores


class Numbers(ValueBackend):
    """Each worker's bias and precision, with outliers set aside and a correction from truths."""

    name = "number"
    kinds = ("number",)
    traits = ("bias", "error")
    calibrates_itself = True

    class Options(StrategyOptions, frozen=True):
        prior_answers: Annotated[float, Meta(ge=0.5, le=1000)] = 5
        shared_error: Annotated[float, Meta(ge=0, le=10)] = 0.06

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        change, n_workers, options = answered(evidence), evidence.n_workers, self.options
        answers, places = _answers(evidence, change), evidence.verified[change.tasks]
        verified, truth = places >= 0, np.full(len(places), np.nan)
        truth[verified] = numbers_at(evidence, places[verified])
        if are_copied(self.kind, answers, truth):
            arrays = fitted_copying(self.kind, answers, truth, n_workers, options.prior_answers)
            quality = arrays["accuracy"]
        else:
            trust = trust_in_scores(answers.task, answers.worker, _ranks(answers.point))
            arrays = fitted_judging(answers, truth, n_workers, trust, options)
            quality = arrays["quality"]
        arrays["correction"] = NO_CORRECTION
        if verified.any():
            found = self._estimates(arrays, _answers(evidence, part_of(change, verified)))
            right = np.array(list(map(self.kind.is_right, found.values, truth[verified])))
            arrays["correction"] = correction(found.confidence, right)
        estimates = np.where(verified, truth, self._estimates(arrays, answers).values)
        arrays |= _traits(answers, estimates, n_workers)
        return CrowdModel(quality[:-1], float(quality[-1]), arrays)

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        return self._estimates(model.arrays, _answers(evidence, change))

    def _estimates(self, arrays: Arrays, answers: Answers) -> Estimates:
        estimator = copied_estimates if "accuracy" in arrays else judged_estimates
        found = estimator(self.kind, arrays, answers)
        return replace(found, confidence=corrected(found.confidence, arrays["correction"]))


def _answers(evidence: Evidence, change: Change) -> Answers:
    numbers = numbers_at(evidence, change.votes.label)
    return Answers(change.position, change.votes.worker, numbers, len(change.tasks))


def _traits(answers: Answers, estimates: FloatArray, n_workers: int) -> dict[str, FloatArray]:
    """Each worker's median error and the median of its size, in the numbers' own unit."""
    errors = answers.point - estimates[answers.task]
    return {
        name: np.mean(medians(answers.worker, each, n_workers), axis=0)
        for name, each in (("bias", errors), ("error", np.abs(errors)))
    }


def _ranks(values: FloatArray) -> FloatArray:
    """From 1, and equal values share their mean rank. scipy.stats takes a second to import."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: FloatArray = (counts.cumsum() - (counts - 1) / 2)[place]
    return ranks

"""The default backend for ratings: a mixture of three views of a task's votes.

The types of rater_types.py know that near grades are confused, and need few answers. The labeling
model knows no order, but finds the best workers once there are many answers. The plain shares of
the votes keep the doubt that both lose when workers err together.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from crowdd.plugin import (
    Belief,
    Change,
    CrowdModel,
    Estimates,
    Evidence,
    FloatArray,
    IntArray,
    Problem,
    StrategyOptions,
    ValueBackend,
    Votes,
)
from crowdd.strategies.inference.confidence import Confidence
from crowdd.strategies.inference.hierarchical import Hierarchical
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.lazy import expit
from crowdd.strategies.values.grades import grade_estimates, grades_at, tallied
from crowdd.strategies.values.rater_types import Raters, blurred, fitted_raters, rater_types
from crowdd.strategies.values.sums import answered, of_workers, part_of
from crowdd.strategies.values.trust import trust_in_scores

MOST_LABELING_SHARE = 0.6
# The labeling model has half of that share when a usual vote's worker has given so many answers
# for each cell of their confusion matrix.
HALFWAY_ANSWERS = 1.5
MISLEADING = 0.02  # the share of tasks on which the votes say nothing, however well they agree
USUAL_CAUTION, CAUTION_LIMITS = 0.5, (0.2, 1.5)  # a factor on redundancy and plain_share
PRIOR_TRUTHS = 8  # "The crowd is right as it stands" counts for so many truths.
_SHARPNESSES = np.exp(np.linspace(-1.2, 1.2, 13))
_SHARPNESS_SPREAD = 0.3
_LABELING = "labeling."


class Ordinal(ValueBackend):
    """Each worker's bias, spread and confusions on an ordered scale, corrected by truths."""

    name = "rating"
    kinds = ("rating",)
    traits = ("bias",)
    calibrates_itself = True

    class Options(StrategyOptions, frozen=True):
        prior_answers: Annotated[float, Meta(ge=0.5, le=1000)] = 4
        redundancy: Annotated[float, Meta(ge=0, le=1)] = 0.3
        plain_share: Annotated[float, Meta(ge=0, le=1)] = 0.18

    def prepare(self) -> None:
        self._n_grades = len(self.kind.labels)
        self._types = rater_types(self._n_grades)
        self._labeling = Hierarchical(Problem("labeling", self.kind.labels))

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        change, n_grades = answered(evidence), self._n_grades
        votes = replace(change.votes, label=grades_at(evidence, change.votes.label))
        truths = np.array(evidence.verified)
        truths[truths >= 0] = grades_at(evidence, truths[truths >= 0])
        raters = fitted_raters(
            self._types,
            replace(votes, task=change.position),
            truths[change.tasks],
            evidence.n_workers,
            self.options.prior_answers,
        )
        quality, bias = self._traits(raters)
        answers = evidence.answers_per_worker.astype(np.float64)
        per_cell = answers @ answers / max(len(votes), 1) / n_grades**2
        share = MOST_LABELING_SHARE * per_cell / (per_cell + HALFWAY_ANSWERS)
        arrays: dict[str, NDArray[Any]] = raters._asdict() | {
            "bias": bias[:-1],
            "quality": quality,
            "labeling_share": np.array(share if share > 0.05 else 0.0),
            "trust": np.array(
                trust_in_scores(change.position, votes.worker, votes.label.astype(float))
            ),
            "given": np.bincount(votes.label, minlength=n_grades) + 10 / n_grades,
            "caution": np.array(USUAL_CAUTION),
            "plain_for_few": np.array(10 / (20 + len(votes))),
            "sharpness": np.array(1.0),
            "to_truth": np.eye(n_grades),
        }
        if arrays["labeling_share"]:
            as_labels = replace(evidence, verified=truths, load_votes=lambda: votes)
            belief = self._labeling.fit(as_labels, rng)
            arrays |= {_LABELING + key: array for key, array in belief.arrays.items()}
            arrays["accuracy"] = np.append(belief.worker_quality, belief.newcomer_quality)
            # That model is less sure where workers draw the lines between grades in different
            # places, which shows that they err together. It speaks for this one too.
            slope = Confidence(*belief.arrays["confidence"].tolist()).slope
            arrays["caution"] = np.clip(2 * (1.1 - slope), *CAUTION_LIMITS)
            luck = 1 / n_grades
            skill = ((arrays["accuracy"] - luck) / (1 - luck)).clip(0, 1)
            quality = (1 - share) * quality + share * np.sqrt(skill)
        model = CrowdModel(quality[:-1], float(quality[-1]), arrays)
        if len((checked := part_of(change, truths[change.tasks] >= 0)).tasks):
            arrays |= _corrections(self._chances(model, evidence, checked), truths[checked.tasks])
        return model

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        return grade_estimates(self.kind, self._chances(model, evidence, change))

    def _chances(self, model: CrowdModel, evidence: Evidence, change: Change) -> FloatArray:
        """(changed tasks, grades)"""
        arrays, n_tasks, workers = model.arrays, len(change.tasks), change.votes.worker
        grades = grades_at(evidence, change.votes.label)
        raters = Raters(*(arrays[field] for field in Raters._fields))
        logits = np.zeros((n_tasks, self._n_grades))
        np.add.at(logits, change.position, raters.log_chances(self._types, workers, grades))
        # Workers err together, so many votes count as fewer. A guess counts as next to none.
        worth = of_workers(arrays["quality"], arrays["quality"][-1], workers) ** 2 + 1e-6
        tallies = tallied(change, grades, self._n_grades, worth)
        counts = tallies.sum(axis=1, keepdims=True) / (arrays["quality"][-1] ** 2 + 1e-6)
        logits *= np.maximum(counts, 1) ** -(self.options.redundancy * arrays["caution"])
        chances: FloatArray = softmax(logits + np.log(raters.shares), axis=1)
        if share := float(arrays["labeling_share"]):
            chances += share * (self._as_labels(model, evidence, change, grades) - chances)
        plain = (tallies + 0.05 * raters.shares) / (tallies.sum(axis=1, keepdims=True) + 0.05)
        share = min(self.options.plain_share * arrays["caution"] + arrays["plain_for_few"], 1)
        chances += share * (plain - chances)
        misleading = 1 - arrays["trust"] * (1 - MISLEADING)
        chances += misleading * (arrays["given"] / arrays["given"].sum() - chances)
        true: FloatArray = _sharpened(chances, float(arrays["sharpness"])) @ arrays["to_truth"]
        return true

    def _as_labels(
        self, model: CrowdModel, evidence: Evidence, change: Change, grades: IntArray
    ) -> FloatArray:
        own = {
            key.removeprefix(_LABELING): array
            for key, array in model.arrays.items()
            if key.startswith(_LABELING)
        }
        accuracy = model.arrays["accuracy"]
        grown = np.pad(accuracy, (0, max(evidence.n_workers - len(accuracy), 0)), "edge")
        belief = Belief(np.empty((0, self._n_grades)), grown, float(accuracy[-1]), own)
        votes = Votes(change.votes.task, change.votes.worker, grades)
        return self._labeling.rescore(belief, evidence, replace(change, votes=votes))

    def _traits(self, raters: Raters) -> tuple[FloatArray, FloatArray]:
        """(workers + 1,) each: how their grades correlate with the truth, and their mean error."""
        scale, responses = self.kind.scale, self._types.responses
        means = responses @ scale
        centred = scale - scale.mean()
        spreads = np.sqrt((responses @ scale**2).mean(axis=1) - means.mean(axis=1) ** 2)
        correlations = (means @ centred / len(scale) / spreads / centred.std()).clip(0, 1)
        quality = (raters.types @ correlations).clip(0, 1)
        return quality, raters.types @ ((means - scale) @ raters.shares)


def _sharpened(chances: FloatArray, sharpness: float) -> FloatArray:
    raised = chances**sharpness
    sharpened: FloatArray = raised / raised.sum(axis=1, keepdims=True)
    return sharpened


def _corrections(chances: FloatArray, truths: IntArray) -> dict[str, FloatArray]:
    """How sure to be, and a matrix from the crowd's grade to the true one.

    The matrix is a mixture of shifts and blurs, which few truths can settle, and then the prior
    for counts of each grade's truths. Both are fitted by EM.
    """
    n_grades, tasks = chances.shape[1], np.arange(len(truths))
    shifts = np.arange(1 - n_grades, n_grades, 1 + n_grades // 25) / (n_grades - 1)
    moves = [blurred(n_grades, shift, 0.02) for shift in shifts if 0 < abs(shift) <= 0.5]
    anywhere = np.full((n_grades, n_grades), 1 / n_grades)
    ways = np.array([np.eye(n_grades), blurred(n_grades, 0, 0.15), anywhere, *moves])
    of_truth = np.array([(chances @ way)[tasks, truths] for way in ways])
    cautious, bold = (_mixture(of_truth, strength) for strength in (PRIOR_TRUTHS, 0.5))
    # Even a few truths may show beyond doubt that the whole crowd leans.
    weights = cautious + expit(np.log(bold @ of_truth / (cautious @ of_truth)).sum() - 3) * (
        bold - cautious
    )
    matrix = expected = np.tensordot(weights, ways, 1)
    is_truth, pseudo = np.eye(n_grades)[truths], PRIOR_TRUTHS * n_grades / 2
    for _ in range(10):
        counts = matrix * (chances.T @ (is_truth / (chances @ matrix)[tasks, truths][:, None]))
        matrix = (counts + pseudo * expected) / (counts.sum(axis=1, keepdims=True) + pseudo)
    fits = [
        np.log((_sharpened(chances, each) @ matrix)[tasks, truths]).sum() for each in _SHARPNESSES
    ]
    logs = np.log(_SHARPNESSES)
    posterior = softmax(np.array(fits) - (logs / _SHARPNESS_SPREAD) ** 2 / 2)
    return {"to_truth": matrix, "sharpness": np.array(np.exp(posterior @ logs))}


def _mixture(of_truth: FloatArray, strength: float) -> FloatArray:
    """The weights of the ways, from their (ways, truths) chances. The prior is all on the first."""
    weights = np.full(len(of_truth), 1 / len(of_truth))
    for _ in range(30):
        counts = weights * (of_truth / (weights @ of_truth)).sum(axis=1)
        counts[0] += strength
        weights = counts / counts.sum()
    return weights

"""What the backends for spans and boxes share: which candidates to keep, and how sure that is."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from crowdd.plugin import (
    BoolArray,
    Change,
    CrowdModel,
    Estimates,
    Evidence,
    FloatArray,
    Stored,
    ValueBackend,
    Votes,
)
from crowdd.strategies.lazy import expit, logit, minimize
from crowdd.strategies.values.calibration import NO_CORRECTION, corrected, correction
from crowdd.strategies.values.error_counts import chance_of_at_most
from crowdd.strategies.values.listed import best_answers, ranges, starts
from crowdd.strategies.values.mark_doubts import Shared, fitted_doubts, shared_errors
from crowdd.strategies.values.mark_rates import Truths, Typical, chances, fitted_rates
from crowdd.strategies.values.mark_tables import Candidates, Drawn
from crowdd.strategies.values.sums import Arrays, answered, of_workers, total

_UNSEEN_PRIOR = 3.0  # how many true marks that no one made the model's own forecast is worth
_LABEL_GROUPS = 16  # Truths correct each of the first labels by itself, and the rest together.
_CORRECTION_SPREAD = np.array([0.7, 0.5, 0.7] + [0.5] * _LABEL_GROUPS)
_HARDNESS_SPREAD = 1.0  # in a crowd that errs together as much as usual
_DOUBTFUL = 0.2  # From this chance on, a mark that is left out is named in the details.


class Verdict(NamedTuple):
    kept: BoolArray  # (candidates,)
    right: FloatArray  # (candidates,): the chance that it matches a true mark
    confidence: FloatArray  # (tasks,)
    expected_loss: FloatArray  # (tasks,)


class MarkBackend(ValueBackend):
    """numbers: how many give a mark's position.

    same_thing: the overlap from which a candidate stands for a true mark, if perhaps badly placed.
    """

    traits: ClassVar[tuple[str, ...]] = ("recall", "invented", "mislabelled")
    numbers: ClassVar[int]
    same_thing: ClassVar[float]

    @abstractmethod
    def learn_candidates(
        self, drawn: Drawn, true: Drawn, n_workers: int
    ) -> tuple[Candidates, Arrays]:
        """The candidates, and what `candidates` needs in order to find the same ones."""

    @abstractmethod
    def candidates(self, drawn: Drawn, arrays: Arrays) -> Candidates: ...

    @abstractmethod
    def overlap(self, one: FloatArray, other: FloatArray) -> FloatArray:
        """The intersection over union of positions, pair by pair."""

    @abstractmethod
    def stored(self, positions: FloatArray) -> list[list[Any]]:
        """The positions as a stored form has them."""

    def placing(self, arrays: Arrays) -> tuple[FloatArray | float, float]:
        """How well each worker places a mark, and a newcomer, from 0 to 1."""
        return 1 - arrays["shifted"], 1 - Typical(*arrays["typical"]).shifted

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        change = answered(evidence)
        n_tasks, verified = len(change.tasks), evidence.verified[change.tasks]
        votes = best_answers(change, evidence.values, self.kind.most_marks)
        drawn = Drawn.of(votes, evidence.values, n_tasks, self.numbers)
        known = np.flatnonzero(verified >= 0)
        true = Drawn.of(
            Votes(known, known, verified[known]), evidence.values, n_tasks, self.numbers
        )
        found, own = self.learn_candidates(drawn, true, evidence.n_workers)
        truths, matches = self._compared(found, true)
        rates = fitted_rates(found, truths, evidence.n_workers, len(self.kind.labels))
        arrays = self._calibrated(found, {**own, **rates}, truths, matches)
        if len(known):
            verdict = self._verdict(found, arrays)
            values = self._values(found, verdict)[0]
            right = [self.kind.is_right(values[t], evidence.values[verified[t]]) for t in known]
            arrays["correction"] = correction(verdict.confidence[known], np.array(right))

        usual, (placing, usual_placing) = Typical(*arrays["typical"]), self.placing(arrays)
        quality = _f1(arrays["recall"], arrays["invented"]) * (1 - arrays["mislabelled"]) * placing
        newcomer = _f1(usual.recall, usual.invented) * (1 - usual.mislabelled) * usual_placing
        return CrowdModel(quality, float(newcomer), arrays)

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        votes = best_answers(change, evidence.values, self.kind.most_marks, model.worker_quality)
        drawn = Drawn.of(votes, evidence.values, len(change.tasks), self.numbers)
        found = self.candidates(drawn, model.arrays)
        verdict = self._verdict(found, model.arrays)
        values, details = self._values(found, verdict)
        confidence = corrected(verdict.confidence, model.arrays["correction"])
        has_answers = drawn.answers_per_task > 0
        loss = np.where(has_answers, verdict.expected_loss, 1.0)
        return Estimates(values, confidence * has_answers, loss, details)

    def _compared(self, found: Candidates, true: Drawn) -> tuple[Truths, BoolArray]:
        """What the truths say of the candidates, and which candidates match a true mark."""
        per_task = np.bincount(found.task, minlength=true.n_tasks)
        first, marks = starts(per_task), starts(np.bincount(true.task, minlength=true.n_tasks + 1))
        real, matches = np.zeros((2, len(found.task)), np.bool_)
        unmarked = np.zeros(true.n_tasks)
        for task in np.unique(true.task).tolist():
            own, theirs = slice(first[task], first[task] + per_task[task]), slice(*marks[task:][:2])
            overlap = self.overlap(found.position[own, None], true.position[None, theirs])
            unmarked[task] = np.count_nonzero(~(overlap > 0).any(axis=0))
            overlap *= found.label[own, None] == true.label[theirs]
            matches[own] = (overlap >= self.kind.options.overlap).any(axis=1)
            best = np.maximum(overlap.max(axis=0, initial=0), self.same_thing)
            real[own] = (overlap >= best).any(axis=1)
        return Truths(true.answers_per_task > 0, real, unmarked), matches

    def _calibrated(
        self, found: Candidates, rates: Arrays, truths: Truths, matches: BoolArray
    ) -> dict[str, Any]:
        """The rates, with the truths' corrections and the bar that a mark must pass."""
        arrays = {**rates, "correction": NO_CORRECTION, "unseen_factor": np.ones(1)}
        chance = chances(found, rates, len(self.kind.labels))
        arrays |= fitted_doubts(found, chance, len(rates["recall"]))
        shared = shared_errors(found, arrays, self.kind.options.overlap)
        known, right = truths.known[found.task], _right(found, chance, shared)
        features = _features(found, right)
        weights = _logistic_fit(features[known], logit(right[known]), matches[known])
        arrays["mark_correction"] = weights
        right = expit(logit(right) + features @ weights)
        unseen = _unseen(found, arrays, chance, shared)
        seen, forecast = truths.unmarked.sum(), unseen[truths.known].sum()
        arrays["unseen_factor"] *= (seen + _UNSEEN_PRIOR) / (forecast + _UNSEEN_PRIOR)
        # A mark raises the expected F1 if its chance is above half of that F1.
        kept = _chosen(found, right, 0.4)
        listed = kept.sum() + chance.sum() + unseen.sum()
        arrays["bar"] = np.array([max((right[kept].sum() + 1) / (listed + 2.5), 0.25)])
        return arrays

    def _verdict(self, found: Candidates, arrays: Arrays) -> Verdict:
        chance = chances(found, arrays, len(self.kind.labels))
        shared = shared_errors(found, arrays, self.kind.options.overlap)
        right = _right(found, chance, shared)
        right = expit(logit(right) + _features(found, right) @ arrays["mark_correction"])
        kept = _chosen(found, right, float(arrays["bar"][0]))
        kept = _at_most(found, kept, right, self.kind.most_marks)

        # An error is a kept mark of nothing, a kept mark in place of the true one, or a true mark
        # that was left out or that no one made.
        present = np.maximum(found.over_rivals(chance).clip(0, 1), right)
        alone = found.over_rivals(kept.astype(np.float64)) == 0
        left_out = alone * np.maximum(chance, right / found.over_rivals(np.ones(len(kept))))
        unseen = _unseen(found, arrays, chance, shared)
        errors = np.array(
            [
                found.per_task(kept * (1 - present)),
                found.per_task(kept * (present - right)),
                found.per_task(left_out) + unseen + 1e-9,
            ]
        )
        # The estimate is right while false + missing <= tolerance * (kept + true).
        tolerance, n_kept = self.kind.tolerance, found.per_task(kept)
        cost, room = np.array([[1 + tolerance], [2], [1 - tolerance]]), 2 * tolerance * n_kept
        share = errors / errors.sum(axis=0)
        # The error that crosses the line may be of any sort, and the others cost the mean.
        allowed = np.maximum((room - cost) / (share * cost).sum(axis=0) + 1, 0)
        allowed *= room + 1e-9 >= cost
        wrong = np.where(kept, 1 - right, left_out)
        spread = _HARDNESS_SPREAD * min(float(arrays["together"][0]), 1) ** 0.5
        few_enough = chance_of_at_most(allowed, found.task, wrong, unseen, spread)
        confidence = (share * few_enough).sum(axis=0)
        confidence *= np.where(found.per_task(found.support) > 0, arrays["not_guessing"][0], 1)
        listed = 2 * n_kept + errors[2] - errors[0]
        loss = (errors.sum(axis=0) + errors[1]) / np.maximum(listed, 1)
        return Verdict(
            kept, right, confidence, np.where(n_kept > 0, loss, 1 - confidence).clip(0, 1)
        )

    def _values(self, found: Candidates, verdict: Verdict) -> tuple[list[Stored], list[Any]]:
        shown = np.flatnonzero(verdict.kept | (verdict.right >= _DOUBTFUL))
        kept: list[dict[Stored, float]] = [{} for _ in range(found.drawn.n_tasks)]
        doubtful: list[list[Any]] = [[] for _ in kept]
        columns = (found.task, found.label, verdict.right.round(3), verdict.kept)
        for position, task, label, chance, is_kept in zip(
            self.stored(found.position[shown]),
            *(column[shown].tolist() for column in columns),
            strict=True,
        ):
            if is_kept:
                kept[task][*position, label] = chance
            else:
                [mark] = self.kind.plain([(*position, label)])
                doubtful[task].append(mark | {"probability": chance})
        values = [tuple(sorted(marks)) for marks in kept]
        details = [
            {"probabilities": [marks[mark] for mark in value], "doubtful": others}
            for value, marks, others in zip(values, kept, doubtful, strict=True)
        ]
        return values, details


def _f1(recall: Any, invented: Any) -> Any:
    return 2 * recall / (1 + recall + invented)


def _right(found: Candidates, chance: FloatArray, shared: Shared) -> FloatArray:
    """The chance that each candidate matches a true mark, before truths correct it."""
    right = total(found.one, chance[found.other] * found.matching, len(chance)).clip(0, 1)
    wrong, rivals = shared.wrong[found.task], np.bincount(found.one, minlength=len(chance))
    right = right * (1 - wrong) + (1 - right) * wrong / np.maximum(rivals, 3)
    clipped: FloatArray = (right * found.well_placed).clip(1e-3, 1 - 1e-3)
    return clipped


def _unseen(found: Candidates, arrays: Arrays, chance: FloatArray, shared: Shared) -> FloatArray:
    """(tasks,): the expected number of true marks that no answer has."""
    usual, drawn = Typical(*arrays["typical"]), found.drawn
    recall = of_workers(arrays["recall"], usual.recall, drawn.votes.worker)
    by_all = np.exp(total(drawn.votes.task, np.log1p(-recall), drawn.n_tasks))
    missed = shared.missed + (1 - shared.missed) * by_all
    # A task with many marks has many more to miss. This is the mean of a geometric prior.
    marks = (found.per_task(chance) + 1) / (1 / usual.marks_per_task + 1 - missed)
    unseen: FloatArray = marks * missed * arrays["unseen_factor"][0]
    return unseen


def _chosen(found: Candidates, right: FloatArray, bar: float) -> BoolArray:
    """The likeliest candidates above the bar, of which no two are rivals."""
    rank = np.empty(len(right), np.int64)
    rank[np.argsort(-right.round(9), kind="stable")] = np.arange(len(right))
    kept, waiting = np.zeros(len(right), np.bool_), right >= bar
    one, other = found.one, found.other
    while waiting.any():
        live = waiting[one] & waiting[other]
        one, other = one[live], other[live]
        best = waiting.copy()
        best[one[rank[other] < rank[one]]] = False
        kept |= best
        waiting[one[best[other]]] = False
    return kept


def _at_most(found: Candidates, kept: BoolArray, right: FloatArray, most: int) -> BoolArray:
    if kept.sum() > most:
        order = np.lexsort((-right * kept, found.task))
        kept[order[ranges(np.bincount(found.task))[1] >= most]] = False
    return kept


def _features(found: Candidates, right: FloatArray) -> FloatArray:
    """(candidates, features): what the correction by truths may depend on."""
    features = np.zeros((len(right), 3 + _LABEL_GROUPS))
    features[:, 0], features[:, 1] = 1, logit(right)
    features[:, 2] = 1 - 2 * found.support / found.drawn.answers_per_task[found.task]
    features[np.arange(len(right)), 3 + np.minimum(found.label, _LABEL_GROUPS - 1)] = 1
    return features


def _logistic_fit(features: FloatArray, offset: FloatArray, outcome: BoolArray) -> FloatArray:
    """The weights of a logistic regression with a normal prior around 0."""
    precision = _CORRECTION_SPREAD**-2.0

    def loss(weights: FloatArray) -> tuple[float, FloatArray]:
        log_odds = offset + features @ weights
        misfit = np.logaddexp(0, log_odds).sum() - log_odds @ outcome + precision @ weights**2 / 2
        return float(misfit), (expit(log_odds) - outcome) @ features + precision * weights

    start = np.zeros(len(precision))
    if not len(outcome):
        return start
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B").x, np.float64)

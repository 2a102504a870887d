"""The belief of a project whose answers are values: an estimate for each task, and how sure."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import msgpack
import msgspec
import numpy as np

from crowdd.arrays import read_only
from crowdd.engine.belief.beliefs import Beliefs, Fit, share_right
from crowdd.engine.belief.calibration import UNCHANGED, calibration_of_estimates
from crowdd.engine.belief.chance import ranking_is_at_chance, values_are_at_chance
from crowdd.engine.belief.evidence import change_of, evidence_of
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.ledger.values import Labels, unpacked
from crowdd.engine.strategy_checks import EstimateColumns
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.plugin import Change, Choice, Evidence, FloatArray, IntArray, Stored, View

# A published estimate stands until the model's has moved by this share of the tolerance.
# Otherwise every refit would publish every number again.
NEGLIGIBLE = 0.1


class ValueBeliefs(Beliefs):
    """belief.probabilities has one column: the chance that each task's estimate is right."""

    _estimates: EstimateColumns

    def fit(self, strategies: StrategyRunner) -> Fit:
        evidence = evidence_of(self._ledger, canonical=not strategies.backend.sequential)
        rng = np.random.default_rng(self._ledger.settings.seed)
        belief, votes = strategies.learn(evidence, rng), evidence.votes
        whole = Change(read_only(np.arange(evidence.n_tasks)), votes, votes.task)
        estimates = strategies.estimate(belief, evidence, whole, "fit")
        belief = replace(belief, probabilities=_pinned(estimates.confidence, evidence.verified))
        at_chance = self._is_at_chance(evidence, estimates, rng)
        return Fit(strategies.belief_key, self._stamp(), belief, at_chance, estimates=estimates)

    def _is_at_chance(
        self, evidence: Evidence, estimates: EstimateColumns, rng: np.random.Generator
    ) -> bool:
        if evidence.comparisons is None:
            return values_are_at_chance(evidence, self._ledger.kind.distance, rng)
        items = evidence.comparisons.is_item
        return ranking_is_at_chance(estimates.confidence[items], evidence.answers_per_task[items])

    def adopt(self, fit: Fit, strategies: StrategyRunner) -> None:
        assert fit.estimates is not None
        self._estimates = fit.estimates
        super().adopt(fit, strategies)

    def calibrate(self, strategies: StrategyRunner) -> None:
        by_itself = strategies.backend.calibrates_itself
        self.calibration = calibration_of_estimates(self._ledger, strategies.model, by_itself)

    def catch_up(
        self,
        strategies: StrategyRunner,
        evidence: Evidence,
        touched: IntArray | None,
        rng: Callable[[], np.random.Generator],
    ) -> None:
        ledger = self._ledger
        self._crowd.grow(ledger.tasks.size, ledger.workers.size)
        self._estimates.grow(ledger.tasks.size)
        if len(tasks := self.changed(touched)):
            fresh = strategies.estimate(self.crowd, evidence, change_of(ledger, tasks))
            self._estimates.put(tasks, fresh)
            self._crowd.probabilities[tasks] = _pinned(fresh.confidence, evidence.verified[tasks])
        self.seen = self._stamp()

    def calibrated(self, tasks: IntArray) -> FloatArray:
        rows = self._crowd.probabilities.take(tasks, axis=0)
        if self.calibration is None or self.calibration == UNCHANGED:
            return rows
        verified = self._ledger.tasks.verified.values[tasks]
        return _pinned(self.calibration.apply(rows)[:, 0], verified)

    def completed(self, view: View) -> View:
        return replace(view, estimates=self.estimates, load_expected_loss=self.expected_loss)

    def estimates(self, tasks: IntArray) -> list[Stored]:
        return [self._estimates.values[task] for task in tasks.tolist()]

    def expected_loss(self, tasks: IntArray) -> FloatArray:
        unverified = self._ledger.tasks.verified.values[tasks] < 0
        loss: FloatArray = self._estimates.expected_loss[tasks] * unverified
        return loss

    def labels_of(self, choice: Choice, tasks: IntArray, values: Labels) -> IntArray:
        ledger, kind = self._ledger, self._ledger.kind
        forms = self.estimates(tasks) if choice.estimates is None else choice.estimates
        labels = values.admit_all(forms)
        if margin := NEGLIGIBLE * kind.problem.answer_kind.tolerance:
            held = ledger.decisions.label.values[tasks]
            moved = (ledger.tasks.status.values[tasks] != OPEN) & (held != labels)
            moved[moved] = values.distances(held[moved], labels[moved]) <= margin
            labels[moved] = held[moved]
        return labels

    def likeliest(
        self,
        scores: FloatArray,
        strategies: StrategyRunner,
        evidence: Evidence,
        change: Change,
        values: Labels,
    ) -> IntArray:
        return values.admit_all(strategies.estimate(self.crowd, evidence, change).values)

    def chance_of(
        self, labels: IntArray, tasks: IntArray, probabilities: FloatArray, values: Labels
    ) -> FloatArray:
        """A label that the estimate would call wrong is right at most where the estimate is not."""
        confidence = probabilities[:, 0]
        own = values.admit_all(self.estimates(tasks))
        return np.where(
            values.wrong(labels, own), np.minimum(confidence, 1 - confidence), confidence
        )

    def details(self, task: int) -> dict[str, Any] | None:
        kind, truth = self._ledger.kind, self._ledger.tasks.verified.cells[task]
        if truth >= 0:
            form = self._ledger.values.form(truth)
            return dict(kind.problem.answer_kind.details_if_true(form)) or None
        details: dict[str, Any] | None = msgspec.json.decode(self._estimates.details[task])
        return details

    def worker_accuracy(self, evidence: Evidence, values: Labels) -> FloatArray:
        votes = evidence.votes
        right = ~values.wrong(votes.label, self.references(votes.task, values))
        return share_right(right.astype(np.float64), evidence, 0.5)

    def references(self, tasks: IntArray, values: Labels) -> IntArray:
        """The truth of each of these tasks, or else its estimate."""
        some, place = np.unique(tasks, return_inverse=True)
        own = values.admit_all(self.estimates(some))
        truths = self._ledger.tasks.verified.values[some]
        references: IntArray = np.where(truths >= 0, truths, own)[place]
        return references

    def dump(self) -> dict[str, Any] | None:
        if (state := super().dump()) is not None:
            size, held = len(self.belief.probabilities), self._estimates
            state["estimates"] = {
                "values": msgpack.packb(held.values[:size]),
                "expected_loss": held.expected_loss[:size],
                "details": held.details[:size],
            }
        return state

    def restore(self, state: Mapping[str, Any] | None) -> None:
        super().restore(state)
        if state is not None:
            held = state["estimates"]
            self._estimates = EstimateColumns(
                list(unpacked(held["values"])),
                np.empty(0),
                held["expected_loss"].copy(),
                list(held["details"]),
            )


def beliefs_for(ledger: Ledger) -> Beliefs:
    return ValueBeliefs(ledger) if ledger.kind.has_values else Beliefs(ledger)


def _pinned(confidence: FloatArray, verified: IntArray) -> FloatArray:
    return np.where(verified >= 0, 1.0, confidence)[:, None]

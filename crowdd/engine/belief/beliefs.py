"""Keep a project's belief in step with its ledger: cheaply after each batch, fully now and then."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from crowdd.arrays import is_large, portions
from crowdd.engine.belief.calibration import UNCHANGED, Calibration, calibration_of
from crowdd.engine.belief.chance import is_at_chance
from crowdd.engine.belief.evidence import change_of, evidence_of, votes_since
from crowdd.engine.belief.growing import GrowingBelief
from crowdd.engine.belief.models.fusion import Fusion
from crowdd.engine.belief.packing import packed, unpacked
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.values import Labels
from crowdd.engine.strategy_checks import EstimateColumns
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.plugin import Belief, Change, Choice, Evidence, FloatArray, IntArray, View

# A refit is due when the changes since the last reach this share of the project. All refits
# together then cost a fixed multiple of the last one.
REFIT_GROWTH = 0.2
REFIT_GROWTH_WHEN_BEHIND = 1.0  # A fit made during a backlog is soon out of date.
REFIT_LEAST_CHANGES = 5
# Trust in models grows with the answers alone, which may be few beside the tasks.
TRUST_ANSWERS, TRUST_GROWTH = 20, 0.25
PRIOR_ANSWERS = 2  # An estimate of a worker's accuracy starts from this many imagined answers.


class Stamp(NamedTuple):
    """The state of the ledger that a belief has seen."""

    version: int
    rows: int
    size: int


class Fit(NamedTuple):
    key: bytes
    stamp: Stamp
    belief: Belief
    at_chance: bool
    fusion: Fusion | None = None
    fused: Belief | None = None  # The backend's belief with the models added, if there are any.
    estimates: EstimateColumns | None = None  # Where answers are values.


class Beliefs:
    """belief is usable after catch_up; until then it may be missing or behind."""

    _crowd: GrowingBelief
    _fused: GrowingBelief  # Without models it is the same object.

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.key: bytes | None = None  # The strategies' belief_key at the last fit.
        self.fitted = self.seen = Stamp(-1, 0, 0)
        self.calibration: Calibration | None = None
        self.at_chance = False  # This is as of the last fit.
        self.fusion: Fusion | None = None

    @property
    def belief(self) -> Belief:
        """Given all evidence, the models' predictions included."""
        return self._fused.belief

    @property
    def crowd(self) -> Belief:
        """The backend's own, from people alone. Only this one may be handed back to it."""
        return self._crowd.belief

    @property
    def stale(self) -> bool:
        """Whether a full refit could give another belief."""
        return self.fitted.version != self._ledger.changes.version

    @property
    def behind(self) -> bool:
        """Whether catch_up has anything to do."""
        new_workers = len(self.belief.worker_quality) != self._ledger.workers.size
        return new_workers or self.seen.version != self._ledger.changes.version

    @property
    def knows_all_truths(self) -> bool:
        return self.fitted.version >= self._ledger.changes.truths_at

    def must_refit(self, strategies: StrategyRunner) -> bool:
        """Whether there is no cheap way to catch up."""
        revised = self._ledger.changes.revised_at > self.seen.version
        return self.key != strategies.belief_key or (strategies.incremental and revised)

    def outgrown(self, strategies: StrategyRunner, behind: bool = False) -> bool:
        """Whether enough has changed since the last fit for another to be due."""
        has_models = self.fusion is not None or self._ledger.predictions.count > 0
        if strategies.incremental and not has_models:
            return False
        new_answers = self._ledger.answers.size - self.fitted.rows
        if (
            has_models
            and not behind
            and new_answers > TRUST_ANSWERS + TRUST_GROWTH * self.fitted.rows
        ):
            return True
        changes = self._ledger.changes.version - self.fitted.version
        round_is_in = not self.knows_all_truths and not self._ledger.verifications.requests
        growth = REFIT_GROWTH_WHEN_BEHIND if behind else REFIT_GROWTH
        return round_is_in or changes >= max(REFIT_LEAST_CHANGES, growth * self.fitted.size)

    def fit(self, strategies: StrategyRunner) -> Fit:
        """A full fit. It changes nothing, so it can be made in another process."""
        evidence = evidence_of(self._ledger, canonical=not strategies.backend.sequential)
        belief = strategies.fit(evidence, np.random.default_rng(self._ledger.settings.seed))
        n_labels = len(strategies.problem.labels)
        at_chance = self._ledger.kind.delivers_labels and is_at_chance(evidence, n_labels)
        fit = Fit(strategies.belief_key, self._stamp(), _completed(belief, evidence), at_chance)
        if (fusion := Fusion.fit(self._ledger, strategies, evidence, fit.belief)) is None:
            return fit
        rows = np.empty_like(belief.probabilities)
        for tasks in fusion.portions(np.arange(evidence.n_tasks)):
            rows[tasks] = fusion.apply(self._ledger, tasks, belief.probabilities[tasks])
        fused = replace(fit.belief, probabilities=_pinned(rows, evidence.verified))
        if fusion.trusted:
            fused = replace(
                fused, worker_quality=agreement(rows, evidence, belief.newcomer_quality)
            )
        return fit._replace(fusion=fusion, fused=fused)

    def adopt(self, fit: Fit, strategies: StrategyRunner) -> None:
        """Take a fit, which may be behind the ledger by now."""
        self.key, self.fitted, self.seen = fit.key, fit.stamp, fit.stamp
        self._hold(fit.belief, fit.fusion, fit.fused)
        self.at_chance = fit.at_chance
        self.calibrate(strategies)

    def calibrate(self, strategies: StrategyRunner) -> None:
        # A backend can calibrate only its own belief, not what predictions add to it.
        by_itself = strategies.backend.calibrates_itself and not (
            self.fusion and self.fusion.trusted
        )
        self.calibration = calibration_of(self._ledger, strategies.model, by_itself)

    def catch_up(
        self,
        strategies: StrategyRunner,
        evidence: Evidence,
        touched: IntArray | None,
        rng: Callable[[], np.random.Generator],
    ) -> None:
        """Follow the ledger. touched holds every task that changed; None if that is not known."""
        ledger = self._ledger
        if strategies.incremental:
            added = votes_since(ledger, self.seen.rows)
            belief = _completed(strategies.update(self.crowd, evidence, added, rng()), evidence)
            self._hold(belief, self.fusion, None)
            if self.fusion is not None:
                fused = replace(belief, probabilities=np.empty_like(belief.probabilities))
                self._fused = GrowingBelief(fused)
                self._fuse(np.arange(evidence.n_tasks), evidence)
        else:
            self._crowd.grow(ledger.tasks.size, ledger.workers.size)
            self._fused.grow(ledger.tasks.size, ledger.workers.size)
            changed = self.changed(touched)
            for part in portions(len(changed), self.crowd.probabilities.shape[1]):
                if not len(tasks := changed[part]):
                    break
                rows = strategies.rescore(self.crowd, evidence, change_of(ledger, tasks))
                self._crowd.probabilities[tasks] = _pinned(rows, evidence.verified[tasks])
                self._fuse(tasks, evidence)
        self.seen = self._stamp()

    def calibrated(self, tasks: IntArray) -> FloatArray:
        rows = self._fused.probabilities.take(tasks, axis=0)
        if self.calibration is None or self.calibration == UNCHANGED:
            return rows
        return _pinned(self.calibration.apply(rows), self._ledger.tasks.verified.values[tasks])

    def all_calibrated(self) -> FloatArray:
        """(tasks, labels). It may be the belief itself, which cannot be written."""
        held = self.belief.probabilities
        if self.calibration is None or self.calibration == UNCHANGED:
            return held
        rows, tasks = np.empty_like(held), np.arange(len(held))
        for part in portions(*held.shape):
            rows[part] = self.calibrated(tasks[part])
        return rows

    def completed(self, view: View) -> View:
        """The view, with whatever else this kind of belief has to show."""
        return view

    def labels_of(self, choice: Choice, tasks: IntArray, values: Labels) -> IntArray:
        """What a recommender chose, as numbered by values."""
        return choice.values

    def likeliest(
        self,
        scores: FloatArray,
        strategies: StrategyRunner,
        evidence: Evidence,
        change: Change,
        values: Labels,
    ) -> IntArray:
        """The labels of the change's tasks on its votes alone, for which these are the scores."""
        labels: IntArray = scores.argmax(axis=1)
        return labels

    def chance_of(
        self, labels: IntArray, tasks: IntArray, probabilities: FloatArray, values: Labels
    ) -> FloatArray:
        """The chance that each task's label is right, given these rows of the belief."""
        return probabilities[np.arange(len(tasks)), labels]

    def details(self, task: int) -> dict[str, Any] | None:
        """What a kind with values tells of a task beside its estimate."""
        return None

    def worker_accuracy(self, evidence: Evidence, values: Labels) -> FloatArray:
        """(workers,): the share of each worker's votes that seem right, shrunk towards a half."""
        return agreement(self.all_calibrated(), evidence, 0.5)

    def take_fresh(self, other: "Beliefs") -> None:
        """Hold another's fresh fit of the same ledger. After any change, refit before catch_up."""
        if (
            other.key is None
            or self._ledger.kind.has_values
            or not is_large(other.crowd.probabilities)
        ):
            self.restore(other.dump())
            return
        self.key, self.at_chance = other.key, other.at_chance
        self.fitted, self.seen = other.fitted, other.seen
        self._hold(other.crowd, other.fusion, None if other.fusion is None else other.belief)

    def dump(self) -> dict[str, Any] | None:
        if self.key is None:
            return None
        belief = self.crowd
        state = {
            "key": self.key,
            "fitted": list(self.fitted),
            "seen": list(self.seen),
            "at_chance": self.at_chance,
            "probabilities": packed(belief.probabilities),
            "worker_quality": belief.worker_quality,
            "newcomer_quality": belief.newcomer_quality,
            "arrays": dict(belief.arrays),
        }
        if self.fusion is not None:
            state["fusion"] = self.fusion.dump()
            state["fused"] = [self.belief.probabilities, self.belief.worker_quality]
        return state

    def restore(self, state: Mapping[str, Any] | None) -> None:
        if state is not None:
            self.key, self.at_chance = state["key"], state["at_chance"]
            self.fitted, self.seen = Stamp(*state["fitted"]), Stamp(*state["seen"])
            probabilities, quality = unpacked(state["probabilities"]), state["worker_quality"]
            crowd = Belief(probabilities, quality, state["newcomer_quality"], state["arrays"])
            if "fusion" in state:
                rows, quality = state["fused"]
                fused = replace(crowd, probabilities=rows.copy(), worker_quality=quality)
                self._hold(crowd, Fusion.restore(state["fusion"]), fused)
            else:
                self._hold(crowd, None, None)

    def __getstate__(self) -> tuple[Ledger, dict[str, Any] | None, Calibration | None]:
        # Pickled as it is, the belief would become writable and lose its room to grow.
        return self._ledger, self.dump(), self.calibration

    def __setstate__(self, state: tuple[Ledger, dict[str, Any] | None, Calibration | None]) -> None:
        Beliefs.__init__(self, state[0])
        self.restore(state[1])
        self.calibration = state[2]

    def changed(self, touched: IntArray | None) -> IntArray:
        """The tasks that have changed since the belief last saw them."""
        changed_at = self._ledger.tasks.changed_at.values
        if touched is None:
            return np.flatnonzero(changed_at > self.seen.version)
        tasks: IntArray = touched[changed_at[touched] > self.seen.version]
        return tasks

    def _stamp(self) -> Stamp:
        ledger = self._ledger
        size = ledger.votes.count + ledger.tasks.size + ledger.predictions.count
        return Stamp(ledger.changes.version, ledger.answers.size, size)

    def _hold(self, crowd: Belief, fusion: Fusion | None, fused: Belief | None) -> None:
        self.fusion, self._crowd = fusion, GrowingBelief(crowd)
        self._fused = self._crowd if fused is None else GrowingBelief(fused)

    def _fuse(self, tasks: IntArray, evidence: Evidence) -> None:
        if self.fusion is not None:
            for part in self.fusion.portions(tasks):
                rows = self.fusion.apply(self._ledger, part, self._crowd.probabilities[part])
                self._fused.probabilities[part] = _pinned(rows, evidence.verified[part])


def agreement(probabilities: FloatArray, evidence: Evidence, prior: float) -> FloatArray:
    """(workers,): the expected share of each worker's votes that are right, shrunk to a prior."""
    votes = evidence.votes
    return share_right(probabilities[votes.task, votes.label], evidence, prior)


def share_right(chances: FloatArray, evidence: Evidence, prior: float) -> FloatArray:
    """The same, given the chance that each vote is right."""
    right = np.bincount(evidence.votes.worker, chances, evidence.n_workers)
    assumed = evidence.record_answers * evidence.record_accuracy + PRIOR_ANSWERS * prior
    return (right + assumed) / (
        evidence.answers_per_worker + evidence.record_answers + PRIOR_ANSWERS
    )


def _pinned(probabilities: FloatArray, verified: IntArray) -> FloatArray:
    known = np.flatnonzero(verified >= 0)
    if len(known):
        probabilities[known] = 0
        probabilities[known, verified[known]] = 1
    return probabilities


def _completed(belief: Belief, evidence: Evidence) -> Belief:
    _pinned(belief.probabilities, evidence.verified)
    if len(belief.worker_quality) == evidence.n_workers:
        return belief
    quality = agreement(belief.probabilities, evidence, belief.newcomer_quality)
    return replace(belief, worker_quality=quality)

"""Keep a project's belief in step with its ledger: cheaply after each batch, fully now and then."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdd.engine import audit
from crowdd.engine.calibration import Calibration
from crowdd.engine.chance import is_at_chance
from crowdd.engine.evidence import change_of, evidence_of, votes_since
from crowdd.engine.ledger import Ledger
from crowdd.engine.tables import read_only
from crowdd.engine.toolkit import Toolkit
from crowdd.engine.workers import agreement
from crowdd.plugin import Belief, Evidence, FloatArray, IntArray

if TYPE_CHECKING:
    from crowdd.engine.turn import Turn

# A refit is due when the changes since the last reach this share of the project. All refits
# together then cost a fixed multiple of the last one.
REFIT_GROWTH = 0.2
REFIT_GROWTH_WHEN_BEHIND = 1.0  # a fit made during a backlog is soon out of date
REFIT_LEAST_CHANGES = 5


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


class Beliefs:
    """belief is usable after catch_up; until then it may be missing or behind."""

    belief: Belief

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.key: bytes | None = None  # Toolkit.belief_key at the last fit
        self.fitted = self.seen = Stamp(-1, 0, 0)
        self.calibration: Calibration | None = None
        self.at_chance = False  # as of the last fit
        self._probabilities: FloatArray = np.empty((0, 0))  # with room to grow
        self._quality: FloatArray = np.empty(0)

    @property
    def stale(self) -> bool:
        """Whether a full refit could give another belief."""
        return self.fitted.version != self._ledger.tally.version

    @property
    def knows_all_truths(self) -> bool:
        return self.fitted.version >= self._ledger.tally.truths_at

    def must_refit(self, toolkit: Toolkit) -> bool:
        """Whether there is no cheap way to catch up."""
        revised = self._ledger.tally.revised_at > self.seen.version
        return self.key != toolkit.belief_key or (toolkit.incremental and revised)

    def outgrown(self, toolkit: Toolkit, behind: bool = False) -> bool:
        if toolkit.incremental:
            return False
        tally = self._ledger.tally
        changes = tally.version - self.fitted.version
        round_is_in = not self.knows_all_truths and not tally.requests
        growth = REFIT_GROWTH_WHEN_BEHIND if behind else REFIT_GROWTH
        return round_is_in or changes >= max(REFIT_LEAST_CHANGES, growth * self.fitted.size)

    def fit(self, toolkit: Toolkit) -> Fit:
        """A full fit. It changes nothing, so it can be made in another process."""
        evidence = evidence_of(self._ledger, canonical=not toolkit.backend.sequential)
        belief = toolkit.fit(evidence, np.random.default_rng(self._ledger.settings.seed))
        problem = toolkit.problem
        at_chance = problem.concept is None and is_at_chance(evidence, len(problem.labels))
        return Fit(toolkit.belief_key, self._stamp(), _completed(belief, evidence), at_chance)

    def adopt(self, fit: Fit, toolkit: Toolkit) -> None:
        """Take a fit, which may be behind the ledger by now."""
        self.key, self.fitted, self.seen = fit.key, fit.stamp, fit.stamp
        self._hold(fit.belief)
        self.at_chance = fit.at_chance
        self.calibration = audit.calibration_of(self._ledger, toolkit.model)

    def catch_up(self, turn: "Turn", touched: IntArray | None) -> None:
        """Follow the ledger. touched holds every task that changed; None if that is not known."""
        ledger = self._ledger
        no_new_workers = len(self.belief.worker_quality) == ledger.workers.size
        if self.seen.version == ledger.tally.version and no_new_workers:
            return
        toolkit, evidence = turn.toolkit, turn.evidence
        if toolkit.incremental:
            added = votes_since(ledger, self.seen.rows)
            belief = toolkit.update(self.belief, evidence, added, turn.rng)
            self._hold(_completed(belief, evidence))
        else:
            self._grow()
            changed_at = ledger.tasks.changed_at.values
            if touched is None:
                tasks = np.flatnonzero(changed_at > self.seen.version)
            else:
                tasks = touched[changed_at[touched] > self.seen.version]
            if len(tasks):
                rows = toolkit.rescore(self.belief, evidence, change_of(ledger, tasks))
                self._probabilities[tasks] = _pinned(rows, evidence.verified[tasks])
        self.seen = self._stamp()

    def calibrated(self, tasks: IntArray) -> FloatArray:
        rows = self._probabilities.take(tasks, axis=0)
        if self.calibration is None:
            return rows
        return _pinned(self.calibration.apply(rows), self._ledger.tasks.verified.values[tasks])

    def dump(self) -> dict[str, Any] | None:
        if self.key is None:
            return None
        belief = {**vars(self.belief), "arrays": dict(self.belief.arrays)}
        stamps = {"fitted": self.fitted, "seen": self.seen}
        return {"key": self.key, **stamps, "belief": belief, "at_chance": self.at_chance}

    def restore(self, state: Mapping[str, Any] | None) -> None:
        if state is not None:
            self.key, self.at_chance = state["key"], state.get("at_chance", False)
            self.fitted, self.seen = Stamp(*state["fitted"]), Stamp(*state["seen"])
            belief = Belief(**state["belief"])
            self._hold(replace(belief, probabilities=belief.probabilities.copy()))

    def _stamp(self) -> Stamp:
        ledger = self._ledger
        size = ledger.tally.votes + ledger.tasks.size
        return Stamp(ledger.tally.version, ledger.answers.size, size)

    def _hold(self, belief: Belief) -> None:
        self._probabilities, self._quality = belief.probabilities, belief.worker_quality
        self.belief = Belief(
            read_only(belief.probabilities),
            read_only(belief.worker_quality),
            belief.newcomer_quality,
            {name: read_only(array) for name, array in belief.arrays.items()},
        )

    def _grow(self) -> None:
        n_tasks, n_workers = self._ledger.tasks.size, self._ledger.workers.size
        belief = self.belief
        if len(belief.probabilities) == n_tasks and len(belief.worker_quality) == n_workers:
            return
        self._probabilities = _padded(
            self._probabilities, n_tasks, 1 / len(self._ledger.thresholds)
        )
        self._quality = _padded(self._quality, n_workers, belief.newcomer_quality)
        self.belief = replace(
            belief,
            probabilities=read_only(self._probabilities[:n_tasks]),
            worker_quality=read_only(self._quality[:n_workers]),
        )


def _padded(array: NDArray[Any], rows: int, fill: float) -> NDArray[Any]:
    if rows <= len(array):
        return array
    padded = np.full((rows + rows // 4, *array.shape[1:]), fill)
    padded[: len(array)] = array
    return padded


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

"""Add the models' predictions to a backend's belief, each as far as people have borne it out."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from crowdd.arrays import read_only
from crowdd.engine.belief.evidence import change_of
from crowdd.engine.belief.models import checking, features, panel, weighing
from crowdd.engine.belief.models.learners import Learned, learn, with_learned
from crowdd.engine.belief.models.trust import fit_trust, informative
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.strategy_runner import StrategyRunner
from crowdd.plugin import (
    Belief,
    BoolArray,
    Change,
    Evidence,
    FloatArray,
    IntArray,
    Predictions,
    Votes,
)

# Trust is learned from a sample of the tasks that people have seen, which bounds its cost.
MOST_TEACHING_TASKS, LEAST_TEACHING_TASKS, MOST_TEACHING_ENTRIES = 20_000, 2_000, 300_000
CELLS_AT_ONCE = 200_000
# Models and people err on the same hard tasks, and in the end people say what the labels mean. So
# the models' say falls as a task's votes, and the summed skills of their workers, both grow.
MODELS_SAY, AT_VOTES, AT_SUMMED_SKILL = (1.0, 0.15), (3, 5), (2, 3)
# A few people also err together, which a backend cannot see from their votes alone.
SAY_BESIDE_A_FEW = 1.25
UNTESTED_LEAN = 0.05  # An untested model orders the labels of a task that no one has seen.


@dataclass(frozen=True, eq=False)
class Fusion:
    """What a refit has learned of the models. Those that are not trusted have no weight."""

    learned: Learned
    trusted: tuple[str, ...]
    shares: FloatArray  # (labels,): what the backend believes of a task without votes
    weights: FloatArray
    skills: FloatArray  # (workers + 1,)
    lone_vote_share: float
    label_faults: FloatArray  # (labels,)
    stretch_faults: FloatArray
    checked_labels: BoolArray  # (labels,)
    spot_checked: BoolArray  # (tasks at the fit,)
    lone_vote_caution: float = 0.0
    lone_vote_lift: float = 0.0
    overruling_chances: FloatArray | None = None

    @classmethod
    def fit(
        cls, ledger: Ledger, strategies: StrategyRunner, evidence: Evidence, crowd: Belief
    ) -> Self | None:
        """None if the project has no model."""
        learned = learn(ledger, evidence, crowd.probabilities)
        if not learned and not ledger.predictions.count:
            return None
        shares = _belief_without_votes(strategies, evidence, crowd)
        predictions = _teaching_predictions(ledger, evidence, learned)
        trusted = informative(predictions, crowd.probabilities, ledger.votes.count > 0)
        if not trusted:
            none = np.empty(0)
            return cls(learned, (), shares, none, none, 0.0, none, none, none > 0, none > 0)
        predictions = features.only(predictions, trusted)
        trust = fit_trust(predictions, evidence, shares, ledger.tasks.ranks())
        checks = trust.checks
        lone_votes = weighing.LoneVotes.fit(trust, predictions, evidence, len(shares))
        return cls(
            learned,
            trusted,
            shares,
            trust.weights,
            trust.skills,
            lone_votes.share,
            checking.label_faults(checks, len(shares)),
            checking.stretch_faults(ledger, checks),
            checking.checked_labels(ledger, checks),
            checking.spot_checked(ledger, np.arange(evidence.n_tasks)),
            lone_votes.caution,
            lone_votes.lift,
            panel.overruling_chances(trust, evidence),
        )

    @property
    def ask_first(self) -> BoolArray | None:
        return read_only(self.spot_checked) if self.trusted else None

    def predictions(self, ledger: Ledger, tasks: IntArray) -> Predictions:
        """Those of every model, sent or learned, on some ascending tasks."""
        return with_learned(ledger.predictions.of_tasks(tasks), self.learned, tasks)

    def portions(self, tasks: IntArray) -> list[IntArray]:
        """Parts that are small enough to be worked on at once."""
        size = CELLS_AT_ONCE // len(self.shares)
        return [tasks[start : start + size] for start in range(0, len(tasks), size)]

    def apply(
        self, ledger: Ledger, tasks: IntArray, crowd: FloatArray, change: Change | None = None
    ) -> FloatArray:
        """(tasks, labels): the backend's rows for some ascending tasks, with the models added.

        change holds the votes behind those rows, if they are not all that the ledger has.
        """
        predictions, odds = self.predictions(ledger, tasks), crowd.copy()
        place = tasks.searchsorted(predictions.task)
        untested = ledger.votes.per_task.values[predictions.task] == 0
        lean = 1 + UNTESTED_LEAN * features.stated(predictions)[untested]
        np.multiply.at(odds, (place[untested], predictions.label[untested]), lean)
        covered, prior = self._prior(predictions)
        if len(covered):
            place = tasks.searchsorted(covered)
            change = change or change_of(ledger, tasks)
            odds[place] = self._combined(crowd[place], prior, change, place)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def say(self, change: Change) -> FloatArray:
        """(tasks,): the share of their weight that the models have beside these votes."""
        votes = np.bincount(change.position, minlength=len(change.tasks))
        skill = np.bincount(
            change.position, self._skills_of(change.votes.worker), len(change.tasks)
        )
        by_votes = np.interp(votes, (1, 2, *AT_VOTES), (1, *[SAY_BESIDE_A_FEW] * 2, MODELS_SAY[1]))
        return np.maximum(by_votes, np.interp(skill, AT_SUMMED_SKILL, MODELS_SAY))

    def stands_in(self, ledger: Ledger, tasks: IntArray) -> BoolArray:
        """For ascending tasks that are short of answers: whether the models make up for that.

        They must agree with every vote there is. With no vote, people must have shown such
        predictions right, and the task must not be one of those that go to a person at random.
        """
        covered, prior = self._prior(self.predictions(ledger, tasks))
        enough = np.zeros(len(tasks), np.bool_)
        if len(covered):
            label, change = prior.argmax(axis=1), change_of(ledger, covered)
            sound = self._faults(covered, label) <= checking.MOST_FAULT
            sound &= prior.max(axis=1) > 0.5
            sound[change.position[change.votes.label != label[change.position]]] = False
            alone = self.checked_labels[label] & ~checking.spot_checked(ledger, covered)
            has_vote = ledger.votes.per_task.values[covered] > 0
            enough[tasks.searchsorted(covered)] = sound & (has_vote | alone)
        return enough

    def scores(
        self, predictions: Predictions, tasks: IntArray, with_bias: bool = True
    ) -> FloatArray:
        """(tasks, labels): what predictions of the trusted models add to each label's log odds."""
        n_labels = len(self.shares)
        terms = features.terms_of(predictions, tasks, n_labels)
        added = terms.value * self.weights[terms.parameter]
        if not with_bias:
            added[terms.parameter < n_labels] = 0
        sums = np.bincount(terms.place * n_labels + terms.label, added, len(tasks) * n_labels)
        return sums.astype(np.float64, copy=False).reshape(-1, n_labels)

    def dump(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Self:
        return cls(**{**state, "trusted": tuple(state["trusted"])})

    def _skills_of(self, workers: IntArray) -> FloatArray:
        return self.skills[np.minimum(workers, len(self.skills) - 1)]

    def _combined(
        self, crowd: FloatArray, prior: FloatArray, change: Change, place: IntArray
    ) -> FloatArray:
        """The belief in the tasks at these places of the change, from their two beliefs."""
        say = self.say(change)[place]
        odds: FloatArray = crowd * (prior / self.shares) ** say[:, None]

        row_of = np.full(len(change.tasks), -1)
        row_of[place] = np.arange(len(place))
        lone = (np.bincount(change.position)[change.position] == 1) & (row_of[change.position] >= 0)
        row, label = row_of[change.position[lone]], change.votes.label[lone]
        rule = weighing.LoneVotes(self.lone_vote_share, self.lone_vote_caution, self.lone_vote_lift)
        skill, dissents = self._skills_of(change.votes.worker[lone]), prior[row].argmax(1) != label
        lacking = rule.weights(skill, self.shares[label], dissents)
        lacking -= weighing.evidence_for(label, crowd[row], self.shares)
        odds[row, label] *= np.exp(lacking.clip(0))

        top = odds.argmax(axis=1)
        power = weighing.overlap_tempering(
            weighing.evidence_for(top, crowd, self.shares),
            say * weighing.evidence_for(top, prior, self.shares),
        )
        tempering = np.interp(lacking, (0, 1), (1, weighing.LONE_VOTE_TEMPERING))
        power[row] = np.minimum(power[row], tempering)
        odds **= power[:, None]
        odds /= odds.sum(axis=1, keepdims=True)
        if self.overruling_chances is None:
            return odds

        row = row_of[change.position]
        is_for = change.votes.label[row >= 0] == top[row[row >= 0]]
        votes = (np.bincount(row[row >= 0][side], minlength=len(top)) for side in (is_for, ~is_for))
        least = panel.least_doubt(self.overruling_chances, prior.max(axis=1), *votes)
        # This holds for the models' own label, and never raises the doubt above the crowd's.
        least = np.minimum(least, 1 - crowd[np.arange(len(top)), top]) * (
            top == prior.argmax(axis=1)
        )
        return panel.with_doubt(odds, least)

    def _prior(self, predictions: Predictions) -> tuple[IntArray, FloatArray]:
        """The tasks that a trusted model speaks of, and their (tasks, labels) by models alone."""
        predictions = features.only(predictions, self.trusted)
        tasks = predictions.task[np.diff(predictions.task, prepend=-1) > 0]
        if not len(tasks):
            return tasks, np.empty((0, len(self.shares)))
        scores = self.scores(predictions, tasks)
        prior = self.shares * np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
        prior /= prior.sum(axis=1, keepdims=True)
        top = np.arange(len(tasks)), prior.argmax(axis=1)
        before = prior[top]
        after = before * (1 - self._faults(tasks, top[1]))
        prior[top] = 0
        prior *= ((1 - after) / prior.sum(axis=1))[:, None]
        prior[top] = after
        return tasks, prior

    def _faults(self, tasks: IntArray, label: IntArray) -> FloatArray:
        stretch = np.minimum(tasks // checking.STRETCH, len(self.stretch_faults) - 1)
        return np.maximum(self.label_faults[label], self.stretch_faults[stretch])


def _belief_without_votes(
    strategies: StrategyRunner, evidence: Evidence, crowd: Belief
) -> FloatArray:
    unseen = np.flatnonzero((evidence.answers_per_task == 0) & (evidence.verified < 0))
    if len(unseen):
        shares = crowd.probabilities[unseen[:100]].mean(axis=0)
    else:
        first, none = np.zeros(1, np.int64), np.empty(0, np.int64)
        no_votes = Change(first, Votes(none, none, none), none)
        [shares] = strategies.rescore(crowd, evidence, no_votes)
    shares = np.maximum(shares, 1e-6)
    normalised: FloatArray = shares / shares.sum()
    return normalised


def _teaching_predictions(ledger: Ledger, evidence: Evidence, learned: Learned) -> Predictions:
    """Those on the tasks that people have seen: in a large project, on an even sample of them."""
    tasks = np.flatnonzero((evidence.answers_per_task > 0) | (evidence.verified >= 0))
    entries = max(ledger.predictions.entry_count, 1) / max(evidence.n_tasks, 1)
    entries += len(learned) * len(ledger.rules.thresholds)
    most = np.clip(MOST_TEACHING_ENTRIES / entries, LEAST_TEACHING_TASKS, MOST_TEACHING_TASKS)
    if len(tasks) > most:
        draws = np.random.default_rng(0).random(evidence.n_tasks)[ledger.tasks.ranks()[tasks]]
        draws[evidence.verified[tasks] >= 0] /= 100  # A truth teaches the most.
        tasks = np.sort(tasks[np.argsort(draws)[: int(most)]])
    return with_learned(ledger.predictions.of_tasks(tasks), learned, tasks)

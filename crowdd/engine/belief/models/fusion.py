"""Add the models' predictions to a backend's belief, each as far as people have borne it out."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from crowdd.arrays import read_only
from crowdd.engine.belief.evidence import change_of
from crowdd.engine.belief.models import checking, features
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
# Beside models of this skill, a lone vote has at least this share of the weight of its worker's
# skill. Their errors are not independent, so a belief that needed this is then tempered.
MODELS_SKILL, LONE_VOTE_SHARE, LONE_VOTE_TEMPERING = (0.45, 0.85), (0.9, 0.6), 0.8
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
        weights, skills, checks = fit_trust(features.only(predictions, trusted), evidence, shares)
        models_skill = (checks.before.mean() * len(shares) - 1) / (len(shares) - 1)
        return cls(
            learned,
            trusted,
            shares,
            weights,
            skills,
            float(np.interp(models_skill, MODELS_SKILL, LONE_VOTE_SHARE)),
            checking.label_faults(checks, len(shares)),
            checking.stretch_faults(ledger, checks),
            checking.checked_labels(ledger, checks),
            checking.spot_checked(ledger, np.arange(evidence.n_tasks)),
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
            odds[place] = crowd[place] * (prior / self.shares) ** self.say(change)[place, None]
            self._weigh_lone_votes(odds, crowd, change, place)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def say(self, change: Change) -> FloatArray:
        """(tasks,): the share of their weight that the models have beside these votes."""
        votes = np.bincount(change.position, minlength=len(change.tasks))
        skill = np.bincount(
            change.position, self._skills_of(change.votes.worker), len(change.tasks)
        )
        return np.maximum(
            np.interp(votes, AT_VOTES, MODELS_SAY), np.interp(skill, AT_SUMMED_SKILL, MODELS_SAY)
        )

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

    def _weigh_lone_votes(
        self, odds: FloatArray, crowd: FloatArray, change: Change, covered: IntArray
    ) -> None:
        """A backend has nothing to check a lone vote against, and so gives it little weight.

        A weak model would then overrule a good worker, although the two together show who is good.
        """
        votes = np.zeros(len(odds), np.int64)
        votes[covered] = np.bincount(change.position, minlength=len(odds))[covered]
        lone = votes[change.position] == 1
        row, label = change.position[lone], change.votes.label[lone]
        skill, share = self._skills_of(change.votes.worker[lone]), self.shares[label]
        believed = crowd[row, label].clip(1e-9, 1 - 1e-9)
        given = np.log(believed / (1 - believed) * (1 - share) / share)
        lacking = self.lone_vote_share * np.log1p(skill / (1 - skill) / share) - given
        odds[row, label] *= np.exp(lacking.clip(0))
        odds[row] **= np.interp(lacking, (0, 1), (1, LONE_VOTE_TEMPERING))[:, None]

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

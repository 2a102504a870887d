"""The default model where labels are too many for confusion matrices. Its cost follows the votes.

A worker is right with their own accuracy. Wrong answers to one task tend to coincide, as draws from
a Dirichlet process do: the lower its concentration, the more often. Against "every vote is wrong",
a label with m of a task's n votes then has the odds

    prior[label] * voters' odds of being right * rising(c + n - m, m) / rising(c prior[label], m)

where c is the concentration, and the prior is each label's share of all votes. So only the labels
that got a vote need a figure, and the others share what is left evenly.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Belief, Change, Evidence, FloatArray, IntArray, Votes
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.inference.worker_model import FIRST_SKILL, MOST_ROUNDS, SETTLED, with_record
from crowdd.strategies.lazy import gammaln

# Below this accuracy a vote counts only in part, so that a guesser speaks for and against nothing.
_FULL_VOTE = 0.3
# The concentration has a log-normal prior. At 3, a quarter of the pairs of wrong answers coincide.
_CONCENTRATION, _CONCENTRATION_SPREAD = 3.0, 0.7
_LEAST_CONCENTRATION = 1.5  # Any lower, and wrong answers would be more alike than right ones.
_ANSWERS_PER_LABEL = 2.0  # The labels' shares start from so many imagined answers each.
# Truths choose among these factors on the log odds, and shares of tasks that mislead everyone.
_SLOPES = np.exp(np.linspace(-1.2, 0.6, 13))
_MISLEADING = np.array([0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.3, 0.5, 0.8])
_FIRST_MISLEADING = 0.01
_SLOPE_SPREAD, _MISLEADING_SPREAD = 0.3, 1.4  # Those of the priors on their logs.
_MOST_TRUTHS = 2_000


class Crowd(NamedTuple):
    prior: FloatArray  # (labels,)
    concentration: float
    slope: float = 1.0
    misleading: float = _FIRST_MISLEADING


class Habits(NamedTuple):
    """(workers,) each: the label given most, and the share of those votes that habit explains."""

    favourite: IntArray
    excess: FloatArray

    @classmethod
    def of(cls, votes: Votes, n_workers: int, n_labels: int) -> "Habits":
        pairs, counts = np.unique(
            votes.worker * np.int64(n_labels) + votes.label, return_counts=True
        )
        top = np.zeros(n_workers, np.int64)
        np.maximum.at(top, pairs // n_labels, counts * n_labels + pairs % n_labels)
        times, favourite = np.divmod(top, n_labels)
        answers = np.bincount(votes.worker, minlength=n_workers)
        # The usual shares are those of workers who vary their answers.
        varying = (1 - times / (answers + 1))[votes.worker]
        usual = np.bincount(votes.label, varying, n_labels) / max(varying.sum(), 1e-9)
        expected = answers * usual[favourite]
        by_luck = expected + 2 * np.sqrt(expected) + 2
        return cls(favourite, (1 - by_luck / np.maximum(times, 1)).clip(0))

    def discounts(self, votes: Votes) -> FloatArray:
        """(votes,). Workers who all give one label would otherwise pass for experts."""
        known = np.flatnonzero(votes.worker < len(self.favourite))
        workers, factors = votes.worker[known], np.ones(len(votes))
        factors[known] -= self.excess[workers] * (self.favourite[workers] == votes.label[known])
        return factors


class Candidates:
    """The labels that got a vote on each task, ordered by task. Tasks are numbered from 0."""

    def __init__(self, task: IntArray, label: IntArray, n_tasks: int, n_labels: int) -> None:
        cells, self.of_vote = np.unique(task * np.int64(n_labels) + label, return_inverse=True)
        self.task, self.label = np.divmod(cells, n_labels)
        self.n_tasks, self.n_labels = n_tasks, n_labels

    def per_task(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.task, values, self.n_tasks).astype(float, copy=False)

    def weigh(self, accuracy: FloatArray) -> None:
        """accuracy: (votes,), that of each vote's worker."""
        self.weigh_parts(np.maximum(accuracy, _FULL_VOTE), np.minimum(accuracy / _FULL_VOTE, 1))

    def weigh_parts(self, accuracy: FloatArray, part: FloatArray) -> None:
        """The same, with the share of a whole vote that each counts for."""
        accuracy = np.clip(accuracy, 1e-4, 0.995)
        self._votes = np.bincount(self.of_vote, part).astype(float)
        self._log_odds = np.bincount(self.of_vote, part * np.log(accuracy / (1 - accuracy)))
        self._all_votes = self.per_task(self._votes)

    def posterior(self, crowd: Crowd) -> tuple[FloatArray, FloatArray]:
        """(candidates,), and (tasks,): the log likelihood, up to terms in the accuracies alone."""
        spread, base = crowd.concentration, crowd.concentration * crowd.prior
        alike = gammaln(base[self.label] + self._votes) - gammaln(base)[self.label]
        total = gammaln(spread + self._all_votes)
        rest = gammaln(spread + np.maximum(self._all_votes[self.task] - self._votes, 0))
        logits = np.log(crowd.prior)[self.label] + self._log_odds - alike + total[self.task] - rest
        unvoted = np.log(np.maximum(1 - self.per_task(crowd.prior[self.label]), 1e-300))
        top = crowd.slope * unvoted
        np.maximum.at(top, self.task, crowd.slope * logits)
        odds = np.exp(crowd.slope * logits - top[self.task])
        sums = self.per_task(odds) + np.exp(crowd.slope * unvoted - top)
        all_wrong = self.per_task(alike) - total + gammaln(spread)
        return odds / sums[self.task], all_wrong + top + np.log(sums)

    def shares(self, crowd: Crowd) -> tuple[FloatArray, FloatArray]:
        """The probability of each candidate, and (tasks,) that of any one label without a vote."""
        voted = self.posterior(crowd)[0]
        others = np.maximum(self.n_labels - np.bincount(self.task, minlength=self.n_tasks), 1)
        unvoted = np.maximum(1 - self.per_task(voted), 0) / others
        # A vote, however poor, must not put its label below those that no one gave.
        voted = np.maximum(voted, 1.01 * unvoted[self.task])
        kept = (1 - crowd.misleading) / (self.per_task(voted) + unvoted * others)
        even = crowd.misleading / self.n_labels
        return voted * kept[self.task] + even, unvoted * kept + even

    def probabilities(self, crowd: Crowd) -> FloatArray:
        """(tasks, labels)"""
        voted, unvoted = self.shares(crowd)
        rows = np.empty((self.n_tasks, self.n_labels))
        rows[:] = unvoted[:, None]
        rows[self.task, self.label] = voted
        return rows


def fit(evidence: Evidence, n_labels: int, prior_answers: float) -> Belief:
    votes = evidence.votes
    candidates = Candidates(votes.task, votes.label, evidence.n_tasks, n_labels)
    habits = Habits.of(votes, evidence.n_workers, n_labels)
    discounts = habits.discounts(votes)
    crowd, accuracy, usual = _learn(evidence, candidates, discounts, prior_answers)
    crowd = _after_truths(crowd, evidence, accuracy[votes.worker] * discounts)
    candidates.weigh(accuracy[votes.worker] * discounts)
    arrays = {name: np.asarray(each) for name, each in (crowd._asdict() | habits._asdict()).items()}
    arrays["workers"] = np.array(evidence.n_workers)
    return Belief(candidates.probabilities(crowd), accuracy, usual, arrays)


def is_own_belief(arrays: Mapping[str, NDArray[Any]]) -> bool:
    """Whether a belief with these arrays is this model's."""
    return "concentration" in arrays


def rescore(belief: Belief, change: Change, accuracy: FloatArray) -> FloatArray:
    """accuracy: that of the worker of each of the change's votes."""
    prior, *numbers = (belief.arrays[name] for name in Crowd._fields)
    candidates = Candidates(change.position, change.votes.label, len(change.tasks), len(prior))
    habits = Habits(*(belief.arrays[name] for name in Habits._fields))
    candidates.weigh(accuracy * habits.discounts(change.votes))
    return candidates.probabilities(Crowd(prior, *map(float, numbers)))


def _learn(
    evidence: Evidence, candidates: Candidates, discounts: FloatArray, strength: float
) -> tuple[Crowd, FloatArray, float]:
    """By EM: the crowd, each worker's accuracy, and a newcomer's."""
    votes, n_labels, n_workers = evidence.votes, candidates.n_labels, evidence.n_workers
    truths = evidence.verified[candidates.task]
    known, is_truth = truths >= 0, truths == candidates.label
    # A lone vote on an unverified task says nothing of its worker.
    teaching = ((evidence.answers_per_task > 1) | (evidence.verified >= 0))[votes.task]
    answers = np.bincount(votes.worker, teaching, n_workers).astype(np.float64)
    record = evidence.record_answers, evidence.record_accuracy

    # The shares are not learned, or the favourite label of spammers would swallow the others.
    counts = np.bincount(votes.label, minlength=n_labels) + _ANSWERS_PER_LABEL
    crowd = Crowd(counts / counts.sum(), _CONCENTRATION)

    # EM starts from how often the others on a task agree with a vote.
    agreeing = np.maximum(np.bincount(candidates.of_vote, discounts) - 1, 0)
    right = np.sqrt(agreeing / np.maximum(evidence.answers_per_task[candidates.task] - 1, 1))
    most = _most_accuracy(evidence, candidates, float(crowd.prior @ crowd.prior))
    for _ in range(MOST_ROUNDS):
        right[known] = is_truth[known]
        hits = np.bincount(votes.worker, right[candidates.of_vote] * teaching, n_workers)
        hits = hits * min(most * answers.sum() / max(hits.sum(), 1e-9), 1)
        usual = float(hits.sum() + strength * FIRST_SKILL) / float(answers.sum() + strength)
        accuracy = with_record(
            hits.astype(np.float64) + strength * usual, answers + strength, *record
        )
        # Guesses seldom coincide, which must not vouch for the agreement of those who try.
        tries = accuracy[votes.worker] * discounts >= _FULL_VOTE
        candidates.weigh_parts(accuracy[votes.worker], tries.astype(np.float64))
        crowd = crowd._replace(concentration=_likelier_concentration(candidates, crowd))
        candidates.weigh_parts(accuracy[votes.worker], discounts)
        previous, right = right, candidates.posterior(crowd)[0]
        moved = np.abs(right - previous)[~known].sum()
        if moved <= SETTLED * np.count_nonzero(evidence.answers_per_task):
            break
    return crowd, accuracy, usual


def _most_accuracy(evidence: Evidence, candidates: Candidates, luck: float) -> float:
    """The most that agreement or truths allow. EM alone is slow to conclude that all guess."""
    votes, times = evidence.votes, np.bincount(candidates.of_vote)
    per_task = evidence.answers_per_task[candidates.task].astype(np.float64)
    agreeing = (times * (times - 1) / np.maximum(per_task * (per_task - 1), 1)).sum()
    tasks = int(np.count_nonzero(evidence.answers_per_task > 1))
    beyond_luck = max(agreeing - luck * tasks, 0) / (1 - luck) + 2 * np.sqrt(agreeing) + 1
    truths = evidence.verified[votes.task]
    by_truths = int((truths == votes.label).sum()) / max(int((truths >= 0).sum()), 1)
    return max(float(np.sqrt(beyond_luck / (tasks + 1))), float(by_truths))


def _likelier_concentration(candidates: Candidates, crowd: Crowd) -> float:
    """The best of the present one and its neighbours."""

    def log_posterior(value: float) -> float:
        likelihoods = candidates.posterior(crowd._replace(concentration=value))[1]
        deviations = np.log(value / _CONCENTRATION) / _CONCENTRATION_SPREAD
        return float(likelihoods.sum() - deviations**2 / 2)

    tried = (max(crowd.concentration * step, _LEAST_CONCENTRATION) for step in (1, 1 / 1.4, 1.4))
    return max(tried, key=log_posterior)


def _after_truths(crowd: Crowd, evidence: Evidence, accuracy: FloatArray) -> Crowd:
    """With the slope and misleading share that truths bear out. accuracy has one entry a vote."""
    votes, n_labels = evidence.votes, len(crowd.prior)
    chosen = np.flatnonzero(evidence.verified[votes.task] >= 0)
    if not len(chosen):
        return crowd
    # The votes are sorted by task, so this is the same sample in any order of arrival.
    place = np.cumsum(np.diff(votes.task[chosen], prepend=-1) != 0) - 1
    every = int(place[-1]) // _MOST_TRUTHS + 1
    chosen, place = chosen[place % every == 0], place[place % every == 0] // every
    candidates = Candidates(place, votes.label[chosen], int(place[-1]) + 1, n_labels)
    candidates.weigh(accuracy[chosen])
    is_truth = np.zeros(len(candidates.task), bool)
    is_truth[candidates.of_vote] = votes.label[chosen] == evidence.verified[votes.task[chosen]]

    logs = -((np.log(_SLOPES)[:, None] / _SLOPE_SPREAD) ** 2) / 2
    logs = logs - (np.log(_MISLEADING / _FIRST_MISLEADING) / _MISLEADING_SPREAD) ** 2 / 2
    for row, slope in zip(logs, _SLOPES, strict=True):
        voted, of_truth = candidates.shares(crowd._replace(slope=slope, misleading=0.0))
        of_truth[candidates.task[is_truth]] = voted[is_truth]
        share = _MISLEADING[:, None]
        row += np.log((1 - share) * of_truth + share / n_labels).sum(axis=1)
    chances = softmax(logs.ravel()).reshape(logs.shape)
    return crowd._replace(
        slope=float(np.exp(chances.sum(axis=1) @ np.log(_SLOPES))),
        misleading=float(chances.sum(axis=0) @ _MISLEADING),
    )

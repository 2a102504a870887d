"""What each answer is compared with: a truth, or the other workers' votes on its task.

A worker of skill s knows the label with chance s, and otherwise guesses. A reference is a row of
chances, one for each label, whose sum is how far it can be trusted: 1 for gold, 0 for nothing.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray

RIVAL_SKILL = 0.5  # It is supposed of those whom the crowd distrusts, in case the crowd is wrong.
_CLASS_PRIOR_TASKS = 2  # For each label.
_CLASS_PRIOR_ROUNDS = 4
_MOST_LOG_ODDS = 30.0


class Ballots(NamedTuple):
    """Votes, with what was last concluded about the worker of each."""

    task: IntArray  # A place among the sample's tasks.
    label: IntArray
    skill: FloatArray
    habit: FloatArray  # The chance that a guess of this worker is this label.


class Sample(NamedTuple):
    """Some workers' latest answers, and all the votes on the tasks of those answers."""

    owner: IntArray  # (answers,): ascending from 0, and each worker's oldest answer is first.
    answers: Ballots
    votes: Ballots  # They include the answers, except on control tasks, which need no votes.
    truth: IntArray  # (tasks,): the true label, or -1.
    is_control: BoolArray  # (tasks,)


class References(NamedTuple):
    """Each is (answers, labels). An answer with a truth has no other reference."""

    crowd: FloatArray  # The other votes, each weighed by its worker's skill.
    rivals: FloatArray  # The other votes of those who seem to have little skill.
    truths: FloatArray


def references_of(sample: Sample, n_labels: int, usual_skill: float) -> References:
    answers, votes = sample.answers, sample.votes
    truth = sample.truth[answers.task]
    known = np.flatnonzero(truth >= 0)

    def tally(ballots: Ballots) -> FloatArray:
        cells = ballots.task * n_labels + ballots.label
        sums = np.bincount(cells, _log_odds(ballots), len(sample.truth) * n_labels)
        return sums.astype(np.float64, copy=False).reshape(-1, n_labels)

    def without_own(tallies: FloatArray, own: Ballots) -> FloatArray:
        others = tallies[own.task]
        others[np.arange(len(others)), own.label] -= _log_odds(own)
        others[known] = 0
        return _reference(others, shares)

    def as_rivals(ballots: Ballots) -> Ballots:
        return ballots._replace(skill=RIVAL_SKILL * np.maximum(1 - ballots.skill / usual_skill, 0))

    tallies = tally(votes)
    shares = _class_shares(tallies)
    truths = np.zeros((len(truth), n_labels))
    if len(known):
        # Experts are mostly asked about tasks on which the crowd is split, where even good workers
        # are often wrong. So a verification counts only as far as its task looked easy.
        tasks = answers.task[known]
        second, first = np.partition(_reference(tallies[tasks], shares), -2, axis=1)[:, -2:].T
        truths[known, truth[known]] = np.where(sample.is_control[tasks], 1, first - second)
    rivals = without_own(tally(as_rivals(votes)), as_rivals(answers))
    return References(without_own(tallies, answers), rivals, truths)


def _log_odds(ballots: Ballots) -> FloatArray:
    """How much likelier each vote is if its label is the truth than if it is not."""
    return np.log1p(ballots.skill / (1 - ballots.skill) / ballots.habit)


def _odds(tallies: FloatArray) -> FloatArray:
    if tallies.max() > _MOST_LOG_ODDS:
        tallies = tallies - np.maximum(tallies.max(axis=1, keepdims=True) - _MOST_LOG_ODDS, 0)
    odds: FloatArray = np.exp(np.maximum(tallies, 0))
    return odds


def _reference(tallies: FloatArray, shares: FloatArray) -> FloatArray:
    """The posterior, less the part of it that only repeats the class shares."""
    odds = _odds(tallies)
    reference: FloatArray = (odds - 1) * shares / (odds @ shares)[:, None]
    return reference


def _class_shares(tallies: FloatArray) -> FloatArray:
    """A few rounds of EM. The shares of the votes would overstate a rare label."""
    odds = _odds(tallies)
    shares = np.full(odds.shape[1], 1 / odds.shape[1])
    for _ in range(_CLASS_PRIOR_ROUNDS):
        counts = shares * ((1 / (odds @ shares)) @ odds) + _CLASS_PRIOR_TASKS
        shares = counts / counts.sum()
    return shares

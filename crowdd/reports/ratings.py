"""How good each worker is, judged by the truth where it is known."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdd.arrays import likeliest
from crowdd.engine.belief.beliefs import share_right
from crowdd.engine.views.workers import with_interval
from crowdd.plugin import BoolArray, Evidence, FloatArray, IntArray

_FEWEST_MISTAKES = 2  # One slip is no habit.


class Mistake(NamedTuple):
    """The worker said one label so many times, on so many tasks that are another."""

    truth: int
    said: int
    times: int
    tasks: int


class Rating(NamedTuple):
    """right of checked answers match a known truth. compared answers met a truth or a vote."""

    worker: str
    answers: int
    compared: int
    accuracy: float
    low: float
    high: float
    right: int
    checked: int
    mistake: Mistake | None


def ratings_of(evidence: Evidence, probabilities: FloatArray, truths: IntArray) -> list[Rating]:
    """The worst first, and last those who were compared with nothing. truths is -1 if unknown."""
    votes, known = evidence.votes, truths >= 0
    chances = probabilities[votes.task, votes.label]
    chances = np.where(known[votes.task], truths[votes.task] == votes.label, chances)
    estimates = with_interval(
        share_right(chances, evidence, 0.5),
        np.where(known, 1, probabilities.max(axis=1)),
        replace(evidence, verified=truths),
    )
    labels = np.where(known, truths, likeliest(probabilities))
    mistakes = _commonest_mistakes(evidence, labels, probabilities.shape[1])
    return ranked(evidence, estimates, truths, truths[votes.task] == votes.label, mistakes)


def ranked(
    evidence: Evidence,
    estimates: tuple[FloatArray, FloatArray, FloatArray],
    truths: IntArray,
    is_right: BoolArray,
    mistakes: Mapping[int, Mistake],
) -> list[Rating]:
    """estimates: each worker's accuracy and its interval. is_right: for each vote."""
    votes, known = evidence.votes, truths >= 0
    compared, right, checked = (
        np.bincount(votes.worker[which], minlength=evidence.n_workers)
        for which in (
            (known | (evidence.answers_per_task > 1))[votes.task],
            is_right & known[votes.task],
            known[votes.task],
        )
    )
    columns = (evidence.answers_per_worker, compared, *estimates, right, checked)
    ratings = [
        Rating._make((evidence.worker_names[worker], *figures, mistakes.get(worker)))
        for worker, figures in enumerate(zip(*(each.tolist() for each in columns), strict=True))
        if figures[0]
    ]
    return sorted(ratings, key=lambda each: (not each.compared, each.accuracy, each.worker))


def _commonest_mistakes(evidence: Evidence, labels: IntArray, n_labels: int) -> dict[int, Mistake]:
    votes = evidence.votes
    truth = labels[votes.task]
    met = votes.worker * n_labels + truth
    tasks = dict(zip(*(each.tolist() for each in np.unique(met, return_counts=True)), strict=True))
    cells, times = np.unique(
        (met * n_labels + votes.label)[truth != votes.label], return_counts=True
    )
    order = np.argsort(times, kind="stable")
    order = order[times[order] >= _FEWEST_MISTAKES]
    mistakes = {}
    for cell, count in zip(cells[order].tolist(), times[order].tolist(), strict=True):
        row, said = divmod(cell, n_labels)
        mistakes[row // n_labels] = Mistake(row % n_labels, said, count, tasks[row])
    return mistakes

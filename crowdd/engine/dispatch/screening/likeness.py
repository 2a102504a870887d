"""Turn answers that are values into choices, so that screening can judge them as it does labels.

Each answer is held against a reference for its own task, and against those of three other tasks
that the same worker answered. An answer that ignores its task is as often nearest to any of the
four, whatever the worker's habit, and one that shows skill is nearest to its own.
"""

from typing import Any

import numpy as np

from crowdd.engine.dispatch.screening.references import Ballots, Sample
from crowdd.engine.ledger.ledger import Ledger
from crowdd.plugin import FloatArray, IntArray

# How many answers back the other tasks lie. Fixed ones let a later review reuse the distances.
_OFFSETS = np.array([0, 1, 3, 6])
CHOICES = len(_OFFSETS)
# Experts are mostly asked about hard tasks, where good workers fail too.
_TRUST_IN_VERIFICATION = 0.8


def sample_of_values(ledger: Ledger, owner: IntArray, rows: IntArray) -> Sample:
    """Each answer becomes a task of its own, with its reference as the one other vote."""
    answers = ledger.answers
    tasks = answers.task.values[rows]
    reference, trust = _references(ledger, rows)
    judged = np.flatnonzero(reference >= 0)
    judged = judged[np.bincount(owner[judged], minlength=owner[-1] + 1)[owner[judged]] >= CHOICES]

    # A worker's label is drawn by lot, and the reference has the same one if it is the nearest.
    own = (_lots(rows, 1)[:, 0] * CHOICES).astype(np.int64)
    nearest = _nearest(ledger, owner[judged], rows[judged], reference[judged])
    said = (own[judged] + nearest) % CHOICES

    is_control = ledger.tasks.control.values[tasks]
    truth = np.full(len(rows), -1)
    truth[judged] = np.where(is_control[judged], said, -1)
    places, habit = np.arange(len(rows)), np.full(len(rows), 1 / CHOICES)
    given = Ballots(places, own, _trust(ledger, rows), habit)
    others = Ballots(judged, said, trust[judged], habit[judged])
    columns: list[Any] = [np.concatenate(pair) for pair in zip(given, others, strict=True)]
    return Sample(owner, given, Ballots(*columns), truth, is_control)


def _trust(ledger: Ledger, rows: IntArray) -> FloatArray:
    standings, workers = ledger.standings, ledger.answers.worker.values[rows]
    trust = standings.skill.values[workers] * (1 - standings.doubt.values[workers])
    return np.asarray(trust, np.float64)


def _references(ledger: Ledger, rows: IntArray) -> tuple[IntArray, FloatArray]:
    """For each answer: the truth, or the vote of the most trusted other worker, or -1."""
    answers = ledger.answers
    tasks, place = np.unique(answers.task.values[rows], return_inverse=True)
    truths = ledger.tasks.truth.values[tasks]
    votes = answers.of_tasks(tasks[truths < 0].tolist())
    votes = votes[ledger.votes.counting(votes)]
    trust, on = _trust(ledger, votes), tasks.searchsorted(answers.task.values[votes])
    order = np.lexsort((votes, -trust, on))
    # Two entries that belong to no task let the search run past the end.
    votes, on = np.append(votes[order], [-1, -1]), np.append(on[order], [-1, -1])
    trust = np.append(trust[order], [0, 0])

    best = on[:-2].searchsorted(place)
    best += votes[best] == rows
    found = on[best] == place
    reference = np.where(found, answers.label.values[votes[best]], truths[place])
    return reference, np.where(found, trust[best], _TRUST_IN_VERIFICATION)


def _nearest(ledger: Ledger, owner: IntArray, rows: IntArray, reference: IntArray) -> IntArray:
    """Which of its four references each answer is nearest to, 0 for its own. A lot breaks ties."""
    start = owner.searchsorted(owner)[:, None]
    count = owner.searchsorted(owner, "right")[:, None] - start
    offsets = np.where(count > _OFFSETS[-1], _OFFSETS, np.arange(CHOICES))
    against = reference[start + (np.arange(len(rows))[:, None] - start - offsets) % count]
    given = np.repeat(ledger.answers.label.values[rows], CHOICES)
    distances = ledger.values.distances(given, against.ravel()).reshape(-1, CHOICES)
    is_nearest = distances <= distances.min(axis=1, keepdims=True)
    nearest: IntArray = (is_nearest + _lots(rows, 1 + CHOICES)[:, 1:]).argmax(axis=1)
    return nearest


def _lots(rows: IntArray, count: int) -> FloatArray:
    """(rows, count) numbers from 0 to 1 that look random, and are the same at every review."""
    mixed = rows.astype(np.uint64)[:, None] * np.uint64(8) + np.arange(
        1, count + 1, dtype=np.uint64
    )
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(factor)
    return (mixed >> np.uint64(11)).astype(np.float64) / 2**53

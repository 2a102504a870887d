"""Screening judges choices among labels. This is where each kind of answer becomes such."""

import numpy as np

from crowdd.arrays import distinct
from crowdd.engine.dispatch.screening import likeness, sides
from crowdd.engine.dispatch.screening.references import Ballots, Sample
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray


def n_choices(ledger: Ledger) -> int:
    """Among how many labels a worker is taken to choose."""
    if ledger.kind.compares_items:
        return sides.CHOICES
    return likeness.CHOICES if ledger.kind.has_values else ledger.kind.n_choices


def sample_of(step: StepContext, owner: IntArray, rows: IntArray) -> Sample:
    """The answers in these rows, with what they can be held against."""
    ledger = step.ledger
    if ledger.kind.compares_items:
        return sides.sample_of_comparisons(step, owner, rows)
    if ledger.kind.has_values:
        return likeness.sample_of_values(ledger, owner, rows)
    return _sample_of_labels(ledger, owner, rows)


def _sample_of_labels(ledger: Ledger, owner: IntArray, rows: IntArray) -> Sample:
    answers, standings = ledger.answers, ledger.standings
    tasks = distinct(answers.task.values[rows], ledger.tasks.size)
    is_control = ledger.tasks.control.values[tasks]
    others = answers.of_tasks(tasks[~is_control])

    def ballots(rows: IntArray) -> Ballots:
        workers = answers.worker.values[rows].astype(np.int64)
        labels = answers.label.values[rows].astype(np.int64)
        is_favourite = standings.reviewed["favourite"].values[workers] == labels
        share = standings.reviewed["favourite_share"].values[workers] * is_favourite
        # Many answers are compared with the same few workers, so errors about those add up. A
        # worker in doubt therefore counts for less than their expected skill.
        trust = standings.skill.values[workers] * (1 - standings.doubt.values[workers])
        habit = np.maximum(share, 1 / n_choices(ledger))
        task = tasks.searchsorted(answers.task.values[rows])
        return Ballots(task, labels, trust.astype(np.float64), habit.astype(np.float64))

    votes = ballots(others[ledger.votes.counting(others)])
    return Sample(owner, ballots(rows), votes, ledger.tasks.truth.values[tasks], is_control)

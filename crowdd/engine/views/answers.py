"""Every answer that a project holds, and what each worker is owed for them."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
from msgspec import Struct

from crowdd.engine.belief.evidence import votes_in
from crowdd.engine.ledger.answers import RETRACTED, STANDING, TIMED
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.spend import UNITS
from crowdd.engine.step import StepContext
from crowdd.errors import InputError
from crowdd.plugin import FloatArray, IntArray

Name = TypeVar("Name")
AnswerStanding = Literal["counted", "replaced", "retracted", "excluded", "removed", "control"]


@dataclass(frozen=True, eq=False)
class AnswerList:
    """Every answer, as columns, in the order that they arrived.

    time is the answer's own, or else when it was received; both are Unix seconds, or NaN.
    price is 0 for an edit. gold is the task's true label, where that is known.
    Where answers are values, label and gold have them as text.
    """

    task: list[str]
    worker: list[str]
    label: list[str]
    time: FloatArray
    price: FloatArray
    standing: list[AnswerStanding]
    gold: list[str | None]
    received: FloatArray


class Payout(Struct, frozen=True):
    """What a worker is owed for a period. accuracy is over all of their work in the project.

    late: how many of the answers were received after the period had ended.
    """

    worker: str
    answers: int
    amount: float
    accuracy: float
    late: int


def answer_list(ledger: Ledger) -> AnswerList:
    answers, tasks, values = ledger.answers, ledger.tasks, ledger.values
    task, flags = answers.task.values, answers.flags.values
    is_control = tasks.control.values[task]
    # The first that applies is the answer's standing.
    standings: dict[AnswerStanding, np.ndarray] = {
        "retracted": flags & RETRACTED > 0,
        "replaced": flags & STANDING == 0,
        "removed": tasks.removed.values[task],
        "excluded": ledger.workers.excluded.values[answers.worker.values],
        "control": is_control,
        "counted": np.ones(answers.size, np.bool_),
    }
    gold = np.where(
        is_control & ~ledger.votes.counting(slice(None)), -1, tasks.verified.values[task]
    )
    truths = {label: values.text(label) for label in np.unique(gold[gold >= 0]).tolist()}
    price = np.zeros(answers.size)
    paid = answers.first_rows()
    price[paid] = ledger.spend.prices_paid()[paid] / UNITS
    return AnswerList(
        task=_named(tasks.names, task),
        worker=_named(ledger.workers.names, answers.worker.values),
        label=values.texts(answers.label.values),
        time=_times(ledger),
        price=price,
        standing=_named(list(standings), np.argmax(list(standings.values()), axis=0)),
        gold=[truths.get(label) for label in gold.tolist()],
        received=ledger.arrivals.times(),
    )


def payouts(
    step: StepContext, since: float | None, until: float | None, by_arrival: bool
) -> list[Payout]:
    """For the answers from since up to, but not at, until. The largest amount comes first."""
    ledger, answers = step.ledger, step.ledger.answers
    start, end = -math.inf if since is None else since, math.inf if until is None else until
    if not start <= end:
        raise InputError("the period ends before it begins")
    received = ledger.arrivals.times()
    rows = answers.first_rows()
    # An answer of unknown time belongs to the period that has no start, so that none is lost.
    times = np.nan_to_num((received if by_arrival else _times(ledger))[rows], nan=-math.inf)
    rows = rows[(start <= times) & (times < end)]
    workers = answers.worker.values[rows]
    amounts = np.zeros(ledger.workers.size, object)  # Python's integers cannot overflow.
    np.add.at(amounts, workers, ledger.spend.prices_paid()[rows].astype(object))
    counts = np.bincount(workers, minlength=ledger.workers.size)
    late = np.bincount(workers[received[rows] >= end], minlength=ledger.workers.size)
    accuracy = _accuracy(step)
    owed = [
        Payout(
            ledger.workers.names[w], int(counts[w]), amounts[w] / UNITS, accuracy[w], int(late[w])
        )
        for w in np.flatnonzero(counts).tolist()
    ]
    return sorted(owed, key=lambda payout: (-payout.amount, payout.worker))


def _accuracy(step: StepContext) -> list[float]:
    """As in the workers' reports, but the answers of excluded workers are judged too."""
    ledger, answers = step.ledger, step.ledger.answers
    judged = (answers.flags.values & STANDING > 0) & ~ledger.tasks.removed.values[
        answers.task.values
    ]
    votes = votes_in(ledger, np.flatnonzero(judged))
    per_worker = np.bincount(votes.worker, minlength=ledger.workers.size)
    evidence = replace(step.evidence, answers_per_worker=per_worker, load_votes=lambda: votes)
    accuracy: list[float] = step.beliefs.worker_accuracy(evidence, step.values).tolist()
    return accuracy


def _times(ledger: Ledger) -> FloatArray:
    answers = ledger.answers
    return np.where(answers.flags.values & TIMED, answers.time.values, ledger.arrivals.times())


def _named(names: list[Name], indices: IntArray) -> list[Name]:
    return [names[index] for index in indices.tolist()]

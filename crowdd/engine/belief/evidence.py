"""The ledger as strategies may see it."""

import numpy as np

from crowdd.arrays import read_only
from crowdd.engine.ledger.items import Items
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.roster import Names
from crowdd.plugin import Change, Evidence, FloatArray, IntArray, Votes


def evidence_of(ledger: Ledger, canonical: bool = False) -> Evidence:
    """With canonical, votes are sorted by name, so that their order of arrival cannot matter."""
    tasks, workers = ledger.tasks, ledger.workers

    def load_votes() -> Votes:
        rows = np.flatnonzero(ledger.votes.counting(slice(None)))
        if canonical:
            task_rank = tasks.ranks()[ledger.answers.task.values[rows]]
            worker_rank = workers.ranks()[ledger.answers.worker.values[rows]]
            rows = rows[np.argsort(task_rank * workers.size + worker_rank)]
        return votes_in(ledger, rows)

    return Evidence(
        task_names=Names(tasks.names),
        worker_names=Names(workers.names),
        verified=tasks.verified.view,
        answers_per_task=ledger.votes.per_task.view,
        answers_per_worker=ledger.votes.per_worker.view,
        record_answers=workers.record_answers.view,
        record_accuracy=workers.record_accuracy.view,
        type_priors=_type_priors(ledger) if workers.types else {},
        load_votes=load_votes,
        load_predictions=ledger.predictions.of_tasks,
        load_content=ledger.content.view,
        values=Names(ledger.values.forms),
        audited=ledger.verifications.drawn.view,
        comparisons=tasks.comparisons(ledger.eligibility) if isinstance(tasks, Items) else None,
    )


def votes_in(ledger: Ledger, rows: IntArray) -> Votes:
    answers = ledger.answers
    columns = (answers.task, answers.worker, answers.label)
    # As 64 bits, so that a strategy's index arithmetic cannot overflow.
    return Votes(*(read_only(column.values[rows].astype(np.int64)) for column in columns))


def votes_since(ledger: Ledger, row: int) -> Votes:
    return votes_in(ledger, row + np.flatnonzero(ledger.votes.counting(slice(row, None))))


def change_of(ledger: Ledger, tasks: IntArray) -> Change:
    rows = ledger.answers.of_tasks(tasks)
    votes = votes_in(ledger, rows[ledger.votes.counting(rows)])
    return Change(read_only(tasks), votes, read_only(tasks.searchsorted(votes.task)))


def _type_priors(ledger: Ledger) -> dict[int, FloatArray]:
    names = list(ledger.settings.all_expert_types)
    priors = {}
    for worker, given in ledger.workers.types.items():
        weights = [given.get(name, 0.0) for name in names]
        if total := sum(weights):  # The types may have been renamed since.
            priors[worker] = read_only(np.array(weights) / total)
    return priors

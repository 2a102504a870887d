"""Load a whole history of answers into a new ledger."""

import numpy as np

from crowdd.engine.ingest.answer_columns import AnswerColumns, checked
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.roster import check_limit
from crowdd.errors import InputError


def require_new(ledger: Ledger) -> None:
    if ledger.workers.size or ledger.tasks.size > len(ledger.kind.fixed_tasks):
        raise InputError("columns can only be loaded into a new project")


def load_history(ledger: Ledger, columns: AnswerColumns) -> None:
    """The result is that of accepting the answers one by one. Raises InputError."""
    tasks, workers, answers = ledger.tasks, ledger.workers, ledger.answers
    check_limit("tasks", len(columns.task_names), tasks.most)
    check_limit("workers", len(columns.worker_names), workers.most)
    answers.check_room(len(columns))
    columns = checked(columns)
    forms = [ledger.values.checked(name, None) for name in columns.label_names]
    ledger.values.check_room(forms)
    label = np.fromiter(map(ledger.values.admit, forms), ledger.values.dtype, len(forms))
    answers.drop_index()
    task = columns.task
    if ledger.kind.fixed_tasks:
        task = np.array([tasks.admit(name) for name in columns.task_names], np.int32)[task]
    else:
        tasks.add_names(columns.task_names)
    workers.add_names(columns.worker_names)

    answers.add_all(task, columns.worker, label[columns.label], columns.time)
    ledger.arrivals.note(np.nan)
    firsts = answers.first_rows()
    ledger.votes.add_firsts(firsts, imported=True)
    tasks.declare_all(np.flatnonzero(~tasks.present.values))
    ledger.changes.note_revision()
    if len(firsts) < len(columns):
        ledger.votes.settle_repeats()

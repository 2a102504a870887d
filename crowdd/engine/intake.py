"""Fold inbound events into the ledger. An event that is refused changes nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crowdd import events, limits
from crowdd.engine import event_ids
from crowdd.engine.answer_columns import AnswerColumns, checked
from crowdd.engine.answers import IMPORTED, RETRACTED, STANDING, TIMED
from crowdd.engine.ledger import Ledger
from crowdd.engine.records import Configure, Input
from crowdd.errors import InputError, SettingsError, one_of, quoted, suggestion
from crowdd.plugin import IntArray
from crowdd.settings import Settings


def accept(ledger: Ledger, event: Input, now: float) -> bool:
    """Apply an event. Returns False for an id seen before; raises InputError to refuse."""
    if isinstance(event, Configure) or event.id is None:
        _HANDLERS[type(event)](ledger, event, now)
        return True
    [key] = event_ids.digests([event.id])
    if ledger.ids.row_of(key) is not None:
        return False
    _HANDLERS[type(event)](ledger, event, now)
    if isinstance(event, events.Answer):
        ledger.ids.add_facts([key], [ledger.answers.size - 1])
    elif isinstance(event, events.WorkerReady):
        ledger.ids.add_request(key)
    else:
        ledger.ids.add_facts([key], [event_ids.NOT_AN_ANSWER])
    return True


def require_new(ledger: Ledger) -> None:
    if ledger.workers.size or (ledger.tasks.size and ledger.settings.kind == "labeling"):
        raise InputError("columns can only be loaded into a new project")


def load_columns(ledger: Ledger, columns: AnswerColumns) -> None:
    """Put a history into a new ledger, with the result of accepting its answers one by one."""
    tasks, workers, answers = ledger.tasks, ledger.workers, ledger.answers
    _check_size(ledger, len(columns.task_names), len(columns.worker_names), len(columns))
    columns = checked(columns)
    label = np.array([_label(ledger, name) for name in columns.label_names], np.int16)
    if ledger.settings.kind == "concept":
        _admit(ledger, tuple(columns.task_names))
        task = np.array([tasks.index[name] for name in columns.task_names], np.int32)[columns.task]
    else:
        tasks.name_all(columns.task_names)
        task = columns.task
    workers.name_all(columns.worker_names)
    answers.grow_to(len(columns))
    answers.task.values[:] = task
    answers.worker.values[:] = columns.worker
    answers.label.values[:] = label[columns.label]
    if columns.time is not None:
        answers.time.values[:] = np.nan_to_num(columns.time)
        answers.flags.values[~np.isnan(columns.time)] = TIMED

    firsts = answers.build_index(tasks.size, workers.size)
    answers.flags.values[firsts] |= STANDING
    per_task = np.bincount(answers.task.values[firsts], minlength=tasks.size)
    tasks.votes.values[:] = tasks.standing.values[:] = tasks.reached.values[:] = per_task
    workers.votes.values[:] = np.bincount(answers.worker.values[firsts], minlength=workers.size)
    tasks.declared.values[per_task == 0] = True
    tasks.present.values[:] = True
    tasks.recount()
    ledger.tally.votes = ledger.tally.spent = len(firsts)
    ledger.note_revision()
    if len(firsts) < len(columns):
        for pair in answers.repeated_pairs():
            _elect(ledger, *pair)


def _label(ledger: Ledger, name: str) -> int:
    if (label := ledger.label_index.get(name)) is None:
        raise InputError(f"label {quoted(name)} is not one of {one_of(ledger.label_index)}")
    return label


def _check_size(ledger: Ledger, tasks: int, workers: int, answers: int = 0) -> None:
    for what, count, most in (
        ("tasks", tasks, ledger.most_tasks),
        ("workers", workers, limits.WORKERS),
        ("answers", answers, limits.ANSWERS),
    ):
        if count > most:
            raise InputError(f"this project may hold {most:,} {what} at most; start another")


def _admit(ledger: Ledger, tasks: tuple[str, ...] = (), workers: tuple[str, ...] = ()) -> None:
    """Add whichever of these are new, or else none of them."""
    new_tasks = [name for name in tasks if name not in ledger.tasks.index]
    new_workers = [name for name in dict.fromkeys(workers) if name not in ledger.workers.index]
    if new_tasks and ledger.settings.kind == "concept":
        hint = suggestion(new_tasks[0], ledger.settings.features)
        raise InputError(f"{quoted(new_tasks[0])} is not a feature in the settings; {hint}")
    _check_size(ledger, ledger.tasks.size + len(new_tasks), ledger.workers.size + len(new_workers))
    for name in new_tasks:
        ledger.add_task(name)
    for name in new_workers:
        ledger.add_worker(name)


def _task(ledger: Ledger, name: str) -> int:
    _admit(ledger, tasks=(name,))
    return ledger.tasks.index[name]


def _worker(ledger: Ledger, name: str) -> int:
    if name not in ledger.workers.index:
        _admit(ledger, workers=(name,))
    return ledger.workers.index[name]


def _pair(ledger: Ledger, task_name: str, worker_name: str) -> tuple[int, int]:
    task, worker = ledger.tasks.index.get(task_name), ledger.workers.index.get(worker_name)
    if task is None or worker is None:
        _admit(ledger, (task_name,), (worker_name,))
        return ledger.tasks.index[task_name], ledger.workers.index[worker_name]
    return task, worker


def _answer(ledger: Ledger, event: events.Answer, now: float) -> None:
    label = _label(ledger, event.label)
    answers = ledger.answers
    if answers.size >= limits.ANSWERS:
        _check_size(ledger, 0, 0, answers.size + 1)
    task, worker = _pair(ledger, event.task, event.worker)
    flags = 0
    if event.imported:
        flags = IMPORTED | (RETRACTED if _was_retracted(ledger, event, task, worker) else 0)
    row, is_first = answers.add(task, worker, label, event.time, flags)
    if is_first:
        ledger.tally.spent += 1
        ledger.offers.answered(task, worker, event.imported)
    if is_first and not flags & RETRACTED:
        _stand(ledger, row, task, worker, 1)
    else:
        _elect(ledger, task, worker, challenger=row)


def _was_retracted(ledger: Ledger, event: events.Answer, task: int, worker: int) -> bool:
    """Whether an imported answer is one that the platform has since taken back."""
    retracted_at = ledger.retracted_at.get((event.task, event.worker))
    if retracted_at is not None:
        return event.time is None or event.time <= retracted_at
    if not ledger.tally.retractions:
        return False
    return ledger.label_index[event.label] in ledger.answers.history(task, worker).retracted_labels


def _stand(ledger: Ledger, row: int, task: int, worker: int, step: int) -> None:
    """Make a row its pair's vote (step 1), or end that (step -1)."""
    ledger.answers.flags.cells[row] ^= STANDING
    tasks = ledger.tasks
    tasks.standing.cells[task] += step
    if step < 0 or not tasks.present.cells[task]:
        ledger.review_presence(task)
    ledger.count_vote(task, worker, step)


def _elect(ledger: Ledger, task: int, worker: int, challenger: int | None = None) -> None:
    """Settle a pair's vote: among all its rows, or between the present vote and a new row."""
    answers = ledger.answers
    holder = answers.standing_row(task, worker)
    latest = ledger.settings.repeats == "latest"
    if challenger is None:
        rows = answers.history(task, worker).contenders(latest)
    else:
        rows = [challenger] if holder is None else [holder, challenger]
    winner = answers.elect(rows, latest)
    answers.standing[task, worker] = winner
    ledger.touched.add(task)
    if winner == holder:
        return
    # The winner first, so that the task is never without a vote in between.
    if winner is not None:
        _stand(ledger, winner, task, worker, 1)
    if holder is not None:
        _stand(ledger, holder, task, worker, -1)
    ledger.note_revision()


def _retract(ledger: Ledger, event: events.AnswerRetract, now: float) -> None:
    answers = ledger.answers
    if event.answer_id is not None:
        row = ledger.ids.row_of(*event_ids.digests([event.answer_id]))
        if row is None or row == event_ids.NOT_AN_ANSWER:
            return
        task, worker = answers.task.cells[row], answers.worker.cells[row]
        answers.history(task, worker).retract(row)
    elif event.task is not None and event.worker is not None:
        ledger.retracted_at[event.task, event.worker] = now
        task, worker = ledger.tasks.index.get(event.task), ledger.workers.index.get(event.worker)
        if task is None or worker is None or not answers.has_pair(task, worker):
            return
        answers.history(task, worker).retract_all()
    else:
        raise InputError("answer.retract needs answer_id, or both task and worker")
    ledger.tally.retractions += 1
    _elect(ledger, task, worker)


def _skip(ledger: Ledger, event: events.Skip, now: float) -> None:
    task, worker = _pair(ledger, event.task, event.worker)
    ledger.offers.skipped(task, worker)
    ledger.touched.add(task)
    if ledger.tally.unserved_since is None:
        ledger.tally.unserved_since = now


def _verify(ledger: Ledger, event: events.Verification, now: float) -> None:
    label = _label(ledger, event.label)
    task, tally = _task(ledger, event.task), ledger.tally
    request = tally.requests.pop(event.task, None)
    if request is not None:
        tally.audited += request.audit
        tally.targeted += not request.audit
    ledger.declare(task)
    # A user's own audit keeps the tasks that were also requested, which are the hard ones.
    is_new = not (request and request.audit) and ledger.tasks.truth.cells[task] < 0
    is_audit = event.audit and ledger.settings.kind == "labeling"
    if (is_new and is_audit) or event.task in tally.unscored_audits:
        tally.unscored_audits[event.task] = label
    else:
        ledger.set_truth(task, label)


def _retract_verification(ledger: Ledger, event: events.VerificationRetract, now: float) -> None:
    ledger.tally.unscored_audits.pop(event.task, None)
    if (task := ledger.tasks.index.get(event.task)) is not None:
        ledger.set_truth(task, -1)


def _skip_verification(ledger: Ledger, event: events.VerificationSkip, now: float) -> None:
    task = _task(ledger, event.task)
    ledger.tasks.unverifiable.cells[task] = True
    ledger.tally.requests.pop(event.task, None)


def _add_task(ledger: Ledger, event: events.TaskAdd, now: float) -> None:
    _admit(ledger, (event.task,), event.workers or ())
    task = ledger.tasks.index[event.task]
    if event.workers is not None:
        ledger.offers.restrict(task, [ledger.workers.index[name] for name in event.workers])
    _set_removed(ledger, task, False)
    ledger.declare(task)


def _remove_task(ledger: Ledger, event: events.TaskRemove, now: float) -> None:
    if ledger.settings.kind == "concept":
        raise InputError("a feature cannot be removed; verify it as DC to leave it out")
    if (task := ledger.tasks.index.get(event.task)) is not None:
        ledger.tally.requests.pop(event.task, None)
        _set_removed(ledger, task, True)


def _set_removed(ledger: Ledger, task: int, removed: bool) -> None:
    if ledger.tasks.removed.cells[task] != removed:
        _toggle(ledger, ledger.tasks.removed.cells, task, ledger.answers.of_tasks([task]))
        ledger.note_change(task)
        ledger.review_presence(task)


def _toggle(ledger: Ledger, flags: Any, place: int, rows: IntArray) -> None:
    """Flip a flag that keeps these rows from counting, and keep the counts right."""
    answers = ledger.answers
    rows = rows[answers.flags.values[rows] & STANDING > 0]
    pairs = zip(
        answers.task.values[rows].tolist(), answers.worker.values[rows].tolist(), strict=True
    )
    step = 1 if flags[place] else -1
    flags[place] = False
    for task, worker in pairs:
        ledger.count_vote(task, worker, step)
    flags[place] = step < 0
    ledger.note_revision()


def _reopen_task(ledger: Ledger, event: events.TaskReopen, now: float) -> None:
    tasks = ledger.tasks
    task = tasks.index.get(event.task)
    if task is None or not tasks.present.cells[task]:
        raise InputError(f"there is no task {quoted(event.task)} to reopen")
    if tasks.truth.cells[task] >= 0:
        raise InputError(f"task {quoted(event.task)} is verified; send verification.retract first")
    tasks.least.cells[task] = tasks.votes.cells[task] + 1
    ledger.offers.forgive_lapses(task)
    ledger.declare(task)


def _add_worker(ledger: Ledger, event: events.WorkerAdd, now: float) -> None:
    if event.types is not None:
        known = ledger.settings.all_expert_types
        for name in event.types:
            if name not in known:
                raise InputError(f"no expert type {quoted(name)}; {suggestion(name, known)}")
        if not any(event.types.values()):
            raise InputError("types must give some expert type a probability above 0")
    if event.record is not None and ledger.settings.kind == "concept":
        raise InputError("a concept project takes a worker's prior as types, not as a record")
    worker, workers = _worker(ledger, event.worker), ledger.workers
    if event.record is not None:
        workers.record_answers.cells[worker] = event.record.answers
        workers.record_accuracy.cells[worker] = event.record.accuracy
    if event.types is not None:
        workers.types[worker] = event.types
    if event.record is not None or event.types is not None:
        ledger.note_revision()
        # A record is knowledge from outside, as a truth is: it calls for a refit.
        ledger.tally.truths_at = ledger.tally.version


def _set_excluded(
    ledger: Ledger, event: events.WorkerExclude | events.WorkerRestore, now: float
) -> None:
    worker, workers = _worker(ledger, event.worker), ledger.workers
    excluded = isinstance(event, events.WorkerExclude)
    if workers.excluded.cells[worker] != excluded:
        _toggle(ledger, workers.excluded.cells, worker, ledger.answers.of_worker(worker))
        workers.n_excluded += 1 if excluded else -1
        ledger.roster_changed = True


def _ready(ledger: Ledger, event: events.WorkerReady, now: float) -> None:
    _worker(ledger, event.worker)


def _configure(ledger: Ledger, event: Configure, now: float) -> None:
    earlier = ledger.settings
    try:
        settings = Settings.from_dict(event.settings)
        settings.check_follows(earlier)
    except SettingsError as error:
        raise InputError(str(error)) from None
    if ledger.tasks.size * len(settings.label_names) > limits.CELLS:
        raise InputError(f"a project's tasks times its labels may be {limits.CELLS:,} at most")
    ledger.use(settings)
    tally = ledger.tally
    affordable = settings.verifications_allowed(ledger.tasks.count) - tally.targeted - tally.audited
    for task in list(tally.requests)[max(affordable, 0) :]:
        del tally.requests[task]
    if settings.repeats != earlier.repeats:
        for pair in ledger.answers.repeated_pairs():
            _elect(ledger, *pair)


_HANDLERS: dict[type, Callable[[Ledger, Any, float], None]] = {
    events.Answer: _answer,
    events.AnswerRetract: _retract,
    events.Skip: _skip,
    events.Verification: _verify,
    events.VerificationRetract: _retract_verification,
    events.VerificationSkip: _skip_verification,
    events.TaskAdd: _add_task,
    events.TaskRemove: _remove_task,
    events.TaskReopen: _reopen_task,
    events.WorkerAdd: _add_worker,
    events.WorkerExclude: _set_excluded,
    events.WorkerRestore: _set_excluded,
    events.WorkerReady: _ready,
    Configure: _configure,
}

"""A file's answers and gold as events, with ids that make sending them twice harmless."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping

import msgspec
import numpy as np

from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.events import NO_TASK, Answer, TaskAdd, Verification
from crowdd.kinds.comparisons import comparison_named
from crowdd.plugin import IntArray

BATCH_EVENTS = 2_000


def content_id(*content: object) -> str:
    """Changing this would make every file that was ever imported count again."""
    return "import-" + hashlib.blake2b(msgspec.msgpack.encode(content), digest_size=12).hexdigest()


def answer_batches(answers: AnswerColumns) -> Iterator[list[Answer]]:
    """Each id comes from what the answer says, and never from where it stands in which file."""
    time = np.full(len(answers), np.nan) if answers.time is None else answers.time
    columns = (answers.task, answers.worker, answers.label, time)
    repeat = earlier_copies(*columns[:3], np.nan_to_num(time, nan=-math.inf).view(np.int64))
    for start in range(0, len(answers), BATCH_EVENTS):
        batch = []
        rows = (column[start : start + BATCH_EVENTS].tolist() for column in (*columns, repeat))
        for task, worker, label, seconds, copies in zip(*rows, strict=True):
            said = (
                answers.task_names[task],
                answers.worker_names[worker],
                answers.label_names[label],
                None if math.isnan(seconds) else seconds,
            )
            batch.append(Answer(*said, imported=True, id=content_id("answer", *said, copies)))
        yield batch


def unnumbered_batches(answers: AnswerColumns) -> Iterator[list[Answer]]:
    """Comparisons for a live project, which numbers those without a task id by itself.

    Such an answer may rightly equal one of another file. Unless it has a time, its id therefore
    rests on all the rows above it, which a file that has grown at its end still has.
    """
    time = np.full(len(answers), np.nan) if answers.time is None else answers.time
    named = [comparison_named(name) for name in answers.task_names]
    rows = zip(
        *(c.tolist() for c in (answers.task, answers.worker, answers.label, time)), strict=True
    )
    batch, above, copies = [], "", dict[tuple[object, ...], int]()
    for task, worker, label, seconds in rows:
        left, right, occasion = named[task] or ("", "", 0)
        name = occasion if isinstance(occasion, str) else NO_TASK
        when = None if np.isnan(seconds) else seconds
        said = (name, answers.worker_names[worker], answers.label_names[label], when)
        if name == NO_TASK and when is None:
            key = above = content_id("answer", *said, left, right, above)
        else:
            copies[*said, left, right] = count = copies.get((*said, left, right), -1) + 1
            key = content_id("answer", *said, left, right, count)
        batch.append(Answer(*said, imported=True, left=left, right=right, id=key))
        if len(batch) == BATCH_EVENTS:
            yield batch
            batch = []
    yield batch


def earlier_copies(*columns: IntArray) -> IntArray:
    """(rows,): how many rows before each are equal to it in every column."""
    order = np.lexsort(columns)
    is_new = np.zeros(len(order), dtype=bool)
    for column in columns:
        is_new[1:] |= column[order[1:]] != column[order[:-1]]
    places = np.arange(len(order))
    copies = np.empty_like(places)
    copies[order] = places - np.maximum.accumulate(places * is_new)
    return copies


def verifications(
    truths: Mapping[str, str], audits: Collection[str] = ()
) -> tuple[list[Verification], list[Verification]]:
    """The plain gold, and the audit. Send the audit last and in one piece: it is scored as one."""
    events = [
        Verification(task, label, task in audits, id=content_id("verification", task, label))
        for task, label in truths.items()
    ]
    return [each for each in events if not each.audit], [each for each in events if each.audit]


def control_tasks(gold: Mapping[str, str]) -> list[TaskAdd]:
    return [
        TaskAdd(task, gold=label, id=content_id("control", task, label))
        for task, label in gold.items()
    ]

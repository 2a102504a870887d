"""Files of the tasks' content, for --tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crowdd import limits
from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.errors import InputError, quoted
from crowdd.events import TaskAdd
from crowdd.files import task_columns
from crowdd.files.history import content_id
from crowdd.files.names import no_task_in_common, spelled_as_in_answers
from crowdd.files.options import FileOptions
from crowdd.files.row_filter import RowFilter
from crowdd.files.task_columns import FoundContent
from crowdd.files.text import counted, tidy
from crowdd.plugin import BoolArray


@dataclass(frozen=True, eq=False)
class TaskFile:
    content: ContentColumns
    summary: str
    notices: list[str]


def read_tasks(
    source: Path | FoundContent,
    answered: Sequence[str],
    options: FileOptions,
    *,
    other_tasks: bool = False,
) -> TaskFile:
    """Read text or features, spelling the tasks as the answers do. Raises InputError.

    Unless other_tasks, some of its tasks must be among the answered ones.
    """
    if isinstance(source, FoundContent):
        found = source
    elif source.suffix.lower() == ".npz":
        found = task_columns.from_npz(source)
    else:
        found = task_columns.from_table(source, options.encoding, options.task_column)
    table, notices = found.table, found.notices
    task = spelled_as_in_answers(found.task.mapped(tidy), answered, table, notices)
    rows = RowFilter(~table.blank(), table.name_row)
    rows.leave_out("repeating the header", task.holds_its_name())
    rows.leave_out("with no task", ~task.where(bool))
    names = task.cells()
    rows.leave_out("repeating an earlier one", _repeats(found, names, rows.kept))
    used = np.flatnonzero(rows.kept)
    tasks = [names[index] for index in used]
    texts = None if found.texts is None else [found.texts[index] for index in used]
    features = found.features
    if features is not None and len(used) < len(features):
        features = features[used]
    content = ContentColumns(tasks, texts, features)
    with_content = {tasks[row] for row in np.flatnonzero(_checked(found, content, used.tolist()))}
    if not with_content:
        raise InputError(f"{table.source} has no task with text or features")
    known = set(answered)
    if known and not other_tasks and known.isdisjoint(with_content):
        raise InputError(no_task_in_common(table, tasks[0], answered))
    if lacking := [name for name in answered if name not in with_content]:
        notices.append(
            f"{table.source} has no content for {counted(len(lacking), 'task')} with answers "
            f"(first: {quoted(lacking[0])})."
        )
    unanswered = f", {count:,} with no answer" if (count := len(set(tasks) - known)) else ""
    summary = f"{table.source} ({found.description}): {counted(len(tasks), 'task')}{unanswered}."
    return TaskFile(content, summary + rows.reasons(), notices)


def additions(content: ContentColumns) -> Iterator[TaskAdd]:
    """An event for each task, with an id that makes sending it twice harmless."""
    for row, task in enumerate(content.tasks):
        text = None if content.texts is None else content.texts[row] or None
        features = None
        if content.features is not None and not np.isnan(content.features[row]).all():
            features = tuple(content.features[row].tolist())
        event_id = content_id("task.add", task, text, features)
        yield TaskAdd(task, text=text, features=features, id=event_id)


def _repeats(found: FoundContent, names: list[str], kept: BoolArray) -> BoolArray:
    """Rows that say again what an earlier one did. Raises InputError for one that differs."""
    texts, features = found.texts, found.features
    repeats, first_row = np.zeros_like(kept), dict[str, int]()
    for row in np.flatnonzero(kept).tolist():
        if (first := first_row.setdefault(names[row], row)) == row:
            continue
        repeats[row] = True
        if (texts and texts[row] != texts[first]) or not (
            features is None or np.array_equal(features[row], features[first], equal_nan=True)
        ):
            raise InputError(
                f"{found.table.place(row)}: task {quoted(names[row])} has other content in "
                f"{found.table.name_row(first)}; keep one of the two"
            )
    return repeats


def _checked(found: FoundContent, content: ContentColumns, rows: list[int]) -> BoolArray:
    """Which tasks have any content. Raises InputError, naming the row, for what cannot be taken."""
    has_content, place = np.zeros(len(content), np.bool_), found.table.place
    for number, text in enumerate(content.texts or ()):
        has_content[number] = bool(text)
        if len(text) > limits.TEXT_LENGTH:
            raise InputError(
                f"{place(rows[number])}: the text has {len(text):,} characters; "
                f"{limits.TEXT_LENGTH:,} is the most"
            )
    if (features := content.features) is not None:
        task_columns.check_width(found.table, features.shape[1])
        given = ~np.isnan(features).all(axis=1)
        if (faulty := given & ~np.isfinite(features).all(axis=1)).any():
            number = int(faulty.argmax())
            name = found.feature_names[int(np.isfinite(features[number]).argmin())]
            raise InputError(
                f"{place(rows[number])}: {name} is empty, NaN, infinite or too large for 32 bits; "
                "a task needs all of its features, or none"
            )
        has_content |= given
    return has_content

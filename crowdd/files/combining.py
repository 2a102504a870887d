"""The answers of several files as those of one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.fields import LABEL, Fields
from crowdd.files.formats.shared.names import INPUT_WORDS, words
from crowdd.files.labels import label_key
from crowdd.files.options import FileOptions
from crowdd.files.table import Column, Place
from crowdd.files.text import column_key, tidy
from crowdd.plugin import BoolArray, IntArray

_FEWEST_SHARED = 10  # Fewer answers on tasks that another file has too may agree or differ by luck.


@dataclass(frozen=True, eq=False)
class Combined:
    """fields holds the answers of each of parts in turn. Those of part i begin at starts[i]."""

    fields: Fields
    parts: Sequence[Fields]
    starts: IntArray

    def name_row(self, index: int, *, with_file: bool = False) -> str:
        number = int(np.searchsorted(self.starts, index, side="right")) - 1
        part, row = self.parts[number], index - self.starts[number]
        row = row if part.rows is None else part.rows[row]
        named = with_file or len(self.parts) > 1
        return part.table.place(row) if named else part.table.name_row(row)

    def placer(self, column: Column, used: BoolArray) -> Place:
        """For a column that holds the answers that are used."""

        def place(value: str) -> str:
            first = np.argmax(column.codes == column.values.index(value))
            return self.name_row(int(np.flatnonzero(used)[first]), with_file=True)

        return place


def combine(parts: Sequence[Fields], worker_per_file: bool) -> Combined:
    parts = [replace(p, task=_tidied(p.task), worker=_tidied(p.worker)) for p in parts]
    sizes = [len(part.task.codes) for part in parts]
    starts = np.cumsum([0, *sizes])
    if len(parts) == 1:
        return Combined(replace(parts[0]), parts, starts)
    _refuse_unlike(parts)
    notices = list(dict.fromkeys(notice for part in parts for notice in part.notices))
    parts = _tasks_matched(parts, notices)
    parts = [*map(_by_its_owner, parts)] if worker_per_file else _workers_told_apart(parts, notices)

    def stacked(role: str) -> Column | None:
        columns: list[Column | None] = [getattr(part, role) for part in parts]
        if not (first := next(filter(None, columns), None)):
            return None
        filled = [c or Column.constant("", "", n) for c, n in zip(columns, sizes, strict=True)]
        return Column.stacked(first.name, filled)

    left_out = {
        reason: np.concatenate(
            [p.left_out.get(reason, np.zeros(n, bool)) for p, n in zip(parts, sizes, strict=True)]
        )
        for reason in dict.fromkeys(reason for part in parts for reason in part.left_out)
    }
    roles = ("task", "worker", "label", "time", "gold", "control", "predictions")
    fields = replace(
        parts[0],
        **{role: stacked(role) for role in roles},  # type: ignore[arg-type]
        left_out=left_out,
        notices=notices,
        month_first=all(part.month_first for part in parts),
        choice_separator=next(filter(None, (part.choice_separator for part in parts)), None),
    )
    return Combined(fields, parts, starts)


def check_own_labels(combined: Combined, options: FileOptions) -> None:
    """Where each file is one worker's, its label must be that worker's, in the others' terms."""
    parts, fields = combined.parts, combined.fields
    if len(parts) < 2 or any(part.worker.name for part in parts):
        return
    if len(fields.task.codes) - len(fields.task.values) < _FEWEST_SHARED:
        return
    label_is_named = options.label_column or options.question
    if not label_is_named and not fields.label.varies_within(fields.task):
        for part in parts:
            for column in part.table.columns:
                is_rival = column_key(column.name).endswith(LABEL.names) and not column.is_empty()
                if is_rival and column.cells() != part.label.cells():
                    raise InputError(
                        f"{part.table.source}: {quoted(part.label.name)} is the same in all the "
                        f"files, so the answer may be {quoted(column.name)}; give it one name in "
                        "all of them, and name it with --label-column"
                    )
    if options.has_values:  # Two good answers need not be the same.
        return
    used = [{label_key(value) for value in part.label.values} - {""} for part in parts]
    files_with = Counter(label for labels in used for label in labels)
    for part, labels in zip(parts, used, strict=True):
        if len(labels) > 1 and all(files_with[label] == 1 for label in labels):
            raise InputError(
                f"{part.table.source} has no label in common with the other files: it has "
                f"{one_of(sorted(labels), 8)}. Spell the labels alike, or leave the file out"
            )


def _tidied(ids: Column) -> Column:
    text = "".join(ids.values)
    is_tidy = text.isascii() and text.isprintable() and " " not in text
    return ids if is_tidy else ids.mapped(tidy)


def _refuse_unlike(parts: Sequence[Fields]) -> None:
    for part in parts:
        if part.tasks_are_counted:
            raise InputError(
                f"{part.table.source}: no column names the tasks, so its rows cannot be matched "
                "with those of the other files; name one with --task-column"
            )
    asked = {part.question: part.table.source for part in parts if part.question}
    if len(asked) > 1:
        (one, here), (other, there), *_ = asked.items()
        raise InputError(
            f"{here} answers the question {quoted(one)}, and {there} answers {quoted(other)}; "
            "give the files of one question at a time"
        )


def _tasks_matched(parts: list[Fields], notices: list[str]) -> list[Fields]:
    """A project for each annotator gives the same text another id in each file."""
    contents = [part.content.mapped(tidy) for part in parts if part.content]
    if len(contents) < len(parts):
        return parts
    shown = [
        {pair for pair in zip(part.task.cells(), content.cells(), strict=True) if pair[0]}
        for part, content in zip(parts, contents, strict=True)
    ]
    # Content that is missing, or that is common to many tasks, cannot stand for the id.
    for pairs in shown:
        texts = {text for _, text in pairs}
        if "" in texts or len(texts) < 0.8 * len(pairs) or len(dict(pairs)) < len(pairs):
            return parts
    files_with_id = Counter(task for pairs in shown for task, _ in pairs)
    files_with_text = Counter(text for pairs in shown for text in {text for _, text in pairs})
    files_with_both = Counter(pair for pairs in shown for pair in pairs)
    # Each count is of the tasks that another file has too.
    same_id, same_text, same_both = (
        sum(count - 1 for count in each.values())
        for each in (files_with_id, files_with_text, files_with_both)
    )
    # In one annotator's file, text that no other has may be their own, unless named as an input.
    is_input = bool(parts[0].worker.name or INPUT_WORDS.intersection(words(contents[0].name)))
    ids_clash = same_id - same_both > 0.1 * same_id and (
        same_text > same_both or (is_input and not same_both)
    )
    ids_differ = same_text - same_both >= max(min(map(len, shown)) / 2, 1)
    if not (ids_clash or ids_differ):
        if same_id > same_both:
            notices.append(
                f"The files differ in {quoted(contents[0].name)} for some tasks with the same "
                f"{quoted(parts[0].task.name)}, and were matched by the latter."
            )
        return parts
    notices.append(
        f"The files do not agree on {quoted(parts[0].task.name)}, so their tasks were matched by "
        f"{quoted(contents[0].name)}. --task-column names another column."
    )
    return [
        replace(part, task=Column.joined([content]))
        for part, content in zip(parts, contents, strict=True)
    ]


def _workers_told_apart(parts: list[Fields], notices: list[str]) -> list[Fields]:
    """Annotators who each run a tool on their own computer are all its user 1, or admin."""
    names = [set(part.worker.values) - {""} for part in parts]
    if any(len(each) > 1 for each in names):
        return parts
    seen: dict[str, dict[str, tuple[str, str]]] = {}
    for part, name in zip(parts, map("".join, names), strict=True):
        times = part.time.cells() if part.time else [part.table.source] * len(part.task.codes)
        said = dict(
            zip(part.task.cells(), zip(part.label.cells(), times, strict=True), strict=True)
        )
        earlier = seen.setdefault(name, {})
        shared = said.keys() & earlier.keys()
        # The same label at the same moment is one person's answer, exported twice.
        are_copies = all(said[task] == earlier[task] for task in shared)
        if name and 2 * len(shared) > min(len(said), len(earlier)) and not are_copies:
            found = f"Several files have only the worker {quoted(name)}, on the same tasks"
            if name.isdigit() or name.casefold() == "admin":
                notices.append(f"{found}, so each file was taken for a worker of its own.")
                return list(map(_by_its_owner, parts))
            notices.append(f"{found}. If each file is another person's, pass --worker-per-file.")
            return parts
        earlier |= said
    return parts


def _by_its_owner(part: Fields) -> Fields:
    worker = part.worker.mapped(lambda name: name and (part.table.owner or name))
    return replace(part, worker=worker, found_in=part.found_in | {"worker": "by file name"})

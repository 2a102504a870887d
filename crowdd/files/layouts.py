"""Long tables and the exports of crowd platforms: which is which, and where their answers are."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.errors import InputError, one_of, quoted, suggestion
from crowdd.files import fields as known
from crowdd.files.fields import LABEL, TASK, WORKER, Fields, is_named
from crowdd.files.json_records import DECODER, QUESTION_PREFIX, cell_text
from crowdd.files.options import FileOptions
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key, tidy
from crowdd.files.wide import wide_fields

NO_VOTES = ("rejected", "expired", "skipped", "cancelled", "canceled", "returned", "abandoned")


@dataclass(frozen=True)
class Platform:
    """An export is recognised by its marks. It reads the columns named here, and its questions."""

    name: str
    marks: tuple[str, ...]
    task: str
    worker: str
    times: tuple[str, ...]
    prefixes: tuple[str, ...]  # of the other columns that it reads; "" for all
    answers: Callable[["Platform", Table, FileOptions], Fields]

    def fields(self, table: Table, options: FileOptions, label: Column, about: str) -> Fields:
        worker = options.worker_column[0] if options.worker_column else self.worker
        return Fields(
            f"{self.name} export, question {quoted(about)}",
            table.named(options.task_column or self.task),
            table.named(worker),
            label,
            table.find(*self.times),
        )


def wanted_columns(options: FileOptions, header: list[str]) -> list[bool]:
    """Which columns to keep. Exports carry much text that no answer needs."""
    keys = [column_key(name) for name in header]
    flags = (options.task_column, options.label_column, options.question, *options.worker_column)
    names = {column_key(name) for name in flags if name}
    prefixes: tuple[str, ...] = ("",)
    if platform := _platform_of(header):
        names |= {*platform.marks, column_key(platform.task), *platform.times}
        prefixes = platform.prefixes
    elif {"task", "worker", "label"} <= set(keys):
        names |= known.KNOWN_NAMES
        prefixes = ()
    return [key in names or key.startswith(prefixes) for key in keys]


def find_fields(table: Table, options: FileOptions) -> Fields:
    """The answers in a table, whatever its layout. Raises InputError where that is unclear."""
    if options.wide or len(options.worker_column) > 1:
        return wide_fields(table, options, certain=True) or _long_table(table, options)
    if platform := _platform_of(table.header):
        return platform.answers(platform, table, options)
    named = options.worker_column or options.label_column
    if not (named or WORKER.find(table) or LABEL.find(table)):
        return wide_fields(table, options, certain=False) or _long_table(table, options)
    return _long_table(table, options)


def _platform_of(header: list[str]) -> Platform | None:
    keys = {column_key(name) for name in header}
    return next((each for each in PLATFORMS if keys.issuperset(each.marks)), None)


def _is_true(cell: str) -> bool:
    return tidy(cell).casefold() in ("true", "1", "yes")


def _choose(source: str, questions: Sequence[str], wanted: str | None) -> str:
    """The question that the user named, or the only one."""
    if not questions:
        raise InputError(f"{source} has no answers to any question")
    if wanted is None:
        if len(questions) == 1:
            return questions[0]
        raise InputError(
            f"{source} has {len(questions):,} questions; take one at a time with --question, "
            f"from: {one_of(questions, limit=60)}"
        )
    near = [name for name in questions if column_key(name) == column_key(wanted)]
    if wanted in questions or len(near) == 1:
        return wanted if wanted in questions else near[0]
    raise InputError(f"{source} has no question {quoted(wanted)}; {suggestion(wanted, questions)}")


def _prefixed(table: Table, prefix: str) -> dict[str, Column]:
    return {
        column.name[len(prefix) :]: column
        for column in table.columns
        if column.name.casefold().startswith(prefix)
    }


def _prefixed_question(
    platform: Platform, table: Table, options: FileOptions, prefix: str
) -> tuple[Fields, str]:
    """The answers of an export that starts each question's column with a prefix."""
    if named := options.label_column or options.question:
        whole = table.find(named)
        if whole and whole.name.casefold().startswith(prefix):
            named = whole.name[len(prefix) :]
        elif whole and options.label_column:
            return platform.fields(table, options, whole, whole.name), whole.name
    questions = _prefixed(table, prefix)
    question = _choose(table.source, list(questions), named)
    return platform.fields(table, options, questions[question], question), question


def _unmarked_question(
    platform: Platform, table: Table, options: FileOptions, candidates: list[Column]
) -> Fields:
    """The answers of an export whose questions look like its inputs, but vary within a task."""
    if named := options.label_column or options.question:
        label = table.named(named)
        return platform.fields(table, options, label, label.name)
    task = table.named(options.task_column or platform.task)
    candidates = [column for column in candidates if any(map(tidy, column.values))]
    varying = [column for column in candidates if _varies_within(task, column)]
    question = _choose(table.source, [column.name for column in varying or candidates], None)
    fields = platform.fields(table, options, table.named(question), question)
    if len(candidates) > 1:
        fields.notices.append(
            f"Took {quoted(question)} for the answer: no other column varies within a task. "
            "--question names another."
        )
    return fields


def _varies_within(task: Column, column: Column) -> bool:
    column = column.mapped(tidy)
    filled = column.where(bool) & task.where(tidy)
    last = np.zeros(len(task.values), dtype=column.codes.dtype)
    last[task.codes[filled]] = column.codes[filled]
    return bool((last[task.codes] != column.codes)[filled].any())


def _leave_out_by_status(fields: Fields, status: Column | None, *more: str) -> None:
    if status:
        status = status.mapped(lambda cell: tidy(cell).casefold())
        for name in (*NO_VOTES, *more):
            if name in status.values:
                fields.left_out[name] = status.where(name.__eq__)


def _take_flagged_as_gold(fields: Fields, flag: Column | None, options: FileOptions) -> None:
    """An expert's own answer is the truth, and would flatter them if it were also a vote."""
    if flag and not options.ignore_gold and (flagged := flag.where(_is_true)).any():
        for no_vote in fields.left_out.values():
            flagged &= ~no_vote
        label = fields.label
        codes = np.where(flagged, label.codes, len(label.values))
        fields.gold = Column(flag.name, [*label.values, ""], codes)
        fields.left_out["used as gold instead"] = flagged


def _mechanical_turk(platform: Platform, table: Table, options: FileOptions) -> Fields:
    fields, _ = _prefixed_question(platform, table, options, "answer.")
    _leave_out_by_status(fields, table.find("AssignmentStatus"))
    if reject := table.find("Reject"):
        fields.left_out["marked to be rejected"] = reject.where(tidy)
    fields.choice_separator = "|"
    return fields


def _toloka(platform: Platform, table: Table, options: FileOptions) -> Fields:
    inputs = [column.mapped(tidy).cells() for column in _prefixed(table, "input:").values()]
    if inputs and not table.find(platform.task):
        tasks = [_shortened(" | ".join(filter(None, row))) for row in zip(*inputs, strict=True)]
        table = replace(table, columns=[*table.columns, Column.of(platform.task, tasks)])
    fields, question = _prefixed_question(platform, table, options, "output:")
    _leave_out_by_status(fields, table.find("ASSIGNMENT:status"), "active")
    fields.gold = table.find(f"GOLDEN:{question}")
    return fields


def _shortened(name: str) -> str:
    if len(name) <= limits.NAME_LENGTH:
        return name
    return f"{name[:200]}...{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def _appen(platform: Platform, table: Table, options: FileOptions) -> Fields:
    candidates = [
        column
        for column in table.columns
        if not column.name.startswith("_")
        and not column.name.casefold().endswith(("_gold", "_gold_reason"))
    ]
    fields = _unmarked_question(platform, table, options, candidates)
    for flag in ("tainted", "rejected"):
        if column := table.find(f"_{flag}"):
            fields.left_out[flag] = column.where(_is_true)
    fields.gold = table.find(f"{fields.label.name}_gold")
    fields.choice_separator = "\n"
    fields.month_first = True
    return fields


def _label_studio(platform: Platform, table: Table, options: FileOptions) -> Fields:
    fields, _ = _prefixed_question(platform, table, options, QUESTION_PREFIX)
    if cancelled := table.find("was_cancelled"):
        fields.left_out["skipped"] = cancelled.where(_is_true)
    _take_flagged_as_gold(fields, table.find("ground_truth"), options)
    return fields


def _label_studio_flat(platform: Platform, table: Table, options: FileOptions) -> Fields:
    bookkeeping = (*platform.marks, *platform.times, "agreement")
    candidates = [column for column in table.columns if not is_named(column, bookkeeping)]
    return _unmarked_question(platform, table, options, candidates)


def _zooniverse(platform: Platform, table: Table, options: FileOptions) -> Fields:
    cells = table.named("annotations").mapped(tidy)
    parsed = []
    for code, cell in enumerate(cells.values):
        try:
            parsed.append(dict(_zooniverse_answers(DECODER.decode(cell or "[]"))))
        except (json.JSONDecodeError, RecursionError, TypeError, KeyError, AttributeError):
            if column_key(cell) != "annotations":
                place = table.place(int(np.argmax(cells.codes == code)))
                raise InputError(f"{place}: annotations is not Zooniverse's JSON") from None
            parsed.append({})
    # T0 of one workflow has nothing to do with T0 of another.
    workflows = table.named("workflow_id").mapped(tidy)
    several = sum(name.isdigit() for name in workflows.values) > 1
    prefixes = [f"{name}/" if several else "" for name in workflows.cells()]
    rows = list(zip(prefixes, cells.codes.tolist(), strict=True))
    questions = sorted({prefix + name for prefix, code in set(rows) for name in parsed[code]})
    question = _choose(table.source, questions, options.question or options.label_column)
    labels = [
        parsed[code].get(question[len(prefix) :], "") if question.startswith(prefix) else ""
        for prefix, code in rows
    ]
    fields = platform.fields(table, options, Column.of(question, labels), question)
    _take_flagged_as_gold(fields, table.find("gold_standard"), options)
    return fields


def _zooniverse_answers(annotations: Any) -> Iterator[tuple[str, str]]:
    for annotation in annotations:
        value = annotation.get("value")
        if value and isinstance(value, list) and isinstance(value[0], dict) and "task" in value[0]:
            yield from _zooniverse_answers(value)  # a combination of questions
        else:
            yield str(annotation["task"]), cell_text(value)


def _task_of(table: Table, filled: list[Column], worker: Column) -> Column:
    """The column that is named as the task's, unless what it holds puts that in doubt."""
    task = TASK.find(table)
    spoken_for = (*LABEL.names, *known.TIMES, *known.GOLD, known.STATUS)
    candidates = [c for c in filled if c is not worker and not is_named(c, spoken_for)]
    if task is None:
        raise TASK.unclear(table, candidates)
    rivals = [column for column in candidates if column is not task]
    numbers_the_rows = is_named(task, ("id",)) and task.is_unique()
    names_a_kind = any(
        is_named(each, TASK.tiers[1]) and not each.is_unique() and _varies_within(task, each)
        for each in rivals
    )
    if (numbers_the_rows and rivals) or names_a_kind:
        raise TASK.unclear(table, candidates)
    return task


def _long_table(table: Table, options: FileOptions) -> Fields:
    filled = [column for column in table.columns if any(map(tidy, column.values))]
    worker = table.named(options.worker_column[0]) if options.worker_column else WORKER.find(table)
    if worker is None:
        candidates = [c for c in filled if not is_named(c, ("task", "label", *known.TIMES))]
        raise WORKER.unclear(
            table,
            candidates,
            ". A long table needs a header such as task,worker,label; "
            "if each worker has a column, pass --wide",
        )
    task = (
        table.named(options.task_column) if options.task_column else _task_of(table, filled, worker)
    )
    others = [c for c in filled if c not in (worker, task) and not is_named(c, known.KNOWN_NAMES)]

    asked = table.find(*known.QUESTIONS)
    if asked is task or (asked and not (options.question or _varies_within(task, asked))):
        asked = None
    named = options.label_column or (None if asked else options.question)
    label = table.named(named) if named else LABEL.find(table)
    if label is None:
        raise LABEL.unclear(table, others)
    roles = {"task": task, "worker": worker, "label": label}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"{table.source}: task, worker and label need a column each")
    renamed = [
        f", {role} in {quoted(column.name)}"
        for role, column in roles.items()
        if not is_named(column, (role,))
    ]
    fields = Fields("long table" + "".join(renamed), task, worker, label, table.find(*known.TIMES))
    if (gold := table.find(*known.GOLD)) is not label:
        fields.gold = gold
    if asked:
        asked = asked.mapped(tidy)
        question = _choose(table.source, sorted(filter(None, asked.values)), options.question)
        fields.description += f", question {quoted(question)}"
        fields.left_out[OTHER_QUESTIONS] = asked.where(question.__ne__)
    if (status := table.find(known.STATUS)) is not label:
        _leave_out_by_status(fields, status)
    return fields


OTHER_QUESTIONS = "about other questions"
PLATFORMS = (
    Platform(
        "Mechanical Turk",
        marks=("hitid", "workerid", "assignmentid"),
        task="HITId",
        worker="WorkerId",
        times=("submittime",),
        prefixes=("answer.", "assignmentstatus", "reject"),
        answers=_mechanical_turk,
    ),
    Platform(
        "Toloka",
        marks=("assignment:workerid",),
        task="ASSIGNMENT:task_id",
        worker="ASSIGNMENT:worker_id",
        times=("assignment:submitted", "assignment:started"),
        prefixes=("input:", "output:", "golden:", "assignment:status"),
        answers=_toloka,
    ),
    Platform(
        "Appen (CrowdFlower)",
        marks=("unitid", "workerid", "trust"),
        task="_unit_id",
        worker="_worker_id",
        times=("createdat",),
        prefixes=("",),
        answers=_appen,
    ),
    Platform(
        "Zooniverse",
        marks=("subjectids", "username", "workflowid", "annotations"),
        task="subject_ids",
        worker="user_name",  # anonymous volunteers have one too, unlike a user_id
        times=("createdat",),
        prefixes=("goldstandard",),
        answers=_zooniverse,
    ),
    Platform(
        "Label Studio",
        marks=("id", "completedby", "wascancelled"),
        task="id",
        worker="completed_by",
        times=("updatedat", "createdat"),
        prefixes=("",),
        answers=_label_studio,
    ),
    Platform(
        "Label Studio",
        marks=("id", "annotator", "annotationid", "leadtime"),
        task="id",
        worker="annotator",
        times=("updatedat", "createdat"),
        prefixes=("",),
        answers=_label_studio_flat,
    ),
)
PLATFORM_NAMES = frozenset(
    name for each in PLATFORMS for name in (*each.marks, column_key(each.task), *each.times)
)

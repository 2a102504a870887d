"""A row for each answer, with columns such as task, worker and label."""

import re
import shlex

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.formats.shared import names
from crowdd.files.formats.shared.evidence import refuse_counts, refuse_listed_counts
from crowdd.files.formats.shared.half_keys import check_the_key
from crowdd.files.formats.shared.headerless import refuse_long_table_with_no_header
from crowdd.files.formats.shared.option_columns import (
    chosen_option,
    holds_only,
    is_flag,
    one_of_many,
    with_options_joined,
)
from crowdd.files.formats.shared.questions import content_of, file_as_worker
from crowdd.files.formats.shared.spread import Vocabulary, column_roles
from crowdd.formats import (
    GOLD,
    LABEL,
    NUMBER,
    QUESTIONS,
    TASK,
    TIMES,
    WORKER,
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    choose_question,
    column_key,
    is_named,
    tidy,
)

_NEVER_THE_TASK = (*LABEL.names, *TIMES, *GOLD, "status")
_NEVER_THE_LABEL = (*TASK.names, *WORKER.names, *TIMES, *GOLD, *QUESTIONS, "status")


class LongTable(FileFormat):
    name = "long"
    general = True
    marks = ("task", "worker", "label")  # with these names, few other columns matter

    def needs(self, column: str) -> bool:
        is_known = column_key(column) in _NEVER_THE_LABEL or names.is_task_parts_name(column)
        return is_known or not names.ANSWER_WORDS.isdisjoint(names.words(column)[-1:])

    def recognises(self, table: Table, options: FileOptions) -> bool:
        return True

    def read(self, table: Table, options: FileOptions) -> Fields:
        if len(options.worker_column) > 1:
            raise InputError(f"{table.source}: a long table has one --worker-column")
        filled = [column for column in table.columns if not column.is_empty()]
        worker = _worker_of(table, filled, options)
        asked = _zooniverse_question(table)
        if options.task_column:
            task = table.joined(options.task_column)
        else:
            task = _task_of(table, [each for each in filled if each is not asked], worker)
        in_task = [task, *map(table.named, options.task_column)]
        asked = asked or table.find(*QUESTIONS)
        if asked in in_task or (asked and not (options.question or asked.varies_within(task))):
            asked = None
        others = [c for c in filled if c not in (worker, asked, *in_task) and c.name]
        label, question = _label_of(table, task, worker, others, options, asked)
        if len({task, worker, label}) < 3:
            raise InputError(f"{table.source}: task, worker and label need a column each")

        fields = Fields("long table", table, task, worker, label, question=question)
        fields.time = table.find(*TIMES)
        if not worker.name:
            fields.found_in["worker"] = "by file name"
        if not options.task_column:
            fields.content = content_of(table, but=[task, worker, label], any_prose=not worker.name)
        if (gold := table.find(*GOLD)) is not label:
            fields.gold = gold
        if asked:
            fields.take_one_question(asked, options.question)
        if (status := table.find("status")) is not label:
            fields.leave_out_by_status(status, "discarded")
        if not options.task_column:
            check_the_key(fields, [each for each in others if each is not label])
        if odd := [w for w in worker.values[:1000] if column_key(w) in (*GOLD, "majority")]:
            fields.notices.append(
                f"Counted {one_of(odd)} as a worker. If it is none, delete its rows."
            )
        return fields


def _worker_of(table: Table, filled: list[Column], options: FileOptions) -> Column:
    worker = table.joined(options.worker_column) if options.worker_column else WORKER.find(table)
    if worker:
        return worker
    refuse_long_table_with_no_header(table)
    task = table.joined(options.task_column) if options.task_column else _likely_task(table, filled)
    candidates = [c for c in filled if not is_named(c, ("task", "label", *TIMES)) and c is not task]
    # One person's file has each task about once.
    is_one_persons = task is not None and 1.2 * len(task.values) >= task.where(tidy).sum()
    if is_one_persons and table.owner:
        return file_as_worker(table)
    vocabulary = Vocabulary(candidates, options)
    if is_one_persons:
        refuse_counts(table, candidates, vocabulary)
    is_wide = len(column_roles(candidates, vocabulary).answers) > 1
    advice = "; if each worker has a column, pass --wide" if is_wide else ""
    lists = [each for each in filled if each is not task and _may_list_votes(each)]
    if lists and not is_wide:
        refuse_listed_counts(table, lists[0])
        flag = f"--votes-column {shlex.quote(lists[0].name)}"
        advice = f"; if {quoted(lists[0].name)} lists the votes of several workers, pass {flag}"
    if is_one_persons:
        return file_as_worker(table, advice)
    raise WORKER.unclear(
        table, candidates, f". A long table needs a header such as task,worker,label{advice}"
    )


def _may_list_votes(column: Column) -> bool:
    """Its cells have several parts each, and the same few parts come again and again."""
    cells = [re.findall(r"[^\s,;|\[\]{}:'\"]+", cell[:1000]) for cell in column.values[:200]]
    parts = [part for cell in cells for part in cell]
    return len(parts) >= 2 * len(cells) and len(parts) >= 3 * len(set(parts))


def _likely_task(table: Table, filled: list[Column]) -> Column | None:
    ids = [each for each in filled if each.name and names.is_ids_name(each.name)]
    return table.key or TASK.find(table) or (ids[0] if len(ids) == 1 else None)


def _zooniverse_question(table: Table) -> Column | None:
    """Tables that are made from Zooniverse's exports call the question the task."""
    task = table.find("task", "task_id") if table.find("subject_id", "subject_ids") else None
    return task if task and all(re.fullmatch(r"T\d+|", v) for v in task.values) else None


def _task_of(table: Table, filled: list[Column], worker: Column) -> Column:
    """The column that is named as the task's, unless what it holds puts that in doubt."""
    candidates = [c for c in filled if c is not worker and not is_named(c, _NEVER_THE_TASK)]
    rest = table.with_columns(candidates)
    task = rest.find("subject_ids") or _likely_task(rest, candidates)
    if task is None:
        if (
            worker.is_unique()
            and len(Vocabulary(candidates, FileOptions()).sharing(candidates)) > 1
        ):
            raise InputError(
                f"{table.source} has no task column. If each row is a worker, and each column a "
                "task, pass --row-per-worker; if each column is a worker, pass --wide"
            )
        raise TASK.unclear(table, candidates)
    if not worker.name:
        return task
    rivals = [column for column in candidates if column is not task]
    is_serial = is_named(task, ("id",)) or not (is_named(task, TASK.names) or task is table.key)
    numbers_the_rows = is_serial and task.is_unique() and not table.owner
    names_a_kind = any(
        is_named(each, TASK.tiers[1]) and not each.is_unique() and each.varies_within(task)
        for each in rivals
    )
    if (numbers_the_rows and rivals) or names_a_kind:
        raise TASK.unclear(table, candidates)
    return task


def _label_of(
    table: Table,
    task: Column,
    worker: Column,
    others: list[Column],
    options: FileOptions,
    asked: Column | None,
) -> tuple[Column, str | None]:
    """The answers and, if they are one of several questions, its name."""
    both = {column_key(name) for name in (options.label_column, options.question) if name}
    if len(both) > 1 and not asked:
        raise InputError(
            f"{table.source} has no column of questions for --question to choose from; "
            "to take the rows with some value, pass --where COLUMN=VALUE"
        )
    named = options.label_column or (None if asked else options.question)
    if label := table.find(named) if named else LABEL.find(table):
        if not (named or options.header):
            _refuse_an_input(table, label, task, worker, others)
        return label, None
    candidates = {c.name: c for c in others if not is_named(c, _NEVER_THE_LABEL)}
    joined = with_options_joined(candidates)
    spread = {name: column for name, column in joined.items() if name not in candidates}
    if named and not spread:
        return table.named(named), None
    if spread:
        question = choose_question(table, list(spread), named)
        return spread[question], question
    flags = {name: column for name, column in candidates.items() if is_flag(column)}
    if options.kind == "multi":  # A survey tool writes the option's own name where it is ticked.
        flags |= {name: c for name, c in candidates.items() if holds_only(c, name)}
    if one_of_many(flags) or (options.kind == "multi" and len(flags) > 1):
        label = chosen_option("", flags)
        return Column(one_of(flags), label.values, label.codes), None
    if not worker.name and len(table.columns) == 2 and candidates:
        return others[0], None
    # Values go by many names, such as score, count, tags or text.
    left = [*candidates.values()] or [c for c in others if is_named(c, TASK.tiers[-1])]
    if options.has_values and len(left) == 1:
        return left[0], None
    raise LABEL.unclear(table, list(candidates.values()))


def _refuse_an_input(
    table: Table, label: Column, task: Column, worker: Column, others: list[Column]
) -> None:
    """A column called label may be what the task showed, if only another one varies by worker."""
    rivals = [
        each
        for each in others
        if each is not label
        and len(each.values) <= 20
        and not is_named(each, _NEVER_THE_LABEL)
        and not names.is_attributes_name(each.name)
    ]
    if not rivals or label.varies_within(task):
        return
    overlapping = np.count_nonzero(np.bincount(task.codes[task.where(tidy)]) > 1)
    is_doubtful = is_named(label, ("class", "category", "value")) or len(label.values) > 0.9 * len(
        task.values
    )
    for rival in rivals:
        is_named_so = bool(names.ANSWER_WORDS.intersection(names.words(rival.name)))
        is_words = is_doubtful and not any(map(NUMBER.fullmatch, rival.values))
        is_likely = (is_named_so and overlapping > 2) or (is_words and overlapping > 4)
        if is_likely and rival.varies_within(task) and rival.varies_within(worker):
            raise InputError(
                f"{table.source}: {quoted(label.name)} is the same for all the workers of a task, "
                f"while {quoted(rival.name)} is not; name the answer with --label-column, "
                f"from: {one_of([rival.name, label.name])}"
            )

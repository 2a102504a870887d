"""A row for each worker and a column for each task, as a form's responses come."""

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.formats.shared import evidence, names
from crowdd.files.formats.shared.spread import (
    Vocabulary,
    column_roles,
    listed,
    melted,
    with_word,
    without_totals,
)
from crowdd.formats import (
    LABEL,
    TASK,
    TIMES,
    WORKER,
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    column_key,
    is_named,
    tidy,
)

_SUBMITTED = ("timestamp", "submittime", "submittedat", "completiontime", "enddate", "recordeddate")
_RESPONDENTS = ("emailaddress", "email", "respondentid", "respondent", "responseid", "prolificpid")
_NAMES = ("name", "yourname", "fullname", "whatisyourname?")
# What Google Forms, Microsoft Forms and Qualtrics add to each response.
_BOOKKEEPING = (
    *_SUBMITTED,
    *_RESPONDENTS,
    *_NAMES,
    *TIMES,
    *("id", "score", "starttime", "startdate", "ipaddress", "progress", "duration(inseconds)"),
    *("finished", "locationlatitude", "locationlongitude", "distributionchannel", "userlanguage"),
)


class RowPerWorker(FileFormat):
    name = "row-per-worker"
    general = True
    obeys = ("worker_column", "question", "wide", "row_per_worker")

    def recognises(self, table: Table, options: FileOptions) -> bool:
        if options.row_per_worker:
            return True
        if options.task_column or options.label_column or len(options.worker_column) > 1:
            return False
        if table.find(*LABEL.names) or table.find(*TASK.tiers[0], *TASK.tiers[1]):
            return False
        worker = _worker_of(table, options)
        others = [
            c.name for c in table.columns if c is not worker and not is_named(c, _BOOKKEEPING)
        ]
        if len(others) < 2 or names.mostly(others, names.is_workers_name):
            return False
        are_tasks = names.mostly(others, names.is_tasks_name)
        if table.find(*_SUBMITTED) and not (worker and options.worker_column):
            answers = [name for name in others if names.stem(name) in (("answer",), ("response",))]
            if are_tasks or (2 * len(answers) > len(others) and not table.find("id")):
                return True
        if worker is None or len(worker.values) < 0.7 * len(table):
            return False
        if options.worker_column:
            return not options.wide or are_tasks
        is_named_so = bool(names.WORKER_WORDS.intersection(names.words(worker.name)))
        if is_named_so or names.mostly(worker.values, _is_surely_a_worker):
            return not any(column_key(name) in TASK.names for name in others)
        return are_tasks and is_named(worker, (*WORKER.names, *_RESPONDENTS, *_NAMES))

    def read(self, table: Table, options: FileOptions) -> Fields:
        if len(options.worker_column) > 1:
            raise InputError(
                f"{table.source}: with a row for each worker, give one --worker-column"
            )
        notices: list[str] = []
        table = without_totals(_without_qualtrics_headers(table), notices)
        worker = _worker_of(table, options)
        filled = [c for c in table.columns if c is not worker and not c.is_empty()]
        tasks = _tasks_among([c for c in filled if not is_named(c, _BOOKKEEPING)], options)
        if options.question:
            tasks = with_word(table, tasks, options.question)
        if not tasks:
            raise InputError(f"{table.source}: no column holds answers that workers have in common")
        for column in tasks:
            table.named(column.name)  # refuses a name that two columns have
        row, index, label = melted(tasks)
        found_in = {"task": f"in the names of {listed(tasks, 12)}", "label": "in their cells"}
        if worker is None:
            worker = table.counted_rows()
            found_in["worker"] = "by row, counted from 0"
        elif worker is table.key or not worker.name:
            found_in["worker"] = "in the outer keys" if table.key else "in the first column"
        time = table.find(*_SUBMITTED)
        fields = Fields(
            "a row for each worker",
            table,
            Column.of_values("task", [column.name for column in tasks], index),
            worker.take(row),
            label,
            question=options.question,
            # The time matters only where someone filled in the form again.
            time=time.take(row) if time and not worker.is_unique() else None,
            rows=row,
            found_in=found_in,
            notices=notices,
        )
        if not options.ignore_gold:
            is_key = fields.worker.mapped(lambda name: str(names.is_golds_name(name)))
            fields.take_as_gold(is_key)
        if unused := [c for c in filled if c not in set(tasks) and c is not time]:
            fields.notices.append(f"Left out {listed(unused)}, unlike the tasks' columns.")
        return fields


def refuse_if_rows_may_be_workers(table: Table, task: Column | None, columns: list[Column]) -> None:
    """For a table that would otherwise be read with a column for each worker."""
    header = [column.name for column in columns]
    if names.mostly(header, names.is_workers_name):
        return
    if names.mostly(header, names.is_tasks_name):
        sign = f"its columns ({one_of(header, 4)}) are named like tasks or questions"
    elif (time := table.find(*_SUBMITTED, *TIMES)) and task in (None, time):
        sign = f"its rows have no id but {quoted(time.name)}, as a form's responses do"
    elif task and is_named(task, _RESPONDENTS):
        sign = f"its rows are named by {quoted(task.name)}"
    elif _agree_only_down(columns):
        sign = "its cells agree down the columns and not along the rows"
    else:
        return
    raise InputError(
        f"{table.source}: cannot tell whether a row is a task or a worker, as {sign}. Pass "
        "--row-per-worker if each row is a worker, or --wide if each column is"
    )


def _agree_only_down(columns: list[Column]) -> bool:
    kappa, pairs = evidence.agreement(columns)
    return pairs > 11 and kappa < 0.1 and evidence.agreement(columns, down=True)[0] > 0.3


def _is_surely_a_worker(name: str) -> bool:
    """Unlike a column's name, r1 or a1 in a row may well be a task."""
    is_person = not names.WORKER_WORDS.isdisjoint(names.words(name)) or names.stem(name) == ("w",)
    return names.is_workers_name(name) and (is_person or "@" in name)


def _worker_of(table: Table, options: FileOptions) -> Column | None:
    if options.worker_column:
        return table.named(options.worker_column[0])
    named = map(table.find, (*WORKER.names, *_RESPONDENTS, *_NAMES))
    # An anonymous form leaves the column of names blank, or gives everyone the same one.
    found = [c for c in named if c and len(c.values) > 1 and c.where(tidy).mean() > 0.9]
    first = table.columns[0]
    is_time = is_named(first, (*_SUBMITTED, *TIMES, "starttime", "startdate"))
    if not found and not is_time and first.is_unique() and not names.is_tasks_name(first.name):
        return None if _shares_values(first, table) and first.name and not table.key else first
    return found[0] if found else None


def _shares_values(first: Column, table: Table) -> bool:
    if names.is_ids_name(first.name):
        return False
    others = {value for column in table.columns[1:20] for value in column.values[:100]}
    return 2 * sum(value in others for value in first.values) >= len(first.values)


def _tasks_among(columns: list[Column], options: FileOptions) -> list[Column]:
    """All may agree on a task, so one with a label of its own is a task too."""
    vocabulary = Vocabulary(columns, options)
    found = column_roles(columns, vocabulary)
    tasks = {*found.answers, *found.doubtful}
    labels = vocabulary.labels(found.answers)
    for column in columns:
        # A task's name may hold any word, such as "mean" or "final".
        is_labelled = (
            labels.issuperset(vocabulary.uses[column]) and len(names.words(column.name)) > 2
        )
        # Measurements of different things need not even be of one size.
        is_measured = options.kind == "number" and vocabulary.is_numeric(column)
        is_measured &= not (names.is_ids_name(column.name) or names.is_attributes_name(column.name))
        if (
            is_labelled
            or is_measured
            or (names.is_tasks_name(column.name) and not vocabulary.never_repeats(column))
        ):
            tasks.add(column)
    return [column for column in columns if column in tasks]


def _without_qualtrics_headers(table: Table) -> Table:
    """Below its header Qualtrics has the questions' wording, and then a row of import ids."""
    marks = np.flatnonzero(table.columns[0].where(lambda cell: cell.startswith('{"ImportId"')))
    return table.take(np.arange(marks[0] + 1, len(table))) if len(marks) else table

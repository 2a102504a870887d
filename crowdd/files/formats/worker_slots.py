"""A row for each task, with a pair of columns for each answer: worker_1, label_1, worker_2, ..."""

import numpy as np

from crowdd.errors import InputError
from crowdd.files.formats.shared import names
from crowdd.files.formats.shared.half_keys import check_the_key
from crowdd.files.formats.shared.spread import Vocabulary, listed
from crowdd.formats import (
    LABEL,
    TASK,
    WORKER,
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
)


class WorkerSlots(FileFormat):
    name = "worker-slots"
    general = True
    obeys = ("task_column", "wide")

    def recognises(self, table: Table, options: FileOptions) -> bool:
        workers, labels = _slots(table)
        if len(workers) < 2 or options.worker_column:
            return False
        vocabulary = Vocabulary([*workers, *labels], options)
        return not vocabulary.labels(workers) <= vocabulary.labels(labels)

    def read(self, table: Table, options: FileOptions) -> Fields:
        workers, labels = _slots(table)
        if not workers:
            raise InputError(f"{table.source} has no columns such as worker_1 and label_1")
        ids = [each for each in table.columns if names.is_ids_name(each.name) and each.is_unique()]
        task = table.joined(options.task_column) if options.task_column else TASK.find(table)
        task = task or next((each for each in ids if each not in workers), None)
        others = [each for each in table.columns if each not in (task, *workers, *labels)]
        if task is None:
            raise TASK.unclear(table, others)
        rows = np.tile(np.arange(len(table)), len(workers))
        label = Column.stacked("label", labels)
        used = np.argsort(rows, kind="stable")
        used = used[label.where(str.strip)[used]]
        gold = next((each for each in table.columns if names.is_golds_name(each.name)), None)
        fields = Fields(
            "wide table",
            table,
            task.take(rows[used]),
            Column.stacked("worker", workers).take(used),
            label.take(used),
            gold=gold and gold.take(rows[used]),
            rows=rows[used],
            found_in={"worker": f"in {listed(workers)}", "label": f"in {listed(labels)}"},
        )
        if not (options.task_column or task.is_unique()):
            check_the_key(fields, others, fields.rows)
        return fields


def _slots(table: Table) -> tuple[list[Column], list[Column]]:
    """The workers' columns, and the labels' columns that have the same numbers."""
    workers: dict[str, Column] = {}
    labels: dict[str, Column] = {}
    for column in table.columns:
        number = "".join(filter(str.isdigit, names.words(column.name)))
        stem = (number and names.stem(column.name)) or ("",)
        if "".join(stem) in WORKER.names:
            workers[number] = column
        elif stem[-1] in LABEL.names and (len(stem) == 1 or stem[0] in WORKER.names):
            labels[number] = column
    both = [number for number in workers if number in labels]
    return [workers[number] for number in both], [labels[number] for number in both]

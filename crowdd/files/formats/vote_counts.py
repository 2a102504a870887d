"""A row for each task and a column for each label, which counts its votes."""

import numpy as np

from crowdd import limits
from crowdd.errors import InputError
from crowdd.files.formats.shared import names
from crowdd.files.formats.shared.anonymous import make_anonymous
from crowdd.files.formats.shared.spread import listed, without_totals
from crowdd.formats import TASK, Column, Fields, FileFormat, FileOptions, Table, label_key


class VoteCounts(FileFormat):
    """Numbers can mean much else, so it is read only with --format."""

    name = "vote-counts"
    obeys = ("task_column",)

    def read(self, table: Table, options: FileOptions) -> Fields:
        notices: list[str] = []
        table = without_totals(table, notices)
        found = table.key or table.find(*TASK.names) or table.columns[0]
        task = table.joined(options.task_column) if options.task_column else found
        others = [c for c in table.columns if c is not task and c.name not in options.task_column]
        if not options.task_column and not task.is_unique():
            raise InputError(f"{table.source}: no column names the tasks; pass --task-column")
        columns = [c for c in others if _is_whole(c) and names.may_be_a_labels_name(c.name)]
        if len(columns) < 2:
            raise InputError(f"{table.source} has no two columns of whole numbers of votes")
        counts = np.array(
            [np.array([int(label_key(v) or 0) for v in c.values])[c.codes] for c in columns]
        )
        if counts.sum() > limits.ANSWERS:
            raise InputError(f"{table.source} counts more than {limits.ANSWERS:,} votes")
        cell = np.repeat(np.arange(counts.size), counts.T.ravel())
        row, index = np.divmod(cell, len(columns))
        fields = Fields(
            "vote counts",
            table,
            task.take(row),
            Column.constant("", "", len(row)),
            Column.of_values("", [column.name for column in columns], index),
            rows=row,
            notices=notices,
            found_in={"label": f"in the names of {listed(columns)}"},
        )
        if unused := [column for column in others if column not in columns]:
            fields.notices.append(f"Left out {listed(unused)}, as no counts of a label.")
        make_anonymous(fields, np.arange(len(row)) - np.searchsorted(row, row))
        return fields


def _is_whole(column: Column) -> bool:
    keys = [label_key(value) or "0" for value in column.values]
    return not column.is_empty() and all(k.isascii() and k.isdigit() and len(k) < 9 for k in keys)

"""What the flags for the answers mean for gold, predictions and content given beside them."""

from collections.abc import Collection, Sequence

from crowdd.errors import quoted
from crowdd.files.fields import OTHER_QUESTIONS, QUESTIONS, is_named
from crowdd.files.options import FileOptions
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key, tidy
from crowdd.plugin import BoolArray


def flagged_task(table: Table, task_columns: Sequence[str]) -> Column | None:
    """The tasks as --task-column names them, if the file has all those columns."""
    has_them = task_columns and all(map(table.find, task_columns))
    return table.joined(task_columns) if has_them else None


def unasked_rows(
    table: Table, options: FileOptions, spoken_for: Collection[Column | None], notices: list[str]
) -> dict[str, BoolArray]:
    """By reason, the rows that --question and --where rule out, as they do among the answers.

    A column of the same name may mean something else here, so it must hold the value asked for.
    """
    left_out = {}
    columns = [column for column in table.columns if column not in spoken_for]
    asked = next((column for column in columns if is_named(column, QUESTIONS)), None)
    if asked and options.question:
        if (is_it := asked.mapped(column_key).where(column_key(options.question).__eq__)).any():
            left_out[OTHER_QUESTIONS] = ~is_it & asked.where(tidy)
        else:
            notices.append(
                f"{table.source} has no {quoted(options.question)} in {quoted(asked.name)}, so "
                "all its rows were taken to be about that question."
            )
    conditions = [each.partition("=") for each in options.where]
    for column in columns:
        wanted = {tidy(v) for name, _, v in conditions if is_named(column, (column_key(name),))}
        if wanted and (meets := column.mapped(tidy).where(wanted.__contains__)).any():
            left_out[f"with another {quoted(column.name)}"] = ~meets & column.where(tidy)
    return left_out

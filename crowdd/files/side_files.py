"""What the flags for the answers mean for gold, predictions and content given beside them."""

from collections.abc import Callable, Collection, Sequence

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
    left_out: dict[str, BoolArray] = {}
    columns = [column for column in table.columns if column not in spoken_for]
    asked = next((column for column in columns if is_named(column, QUESTIONS)), None)

    def keep(column: Column, wanted: list[str], key: Callable[[str], str], reason: str) -> None:
        if (meets := column.mapped(key).where({*map(key, wanted)}.__contains__)).any():
            left_out[reason] = ~meets & column.where(tidy)
        else:
            notices.append(
                f"{table.source} has no {quoted(wanted[0])} in {quoted(column.name)}, so that "
                "column was not used to choose its rows."
            )

    if asked and options.question:
        keep(asked, [options.question], column_key, OTHER_QUESTIONS)
    conditions = [each.partition("=") for each in options.where]
    for column in columns:
        if wanted := [v for name, _, v in conditions if is_named(column, (column_key(name),))]:
            keep(column, wanted, tidy, f"with another {quoted(column.name)}")
    return left_out

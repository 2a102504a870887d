"""Potato's JSON Lines. Its CSV is a long table with a column for each option."""

from typing import Any

from crowdd.files.formats.shared.questions import asked_for, file_as_worker
from crowdd.formats import Column, Fields, FileFormat, FileOptions, Table, choose_question, parsed


class Potato(FileFormat):
    name = "potato"

    def recognises(self, table: Table, options: FileOptions) -> bool:
        header = set(table.header)
        if not ({"id", "label_annotations"} <= header or {"instance_id", "labels"} <= header):
            return False
        return any(each.startswith("{") for each in _schemes(table).values[:100])

    def read(self, table: Table, options: FileOptions) -> Fields:
        cells = _schemes(table)
        given = [each if isinstance(each, dict) else {} for each in map(parsed, cells.values)]
        questions = list(dict.fromkeys(name for each in given for name in each))
        question = choose_question(table, questions, asked_for(table, options))
        labels = [_chosen(each.get(question)) for each in given]
        named = options.worker_column or [name for name in table.header if name == "user_id"]
        return Fields(
            "Potato export",
            table,
            table.joined(options.task_column or ["id" if "id" in table.header else "instance_id"]),
            table.joined(named) if named else file_as_worker(table),
            Column.of_values(cells.name, labels, cells.codes),
            question=question,
            found_in={} if named else {"worker": "by file name"},
        )


def _schemes(table: Table) -> Column:
    return table.find("label_annotations") or table.named("labels")


def _chosen(options: Any) -> Any:
    """The options that were chosen are the keys. A slider or a number keeps its value."""
    if not isinstance(options, dict):
        return options
    if list(options) in (["slider"], ["number"], ["text_box"]):
        return next(iter(options.values()))
    return [name for name, value in options.items() if value not in (None, False, "")]

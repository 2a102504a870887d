"""Mechanical Turk's batch results, from plain HTML forms and from crowd-form."""

from collections.abc import Iterator
from typing import Any

from crowdd.errors import InputError
from crowdd.files.formats.shared.option_columns import (
    chosen_option,
    is_flag,
    one_of_many,
    with_options_joined,
)
from crowdd.files.formats.shared.questions import asked_for, marked_question, prefixed
from crowdd.formats import Column, Fields, FileFormat, FileOptions, Table, parsed, tidy

_PREFIX = "answer."


class MechanicalTurk(FileFormat):
    name = "mechanical-turk"
    marks = ("HITId", "WorkerId", "AssignmentId")
    task_column = "HITId"
    worker_column = "WorkerId"
    time_columns = ("SubmitTime",)

    def needs(self, column: str) -> bool:
        return column.casefold().startswith((_PREFIX, "assignmentstatus", "reject"))

    def read(self, table: Table, options: FileOptions) -> Fields:
        packed = table.find("Answer.taskAnswers")
        if packed:
            table = _unpacked(table, packed)
        questions = _questions(prefixed(table, _PREFIX))
        named = (asked_for(table, options) or "").casefold().removeprefix(_PREFIX)
        if packed and named == "taskanswers" and len(questions) == 1:
            [(question, label)] = questions.items()
        elif classified := table.find(f"{_PREFIX}{named}.label"):  # as crowd-classifier names it
            label, question = classified, classified.name[len(_PREFIX) :]
        else:
            label, question = marked_question(table, options, questions, _PREFIX)
        fields = self.fields(table, options, label, question)
        fields.description = "Mechanical Turk export"
        fields.leave_out_by_status(table.find("AssignmentStatus"))
        if reject := table.find("Reject"):
            fields.left_out["marked to be rejected"] = reject.where(tidy)
        fields.choice_separator = "|"
        return fields


def _unpacked(table: Table, packed: Column) -> Table:
    """With the columns that crowd-form would have written, in place of its one cell of JSON."""
    forms = list(map(parsed, packed.values))
    answers = [dict(_flat("Answer", f[0])) if isinstance(f, list) and f else {} for f in forms]
    if not any(answers) or any("Answer" in each for each in answers):
        return table
    for cell, form in zip(packed.values, forms, strict=True):
        if form is None and tidy(cell) not in ("", packed.name):
            raise InputError(f"{table.placer(packed, table.rows)(cell)}: {packed.name} is not JSON")
    columns = [
        Column.of_values(name, [each.get(name) for each in answers], packed.codes)
        for name in dict.fromkeys(name for each in answers for name in each)
    ]
    return table.with_columns([*(c for c in table.columns if c is not packed), *columns])


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and name.count(".") < 2:
        for key, part in value.items():
            yield from _flat(f"{name}.{key}", part)
    else:
        yield name, value


def _questions(columns: dict[str, Column]) -> dict[str, Column]:
    questions = with_options_joined(columns)
    # Each crowd-radio-button of a group has a name of its own, so the columns share no prefix.
    buttons = {name: each for name, each in questions.items() if "." in name and is_flag(each)}
    if one_of_many(buttons):
        options = {name.partition(".")[0]: column for name, column in buttons.items()}
        questions = {name: each for name, each in questions.items() if name not in buttons}
        questions["choice"] = chosen_option("Answer", options)
    return questions

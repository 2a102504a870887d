"""Argilla's records: nested, as to_json writes them, or flat, as to_datasets and the Hub do."""

from collections.abc import Iterator
from typing import Any

from crowdd.errors import InputError
from crowdd.files.formats.shared.questions import asked_for
from crowdd.formats import Fields, FileFormat, FileOptions, Table, choose_question, parsed

_USERS = ".responses.users"
Response = tuple[int, str, dict[str, Any]]  # the record's index, the question, and the answer


class Argilla(FileFormat):
    name = "argilla"
    task_column = "id"
    worker_column = "user_id"

    def recognises(self, table: Table, options: FileOptions) -> bool:
        is_flat = any(name.endswith(_USERS) for name in table.header)
        return is_flat or {"fields", "responses"} <= set(table.header)

    def read(self, table: Table, options: FileOptions) -> Fields:
        try:
            responses = list(_nested(table) if "responses" in table.header else _flat(table))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{table.source}: the responses are not as Argilla writes them"
            ) from None
        questions = list(dict.fromkeys(question for _, question, _ in responses))
        named = asked_for(table, options)
        question = choose_question(table, questions, named and named.removesuffix(".responses"))
        inputs = _inputs(table) if options.task_column else [{}] * len(table)
        kept = [each for each in table.columns if "responses" not in each.name]
        table = table.with_columns(kept).expanded(
            (index, inputs[index] | answer)
            for index, asked, answer in responses
            if asked == question
        )
        fields = self.fields(table, options, table.named("value"), question)
        fields.description = "Argilla export"
        fields.leave_out_by_status(table.find("status"), "discarded", "draft")
        return fields


def _answer(user: Any, value: Any, status: Any) -> dict[str, Any]:
    return {"user_id": user, "value": value, "status": status}


def _nested(table: Table) -> Iterator[Response]:
    for index, cell in enumerate(table.named("responses").cells()):
        responses = parsed(cell) or {}
        if isinstance(responses, dict):
            for question, given in responses.items():
                for each in given or ():
                    yield (
                        index,
                        question,
                        _answer(each["user_id"], each["value"], each.get("status")),
                    )
        else:  # the server lists them by user
            for each in responses:
                for question, given in (each["values"] or {}).items():
                    yield index, question, _answer(each["user_id"], given["value"], each["status"])


def _flat(table: Table) -> Iterator[Response]:
    for question in (name.removesuffix(_USERS) for name in table.header if name.endswith(_USERS)):
        users = table.named(question + _USERS).cells()
        values = table.named(f"{question}.responses").cells()
        statuses = table.find(f"{question}.responses.status")
        for index, status in enumerate(statuses.cells() if statuses else [""] * len(table)):
            who = parsed(users[index]) or []
            lists = (who, parsed(values[index]) or [], parsed(status) or [None] * len(who))
            yield from ((index, question, _answer(*each)) for each in zip(*lists, strict=True))


def _inputs(table: Table) -> list[dict[str, Any]]:
    """Each record's fields and metadata, so that --task-column can name one."""
    inputs: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for column in filter(None, map(table.find, ("metadata", "fields"))):
        for own, value in zip(inputs, map(parsed, column.cells()), strict=True):
            own.update(value if isinstance(value, dict) else {})
    return inputs

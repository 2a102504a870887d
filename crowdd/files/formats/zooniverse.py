"""Zooniverse's export of classifications: questions, surveys and dropdowns."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from crowdd.errors import InputError, one_of
from crowdd.files.formats.shared.questions import asked_for
from crowdd.formats import (
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    cell_text,
    choose_question,
    column_key,
    label_key,
    parsed,
    tidy,
)

_NOT_LIVE = re.compile(r'"live_project"\s*:\s*false')


def _if_not_live(metadata: str) -> str:
    return found[0] if (found := _NOT_LIVE.search(metadata)) else ""


class Zooniverse(FileFormat):
    name = "zooniverse"
    marks = ("subject_ids", "user_name", "workflow_id", "annotations")
    task_column = "subject_ids"
    worker_column = "user_name"  # anonymous volunteers have one too, unlike a user_id
    time_columns = ("created_at",)
    obeys = (*FileFormat.obeys, "keep_test_runs")
    condense: ClassVar = {"metadata": _if_not_live}

    def needs(self, column: str) -> bool:
        return column_key(column) in ("goldstandard", "workflowversion")

    def read(self, table: Table, options: FileOptions) -> Fields:
        cells = table.named("annotations").mapped(tidy)
        answers = [_answers_in(table, cells, code) for code in range(len(cells.values))]
        # T0 of one workflow has nothing to do with T0 of another.
        workflows = table.named("workflow_id").mapped(tidy)
        several = sum(name.isdigit() for name in workflows.values) > 1
        prefixes = [f"{name}/" if several else "" for name in workflows.cells()]
        rows = list(zip(prefixes, cells.codes.tolist(), strict=True))
        questions = sorted({prefix + name for prefix, code in set(rows) for name in answers[code]})
        named = asked_for(table, options)
        # A survey's follow-up questions, such as T0:HOWMANY, are read only if asked for.
        offered = [name for name in questions if named or ":" not in name]
        question = choose_question(table, offered, named)
        labels = [
            answers[code].get(question[len(prefix) :], "") if question.startswith(prefix) else ""
            for prefix, code in rows
        ]
        fields = self.fields(table, options, Column.of(cells.name, labels), question)
        fields.description = "Zooniverse export"
        if not options.keep_test_runs:
            _leave_out_test_runs(fields, table.find("metadata"))
        _keep_versions_apart(fields, table.find("workflow_version"), options)
        if (flag := table.find("gold_standard")) and not options.ignore_gold:
            fields.take_as_gold(flag)
        return fields


def _answers_in(table: Table, cells: Column, code: int) -> dict[str, str]:
    cell = cells.values[code]
    try:
        return dict(_answers(parsed(cell or "[]")))
    except (RecursionError, TypeError, KeyError, AttributeError):
        if column_key(cell) == "annotations":
            return {}
        place = table.place(int(np.argmax(cells.codes == code)))
        raise InputError(f"{place}: annotations is not Zooniverse's JSON") from None


def _answers(annotations: Any) -> Iterator[tuple[str, str]]:
    for annotation in annotations:
        task, value = str(annotation["task"]), annotation.get("value")
        parts = value if isinstance(value, list) else [value]
        keys = parts[0].keys() if parts and isinstance(parts[0], dict) else ()
        if "task" in keys:  # a combination of questions
            yield from _answers(parts)
        elif "choice" in keys:  # a survey
            yield task, cell_text(list(dict.fromkeys(each["choice"] for each in parts)))
            for name, answer in (parts[0].get("answers") or {}).items() if not parts[1:] else ():
                yield f"{task}:{name}", cell_text(answer)
        elif "option" in keys and not parts[1:]:  # a dropdown
            chosen = parts[0]
            yield task, cell_text(chosen.get("label", chosen.get("value", chosen.get("selection"))))
        else:
            yield task, cell_text(value)


def _leave_out_test_runs(fields: Fields, metadata: Column | None) -> None:
    if not metadata or not (is_test := metadata.where(_if_not_live)).any():
        return
    if is_test[fields.label.where(tidy)].all():
        fields.notices.append("Every answer has live_project false, so all may be test runs.")
    else:
        fields.left_out["from test runs"] = is_test
        fields.notices.append(
            "Answers with live_project false were given while the project was being tested. "
            "--keep-test-runs counts them."
        )


def _keep_versions_apart(fields: Fields, version: Column | None, options: FileOptions) -> None:
    """Versions with the same answers are pooled. One with other answers asked something else."""
    if version is None:
        return
    version, label = version.mapped(tidy), fields.label.mapped(label_key)
    voting = label.where(bool) & version.where(re.compile(r"\d").search)
    for no_vote in fields.left_out.values():
        voting &= ~no_vote
    names = sorted(version.take(voting).values, key=lambda v: [*map(int, re.findall(r"\d+", v))])
    if len(names) < 2 or any(column_key(w).startswith("workflowversion=") for w in options.where):
        return
    said = {name: label.codes[voting & version.where(name.__eq__)] for name in names}
    latest = said[names[-1]]
    reworded = [
        name
        for name, codes in said.items()
        if np.isin(codes, latest).mean() < 0.75 and np.isin(latest, codes).mean() < 0.75
    ]
    found = f"{fields.table.source} mixes the workflow versions {one_of(names)}"
    advice = f"--where workflow_version={names[0]} takes one, and may be repeated"
    if not reworded:
        fields.notices.append(f"{found}, and all were used. {advice}.")
        return
    earlier = version.where(reworded.__contains__)
    if 2 * (earlier & voting).sum() > voting.sum():
        raise InputError(f"{found}, whose answers differ; {advice}")
    fields.left_out["from a workflow version with other answers"] = earlier
    fields.notices.append(
        f"{found}. The answers of {one_of(reworded)} differ from those of the latest, and were "
        f"left out. {advice}."
    )

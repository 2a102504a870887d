"""Prodigy's db-out: a choice among options, or a suggestion that was accepted or rejected."""

from crowdd.errors import InputError, one_of
from crowdd.files.formats.shared.questions import file_as_worker
from crowdd.formats import (
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    choose_question,
    tidy,
)

# In these, accept only means "save what I drew or typed".
_MANUAL_VIEWS = ("_manual", "relations", "text_input")


class Prodigy(FileFormat):
    name = "prodigy"
    marks = ("_input_hash", "answer")

    def read(self, table: Table, options: FileOptions) -> Fields:
        verdict = table.named("answer").mapped(tidy)
        label = table.named(options.label_column) if options.label_column else table.find("accept")
        label = label or _manual_answer(table, options.kind)
        is_binary = label is None or label.name == verdict.name
        if label is None:
            _refuse_manual_views(table)
        worker = _worker(table, options)
        fields = Fields(
            "Prodigy export",
            table,
            table.joined(options.task_column) if options.task_column else _task(table, is_binary),
            worker,
            label or verdict,
            time=table.find("_timestamp"),
            found_in={} if worker.name else {"worker": "by file name"},
        )
        fields.left_out["ignored"] = verdict.where("ignore".__eq__)
        suggested = table.find("label") if is_binary else None
        if not is_binary:
            fields.left_out["rejected"] = verdict.where("reject".__eq__)
        if suggested:
            fields.take_one_question(suggested, options.question)
        elif options.question:
            fields.question = choose_question(table, [fields.label.name], options.question)
        return fields


def _manual_answer(table: Table, kind: str | None) -> Column | None:
    """Prodigy keeps boxes under spans too."""
    names = {"spans": ["spans"], "boxes": ["spans"], "text": ["user_input", "transcript"]}
    return table.find(*names.get(kind or "", []))


def _refuse_manual_views(table: Table) -> None:
    views = view.values if (view := table.find("_view_id")) else []
    is_blocks = "blocks" in views and not table.find("label")
    if manual := [each for each in views if each.endswith(_MANUAL_VIEWS)] or is_blocks * ["blocks"]:
        raise InputError(
            f"{table.source} is from Prodigy's {one_of(manual)}, where the answer is a span, a box "
            "or text. Pass --kind spans, --kind boxes or --kind text, or name the answer's field "
            "with --label-column"
        )


def _worker(table: Table, options: FileOptions) -> Column:
    if len(options.worker_column) > 1:
        raise InputError(f"{table.source} is a Prodigy export, which has one --worker-column")
    if options.worker_column:
        return table.joined(options.worker_column)
    for name in ("_annotator_id", "_session_id"):
        if (column := table.find(name)) and not column.is_empty():
            return column
    return file_as_worker(table)


def _task(table: Table, is_binary: bool) -> Column:
    """The user's own id or the input, if it tells the same tasks apart as Prodigy's hash."""
    # Each span that is suggested in a text is a task of its own.
    by_span = is_binary and table.find("spans") and table.find("_task_hash")
    hashed = by_span or table.named("_input_hash")
    for name in ("id", "text", "image", "audio", "video"):
        column = table.find(name)
        if not column or column.values[0].startswith("data:") or not all(map(tidy, column.values)):
            continue
        if not hashed.varies_within(column) and (name == "id" or not column.varies_within(hashed)):
            return Column.joined([column])
    return hashed

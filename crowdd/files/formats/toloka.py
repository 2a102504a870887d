"""Toloka's export of assignments."""

from dataclasses import replace

from crowdd.files.formats.shared.questions import marked_question, prefixed
from crowdd.formats import Column, Fields, FileFormat, FileOptions, Table


class Toloka(FileFormat):
    name = "toloka"
    marks = ("ASSIGNMENT:worker_id",)
    task_column = "ASSIGNMENT:task_id"
    worker_column = "ASSIGNMENT:worker_id"
    time_columns = ("ASSIGNMENT:submitted", "ASSIGNMENT:started")

    def needs(self, column: str) -> bool:
        return column.casefold().startswith(("input:", "output:", "golden:", "assignment:status"))

    def read(self, table: Table, options: FileOptions) -> Fields:
        label, question = marked_question(table, options, prefixed(table, "output:"), "output:")
        inputs = list(prefixed(table, "input:").values())
        by_inputs = bool(inputs) and not (options.task_column or table.find(self.task_column))
        if by_inputs:
            task = Column.joined(inputs, skip_blanks=True)
            table = table.with_columns([*table.columns, replace(task, name=self.task_column)])
        fields = self.fields(table, options, label, question)
        fields.description = "Toloka export"
        if by_inputs:
            fields.task = task
        fields.leave_out_by_status(table.find("ASSIGNMENT:status"), "active")
        fields.gold = table.find(f"GOLDEN:{question}")
        return fields

"""The full report of Appen, once CrowdFlower and Figure Eight."""

from crowdd.files.formats.shared.questions import asked_for, unmarked_question
from crowdd.formats import Fields, FileFormat, FileOptions, Table, is_true


class Appen(FileFormat):
    name = "appen"
    marks = ("_unit_id", "_worker_id", "_trust")
    task_column = "_unit_id"
    worker_column = "_worker_id"
    time_columns = ("_created_at",)

    def read(self, table: Table, options: FileOptions) -> Fields:
        notices: list[str] = []
        if named := asked_for(table, options):
            label = table.named(named)
        else:
            candidates = [
                column
                for column in table.columns
                if not column.name.startswith("_")
                and not column.name.casefold().endswith(("_gold", "_gold_reason"))
            ]
            task = table.joined(options.task_column or [self.task_column])
            label = unmarked_question(table, task, candidates, notices)
        fields = self.fields(table, options, label, label.name)
        fields.description = "Appen (CrowdFlower) export"
        fields.notices += notices
        for flag in ("tainted", "rejected"):
            if column := table.find(f"_{flag}"):
                fields.left_out[flag] = column.where(is_true)
        fields.gold = table.find(f"{label.name}_gold")
        fields.choice_separator = "\n"
        fields.month_first = True
        return fields

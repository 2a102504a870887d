"""doccano's export of a classification project, which is a file for each member."""

from crowdd.files.formats.shared.questions import asked_for, content_of, file_as_worker
from crowdd.formats import WORKER, Fields, FileFormat, FileOptions, Table


class Doccano(FileFormat):
    name = "doccano"
    obeys = ("task_column", "label_column", "question")

    def recognises(self, table: Table, options: FileOptions) -> bool:
        header = table.header
        return (
            header[:2] in (["id", "text"], ["id", "filename"])
            and header[-2:] == ["label", "Comments"]
            and not (options.worker_column or options.wide or WORKER.find(table))
        )

    def read(self, table: Table, options: FileOptions) -> Fields:
        task = table.joined(options.task_column or ["id"])
        label = table.named(asked_for(table, options) or "label")
        return Fields(
            "doccano export",
            table,
            task,
            file_as_worker(table),
            label,
            content=None if options.task_column else content_of(table, but=[task, label]),
            found_in={"worker": "by file name"},
            choice_separator="#",
        )

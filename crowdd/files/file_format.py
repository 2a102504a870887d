"""The base class of file formats."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from crowdd.errors import InputError
from crowdd.files.fields import Fields
from crowdd.files.options import FileOptions
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key


class FileFormat(ABC):
    """Finds the answers in a table. crowdd has made the table from CSV, xlsx, JSON or Parquet.

    It also does all that comes after: it checks ids and labels, and tells the user what was used.
    """

    name: ClassVar[str]  # for --format
    marks: ClassVar[tuple[str, ...]] = ()  # columns that, together, only this format has
    task_column: ClassVar[str] = "task"
    worker_column: ClassVar[str] = "worker"
    time_columns: ClassVar[tuple[str, ...]] = ()  # the first that the table has is used
    # The FileOptions about layout that read obeys. Given any other, crowdd refuses.
    obeys: ClassVar[tuple[str, ...]] = ("task_column", "worker_column", "label_column", "question")
    # A general format is tried only if no other recognises the table.
    general: ClassVar[bool] = False
    # For a large column, a function that gives the little of a cell that read needs.
    condense: ClassVar[Mapping[str, Callable[[str], str]]] = {}

    def has_marks(self, header: list[str]) -> bool:
        """Whether a header has every one of marks, whatever its case and spacing."""
        keys = set(map(column_key, header))
        return bool(self.marks) and keys.issuperset(map(column_key, self.marks))

    def recognises(self, table: Table, options: FileOptions) -> bool:
        """Whether there is positive evidence that the table is in this format."""
        return self.has_marks(table.header)

    def needs(self, column: str) -> bool:
        """Whether to keep a column of a table with marks. Those named above are always kept."""
        return True

    @abstractmethod
    def read(self, table: Table, options: FileOptions) -> Fields:
        """The answers. Raises InputError, naming the flag that settles it, if they are unclear."""

    def fields(
        self, table: Table, options: FileOptions, label: Column, question: str | None = None
    ) -> Fields:
        """An answer for each row, with this format's columns or those that the user named."""
        if len(options.worker_column) > 1:
            raise InputError(
                f"{table.source} is in the format {self.name}, which has one --worker-column"
            )
        return Fields(
            f"{self.name} export",
            table,
            table.joined(options.task_column or [self.task_column]),
            table.joined(options.worker_column or [self.worker_column]),
            label,
            time=table.find(*self.time_columns),
            question=question,
        )

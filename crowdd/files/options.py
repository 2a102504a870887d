"""What a user can say about a file that its contents leave open."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    """Each field is the command-line flag of the same name."""

    task_column: str | None = None
    worker_column: tuple[str, ...] = ()  # several, in a wide table
    label_column: str | None = None
    question: str | None = None
    no_answer: tuple[str, ...] = ()
    wide: bool = False
    ignore_gold: bool = False
    sheet: str | None = None
    encoding: str | None = None
    gold_encoding: str | None = None

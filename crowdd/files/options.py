"""What a user can say about a file that its contents leave open."""

from dataclasses import dataclass

# The options that say how a table is laid out. A format takes some of them, and refuses the rest.
_LAYOUT = (
    "task_column",
    "worker_column",
    "label_column",
    "votes_column",
    "question",
    "wide",
    "row_per_worker",
    "keep_test_runs",
)


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """Each field is the command-line flag of the same name."""

    format: str | None = None
    task_column: tuple[str, ...] = ()  # several, if together they name the task
    worker_column: tuple[str, ...] = ()  # several, in a wide table
    label_column: str | None = None
    votes_column: str | None = None
    question: str | None = None
    where: tuple[str, ...] = ()
    no_answer: tuple[str, ...] = ()
    wide: bool = False
    row_per_worker: bool = False
    worker_per_file: bool = False
    header: str | None = None
    allow_repeats: bool = False
    keep_test_runs: bool = False
    ignore_gold: bool = False
    ignore_predictions: bool = False
    sheet: str | None = None
    encoding: str | None = None
    gold_encoding: str | None = None
    kind: str | None = None
    left_column: str | None = None
    right_column: str | None = None

    @property
    def has_values(self) -> bool:
        """Whether two good answers may differ, as numbers and texts do."""
        return self.kind not in (None, "labeling", "concept")


def unused_flag(options: FileOptions, obeyed: tuple[str, ...]) -> str | None:
    """The first flag about layout that was given, and that a reader does not obey."""
    unused = (name for name in _LAYOUT if getattr(options, name) and name not in obeyed)
    return next((f"--{name.replace('_', '-')}" for name in unused), None)

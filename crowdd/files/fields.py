"""The parts of an answer, and the names under which tables keep them."""

from dataclasses import dataclass, field

from crowdd.errors import InputError, one_of
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key
from crowdd.plugin import BoolArray, IntArray


class Role:
    """A part of an answer, with the column keys that stand for it, the surest tier first."""

    def __init__(self, name: str, *tiers: tuple[str, ...]) -> None:
        self.name = name
        self.tiers = ((name,), *tiers)
        self.names = tuple(key for tier in self.tiers for key in tier)

    def find(self, table: Table) -> Column | None:
        """The table's column for this part. Raises InputError if two are as likely."""
        for names in self.tiers:
            found = [column for name in names if (column := table.find(name))]
            if len(found) > 1:
                raise self.unclear(table, found)
            if found:
                return found[0]
        return None

    def unclear(self, table: Table, candidates: list[Column], advice: str = "") -> InputError:
        names = one_of((column.name for column in candidates if column.name), limit=60)
        if not names:
            header = one_of(filter(None, table.header))
            return InputError(
                f"{table.source} has no {self.name} column; its header is: {header}{advice}"
            )
        return InputError(
            f"{table.source}: cannot tell which column holds the {self.name}; "
            f"name it with --{self.name}-column, from: {names}{advice}"
        )


def _with_ids(names: str) -> tuple[str, ...]:
    return tuple(name + end for name in names.split() for end in ("", "id", "name"))


TASK = Role(
    "task",
    ("taskid", "taskname", *_with_ids("item example instance sample subject unit object feature")),
    ("id", *_with_ids("image file document doc"), "sentenceid"),
    _with_ids("question"),
    ("url", "text", "sentence"),
)
WORKER = Role(
    "worker",
    ("workerid", "workername", *_with_ids("annotator rater labeler labeller coder performer")),
    _with_ids("user judge contributor expert participant reviewer volunteer"),
)
LABEL = Role(
    "label",
    ("labels", "answer", "response", "annotation", "vote", "judgment", "judgement", "choice"),
    ("class", "category", "rating", "value"),
)
TIMES = ("time", "timestamp", "datetime", "updatedat", "submittedat", "createdat", "date")
GOLD = ("gold", "goldlabel", "golden", "truth", "groundtruth", "truelabel")
QUESTIONS = ("question", "questionid", "questionname", "criterion", "aspect", "attribute")
STATUS = "status"
KNOWN_NAMES = frozenset(
    (*TASK.names, *WORKER.names, *LABEL.names, *TIMES, *GOLD, *QUESTIONS, STATUS)
)


def is_named(column: Column, names: tuple[str, ...] | frozenset[str]) -> bool:
    return column_key(column.name) in names


@dataclass(eq=False)
class Fields:
    """A file's would-be answers: every column and mask has one value for each.

    gold holds the truth of the answer's task, or a blank. left_out maps a reason to those that
    are no votes. Where a row of the table is not one answer, rows has each one's row number.
    """

    description: str
    task: Column
    worker: Column
    label: Column
    time: Column | None = None
    gold: Column | None = None
    left_out: dict[str, BoolArray] = field(default_factory=dict)
    rows: IntArray | None = None
    notices: list[str] = field(default_factory=list)
    month_first: bool = False
    choice_separator: str | None = None  # what the platform puts between several choices

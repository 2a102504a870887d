"""The parts of an answer, and the names under which tables keep them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from crowdd.errors import InputError, one_of, quoted, suggestion
from crowdd.files.cells import is_true
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key, tidy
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
        if self is TASK:
            advice += ". Repeat the flag if it takes several"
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
OTHER_QUESTIONS = "about other questions"  # a reason to leave out both an answer and its gold
_NO_VOTES = ("rejected", "expired", "skipped", "cancelled", "canceled", "returned", "abandoned")
KNOWN_NAMES = frozenset(
    (*TASK.names, *WORKER.names, *LABEL.names, *TIMES, *GOLD, *QUESTIONS, STATUS)
)


def is_named(column: Column, names: tuple[str, ...] | frozenset[str]) -> bool:
    return column_key(column.name) in names


def choose_question(table: Table, questions: Sequence[str], wanted: str | None) -> str:
    """The question that the user named, or the only one. Raises InputError, listing them."""
    if not questions:
        raise InputError(f"{table.source} has no answers to any question")
    if wanted is None:
        if len(questions) == 1:
            return questions[0]
        raise InputError(
            f"{table.source} has {len(questions):,} questions; take one at a time with --question, "
            f"from: {one_of(questions, limit=60)}"
        )
    near = [name for name in questions if column_key(name) == column_key(wanted)]
    if wanted in questions or len(near) == 1:
        return wanted if wanted in questions else near[0]
    hint = suggestion(wanted, questions)
    raise InputError(f"{table.source} has no question {quoted(wanted)}; {hint}")


@dataclass(eq=False)
class Fields:
    """A file's would-be answers: every column and mask has one value for each.

    Each comes from the same row of table or, if rows is given, from the row at that index. A label
    is a cell: an answer with several parts is JSON. gold holds the truth of the answer's task, or
    a blank. left_out maps a reason, such as "rejected", to those that are no votes.

    The user is told the names of the task, worker and label columns. found_in replaces that for
    a part that is not one column, such as {"worker": "by place in the list"}. content is what the
    task showed, by which several files are matched if their ids do not agree.
    """

    description: str
    table: Table
    task: Column
    worker: Column
    label: Column
    _: KW_ONLY
    question: str | None = None
    time: Column | None = None
    gold: Column | None = None
    content: Column | None = None
    # For the answer's task, a blank or JSON of [model, label, confidence or null] for each.
    predictions: Column | None = None
    left_out: dict[str, BoolArray] = field(default_factory=dict)
    rows: IntArray | None = None
    found_in: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    control: Column | None = None  # not blank on a control task, which is no deliverable
    month_first: bool = False
    choice_separator: str | None = None  # what the platform puts between several choices
    tasks_are_counted: bool = False  # The ids are Table.counted_rows, which no other file shares.

    def leave_out_by_status(self, status: Column | None, *more: str) -> None:
        """Leave out the answers whose status is rejected, expired or the like, or one of more."""
        if status:
            status = status.mapped(lambda cell: tidy(cell).casefold())
            for name in (*_NO_VOTES, *more):
                if name in status.values:
                    self.left_out[name] = status.where(name.__eq__)

    def take_one_question(self, asked: Column, wanted: str | None) -> None:
        """Leave out the answers to the other questions. asked holds each answer's question."""
        asked = asked.mapped(tidy)
        questions = sorted(value for value in asked.values if value and value != asked.name)
        self.question = choose_question(self.table, questions, wanted)
        self.left_out[OTHER_QUESTIONS] = asked.where(self.question.__ne__)

    def take_as_gold(self, flag: Column) -> None:
        """An expert's own answer is the truth, and would flatter them if it were also a vote."""
        if (flagged := flag.where(is_true)).any():
            for no_vote in self.left_out.values():
                flagged &= ~no_vote
            codes = np.where(flagged, self.label.codes, len(self.label.values))
            self.gold = Column.of_values(flag.name, [*self.label.values, ""], codes)
            self.left_out["used as gold instead"] = flagged

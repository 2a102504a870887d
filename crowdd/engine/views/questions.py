"""What an expert is shown. None of it depends on crowdd's label, or on why the task was chosen."""

from hashlib import blake2b
from typing import Any

from msgspec import Struct

from crowdd.engine.ledger.ledger import Ledger
from crowdd.events import Verification

_MOST_PROPOSALS = 9


class Item(Struct, frozen=True):
    text: str | None
    data: dict[str, Any] | None


class Question(Struct, frozen=True):
    """proposals: for spans and boxes, the workers' distinct answers in an arbitrary order.

    A comparison has the names of its items in left and right, and their content in items.
    """

    task: str
    text: str | None
    data: dict[str, Any] | None
    proposals: list[Any]
    left: str | None = None
    right: str | None = None
    items: dict[str, Item] = {}


def question_about(ledger: Ledger, name: str) -> Question:
    def shown(task: int) -> Item:
        return Item(ledger.content.of_task(task)[0], ledger.task_data.of(task))

    task = ledger.tasks.index[name]
    if sides := ledger.tasks.sides(task):
        items = {ledger.tasks.names[side]: shown(side) for side in sides}
        left, right = items
        return Question(name, None, None, [], left, right, items)
    own = shown(task)
    proposals = _proposals(ledger, task) if ledger.kind.expert_picks_an_answer else []
    return Question(name, own.text, own.data, proposals)


def check_truth(ledger: Ledger, truth: Verification) -> None:
    """Raise InputError if the project would refuse this label or value."""
    ledger.values.checked(*ledger.kind.said_in(truth))


def _proposals(ledger: Ledger, task: int) -> list[Any]:
    rows, values = ledger.answers.of_tasks([task]), ledger.values
    given = set(ledger.answers.label.values[rows[ledger.votes.counting(rows)]].tolist())
    shuffled = sorted(given, key=lambda number: blake2b(values.text(number).encode()).digest())
    return [values.plain(number) for number in shuffled[:_MOST_PROPOSALS]]

"""What an expert is shown. None of it depends on crowdd's label, or on why the task was chosen."""

from hashlib import blake2b
from typing import Any

from msgspec import Struct

from crowdd.engine.ledger.ledger import Ledger

# Nobody enters a value of these kinds from a keyboard, so the expert picks one of the answers.
_PICKED_KINDS = ("spans", "boxes")
_MOST_PROPOSALS = 9


class Question(Struct, frozen=True):
    """proposals: for spans and boxes, the workers' distinct answers in an arbitrary order."""

    task: str
    text: str | None
    data: dict[str, Any] | None
    proposals: list[Any]


def question_about(ledger: Ledger, name: str) -> Question:
    task = ledger.tasks.index[name]
    text, _ = ledger.content.of_task(task)
    proposals = _proposals(ledger, task) if ledger.settings.kind in _PICKED_KINDS else []
    return Question(name, text, ledger.task_data.of(task), proposals)


def lacks_truth(ledger: Ledger, name: str) -> bool:
    tasks = ledger.tasks
    task = tasks.index.get(name)
    return task is not None and not tasks.removed.cells[task] and tasks.truth.cells[task] < 0


def _proposals(ledger: Ledger, task: int) -> list[Any]:
    rows, values = ledger.answers.of_tasks([task]), ledger.values
    given = set(ledger.answers.label.values[rows[ledger.votes.counting(rows)]].tolist())
    shuffled = sorted(given, key=lambda number: blake2b(values.text(number).encode()).digest())
    return [values.plain(number) for number in shuffled[:_MOST_PROPOSALS]]

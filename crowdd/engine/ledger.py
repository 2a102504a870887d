"""The facts of a project: what came in, and what crowdd published. No strategy is asked here."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import Struct

from crowdd import limits
from crowdd.engine.answers import STANDING, Answers
from crowdd.engine.event_ids import EventIds
from crowdd.engine.offers import Offers
from crowdd.engine.records import Checkpoint
from crowdd.engine.roster import Tasks, Workers
from crowdd.events import Recommendation, VerificationRequest
from crowdd.plugin import IntArray
from crowdd.settings import Settings, Stopping

_TABLES = ("tasks", "workers", "answers", "offers", "ids")


class Tally(Struct):
    """The ledger's small facts."""

    version: int = 0  # counts the changes that a belief must follow
    revised_at: int = 0  # the version of the last one that was not merely a new vote
    truths_at: int = 0  # the version of the last change of a truth
    votes: int = 0
    spent: int = 0  # pairs of task and worker ever answered: a retraction is no refund
    targeted: int = 0  # requested verifications that came, audits aside
    audited: int = 0
    audits_drawn: int = 0
    retractions: int = 0
    published: int = 0
    rejected: int = 0
    finished: str | None = None
    at_chance: bool = False
    unserved_since: float | None = None  # since a worker went without, and none has joined
    recommendation: Recommendation | None = None
    rules: list[Stopping] = []
    requests: dict[str, VerificationRequest] = {}  # by task
    checkpoints: list[Checkpoint] = []
    unscored_audits: dict[str, int] = {}  # truths held back until a checkpoint has their labels


class Ledger:
    def __init__(self, settings: Settings) -> None:
        self.tasks = Tasks()
        self.workers = Workers()
        self.answers = Answers()
        self.offers = Offers(self.tasks, self.workers, self.answers)
        self.ids = EventIds()
        self.tally = Tally()
        self.retracted_at: dict[tuple[str, str], float] = {}  # by task and worker name
        # Work for the next step; none of it is a fact.
        self.touched: set[int] = set()
        self.roster_changed = False
        self.use(settings)

    def use(self, settings: Settings) -> None:
        self.settings = settings
        self.rule = settings.stopping
        self.label_index = {name: place for place, name in enumerate(settings.label_names)}
        if not settings.dont_care and settings.kind == "concept":
            del self.label_index["DC"]
        by_label = self.rule.confidence_by_label
        self.thresholds = [
            by_label.get(name, self.rule.confidence) for name in settings.label_names
        ]
        if self.tally.rules[-1:] != [self.rule]:
            self.tally.rules.append(self.rule)
        for name in settings.features:
            if name not in self.tasks.index:
                self.declare(self.add_task(name))

    @property
    def budget_left(self) -> float:
        """Answers that may still be bought, those in flight included."""
        budget = self.settings.answer_budget
        return np.inf if budget is None else budget - self.tally.spent

    @property
    def most_tasks(self) -> int:
        return min(limits.TASKS, limits.CELLS // len(self.thresholds))

    def add_task(self, name: str) -> int:
        self.answers.add_task()
        task = self.tasks.add(name)
        self.note_change(task)
        return task

    def add_worker(self, name: str) -> int:
        self.answers.add_worker()
        self.roster_changed = True
        self.tally.unserved_since = None
        return self.workers.add(name)

    def declare(self, task: int) -> None:
        self.tasks.declared.cells[task] = True
        self.review_presence(task)

    def review_presence(self, task: int) -> None:
        self.touched.add(task)
        if self.tasks.review_presence(task):
            self.tally.finished = None

    def note_change(self, task: int) -> None:
        self.tally.version += 1
        self.tasks.changed_at.cells[task] = self.tally.version
        self.touched.add(task)

    def note_revision(self) -> None:
        self.tally.version += 1
        self.tally.revised_at = self.tally.version

    def count_vote(self, task: int, worker: int, step: int) -> None:
        """Add or take away a standing answer, if it is one that counts."""
        if self.workers.excluded.cells[worker] or self.tasks.removed.cells[task]:
            return
        self.tasks.votes.cells[task] += step
        self.workers.votes.cells[worker] += step
        self.tally.votes += step
        self.note_change(task)

    def set_truth(self, task: int, label: int) -> None:
        """Set a task's truth, or with -1 take it away."""
        if self.tasks.truth.cells[task] != label:
            self.tasks.truth.cells[task] = label
            self.note_change(task)
            self.tally.revised_at = self.tally.truths_at = self.tally.version
        self.review_presence(task)

    def counting(self, rows: IntArray | slice) -> Any:
        """Which of these rows are votes that count."""
        answers = self.answers
        mask = (answers.flags.values[rows] & STANDING).view(np.bool_)
        if self.workers.n_excluded:
            mask &= ~self.workers.excluded.values[answers.worker.values[rows]]
        if self.tasks.count < self.tasks.size:
            mask &= ~self.tasks.removed.values[answers.task.values[rows]]
        return mask

    def dump(self) -> dict[str, Any]:
        """Plain values and arrays, which share memory with the ledger."""
        return {
            "settings": self.settings.to_dict(),
            "tally": msgspec.msgpack.encode(self.tally),
            "retracted_at": [[*pair, time] for pair, time in self.retracted_at.items()],
            **{name: getattr(self, name).dump() for name in _TABLES},
        }

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> Self:
        ledger = cls(Settings.from_dict(state["settings"]))
        ledger.tasks.restore(state["tasks"])
        ledger.workers.restore(state["workers"])
        ledger.answers.restore(state["answers"])
        ledger.answers.build_index(ledger.tasks.size, ledger.workers.size)
        ledger.offers.restore(state["offers"])
        ledger.ids.restore(state["ids"])
        ledger.tally = msgspec.msgpack.decode(state["tally"], type=Tally)
        ledger.retracted_at = {(task, worker): time for task, worker, time in state["retracted_at"]}
        return ledger

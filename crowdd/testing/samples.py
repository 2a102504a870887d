"""The small simulated projects on which strategies are checked."""

from typing import Any

import numpy as np

from crowdd import events
from crowdd.kinds import Valued, kind_of
from crowdd.kinds.comparisons import OUTCOMES, Comparison, comparison_named
from crowdd.registry import Registry
from crowdd.settings import Settings
from crowdd.testing.findings import Verdict

_FEATURES = {f"t{number}": {"cost": number % 3 + 1} for number in range(6)}
_TYPES = {
    "expert": {"prior": 0.3, "responses": [[0.9, 0.1], [0.1, 0.9]]},
    "amateur": {"prior": 0.4, "responses": [[0.7, 0.3], [0.4, 0.6]]},
    "guesser": {"prior": 0.3, "responses": [[0.5, 0.5], [0.5, 0.5]]},
}
# Most checks use the first that the strategy accepts.
VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "labeling": {
        "three labels": {"labels": list("abc")},
        "two labels": {"labels": list("ab")},
        "labels that nobody gives": {"labels": list("abcdefgh")},
    },
    "concept": {
        "six features": {"features": _FEATURES},
        "three expert types and no don't care": {
            "features": _FEATURES,
            "dont_care": False,
            "expert_types": _TYPES,
        },
        "one feature": {"features": ["t0"]},
    },
    "pairwise": {"twelve items": {"kind": "pairwise"}},
}
# Between them they forbid setting every feature, setting none, and the crowd's own concept.
CONSTRAINTS = {
    "a budget": {"budget": 1},
    "constraint rows": {
        "rows": [
            {"weights": {"t0": 1, "t3": 1}, "at_most": 1},
            {"weights": {"t1": 1, "t4": 1}, "at_least": 1},
        ]
    },
}
_ACCURACIES = (0.95, 0.9, 0.8, 0.7, 0.6, 0.4)


def variants_of(kind: str, registry: Registry) -> dict[str, dict[str, Any]]:
    """A strategy for any kind with values is checked on the first that has examples."""
    if kind in VARIANTS:
        return VARIANTS[kind]
    kinds = [each for each, _ in registry.answer_kinds.values()]
    for each in kinds if kind == "values" else [registry.find_kind(kind)]:
        if len(each.examples) >= 3:
            labels = list("abc") if each.fewest_labels else []
            return {"its examples": {"kind": each.name, "labels": labels}}
    raise Verdict("skipped", f"the kind {kind} has no three examples to check with")


class Crowd:
    """Simulated workers w0, w1, ... on tasks t0, t1, ..., who answer alike on every run.

    Where answers are values, its labels are the kind's examples, as text.
    """

    def __init__(self, settings: Settings, registry: Registry) -> None:
        self._settings = settings
        self._concept = settings.kind == "concept"
        # Not the first labels, so that a backend that renumbers those it has seen is found out.
        self.labels = settings.label_names[-3:] if settings.dont_care else ("T", "F")
        kind = kind_of(settings, registry)
        self.compares_items = kind.compares_items
        if kind.compares_items:
            self.labels = OUTCOMES
        elif isinstance(kind, Valued):
            examples = kind.answer_kind.examples[:3]
            self.labels = tuple(kind.text(kind.checked(None, each)) for each in examples)
        self.tasks = list(settings.features) or [f"t{number}" for number in range(12)]
        self.workers = [f"w{number}" for number in range(len(_ACCURACIES))]

    def asked(self, task: str) -> str:
        """What is answered about a task: itself, or for an item its comparison with another."""
        if not self.compares_items or comparison_named(task):
            return task
        return Comparison(task, f"t{(_number(task) + 1) % len(self.tasks)}", 1).name

    def truth(self, task: str) -> str:
        return self.labels[_number(task) % len(self.labels)]

    def answer(self, task: str, worker: str) -> events.Answer:
        rng = np.random.default_rng([_number(task), int(worker[1:])])
        right = rng.random() < _ACCURACIES[int(worker[1:]) % len(_ACCURACIES)]
        wrong = [label for label in self.labels if label != self.truth(task)]
        label = self.truth(task) if right else wrong[rng.integers(len(wrong))]
        return events.Answer(self.asked(task), worker, label)

    def added_tasks(self, tasks: list[str]) -> list[events.Inbound]:
        """A concept's features come with its settings, and cannot be added by an event."""
        return [] if self._concept else [events.TaskAdd(task) for task in tasks]

    def roster(self) -> list[events.Inbound]:
        return [*self.added_tasks(self.tasks), *map(events.WorkerAdd, self.workers)]

    def history(self) -> list[events.Inbound]:
        """Uneven answers, with a truth, a skip, an excluded worker and one known from elsewhere."""
        answers = [
            self.answer(task, self.workers[(number + turn) % len(self.workers)])
            for number, task in enumerate(self.tasks)
            for turn in range(4 - number % 3)
        ]
        if self._concept:
            weights = [1.0] + [0.1] * len(self._settings.all_expert_types)
            types = dict(zip(self._settings.all_expert_types, weights, strict=False))
            total = sum(types.values())
            known = events.WorkerAdd("w1", types={k: v / total for k, v in types.items()})
        else:
            known = events.WorkerAdd("w1", record=events.WorkerRecord(20, 0.9))
        truths = [events.Verification(self.asked(t), self.truth(t)) for t in self.tasks[2:3]]
        skip = events.Skip(self.asked("t0"), "w4")
        return [known, *answers, *truths, skip, events.WorkerExclude("w3")]

    def growth(self) -> list[events.Inbound]:
        """What may follow the history: new tasks and workers, with answers and without."""
        new = [] if self._concept else ["t20", "t21"]
        answers = [self.answer(task, worker) for task in ["t0", *new] for worker in ("w10", "w11")]
        return [*answers, *self.added_tasks(["t22"]), events.WorkerAdd("w12")]

    def agreed(self, tasks: list[str]) -> list[events.Inbound]:
        """Every worker gives each of the tasks its true label."""
        return [
            events.Answer(self.asked(task), worker, self.truth(task))
            for task in tasks
            for worker in self.workers
        ]


def _number(task: str) -> int:
    """That of a task, or of a comparison's left item."""
    comparison = comparison_named(task)
    return int((comparison.left if comparison else task)[1:])

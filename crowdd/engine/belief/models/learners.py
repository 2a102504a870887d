"""Models that crowdd learns itself, during a refit. Each then counts like any other model."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdd.engine.belief.models import content_model
from crowdd.engine.ledger.ledger import Ledger
from crowdd.plugin import Evidence, FloatArray, Predictions

# By the name of a model, its (tasks, labels) probabilities. A row of NaN is no prediction.
Learned = Mapping[str, NDArray[np.floating[Any]]]
# A learner is given the (tasks, labels) belief from people alone, with the truths pinned. It
# changes nothing, may run in another process, and must not let a task teach its own prediction.
Learner = Callable[[Ledger, Evidence, FloatArray], Learned]

LEARNERS: list[Learner] = [content_model.learn]


def learn(ledger: Ledger, evidence: Evidence, from_people: FloatArray) -> dict[str, NDArray[Any]]:
    return {
        name: np.asarray(probabilities, np.float32)
        for learner in LEARNERS
        for name, probabilities in learner(ledger, evidence, from_people).items()
    }


def with_learned(given: Predictions, learned: Learned, tasks: NDArray[Any]) -> Predictions:
    """The predictions that were sent, and those of learned models on these tasks."""
    if not learned:
        return given
    parts = [(given.task, given.model, given.label, given.probability)]
    for model, probabilities in enumerate(learned.values(), len(given.models)):
        known = tasks[tasks < len(probabilities)]
        rows = probabilities[known]
        place, label = np.nonzero(rows > 1e-4)
        parts.append((known[place], np.full(len(place), model), label, rows[place, label]))
    task, model_of, label, probability = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(task, kind="stable")
    names = (*given.models, *learned)
    return Predictions(names, task[order], model_of[order], label[order], probability[order])

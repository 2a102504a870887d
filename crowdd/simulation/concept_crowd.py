"""A simulated crowd of experts on a concept, as in the concept learning paper's experiments."""

from collections.abc import Mapping

import numpy as np

from crowdd.events import Answer, Query, WorkerAdd
from crowdd.settings import CONCEPT_LABELS

# Rows are the truth and columns the answer, both ordered T, F, DC.
KNOWLEDGEABLE = ((0.7, 0.1, 0.2), (0.1, 0.7, 0.2), (0.15, 0.15, 0.7))
HABIT_CONCENTRATION = 4


class ExpertCrowd:
    """Experts with a fixed opinion of each feature of a true concept, such as {"eggs": "T"}.

    Each is knowledgeable with probability share. The others answer from a distribution of their
    own, drawn from Dirichlet(4, 4, 4), whatever the truth.
    """

    def __init__(
        self, concept: Mapping[str, str], experts: int, share: float, rng: np.random.Generator
    ) -> None:
        self.concept = dict(concept)
        self.names = [f"expert-{number}" for number in range(1, experts + 1)]
        knows = rng.random(experts) < share
        self.knowledgeable = {name for name, does in zip(self.names, knows, strict=True) if does}
        truth = [CONCEPT_LABELS.index(value) for value in concept.values()]
        habits = rng.dirichlet([HABIT_CONCENTRATION] * 3, (experts, 1))
        chances = np.where(knows[:, None, None], np.array(KNOWLEDGEABLE)[truth], habits)
        self._opinions = rng.multinomial(1, chances).argmax(axis=2)
        self._row = {name: row for row, name in enumerate(self.names)}
        self._column = {feature: column for column, feature in enumerate(concept)}

    def arrivals(self) -> list[WorkerAdd]:
        """The events that make the experts known to a project."""
        return [WorkerAdd(worker=name) for name in self.names]

    def opinion(self, feature: str, expert: str) -> str:
        """T, F or DC: the same each time it is asked."""
        return CONCEPT_LABELS[int(self._opinions[self._row[expert], self._column[feature]])]

    def answer(self, query: Query) -> Answer:
        """The reply to a query that names its expert."""
        if query.worker is None:
            raise ValueError("the query names no expert; use pull or push dispatch")
        label = self.opinion(query.task, query.worker)
        return Answer(task=query.task, worker=query.worker, label=label)

    def satisfied_by(self, configuration: Mapping[str, bool]) -> bool:
        """Whether a recommendation satisfies the true concept."""
        return all(
            value != ("F" if configuration[feature] else "T")
            for feature, value in self.concept.items()
        )

"""The plain way to combine values of any kind: take the answer that is nearest to the others."""

import numpy as np

from crowdd.plugin import Change, CrowdModel, Estimates, Evidence, Stored, ValueBackend

MOST_COMPARED = 30  # Of a task's answers, since the work grows with their square.


class Medoid(ValueBackend):
    """The answer with the least distance to the other answers on its task: a baseline.

    Its confidence is the share of the answers that would call it right, with one more that would
    not. Nothing is learned about the workers.
    """

    name = "medoid"

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        return CrowdModel(np.full(evidence.n_workers, 0.7))

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        by_task: list[list[Stored]] = [[] for _ in change.tasks]
        votes, names = change.votes, evidence.worker_names
        columns = (change.position.tolist(), votes.worker.tolist(), votes.label.tolist())
        # By the workers' names, so that the order of arrival cannot break a tie.
        for place, _, label in sorted(zip(*columns, strict=True), key=lambda v: names[v[1]]):
            by_task[place].append(evidence.values[label])
        found = [self._medoid(answers[:MOST_COMPARED]) for answers in by_task]
        confidence = np.array([each[1] for each in found])
        return Estimates([each[0] for each in found], confidence, 1 - confidence)

    def _medoid(self, answers: list[Stored]) -> tuple[Stored, float]:
        kind = self.kind
        if not answers:
            return kind.placeholder(), 0.0
        best = min(answers, key=lambda one: sum(kind.distance(one, other) for other in answers))
        return best, sum(kind.is_right(best, other) for other in answers) / (len(answers) + 1)

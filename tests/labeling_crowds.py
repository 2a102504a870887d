"""Simulated labeling crowds, in the forms that backends, projects and replays take."""

from dataclasses import dataclass

import numpy as np

from crowdd import LocalProject
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.plugin import Evidence, Problem, Votes


@dataclass
class Crowd:
    votes: Votes
    truth: np.ndarray
    accuracy: np.ndarray
    n_labels: int

    @property
    def labels(self):
        return tuple(f"l{label}" for label in range(self.n_labels))

    @property
    def truths(self):
        return {f"t{task}": f"l{label}" for task, label in enumerate(self.truth)}

    @property
    def columns(self):
        workers = [f"w{worker}" for worker in range(len(self.accuracy))]
        votes = self.votes
        return AnswerColumns(
            list(self.truths), workers, self.labels, votes.task, votes.worker, votes.label
        )

    def evidence(self, verified=()):
        known = np.full(len(self.truth), -1)
        known[list(verified)] = self.truth[list(verified)]
        return Evidence.from_votes(self.votes, len(self.truth), len(self.accuracy), known)

    def backend(self, kind, **options):
        return kind(Problem("labeling", self.labels), kind.Options(**options))

    def project(self, facts=(), **settings):
        project = LocalProject({"labels": self.labels, **settings})
        project.load(self.columns, facts)
        return project

    def score(self, probabilities):
        return np.mean(probabilities.argmax(axis=1) == self.truth)


def crowd(tasks=300, workers=12, labels=3, overlap=5, accuracy=(0.35, 0.95), seed=0):
    """Workers whose accuracies span a range, and who spread their errors evenly."""
    rng = np.random.default_rng(seed)
    truth, accuracies = rng.integers(labels, size=tasks), np.linspace(*accuracy, workers)
    task = np.repeat(np.arange(tasks), overlap)
    worker = np.concatenate([rng.choice(workers, overlap, replace=False) for _ in range(tasks)])
    error = (rng.random(len(task)) > accuracies[worker]) * rng.integers(1, labels, len(task))
    return Crowd(Votes(task, worker, (truth[task] + error) % labels), truth, accuracies, labels)


def slope_by_differences(function, point, step=1e-6):
    nudges = step * np.eye(len(point))
    return np.array([function(point + h)[0] - function(point - h)[0] for h in nudges]) / (2 * step)

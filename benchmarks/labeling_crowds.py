"""Simulated crowds for the labeling benchmarks, as files of answers and as live projects."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from crowdd import LocalProject, events
from crowdd.plugin import Votes


@dataclass(frozen=True)
class Recipe:
    """An honest worker's accuracy is uniform over a range, and their errors are spread evenly.

    hardness: the mean of a task's Beta-distributed hardness, the share by which accuracy falls.
    spammers: the share of workers who guess or always give the first label, three times as fast.
    misleading: the share of tasks on which honest workers take one wrong label for the truth.
    skew: how many times as common each label is as the next.
    """

    labels: int
    accuracy: tuple[float, float]
    workers: int = 30
    hardness: float = 0.0
    spammers: float = 0.0
    misleading: float = 0.0
    skew: float = 1.0


RECIPES = {
    "easy": Recipe(3, (0.8, 0.97)),
    "easy, 2 labels": Recipe(2, (0.8, 0.97)),
    "easy, hardness 0.05": Recipe(3, (0.8, 0.97), hardness=0.05),
    "easy, hardness 0.11": Recipe(3, (0.8, 0.97), hardness=1 / 9),
    "mixed": Recipe(5, (0.4, 0.9), workers=100),
    "weak": Recipe(2, (0.55, 0.65)),
    "rare label": Recipe(2, (0.7, 0.95), skew=9),
    "20 labels": Recipe(20, (0.4, 0.9)),
    "spammers": Recipe(4, (0.63, 0.97), workers=60, hardness=1 / 9, spammers=0.35),
    "wrong together": Recipe(3, (0.8, 0.97), misleading=0.15),
}


class Crowd:
    """Each worker's answer to each task is fixed by the seed."""

    def __init__(self, recipe: Recipe, seed: int, tasks: int = 1_000) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self.n_labels = labels = recipe.labels
        shares, shape = recipe.skew ** -np.arange(labels, dtype=float), (tasks, recipe.workers)
        self.truths = rng.choice(labels, tasks, p=shares / shares.sum())
        seen = self.truths + (rng.random(tasks) < recipe.misleading) * rng.integers(
            1, labels, tasks
        )
        ease = rng.beta(1 / recipe.hardness - 1, 1, (tasks, 1)) if recipe.hardness else 1
        wrong = rng.random(shape) > ease * rng.uniform(*recipe.accuracy, recipe.workers)
        self.answers = (seen[:, None] + wrong * rng.integers(1, labels, shape)) % labels
        spammers = round(recipe.spammers * recipe.workers)
        self.answers[:, :spammers] = rng.integers(labels, size=(tasks, spammers))
        self.answers[:, : spammers * 3 // 7] = 0
        self._rates = rng.lognormal(0, 0.7, recipe.workers)
        self._rates[:spammers] *= 3

    def votes(self, overlap: int) -> Votes:
        """The first so many workers to reach each task."""
        waits = self._rng.exponential(size=self.answers.shape) / self._rates
        task = np.repeat(np.arange(len(self.truths)), overlap)
        worker = waits.argsort(axis=1)[:, :overlap].ravel()
        return Votes(task, worker, self.answers[task, worker])

    def play(self, **settings) -> LocalProject:
        """A project after this crowd and an expert have replied to all that it asked."""
        project = LocalProject({"labels": list(range(self.n_labels)), **settings})
        n_tasks, n_workers = self.answers.shape
        pull = project.settings.dispatch == "pull"
        replies = [events.WorkerAdd(str(worker)) for worker in range(n_workers)]
        replies += [events.TaskAdd(str(task)) for task in range(n_tasks)]
        idle = 0
        while idle < 5:
            asking = self._rng.random(n_workers) < pull * self._rates / self._rates.max()
            replies += [events.WorkerReady(str(worker)) for worker in np.flatnonzero(asking)]
            replies = list(self._replies(project.send(replies, now=0.0)))
            idle = 0 if replies else idle + 1
        return project

    def _replies(self, outputs: list[events.Outbound]) -> Iterable[events.Inbound]:
        for output in outputs:
            if type(output) is events.Query:
                label = self.answers[int(output.task), int(output.worker)]
                yield events.Answer(output.task, output.worker, str(label))
            elif type(output) is events.VerificationRequest:
                yield events.Verification(output.task, str(self.truths[int(output.task)]))

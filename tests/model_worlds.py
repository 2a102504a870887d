"""A simulated crowd beside a simulated model, played through a live project."""

import numpy as np
from scipy.special import softmax

from crowdd import LocalProject
from crowdd import events as e


class World:
    """The model sees each label with noise, and states the exact posterior: it is calibrated."""

    def __init__(self, tasks=1_000, labels=3, model=0.92, skill=0.9, workers=20, seed=0):
        self.rng, self.labels = np.random.default_rng(seed), [f"l{i}" for i in range(labels)]
        self.names = [f"t{i}" for i in range(tasks)]
        self.truth = self.rng.integers(labels, size=tasks)
        self.skills = np.broadcast_to(skill, workers)
        self.probabilities = self.calibrated(model)

    def calibrated(self, accuracy):
        noise = self.rng.normal(size=(len(self.truth), len(self.labels)))
        is_truth = np.eye(len(self.labels))[self.truth]
        rival = np.where(is_truth, -np.inf, noise).max(axis=1)
        signal = np.quantile(rival - noise[is_truth > 0], accuracy)
        return softmax(signal * (signal * is_truth + noise), axis=1)

    def predictions(self, probabilities=None, model="model"):
        rows = (self.probabilities if probabilities is None else probabilities).tolist()
        return [
            e.Prediction(task, model, dict(zip(self.labels, row, strict=True)))
            for task, row in zip(self.names, rows, strict=True)
        ]

    def answer(self, task, worker):
        is_right = self.rng.random() < self.skills[int(worker[1:])]
        slip = 0 if is_right else self.rng.integers(1, len(self.labels))
        label = (self.truth[int(task[1:])] + slip) % len(self.labels)
        return e.Answer(task, worker, self.labels[label])

    def answers(self, per_task):
        return [
            self.answer(task, f"w{worker}")
            for task in self.names
            for worker in self.rng.choice(len(self.skills), per_task, replace=False)
        ]

    def play(self, predictions=(), **settings):
        """The project once it asks for nothing more. Each worker takes one query a round."""
        project = LocalProject({"labels": self.labels, **settings})
        ready = [e.WorkerReady(f"w{worker}") for worker in range(len(self.skills))]
        project.send([*map(e.TaskAdd, self.names), *predictions], now=0)
        self.outputs, due = [], []
        while True:
            outputs = project.send([*due, *ready], now=0)
            self.outputs += outputs
            due = [self.answer(each.task, each.worker) for each in outputs if type(each) is e.Query]
            if not due:
                return project

    def right(self, project):
        """(tasks,): whether the project's label is the truth."""
        results = project.results()
        labels = dict(zip(results.tasks, results.label, strict=True))
        return np.array([self.labels.index(labels[task]) for task in self.names]) == self.truth

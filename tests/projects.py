"""Short ways to make projects and events in tests."""

import numpy as np

from crowdd import LocalProject, plugin
from crowdd.events import Answer, TaskAdd, WorkerAdd, WorkerReady
from crowdd.registry import Origin, load_plugins


class Lead(plugin.InferenceBackend):
    """Each vote triples its label's odds: with two labels, a lead of 2 is 0.9 and of 3 is 0.964."""

    name = "lead"

    def fit(self, evidence, rng):
        votes = evidence.votes
        return plugin.Belief(self._from(votes.task, votes.label, evidence.n_tasks))

    def rescore(self, belief, evidence, change):
        return self._from(change.position, change.votes.label, len(change.tasks))

    def _from(self, task, label, n_tasks):
        odds = np.ones((n_tasks, len(self.problem.labels)))
        np.multiply.at(odds, (task, label), 3)
        return odds / odds.sum(axis=1, keepdims=True)


class _Plugin:
    @plugin.hookimpl
    def crowdd_inference_backends(self):
        return [Lead]


REGISTRY = load_plugins()
REGISTRY.add(_Plugin(), Origin("tests", "tests", "1"))
BY_LEAD = {"labels": ["cat", "dog"], "confidence": 0.89, "strategies": {"inference": "lead"}}


def project_by_lead(tasks=(), workers=(), **settings):
    """A project whose tasks close at a lead of two votes."""
    project = LocalProject({**BY_LEAD, **settings}, REGISTRY)
    if tasks or workers:
        project.first = project.send([*map(WorkerAdd, workers), *map(TaskAdd, tasks)], now=0)
    return project


def votes(task, **labels):
    return [Answer(task, worker, label) for worker, label in labels.items()]


def ready(*workers):
    return [WorkerReady(worker) for worker in workers]


def only(kind, outputs):
    return [output for output in outputs if isinstance(output, kind)]


def rows(results):
    """Each task's label, confidence, answers and status."""
    columns = (results.label, results.confidence.round(9), results.answers, results.status)
    return dict(zip(results.tasks, zip(*columns, strict=True), strict=True))


def plain(state):
    """A dump as values that compare with ==."""
    if isinstance(state, dict):
        return {key: plain(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state

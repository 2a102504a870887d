"""A kind of answer that crowdd lacks, added as a plugin would add it, and a crowd for it."""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np

from crowdd import LocalProject, events, plugin
from crowdd.registry import Origin, load_plugins


class Point(plugin.AnswerKind):
    """A place on a map, as [x, y]."""

    name = "point"
    default_tolerance = 1.0

    def check(self, value):
        if not isinstance(value, list) or len(value) != 2:
            raise ValueError("it must be [x, y]")
        return tuple(map(self.number, value))

    def plain(self, stored):
        return list(stored)

    def distance(self, estimate, truth):
        return math.dist(estimate, truth)

    def placeholder(self):
        return (0.0, 0.0)


class Middle(plugin.ValueBackend):
    """The median of the points."""

    name = "point"
    kinds = ("point",)

    def learn(self, evidence, rng):
        return plugin.CrowdModel(np.full(evidence.n_workers, 0.7))

    def estimate(self, model, evidence, change):
        points = np.array([evidence.values[n] for n in change.votes.label]).reshape(-1, 2)
        middles, errors = [], []
        for place in range(len(change.tasks)):
            own = points[change.position == place]
            middle = np.median(own, axis=0) if len(own) else np.zeros(2)
            spread = (0.5 + np.minimum((own - middle) ** 2, 4).sum()) / max(len(own), 0.01)
            middles.append(tuple(middle.tolist()))
            errors.append(math.sqrt(spread / max(len(own), 0.01)))
        errors = np.array(errors)
        confidence = 1 - np.exp(-((self.kind.tolerance / errors) ** 2) / 2)
        return plugin.Estimates(
            middles, confidence, errors, [{"error": e} for e in errors.tolist()]
        )


@cache
def registry_with(kind=Point, backend=Middle):
    registry = load_plugins()
    module = SimpleNamespace(
        crowdd_answer_kinds=plugin.hookimpl(lambda: [kind]),
        crowdd_inference_backends=plugin.hookimpl(lambda: [backend]),
    )
    registry.add(module, Origin("points", "points", "1"))
    assert not registry.failures
    return registry


def project(**settings):
    return LocalProject({"kind": "point", **settings}, registry_with())


class World:
    """Simulated workers. The last so many point anywhere."""

    def __init__(self, tasks, workers=10, spammers=0, noise=0.6, seed=0):
        self.rng = np.random.default_rng(seed)
        self.truth = {f"t{n}": self.rng.uniform(0, 30, 2).tolist() for n in range(tasks)}
        self.workers = [f"w{n}" for n in range(workers)]
        self.spammers, self.noise = set(self.workers[workers - spammers :]), noise

    def answer(self, task, worker):
        value = self.truth[task] + self.rng.normal(0, self.noise, 2)
        if worker in self.spammers:
            value = self.rng.uniform(0, 30, 2)
        return {"type": "answer", "task": task, "worker": worker, "value": value}

    def run(self, project, after_step=lambda: None):
        """Serve the project until it finishes. Returns all its outputs."""
        outputs, now = [], 0
        replies = [{"type": "task.add", "task": task} for task in self.truth]
        while not any(isinstance(each, events.ProjectFinished) for each in outputs[-30:]):
            now += 1
            assert now < 2_000
            ready = [events.WorkerReady(worker, 2) for worker in self.workers]
            outputs += (new := project.send(replies + ready, now=now))
            after_step()
            replies = [self.answer(q.task, q.worker) for q in new if isinstance(q, events.Query)]
            replies += [
                events.Verification(each.task, value=self.truth[each.task])
                for each in new
                if isinstance(each, events.VerificationRequest)
            ]
        return outputs

    def share_right(self, results, tolerance=1.0):
        pairs = zip(results.tasks, results.value, strict=True)
        return np.mean([math.dist(self.truth[task], value) <= tolerance for task, value in pairs])

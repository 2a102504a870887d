"""A simulated crowd and expert for projects with a target, and the manual's check of a proof."""

import re
from pathlib import Path

import msgspec
import numpy as np

from crowdd import LocalProject
from crowdd import events as e

_MANUAL = (Path(__file__).parent.parent / "docs" / "quality-method.md").read_text()
_SCRIPT: dict = {}
exec(re.search(r"^```python\n(.*?)^```", _MANUAL, re.MULTILINE | re.DOTALL)[1], _SCRIPT)


def recompute(certificate):
    """The most wrong labels, from the certificate's JSON and scipy alone."""
    return _SCRIPT["check"](msgspec.json.decode(msgspec.json.encode(certificate)))


class World:
    """On a share `misleading` of the tasks, the whole crowd aims at the same wrong label."""

    def __init__(self, tasks=300, skill=0.8, misleading=0.0, workers=12, seed=0):
        self.rng, self.skill, self.misleading = np.random.default_rng(seed), skill, misleading
        self.labels, self.truth, self.aim = ["a", "b", "c"], {}, {}
        self.workers = [f"w{i}" for i in range(workers)]
        self.opening = [*map(e.WorkerAdd, self.workers), *self.more_tasks(tasks)]
        self.skips = set()

    def more_tasks(self, count):
        names = [f"t{len(self.truth) + i}" for i in range(count)]
        for name in names:
            truth = self.rng.integers(3)
            self.truth[name] = self.labels[truth]
            self.aim[name] = (truth + (self.rng.random() < self.misleading)) % 3
        return [e.TaskAdd(name) for name in names]

    def answer(self, task, worker):
        slip = 0 if self.rng.random() < self.skill else self.rng.integers(1, 3)
        return e.Answer(task, worker, self.labels[(self.aim[task] + slip) % 3])

    def replies(self, outputs):
        replies = []
        for output in outputs:
            if type(output) is e.Query:
                worker = output.worker or self.workers[self.rng.integers(len(self.workers))]
                replies.append(self.answer(output.task, worker))
            elif type(output) is e.VerificationRequest and output.task in self.skips:
                replies.append(e.VerificationSkip(output.task))
            elif type(output) is e.VerificationRequest:
                replies.append(e.Verification(output.task, self.truth[output.task]))
        return replies

    def settings(self, target=0.9, **settings):
        pace = {"dispatch": "push", "max_in_flight": 100, "max_per_worker": 20}
        return {"labels": self.labels, "target_accuracy": target, **pace, **settings}

    def errors(self, results):
        pairs = zip(results.tasks, results.label, strict=True)
        return sum(self.truth[task] != label for task, label in pairs)


class Run:
    """A project in a world, with all that it has published."""

    def __init__(self, world, target=0.9, **settings):
        self.world, self.outputs = world, []
        self.project = LocalProject(world.settings(target, **settings))
        self.due = list(world.opening)

    def step(self, events):
        self.take(self.project.send(events, now=0))

    def take(self, outputs):
        self.outputs += outputs
        self.due += self.world.replies(outputs)

    def play(self, events=(), until=lambda: False):
        """Reply until nothing more is asked."""
        self.due += events
        while self.due and not until():
            due, self.due = self.due, []
            self.step(due)
        return self

    def configure(self, **changes):
        self.take(self.project.configure(changes))
        return self.play()

    def all(self, kind):
        return [output for output in self.outputs if type(output) is kind]

    @property
    def is_frozen(self):
        return self.project.engine.ledger.order.state.audit is not None

    def certified(self):
        """The whole certificate, once it is seen to agree with all else that the project says."""
        certificate, results = self.project.certificate(), self.project.results()
        assert recompute(certificate) == certificate.most_wrong
        delivered = dict(zip(results.tasks, results.label, strict=True))
        assert {row.task: row.label for row in certificate.labels} == delivered
        decided = {each.task: each.label for each in self.all(e.TaskDecided)}
        assert {task: decided[task] for task in delivered} == delivered
        assert self.all(e.Certificate)[-1].digest == certificate.digest
        assert results.certified and self.project.summary().target.certified
        assert self.all(e.ProjectFinished)[-1].reason == self.project.summary().finished == "done"
        return certificate

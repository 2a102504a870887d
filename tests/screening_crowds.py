"""Simulated crowds that ask a LocalProject for work, for tests and benchmarks."""

from dataclasses import dataclass, field

import numpy as np

from crowdd import LocalProject, events

HONEST, RANDOM, CONSTANT, COLLUDING = range(4)
ASKING_AT_ONCE = 10


@dataclass(frozen=True)
class Crowd:
    """shares: of honest workers, random ones, those who give the first label, and colluders.

    An honest worker is right with the chance skill * (1 - hardness), where a task's hardness is
    Beta(1, 8). Colluders all give one label, drawn for each task without regard to the truth.
    With turns_after, the first worker asks most, and answers at random after so many answers.
    """

    tasks: int = 2_000
    labels: int = 4
    workers: int = 60
    shares: tuple[float, ...] = (0.65, 0.2, 0.15, 0)
    skill: tuple[float, float, float, float] = (0.8, 0.1, 0.5, 0.97)  # mean, spread and bounds
    first_label_share: float | None = None
    controls: int = 0
    turns_after: int | None = None
    concept: bool = False
    settings: dict = field(default_factory=dict)


@dataclass
class Outcome:
    accuracy: float
    answers_per_task: float
    to_spammers: float
    honest: int
    honest_benched: int
    spammers: int
    spammers_benched: int
    caught_after: float  # random answers of the worker who turned
    finished: str | None


class World:
    def __init__(self, crowd: Crowd, seed: int) -> None:
        self.crowd, self.seed = crowd, seed
        rng = self.rng = np.random.default_rng(seed)
        size, n_labels = crowd.tasks + crowd.controls, crowd.labels
        self.labels = ["T", "F", "DC"] if crowd.concept else [f"l{n}" for n in range(n_labels)]
        first = crowd.first_label_share or 1 / n_labels
        classes = [first] + [(1 - first) / (n_labels - 1)] * (n_labels - 1)
        self.truth = rng.choice(n_labels, size, p=classes)
        self.agreed = rng.choice(n_labels, size, p=classes)
        self.hardness = rng.beta(1, 8, size)
        self.kind = rng.choice(4, crowd.workers, p=crowd.shares)
        self.skill = rng.normal(*crowd.skill[:2], crowd.workers).clip(*crowd.skill[2:])
        self.rate = rng.lognormal(0, 0.7, crowd.workers) * np.where(self.kind == HONEST, 1, 3)
        if crowd.turns_after:
            self.kind[0], self.skill[0], self.rate[0] = HONEST, 0.85, self.rate[1:].sum() / 2
        self.prices: dict[int, float] = {}
        self.answers = np.zeros(crowd.workers, int)
        self.benched_at: dict[int, int] = {}
        self.outputs: list[events.Outbound] = []

    def answer(self, query: events.Query) -> events.Answer:
        task, worker, rng = int(query.task[1:]), int(query.worker[1:]), self.rng
        turned = worker == 0 and self.answers[0] >= (self.crowd.turns_after or np.inf)
        kind = RANDOM if turned else self.kind[worker]
        self.answers[worker] += 1
        label = rng.integers(self.crowd.labels)
        if kind == HONEST:
            right = rng.random() < self.skill[worker] * (1 - self.hardness[task])
            error = 0 if right else rng.integers(1, self.crowd.labels)
            label = (self.truth[task] + error) % self.crowd.labels
        elif kind in (CONSTANT, COLLUDING):
            label = self.agreed[task] if kind == COLLUDING else 0
        return events.Answer(query.task, query.worker, self.labels[label])

    def project(self, registry=None, **settings) -> tuple[LocalProject, list]:
        crowd = self.crowd
        names = [f"t{task}" for task in range(len(self.truth))]
        opening = [
            events.WorkerAdd(f"w{n}", price=self.prices.get(n)) for n in range(crowd.workers)
        ]
        if crowd.concept:
            settings["features"] = names
        else:
            settings["labels"] = self.labels
            opening += [events.TaskAdd(name) for name in names[: crowd.tasks]]
            opening += [
                events.TaskAdd(names[task], gold=self.labels[self.truth[task]])
                for task in range(crowd.tasks, len(names))
            ]
        self.local = LocalProject({"seed": self.seed, **crowd.settings, **settings}, registry)
        return self.local, opening

    def play(self, **settings) -> Outcome:
        """Workers ask at their own rates, ten at a time, until the project finishes."""
        project, inputs = self.project(**settings)
        pull, finished, idle, now = project.settings.dispatch == "pull", None, 0, 0.0
        while not finished and idle < 300:
            now += 1
            asking = self.rng.choice(len(self.rate), ASKING_AT_ONCE, p=self.rate / self.rate.sum())
            inputs += [events.WorkerReady(f"w{worker}") for worker in asking if pull]
            outputs, inputs = project.send(inputs, now=now), []
            self.outputs += outputs
            for output in outputs:
                if isinstance(output, events.Query):
                    inputs.append(self.answer(output))
                elif isinstance(output, events.ProjectFinished):
                    finished = output.reason
                elif isinstance(output, events.WorkerBenched):
                    worker = int(output.worker[1:])
                    self.benched_at.setdefault(worker, self.answers[worker])
            idle = 0 if inputs else idle + 1
            if self.crowd.turns_after and self._turned_long_enough():
                break
        return self._outcome(project, finished)

    def _turned_long_enough(self) -> bool:
        return 0 in self.benched_at or self.answers[0] > self.crowd.turns_after + 300

    def _outcome(self, project: LocalProject, finished: str | None) -> Outcome:
        results, crowd = project.results(), self.crowd
        right = [
            label == self.labels[self.truth[int(task[1:])]]
            for task, label in zip(results.tasks, results.label, strict=True)
        ]
        honest, benched = self.kind == HONEST, np.isin(range(crowd.workers), list(self.benched_at))
        caught = self.benched_at.get(0, self.answers[0]) - (crowd.turns_after or np.nan)
        if caught >= 0:
            benched[0] = False
        return Outcome(
            accuracy=100 * float(np.mean(right)),
            answers_per_task=self.answers.sum() / crowd.tasks,
            to_spammers=100 * self.answers[~honest].sum() / self.answers.sum(),
            honest=int(honest.sum()),
            honest_benched=int((honest & benched).sum()),
            spammers=int((~honest).sum()),
            spammers_benched=int((~honest & benched).sum()),
            caught_after=float(caught),
            finished=finished,
        )

"""Simulated projects for the console to show, worked on slowly enough to watch."""

import itertools
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from crowdd import events
from crowdd.client import Client
from crowdd.errors import CrowddError
from crowdd.simulation.bird_pictures import PLUMAGE, picture
from crowdd.simulation.concept_crowd import ExpertCrowd
from crowdd.simulation.demo import EXPERTS, KNOWLEDGEABLE_SHARE, RECIPE, WORKERS

TICK_SECONDS = 0.5
PHOTOS, REVIEWS = 600, 40
_GROUP = "demo"
_MODEL_ACCURACY = 0.7
_PRICES = {"answer_price": 0.02, "verification_price": 0.4}
_SUBJECTS = ("The soup", "Our room", "The service", "Breakfast", "The coffee")
_OPINIONS = {
    "happy": ("was wonderful.", "could not have been better.", "made our day."),
    "unhappy": ("was a letdown.", "is why we will not be back.", "was not worth the money."),
}

# It posts a body to one of the routes of a project's experts, and gives the reply.
ExpertCall = Callable[[str, str, Mapping[str, Any]], Any]


class SimulatedProject:
    """A crowd that gives so many answers each tick, and an expert if it knows the truths."""

    def __init__(
        self,
        client: Client,
        name: str,
        answer: Callable[[events.Query], events.Answer],
        answers_per_tick: int,
        workers: tuple[str, ...] = (),
        truths: Mapping[str, str] | None = None,
    ) -> None:
        self.name, self._client, self._answer = name, client, answer
        self._answers_per_tick, self._truths = answers_per_tick, truths
        self._queries: deque[events.Query] = deque()
        self._idle = list(workers)

    def tick(self, expert: ExpertCall) -> None:
        deliveries = self._client.read(self.name, _GROUP, count=1_000, wait=0)
        for _, event in deliveries:
            if isinstance(event, events.Query):
                self._queries.append(event)
            elif isinstance(event, events.NoWork):
                self._idle.append(event.worker)
        count = min(self._answers_per_tick, len(self._queries))
        answers = [self._answer(self._queries.popleft()) for _ in range(count)]
        # Even a benched worker goes on asking, so that one whom the visitor restores gets work.
        asking, self._idle = [*self._idle, *(each.worker for each in answers)], []
        is_pull = self._client.settings(self.name).dispatch == "pull"
        self._client.send(self.name, [*answers, *map(events.WorkerReady, asking * is_pull)])
        self._client.ack(self.name, _GROUP, deliveries)
        if self._truths is not None:
            self._check_one(expert, self._truths)

    def _check_one(self, expert: ExpertCall, truths: Mapping[str, str]) -> None:
        """The expert claims requests as a person does, so never takes one that the visitor has."""
        for request in expert(self.name, "next", {"count": 1})["requests"]:
            task = request["task"]
            if task in truths:
                expert(self.name, "answer", {"task": task, "label": truths[task]})
            else:
                expert(self.name, "skip", {"task": task})


def create_projects(client: Client, seed: int) -> list[SimulatedProject]:
    rng = np.random.default_rng(seed)
    makers = {"birds": _birds, "reviews": _reviews, "tiramisu": _recipe}
    return [make(client, name, seed, rng) for name, make in makers.items()]


def tick(projects: list[SimulatedProject], expert: ExpertCall) -> None:
    for project in projects:
        # The visitor may delete a project or add features to one, and the others go on.
        with suppress(CrowddError, KeyError):
            project.tick(expert)


def _birds(client: Client, name: str, seed: int, rng: np.random.Generator) -> SimulatedProject:
    """An order that runs by itself, with spammers in the crowd and a model beside it."""
    labels = list(PLUMAGE)
    truths = {f"photo-{number:03}": str(rng.choice(labels)) for number in range(1, PHOTOS + 1)}
    order = {"target_accuracy": 0.95, "spend_limit": 250, **_PRICES}
    client.create(name, {"labels": labels, **order, "seed": seed})
    client.send(
        name,
        [events.TaskAdd(task, data={"image": picture(bird, rng)}) for task, bird in truths.items()],
    )
    guesses = {
        task: bird if rng.random() < _MODEL_ACCURACY else str(rng.choice(labels))
        for task, bird in truths.items()
    }
    client.send(
        name, [events.Prediction(task, "simulated-model", label=guesses[task]) for task in truths]
    )
    workers, answer = _crowd(truths, labels, rng)
    return SimulatedProject(client, name, answer, 6, workers, truths)


def _reviews(client: Client, name: str, seed: int, rng: np.random.Generator) -> SimulatedProject:
    """A small order with no simulated expert, so that its certificate waits for the visitor."""
    endings = ("", " We stayed for two nights.", " I came on a friend's advice.")
    written = [
        (label, f"{subject} {opinion}{ending}")
        for label, opinions in _OPINIONS.items()
        for subject, opinion, ending in itertools.product(_SUBJECTS, opinions, endings)
    ]
    chosen = {
        f"review-{number:02}": written[place]
        for number, place in enumerate(rng.permutation(len(written))[:REVIEWS], 1)
    }
    order = {"target_accuracy": 0.9, "learn_from_content": False, **_PRICES}
    client.create(name, {"labels": list(_OPINIONS), **order, "seed": seed})
    client.send(name, [events.TaskAdd(task, text=chosen[task][1]) for task in chosen])
    workers, answer = _crowd({task: chosen[task][0] for task in chosen}, list(_OPINIONS), rng)
    return SimulatedProject(client, name, answer, 100, workers * 4)


def _recipe(client: Client, name: str, seed: int, rng: np.random.Generator) -> SimulatedProject:
    crowd = ExpertCrowd(RECIPE, EXPERTS, KNOWLEDGEABLE_SHARE, rng)
    features = {feature: {"cost": int(rng.integers(1, 5))} for feature in RECIPE}
    settings = {"features": features, "constraints": {"budget": 24}, "dispatch": "push"}
    client.create(name, {**settings, "answer_price": 0.05, "seed": seed})
    client.send(name, crowd.arrivals())
    return SimulatedProject(client, name, crowd.answer, 1)


def _crowd(
    truths: Mapping[str, str], labels: list[str], rng: np.random.Generator
) -> tuple[tuple[str, ...], Callable[[events.Query], events.Answer]]:
    """Workers of mixed skill, a quarter of whom guess, and the way that they answer."""
    skills = {
        f"worker-{number:02}": 0.0 if number % 4 == 0 else rng.uniform(0.55, 0.95)
        for number in range(1, WORKERS + 1)
    }

    def answer(query: events.Query) -> events.Answer:
        worker = query.worker or str(rng.choice(list(skills)))
        knows = query.task in truths and rng.random() < skills.get(worker, 0.0)
        label = truths[query.task] if knows else str(rng.choice(labels))
        return events.Answer(query.task, worker, label)

    return tuple(skills), answer

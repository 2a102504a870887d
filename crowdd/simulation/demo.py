"""A simulated platform for the demo: it answers whatever a running daemon asks."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from crowdd import events
from crowdd.client import Client
from crowdd.errors import StoreError
from crowdd.simulation.concept_crowd import ExpertCrowd

BIRDS = ("finch", "robin", "sparrow", "wren")
PHOTOS, WORKERS, VERIFICATIONS = 400, 30, 10
RECIPE = {
    "mascarpone": "T", "eggs": "T", "coffee": "T", "ladyfingers": "T", "cocoa": "T", "rum": "DC",
    "vanilla": "DC", "flour": "F", "gelatin": "F", "lemon": "F", "yeast": "F", "butter": "F",
}  # fmt: skip
EXPERTS, KNOWLEDGEABLE_SHARE = 60, 0.3
OVERLAPS = {"labeling": (3, 7), "concept": (5, 15)}
_SILENCE_SECONDS = 60.0

Progress = Callable[[float, float], None]


class Score(NamedTuple):
    project: str
    method: str
    answers: int
    verifications: int
    accuracy: float


class BirdWatchers:
    """Workers of mixed skill, a quarter of whom guess. Each has a fixed opinion of each photo."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.truth = rng.integers(len(BIRDS), size=PHOTOS)
        skill = np.where(np.arange(WORKERS) % 4 == 3, 0, rng.uniform(0.4, 0.9, WORKERS))
        knows = rng.random((PHOTOS, WORKERS)) < skill
        self.opinions = np.where(knows, self.truth[:, None], rng.integers(4, size=knows.shape))

    def reply(self, event: events.Query | events.VerificationRequest) -> events.Inbound:
        photo = int(event.task)
        if isinstance(event, events.VerificationRequest):
            return events.Verification(event.task, BIRDS[self.truth[photo]])
        worker = str(event.worker)
        return events.Answer(event.task, worker, BIRDS[self.opinions[photo, int(worker)]])

    def accuracy(self, labels: Mapping[str, str]) -> float:
        return sum(BIRDS[self.truth[int(photo)]] == bird for photo, bird in labels.items()) / PHOTOS

    def majority_vote(self, overlap: int, rng: np.random.Generator) -> float:
        votes = rng.permuted(self.opinions, axis=1)[:, :overlap]
        counts = (votes[:, :, None] == np.arange(len(BIRDS))).sum(axis=1)
        with_ties_broken = counts + rng.random(counts.shape) / 2
        return float((with_ties_broken.argmax(axis=1) == self.truth).mean())


def labeling_demo(client: Client, name: str, seed: int, progress: Progress) -> list[Score]:
    rng = np.random.default_rng(seed)
    crowd = BirdWatchers(rng)
    settings = {"labels": BIRDS, "verification_budget": VERIFICATIONS, "verification_rounds": 2}
    client.create(name, {**settings, "audit_share": 0, "dispatch": "push", "seed": seed})
    client.send(name, [events.WorkerAdd(str(worker)) for worker in range(WORKERS)])
    client.send(name, [events.TaskAdd(str(photo)) for photo in range(PHOTOS)])
    labels: dict[str, str] = {}
    unverified: list[float] = []

    def react(event: events.Outbound) -> events.Inbound | None:
        if isinstance(event, events.TaskDecided):
            labels[event.task] = event.label
            progress(len(labels), PHOTOS)
        if isinstance(event, events.VerificationRequest) and not unverified:
            unverified.append(crowd.accuracy(labels))
        if isinstance(event, events.Query | events.VerificationRequest):
            return crowd.reply(event)
        return None

    end = _run(client, name, react)
    scores = [
        Score("labeling", f"majority vote of {n}", n * PHOTOS, 0, crowd.majority_vote(n, rng))
        for n in OVERLAPS["labeling"]
    ]
    return [
        *scores,
        Score("labeling", "crowdd", end.answers, 0, unverified[0]),
        Score(
            "labeling", "crowdd, verified", end.answers, end.verifications, crowd.accuracy(labels)
        ),
    ]


def concept_demo(client: Client, name: str, seed: int, progress: Progress) -> list[Score]:
    rng = np.random.default_rng(seed)
    crowd = ExpertCrowd(RECIPE, EXPERTS, KNOWLEDGEABLE_SHARE, rng)
    client.create(name, {"features": list(RECIPE), "dispatch": "push", "seed": seed})
    client.send(name, crowd.arrivals())
    configuration: dict[str, bool] = {}

    def react(event: events.Outbound) -> events.Inbound | None:
        if isinstance(event, events.Recommendation):
            configuration.update(event.configuration)
            progress(event.probability, 1)
        return crowd.answer(event) if isinstance(event, events.Query) else None

    def most_popular(feature: str, overlap: int) -> bool:
        votes = [
            crowd.opinion(feature, expert) for expert in rng.permutation(crowd.names)[:overlap]
        ]
        return votes.count("T") >= votes.count("F")

    end = _run(client, name, react)
    scores = []
    for overlap in OVERLAPS["concept"]:
        accuracy = _features_right({feature: most_popular(feature, overlap) for feature in RECIPE})
        scores.append(
            Score("concept", f"majority vote of {overlap}", overlap * len(RECIPE), 0, accuracy)
        )
    return [*scores, Score("concept", "crowdd", end.answers, 0, _features_right(configuration))]


def _features_right(configuration: Mapping[str, bool]) -> float:
    right = [RECIPE[name] != ("F" if is_set else "T") for name, is_set in configuration.items()]
    return sum(right) / len(right)


def _run(
    client: Client, name: str, react: Callable[[events.Outbound], Any]
) -> events.ProjectFinished:
    """The whole of a platform's loop: read, reply, acknowledge."""
    heard_at = time.monotonic()
    while time.monotonic() - heard_at < _SILENCE_SECONDS:
        deliveries = client.read(name, "demo", count=1_000)
        if replies := [reply for delivery in deliveries if (reply := react(delivery.event))]:
            client.send(name, replies)
        client.ack(name, "demo", deliveries)
        for delivery in deliveries:
            heard_at = time.monotonic()
            if isinstance(delivery.event, events.ProjectFinished):
                return delivery.event
    raise StoreError(f"the daemon went silent: {client.status(name).halted or 'see its log above'}")

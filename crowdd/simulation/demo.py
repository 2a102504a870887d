"""A simulated platform for the demo: it answers whatever a running daemon asks."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from crowdd import events
from crowdd.client import Client
from crowdd.errors import StoreError
from crowdd.local import LocalProject
from crowdd.simulation.concept_crowd import ExpertCrowd

BIRDS = ("finch", "robin", "sparrow", "wren")
PHOTOS, WORKERS, TARGET = 400, 12, 0.95
CHECK_PRICE = 20  # in answers
RECIPE = {
    "mascarpone": "T", "eggs": "T", "coffee": "T", "ladyfingers": "T", "cocoa": "T", "rum": "DC",
    "vanilla": "DC", "flour": "F", "gelatin": "F", "lemon": "F", "yeast": "F", "butter": "F",
}  # fmt: skip
EXPERTS, KNOWLEDGEABLE_SHARE = 60, 0.3
OVERLAPS = {"labeling": (3, 7), "concept": (5, 15)}
_PHOTOS_AT_A_TIME = 8
_QUIET_SECONDS = 0.05  # Then the workers who got no work ask again.
_SILENCE_SECONDS = 60.0

Progress = Callable[[float, float], None]


class Score(NamedTuple):
    project: str
    method: str
    answers: int
    verifications: int
    accuracy: float


class Outcome(NamedTuple):
    """spammers are the workers who were made to guess, which crowdd is not told."""

    scores: list[Score]
    certificate: events.Certificate | None = None
    benched: tuple[events.WorkerBenched, ...] = ()
    spammers: tuple[str, ...] = ()


class BirdWatchers:
    """Workers of mixed skill, a quarter of whom guess. Each has a fixed opinion of each photo."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.truth = rng.integers(len(BIRDS), size=PHOTOS)
        skill = np.where(np.arange(WORKERS) % 4 == 3, 0, rng.uniform(0.4, 0.9, WORKERS))
        self.spammers = tuple(str(worker) for worker in np.flatnonzero(skill == 0))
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


class Platform:
    """Workers ask for a few photos at a time, the spammers as often as anyone, until benched."""

    def __init__(self, crowd: BirdWatchers, progress: Progress) -> None:
        self.crowd, self._progress = crowd, progress
        self.answers: list[events.Answer] = []
        self.benched: dict[str, events.WorkerBenched] = {}
        self.certificate: events.Certificate | None = None
        self._closed: set[str] = set()
        self._idle: list[str] = []

    def react(self, event: events.Outbound) -> list[events.Inbound]:
        match event:
            case events.Query() | events.VerificationRequest():
                reply = self.crowd.reply(event)
                if isinstance(reply, events.Answer):
                    self.answers.append(reply)
                    return [reply, events.WorkerReady(reply.worker)]
                return [reply]
            case events.NoWork() if not event.benched:
                self._idle.append(event.worker)
            case events.WorkerBenched():
                self.benched[event.worker] = event
            case events.WorkerReturned():
                self.benched.pop(event.worker, None)
                return [events.WorkerReady(event.worker)]
            case events.TaskDecided():
                self._closed.add(event.task)
                self._progress(len(self._closed), PHOTOS)
            case events.Certificate():
                self.certificate = event
        return []

    def ask_again(self) -> list[events.Inbound]:
        idle, self._idle = self._idle, []
        return [events.WorkerReady(worker) for worker in idle]


def labeling_demo(client: Client, name: str, seed: int, progress: Progress) -> Outcome:
    rng = np.random.default_rng(seed)
    crowd = BirdWatchers(rng)
    platform, workers = Platform(crowd, progress), [str(worker) for worker in range(WORKERS)]
    order = {"target_accuracy": TARGET, "verification_price": CHECK_PRICE}
    client.create(name, {"labels": BIRDS, **order, "seed": seed})
    client.send(name, [events.TaskAdd(str(photo)) for photo in range(PHOTOS)])
    client.send(name, [events.WorkerReady(worker) for worker in workers * _PHOTOS_AT_A_TIME])
    end = _run(client, name, platform.react, platform.ask_again)

    unchecked = LocalProject({"labels": BIRDS})
    unchecked.send(platform.answers, now=0.0)
    before, after = (
        crowd.accuracy(dict(zip(results.tasks, results.label, strict=True)))
        for results in (unchecked.results(), client.results(name))
    )
    scores = [
        Score("labeling", f"majority vote of {n}", n * PHOTOS, 0, crowd.majority_vote(n, rng))
        for n in OVERLAPS["labeling"]
    ]
    scores.append(Score("labeling", "crowdd", end.answers, 0, before))
    scores.append(Score("labeling", "crowdd, verified", end.answers, end.verifications, after))
    return Outcome(scores, platform.certificate, tuple(platform.benched.values()), crowd.spammers)


def concept_demo(client: Client, name: str, seed: int, progress: Progress) -> Outcome:
    rng = np.random.default_rng(seed)
    crowd = ExpertCrowd(RECIPE, EXPERTS, KNOWLEDGEABLE_SHARE, rng)
    client.create(name, {"features": list(RECIPE), "dispatch": "push", "seed": seed})
    client.send(name, crowd.arrivals())
    configuration: dict[str, bool] = {}

    def react(event: events.Outbound) -> list[events.Inbound]:
        if isinstance(event, events.Recommendation):
            configuration.update(event.configuration)
            progress(event.probability, 1)
        return [crowd.answer(event)] if isinstance(event, events.Query) else []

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
    scores.append(Score("concept", "crowdd", end.answers, 0, _features_right(configuration)))
    return Outcome(scores)


def _features_right(configuration: Mapping[str, bool]) -> float:
    right = [RECIPE[name] != ("F" if is_set else "T") for name, is_set in configuration.items()]
    return sum(right) / len(right)


def _run(
    client: Client,
    name: str,
    react: Callable[[events.Outbound], list[events.Inbound]],
    when_quiet: Callable[[], list[events.Inbound]] = list,
) -> events.ProjectFinished:
    """The whole of a platform's loop: read, reply, acknowledge."""
    heard_at = time.monotonic()
    while time.monotonic() - heard_at < _SILENCE_SECONDS:
        deliveries = client.read(name, "demo", count=1_000, wait=_QUIET_SECONDS)
        replies = [reply for delivery in deliveries for reply in react(delivery.event)]
        if replies := replies if deliveries else when_quiet():
            client.send(name, replies)
        client.ack(name, "demo", deliveries)
        for delivery in deliveries:
            if not isinstance(delivery.event, events.NoWork):
                heard_at = time.monotonic()
            if isinstance(delivery.event, events.ProjectFinished):
                return delivery.event
    raise StoreError(f"the daemon went silent: {client.status(name).halted or 'see its log above'}")

"""How good each worker is, judged against the belief."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from crowdd.arrays import likeliest
from crowdd.engine.belief.beliefs import PRIOR_ANSWERS, agreement
from crowdd.engine.belief.estimates import ValueBeliefs
from crowdd.engine.step import StepContext
from crowdd.events import WorkerBenched
from crowdd.plugin import Evidence, FloatArray


class Confusion(NamedTuple):
    """A worker says one label for this share of the tasks whose truth is another."""

    truth: str
    said: str
    share: float


class WorkerReport(Struct, frozen=True):
    """low and high bound the accuracy, aiming at 95%. types is for concept projects.

    benching is the output that benched the worker, with its reason and evidence.
    Where answers are values, accuracy is the share within the tolerance, and traits has the mean
    distance from the tasks' values and whatever else the backend has learned, such as a bias.
    """

    worker: str
    answers: int
    accuracy: float
    low: float
    high: float
    confusions: list[Confusion]
    excluded: bool
    types: dict[str, float] | None
    benched: bool = False
    benching: WorkerBenched | None = None
    traits: dict[str, float] = {}


def accuracy_with_interval(
    probabilities: FloatArray, evidence: Evidence, accuracy: FloatArray | None = None
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """(workers,) each: the accuracy, and the ends of an interval that aims at 95%.

    A Beta interval covers the luck of the draw. The labels that a worker is judged by may be wrong
    too, and all in one direction, so their mean chance of error is added as a second margin.
    """
    if accuracy is None:
        accuracy = agreement(probabilities, evidence, 0.5)
    return with_interval(accuracy, probabilities.max(axis=1), evidence)


def with_interval(
    accuracy: FloatArray, confidence: FloatArray, evidence: Evidence
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The same, given each worker's accuracy and the confidence in each task's label."""
    from scipy.special import betaincinv

    votes, n_workers = evidence.votes, evidence.n_workers
    # A lone vote on an unverified task was compared with nothing.
    checked = (evidence.answers_per_task > 1) | (evidence.verified >= 0)
    beyond = evidence.record_answers + PRIOR_ANSWERS
    weight = np.bincount(votes.worker, checked[votes.task], n_workers) + beyond
    errors = np.bincount(votes.worker, 1 - confidence[votes.task], n_workers)
    doubt = errors / (evidence.answers_per_worker + beyond)
    low, high = (betaincinv(accuracy * weight, (1 - accuracy) * weight, q) for q in (0.025, 0.975))
    below, above = np.hypot(accuracy - low, doubt), np.hypot(high - accuracy, doubt)
    return accuracy, np.maximum(accuracy - below, 0), np.minimum(accuracy + above, 1)


def worker_reports(step: StepContext) -> list[WorkerReport]:
    """A report for every worker, most answers first."""
    ledger, evidence = step.ledger, step.evidence
    probabilities = step.beliefs.all_calibrated()
    accuracy = step.beliefs.worker_accuracy(evidence, step.values)
    accuracy, low, high = accuracy_with_interval(probabilities, evidence, accuracy)
    confusions, traits = {}, {}
    if isinstance(step.beliefs, ValueBeliefs):
        traits = _traits(step, step.beliefs)
    else:
        confusions = _confusions(evidence, probabilities, ledger.settings.label_names)
    reports = [
        WorkerReport(
            worker=name,
            answers=int(evidence.answers_per_worker[worker]),
            accuracy=float(accuracy[worker]),
            low=float(low[worker]),
            high=float(high[worker]),
            confusions=confusions.get(worker, []),
            excluded=ledger.workers.excluded.cells[worker],
            types=ledger.kind.worker_types(step.beliefs.belief, worker),
            benched=ledger.standings.benched.cells[worker],
            benching=ledger.standings.benchings.get(worker),
            traits={trait: own[worker] for trait, own in traits.items() if worker < len(own)},
        )
        for worker, name in enumerate(ledger.workers.names)
    ]
    return sorted(reports, key=lambda report: (-report.answers, report.worker))


def _traits(step: StepContext, beliefs: ValueBeliefs) -> dict[str, list[float]]:
    evidence, votes = step.evidence, step.evidence.votes
    distances = step.values.distances(votes.label, beliefs.references(votes.task, step.values))
    sums = np.bincount(votes.worker, distances, evidence.n_workers)
    learned = getattr(step.strategies.backend, "traits", ())
    return {
        "distance": (sums / np.maximum(evidence.answers_per_worker, 1)).tolist(),
        **{trait: beliefs.belief.arrays[trait].tolist() for trait in learned},
    }


def _confusions(
    evidence: Evidence, probabilities: FloatArray, labels: tuple[str, ...]
) -> dict[int, list[Confusion]]:
    """Each worker's three most frequent mistakes, of those made at least twice."""
    votes, size = evidence.votes, len(labels)
    truth = likeliest(probabilities)[votes.task]
    seen, times_seen = np.unique(votes.worker * size + truth, return_counts=True)
    wrong = ((votes.worker * size + truth) * size + votes.label)[truth != votes.label]
    mistakes, times = np.unique(wrong, return_counts=True)
    shares = times / times_seen[seen.searchsorted(mistakes // size)]
    found: dict[int, list[Confusion]] = {}
    for place in np.argsort(-times, kind="stable")[: (times >= 2).sum()]:
        worker, cell = divmod(int(mistakes[place]), size * size)
        if len(own := found.setdefault(worker, [])) < 3:
            own.append(Confusion(labels[cell // size], labels[cell % size], float(shares[place])))
    return found

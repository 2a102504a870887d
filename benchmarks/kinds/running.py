"""Take a set through the engine, all at once or answer by answer as the engine asks."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from msgspec.json import encode

from benchmarks.kinds.sets import Benchmark, DataSet, Values
from crowdd import Aggregation, LocalProject, events
from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.engine.views.results import Results
from crowdd.registry import installed

TASKS_PER_QUERY_IN_FLIGHT = 20
REPLAY_STEP = 0.025  # The figure is taken whenever this share of the answers has been spent.


def settings_for(data: DataSet, **changes: Any) -> dict[str, Any]:
    """Those that a file of these answers gets."""
    found = installed().find_kind(data.kind).settings_for(_cells(data))
    return {"kind": data.kind, **found, "audit_share": 0, **changes}


def aggregate(data: DataSet, settings: Mapping[str, Any] | None = None) -> LocalProject:
    """A project that has all the answers, and has fitted them."""
    if data.kind == "pairwise":  # Its comparisons have no tasks to send them under, as in a file.
        with warnings.catch_warnings(action="ignore"):
            return Aggregation(
                pd.DataFrame(data.answers), kind=data.kind, settings=settings
            ).project
    project = LocalProject(settings_for(data, answer_budget=0, screening=False, **(settings or {})))
    tasks = [{"type": "task.add", "task": task, "text": text} for task, text in data.texts.items()]
    if "task" in data.answers[0]:  # This is how a file is taken in.
        named = [[answer[key] for answer in data.answers] for key in ("task", "worker")]
        names, places = zip(*map(_numbered, [*named, _cells(data)]), strict=True)
        project.load(AnswerColumns(*names, *places), tasks)
    else:
        _send(project, tasks + [{"type": "answer", **answer} for answer in data.answers])
    project.results()
    return project


def values_of(project: LocalProject, benchmark: Benchmark) -> Values:
    results: Results = project.results()
    values = results.value
    if benchmark.detail and results.details:
        details = zip(results.details, values, strict=True)
        values = [each.get(benchmark.detail, value) for each, value in details]
    return dict(zip(results.tasks, values, strict=True))


def answer_kind(project: LocalProject):
    return project.engine.ledger.kind.answer_kind


def confidence_and_outcome(project: LocalProject, data: DataSet) -> tuple[np.ndarray, np.ndarray]:
    """For each task with a truth: the confidence, and whether it is right within the tolerance."""
    results, kind = project.results(), answer_kind(project)
    rows = zip(results.tasks, results.value, results.confidence, strict=True)
    pairs = [
        (confidence, kind.is_right(kind.check(value), kind.check(data.truth[task])))
        for task, value, confidence in rows
        if task in data.truth
    ]
    confidence, right = np.array(pairs, float).T
    return confidence, right


def replay(data: DataSet, benchmark: Benchmark, goal: float, seed: int = 0) -> float:
    """The share of the answers with which the figure first reaches the goal, or else 1.

    The engine chooses each task and worker, among those whose answer the set has.
    """
    if benchmark.replay:
        return benchmark.replay(data, goal, seed)
    said: dict[str, dict[str, Any]] = {}
    for answer in data.answers:
        said.setdefault(answer["task"], {})[answer["worker"]] = answer["value"]
    at_once = max(1, len(said) // TASKS_PER_QUERY_IN_FLIGHT)
    asking = {"dispatch": "push", "max_in_flight": at_once, "max_per_worker": at_once, "seed": seed}
    open_ended = {"min_answers": 1, "max_answers": 10**9, "confidence": 1.0}
    total = len(data.answers)
    project = LocalProject(settings_for(data, **asking, **open_ended, answer_budget=total))
    replies = [
        {"type": "task.add", "task": task, "workers": list(workers)}
        | ({"text": data.texts[task]} if task in data.texts else {})
        for task, workers in said.items()
    ]
    outputs, spent, scored_at = _send(project, replies), 0, 0
    while queries := [each for each in outputs if type(each) is events.Query]:
        replies = [
            events.Answer(task, worker, value=said[task][worker])
            for task, worker in ((query.task, query.worker) for query in queries)
        ]
        outputs = _send(project, replies)
        spent += len(replies)
        if (step := math.floor(spent / total / REPLAY_STEP)) > scored_at:
            scored_at = step
            if benchmark.reaches(benchmark.score(data.truth, values_of(project, benchmark)), goal):
                return spent / total
    return 1.0


def _cells(data: DataSet) -> list[str]:
    values = (answer["value"] for answer in data.answers)
    return [value if isinstance(value, str) else encode(value).decode() for value in values]


def _numbered(names: list[str]) -> tuple[list[str], np.ndarray]:
    places: dict[str, int] = {}
    numbers = np.array([places.setdefault(name, len(places)) for name in names])
    return list(places), numbers


def _send(project: LocalProject, inbound: list[dict]) -> list[events.Outbound]:
    outputs = project.send(inbound, now=0.0)
    if refused := [each.reason for each in outputs if type(each) is events.Rejected]:
        raise ValueError(f"{len(refused)} events were refused; the first: {refused[0]}")
    return outputs

"""Run concept strategies against simulated crowds, through the real engine."""

import multiprocessing
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from crowdd.events import Inbound, Query
from crowdd.local import LocalProject
from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.settings import Settings
from crowdd.simulation.concept_presets import Preset, Strategies


class Run(NamedTuple):
    """One world. The first two have an entry for each number of answers, from 0."""

    satisfied: BoolArray
    predicted: FloatArray
    experts_by_queries: IntArray  # how many experts were asked 0, 1, 2, ... times


@dataclass(frozen=True)
class Curve:
    """Means over runs, shaped like the fields of a Run."""

    runs: int
    success: FloatArray
    predicted: FloatArray
    experts_by_queries: FloatArray

    @property
    def standard_error(self) -> FloatArray:
        return np.sqrt(self.success * (1 - self.success) / self.runs)


def project_for(settings: Mapping[str, Any], strategies: Strategies) -> LocalProject:
    """A world's project. Raises SettingsError if the strategies cannot serve it."""
    return LocalProject(Settings.from_dict({**settings, "strategies": dict(strategies)}))


def play(preset: Preset, strategies: Strategies, seed: int, run: int) -> Run:
    """Answer a project's queries, oldest first, and judge its recommendation after each."""
    settings, crowd = preset.world(seed, run)
    project = project_for(settings, strategies)
    wrong_value = np.array([{"T": 0, "F": 1, "DC": -1}[value] for value in crowd.concept.values()])
    satisfied, predicted = np.zeros(preset.queries + 1, bool), np.zeros(preset.queries + 1)
    waiting: deque[Query] = deque()
    asked = Counter(dict.fromkeys(crowd.names, 0))
    events: list[Inbound] = [*crowd.arrivals()]
    for answers in range(preset.queries + 1):
        waiting.extend(each for each in project.send(events, now=0.0) if isinstance(each, Query))
        # The published recommendation would do, but its probability moves only in steps.
        choice = project.engine.goal.configuration
        assert choice is not None
        satisfied[answers:] = (choice.values != wrong_value).all()
        predicted[answers:] = choice.probability
        if not waiting or answers == preset.queries:
            break
        answer = crowd.answer(waiting.popleft())
        asked[answer.worker] += 1
        events = [answer]
    histogram = np.bincount(list(asked.values()), minlength=preset.features + 1)
    return Run(satisfied, predicted, histogram)


def simulate(
    preset: Preset,
    strategies: Strategies,
    runs: int,
    seed: int = 0,
    jobs: int = 1,
    progress: Callable[[int], object] = lambda done: None,
) -> Curve:
    """Play so many worlds on jobs processes, telling progress of each. Jobs change no result."""
    successes, predictions = np.zeros((2, preset.queries + 1))
    experts_by_queries = np.zeros(preset.features + 1)
    for done, run in enumerate(_played(partial(play, preset, strategies, seed), runs, jobs), 1):
        successes += run.satisfied
        predictions += run.predicted
        experts_by_queries += run.experts_by_queries
        progress(done)
    return Curve(runs, successes / runs, predictions / runs, experts_by_queries / runs)


def _played(play_one: Callable[[int], Run], runs: int, jobs: int) -> Iterator[Run]:
    if (jobs := min(jobs, runs)) == 1:
        yield from map(play_one, range(runs))
        return
    # Ctrl-C reaches every process of the group; only the parent should act on it.
    deaf = (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), signal.signal, deaf)
    try:
        yield from pool.map(play_one, range(runs))
    finally:
        pool.shutdown(cancel_futures=True)

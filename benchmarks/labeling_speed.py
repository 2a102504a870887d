"""The speed table of the labeling benchmarks: CPU time, as ratios within one run."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np
import pandas as pd
from labeling_sets import DataSet, show

from crowdd import LocalProject
from crowdd.engine.ingest.answer_columns import AnswerColumns

LABELS, WORKERS, OVERLAP = 5, 1_000, 5
TWENTY_ITERATIONS = {"name": "dawid-skene", "iterations": 20, "tolerance": 0}


def simulated(n_answers: int) -> AnswerColumns:
    rng = np.random.default_rng(0)
    n_tasks = n_answers // OVERLAP
    task = np.repeat(np.arange(n_tasks), OVERLAP)
    steps = rng.integers(1, WORKERS // OVERLAP, (n_tasks, OVERLAP)).cumsum(axis=1)
    worker = ((rng.integers(WORKERS, size=(n_tasks, 1)) + steps) % WORKERS).ravel()
    tries = rng.random(n_answers) < rng.uniform(0.3, 0.9, WORKERS)[worker]
    truth, guess = rng.integers(LABELS, size=n_tasks), rng.integers(LABELS, size=n_answers)
    names = ([str(i) for i in range(size)] for size in (n_tasks, WORKERS, LABELS))
    return AnswerColumns(*names, task, worker, np.where(tries, truth[task], guess))


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def fit_seconds(answers: AnswerColumns, inference: str | dict) -> float:
    """The engine's whole refit: sorting the votes, the backend, and checking its result."""
    project = LocalProject({"labels": answers.label_names, "strategies": {"inference": inference}})
    project.load(answers)
    return seconds(lambda: project.engine.beliefs.fit(project.engine.strategies))


def crowd_kit_seconds(answers: AnswerColumns) -> float:
    """20 iterations of its Dawid-Skene, on integer columns, which are its fastest."""
    from crowdkit.aggregation import DawidSkene

    frame = pd.DataFrame({"task": answers.task, "worker": answers.worker, "label": answers.label})
    return seconds(lambda: DawidSkene(n_iter=20, tol=-np.inf).fit(frame), repeats=2)


def speed(sets: dict[str, DataSet]) -> None:
    small, large = simulated(100_000), simulated(1_000_000)
    pairs = {
        "1,000,000 answers, 20 iterations: crowd-kit, and dawid-skene": (
            crowd_kit_seconds(large),
            fit_seconds(large, TWENTY_ITERATIONS),
        ),
        "Default fit: 1,000,000 answers, and 100,000": (
            fit_seconds(large, "hierarchical"),
            fit_seconds(small, "hierarchical"),
        ),
    }
    peaks = {}
    if data := sets.get("fact_eval"):
        peer = crowd_kit_seconds(data.answers)
        for form in ("auto", "matrix-free"):
            project = data.project(
                strategies={"verification_selector": {"name": "ebm", "form": form}}
            )
            project.results()
            ours = seconds(lambda project=project: project.review(100))
            pairs[f"fact_eval: EBM's choice ({form}), and crowd-kit's 20 iterations"] = (ours, peer)
            tracemalloc.start()
            project.review(100)
            peaks[f"fact_eval: EBM's choice ({form})"] = [tracemalloc.get_traced_memory()[1] / 1e6]
            tracemalloc.stop()
    rows = {name: [first, second, first / second] for name, (first, second) in pairs.items()}
    show("CPU time", ["first, s", "second, s", "ratio"], rows, digits=2, mean=False)
    show("Memory allocated at the peak", ["MB"], peaks, digits=0, mean=False)

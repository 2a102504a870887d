"""A project at each limit, with the default strategies. benchmarks.scale runs and measures them.

python -m benchmarks.scale_limits NAME [REDIS_URL]

With a URL it only stores the project there, for a daemon to serve.
"""

import resource
import sys
import time

import numpy as np

from benchmarks.scale_crowds import any_answer, history, names, valued_history
from crowdd import LocalProject, events, limits
from crowdd.engine.ingest.content_columns import ContentColumns
from crowdd.engine.project import Project
from crowdd.engine.step import LoadHints
from crowdd.store import catalog, snapshots
from crowdd.store.connection import Server

MOST_BYTES = 14 * 10**9  # A case that needs more fails, and leaves the machine its memory.


def stage(name: str) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1_000
    print(f"{name}: {time.process_time():.1f} s, {peak} MB", flush=True)


def work(project: LocalProject) -> None:
    """Fit, hand out work, take its answers, read the results, and store and load a snapshot."""
    stage("loaded")
    engine, says = project.engine, any_answer(project.settings)
    batch = [events.TaskReopen("t0")] if project.settings.kind != "concept" else []
    batch, answered = [*batch, events.WorkerReady("w0", count=limits.QUERIES_PER_REQUEST)], 0
    for _ in range(3):
        engine.begin(0)
        assert not engine.accept_all(batch)
        engine.advance(LoadHints(quiet=False))
        queries = [output for output in engine.step.outputs if type(output) is events.Query]
        batch = [events.Answer(query.task, query.worker, **says) for query in queries]
        answered += len(batch)
        stage("step")
    assert answered
    assert len(project.results(copy=False).label) == engine.ledger.tasks.count
    assert project.workers() and project.explain("t0").label and project.review(10)
    stage("read")
    state = snapshots.decode_project(snapshots.encode(engine.dump()))
    restored = Project.restore(state, engine.registry, "p", engine.ledger.content.log)
    assert restored.ledger.answers.size == engine.ledger.answers.size
    stage("stored")


def loaded(tasks: int, overlap: int, workers: int, labels: int, content=None, **settings):
    answers, _ = history(tasks, overlap, workers, labels)
    project = LocalProject({"labels": answers.label_names, **settings})
    project.load(answers, content=content)
    return project


def accept(project: LocalProject, batch: list) -> None:
    project.engine.begin(0)
    assert not project.engine.accept_all(batch)


def cells() -> LocalProject:
    """1,000 labels and 100,000 tasks, with 3 answers each"""
    return loaded(limits.CELLS // limits.LABELS, 3, 500, limits.LABELS)


def tasks() -> LocalProject:
    """5,000,000 tasks and 20 labels, with 2 answers each"""
    return loaded(limits.TASKS, 2, 1_000, limits.CELLS // limits.TASKS)


def workers() -> LocalProject:
    """1,000,000 workers in push mode, with 2 answers each"""
    return loaded(limits.WORKERS // 2, 4, limits.WORKERS, 4, dispatch="push", max_in_flight=2_000)


def answers() -> LocalProject:
    """50,000,000 answers on 5,000,000 tasks, with 2 labels"""
    overlap = limits.ANSWERS // limits.TASKS
    return loaded(limits.TASKS - 1_000, overlap, 10_000, 2, max_answers=20)


def features() -> LocalProject:
    """A concept of 10,000 features and 100 expert types, with 5 answers each"""
    right = np.linspace(0.34, 0.9, limits.EXPERT_TYPES).tolist()
    types = {
        f"type{number}": {
            "prior": 1 / len(right),
            "responses": (np.eye(3) * (3 * chance - 1) / 2 + (1 - chance) / 2).tolist(),
        }
        for number, chance in enumerate(right)
    }
    settings = {"features": names("t", limits.FEATURES), "expert_types": types, "dispatch": "push"}
    given, _ = history(limits.FEATURES, 5, 200, 3)
    given.label_names[:] = ["T", "F", "DC"]
    project = LocalProject(settings)
    project.load(given)
    return project


def predictions() -> LocalProject:
    """100 models with 50,000,000 probabilities, on 10,000 tasks with 50 labels"""
    n_labels = 50
    n_tasks = limits.PREDICTED_PROBABILITIES // limits.MODELS // n_labels
    project, rng = loaded(n_tasks, 2, 100, n_labels), np.random.default_rng(0)
    truths, labels = history(n_tasks, 2, 100, n_labels)[1], names("l", n_labels)
    for model in names("m", limits.MODELS):
        odds = rng.random((n_tasks, n_labels)) + 0.01
        odds[np.arange(n_tasks), truths] += 20 * (rng.random(n_tasks) < 0.5)
        rows = enumerate((odds / odds.sum(axis=1, keepdims=True)).tolist())
        said = [(f"t{task}", model, dict(zip(labels, row, strict=True))) for task, row in rows]
        accept(project, [events.Prediction(*each) for each in said])
    return project


def vectors() -> LocalProject:
    """2 GiB of features, 8,192 for each task"""
    n_tasks = limits.CONTENT_BYTES // (4 * limits.VECTOR_LENGTH) - 100
    rows = np.random.default_rng(0).random((n_tasks, limits.VECTOR_LENGTH), np.float32)
    project = loaded(n_tasks, 2, 100, 4, ContentColumns(names("t", n_tasks), features=rows))
    del rows
    return project


def texts() -> LocalProject:
    """2 GiB of text, 100,000 characters for each task"""
    n_tasks = limits.CONTENT_BYTES // limits.TEXT_LENGTH - 100
    rng = np.random.default_rng(0)
    words = " ".join(f"word{number}" for number in rng.zipf(1.3, 200_000) % 50_000)
    starts = rng.integers(len(words) - limits.TEXT_LENGTH, size=n_tasks).tolist()
    content = [words[start : start + limits.TEXT_LENGTH] for start in starts]
    project = loaded(n_tasks, 2, 100, 4, ContentColumns(names("t", n_tasks), texts=content))
    del content
    return project


def entry() -> LocalProject:
    """50,000 events at once, with names of 1,024 characters and the most task data"""
    project, data = loaded(100, 2, 10, 2), {"x": "x" * (limits.TASK_DATA_BYTES - 10)}
    long = [name.ljust(limits.NAME_LENGTH, "_") for name in names("n", limits.EVENTS_PER_ENTRY)]
    accept(project, [events.TaskAdd(name, data=data) for name in long])
    return project


def with_values(kind: str, **settings) -> LocalProject:
    """There is room left for the estimates, which are values too, and for a few more answers."""
    project = LocalProject({"kind": kind, **settings})
    project.load(valued_history(kind, int(0.75 * limits.VALUES_BYTES)))
    return project


def numbers() -> LocalProject:
    """The most values, as numbers that all differ, 10 for each task"""
    return with_values("number", max_answers=20)


def transcripts() -> LocalProject:
    """The most values, as texts of 100 words, 5 for each task"""
    return with_values("text")


def spans() -> LocalProject:
    """The most values, as answers of 20 spans, 5 for each task"""
    return with_values("spans", labels=["l0"])


def boxes() -> LocalProject:
    """The most values, as answers of 20 boxes, 5 for each task"""
    return with_values("boxes", labels=["l0"])


def store(project: LocalProject, url: str) -> None:
    """The snapshot has no fit and no decisions, so the daemon must make them all."""
    catalog.create(Server(url), "p", project.engine, project.settings)


CASES = {
    case.__name__: case
    for case in (
        *(entry, cells, workers, features, predictions, tasks, answers, vectors, texts),
        *(numbers, transcripts, spans, boxes),
    )
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    if len(sys.argv) > 2:
        store(CASES[sys.argv[1]](), sys.argv[2])
    else:
        work(CASES[sys.argv[1]]())

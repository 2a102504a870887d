"""A simulated labeling job, for seeing the report without a file of one's own."""

import numpy as np

from crowdd.engine.ingest.answer_columns import AnswerColumns
from crowdd.files.history import verifications
from crowdd.local import LocalProject

LABELS = ("finch", "robin", "sparrow", "wren")
LOOKALIKE = np.array([2, 3, 0, 1])
TASKS, WORKERS, OVERLAP, AUDITS = 1_000, 40, 7, 100
DESCRIPTION = (
    f"Simulated data: {TASKS:,} photos of varying difficulty, each shown to {OVERLAP} of "
    f"{WORKERS} simulated workers, of whom one in five guesses; then a random audit of {AUDITS}."
)


def example_project() -> tuple[LocalProject, dict[str, str]]:
    """The project, and the truth of each task."""
    rng = np.random.default_rng(0)
    truth = rng.integers(len(LABELS), size=TASKS)
    guesses = np.arange(WORKERS) % 5 == 4
    skill, ease = rng.uniform(0.6, 0.95, WORKERS), rng.beta(6, 1, TASKS)
    task = np.repeat(np.arange(TASKS), OVERLAP)
    worker = np.argsort(rng.random((TASKS, WORKERS)))[:, :OVERLAP].ravel()

    at_random = rng.integers(len(LABELS), size=len(task))
    mistake = np.where(rng.random(len(task)) < 0.4, LOOKALIKE[truth[task]], at_random)
    label = np.where(rng.random(len(task)) < skill[worker] * ease[task], truth[task], mistake)
    label = np.where(guesses[worker], at_random, label)

    tasks = [f"photo-{number:04}" for number in range(1, TASKS + 1)]
    workers = [f"worker-{number:02}" for number in range(1, WORKERS + 1)]
    truths = {name: LABELS[each] for name, each in zip(tasks, truth, strict=True)}
    audited = {name: truths[name] for name in rng.choice(tasks, AUDITS, replace=False).tolist()}
    project = LocalProject({"labels": LABELS})
    project.load(
        AnswerColumns(tasks, workers, LABELS, task, worker, label),
        verifications(audited, audited)[1],
    )
    return project, truths

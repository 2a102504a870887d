"""Simulated answers for the scale benchmarks."""

import json

import numpy as np

from crowdd import Settings
from crowdd.engine.ingest.answer_columns import AnswerColumns

CROWDS = ("even", "confusable", "spammers", "noise")


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def history(
    tasks: int, overlap: int, workers: int, labels: int, crowd: str = "even", seed: int = 0
) -> tuple[AnswerColumns, np.ndarray]:
    """The answers and the truths. Workers are right 50 to 95% of the time.

    even: labels are equally common, and mistakes fall anywhere.
    confusable: the nth label has a share of 1/n, tasks vary in hardness, and 80% of the mistakes
        fall on three similar labels.
    spammers: the same, but a fifth of the workers guess, and a fifth always give the first label.
    noise: everyone guesses.
    """
    rng = np.random.default_rng(seed)
    alike = crowd in ("confusable", "spammers")
    shares = 1 / np.arange(1, labels + 1) if alike else np.ones(labels)
    truths = rng.choice(labels, tasks, p=shares / shares.sum()).astype(np.int32)
    accuracy = rng.uniform(0.5, 0.95, workers).astype(np.float32)
    accuracy[: {"spammers": workers * 2 // 5, "noise": workers}.get(crowd, 0)] = 0
    task = np.repeat(np.arange(tasks, dtype=np.int32), overlap)
    first = rng.integers(workers, size=(tasks, 1), dtype=np.int32)
    stride = rng.integers(1, workers // overlap + 1, size=(tasks, 1), dtype=np.int32)
    worker = ((first + stride * np.arange(overlap, dtype=np.int32)) % workers).ravel()
    truth, chance = truths[task], accuracy[worker]
    wrong = rng.integers(labels, size=len(task), dtype=np.int32)
    if alike:
        similar = (truth // 4 * 4 + (truth + rng.integers(1, 4, len(task))) % 4) % labels
        wrong = np.where((rng.random(len(task)) < 0.8) & (chance > 0), similar, wrong)
        chance = chance * (1 - rng.beta(1, 5, tasks))[task]
    if crowd == "spammers":
        wrong[worker < workers // 5] = 0
    label = np.where(rng.random(len(task), np.float32) < chance, truth, wrong)
    spelled = names("t", tasks), names("w", workers), names("l", labels)
    return AnswerColumns(*spelled, task, worker, label), truths


def valued_history(kind: str, size: int) -> AnswerColumns:
    """Answers from 1,000 workers that nearly all differ, and take about so many bytes as stored."""
    make, overlap, each = _VALUES[kind]
    answers, _ = history(tasks := size // (overlap * each), overlap, 1_000, 2)
    rng, numbers = np.random.default_rng(0), {}
    cells = (cell for _ in range(tasks) for cell in make(rng, overlap))
    label = np.fromiter((numbers.setdefault(cell, len(numbers)) for cell in cells), np.int32)
    named = answers.task_names, answers.worker_names, list(numbers)
    return AnswerColumns(*named, answers.task, answers.worker, label)


def _numbers(rng: np.random.Generator, count: int) -> list[str]:
    return list(map(str, rng.normal(rng.uniform(0, 100), 3, count).tolist()))


def _texts(rng: np.random.Generator, count: int) -> list[str]:
    true, misheard = rng.integers(1_000, 10_000, 100), rng.integers(1_000, 10_000, (count, 100))
    said = np.where(rng.random((count, 100)) < 0.1, misheard, true)
    return [" ".join(f"w{word}" for word in words) for words in said.tolist()]


def _spans(rng: np.random.Generator, count: int) -> list[str]:
    starts = 300 + rng.integers(30, 100, 20).cumsum() + (rng.random((count, 20)) < 0.2)
    return [json.dumps([[start, start + 10, "l0"] for start in row]) for row in starts.tolist()]


def _boxes(rng: np.random.Generator, count: int) -> list[str]:
    true = np.hstack([rng.uniform(0, 2_000, (20, 2)), rng.uniform(50, 150, (20, 2))])
    drawn, keys = rng.normal(true, 4, (count, 20, 4)).round(1), ("x", "y", "width", "height")
    return [
        json.dumps([dict(zip(keys, box, strict=True)) for box in row]) for row in drawn.tolist()
    ]


# For each kind: the answers to one task, how many they are, and the stored bytes of one.
_VALUES = {
    "number": (_numbers, 10, 9),
    "text": (_texts, 5, 602),
    "spans": (_spans, 5, 163),
    "boxes": (_boxes, 5, 763),
}
_ANY_VALUE = {
    "number": 1.5,
    "text": "some words",
    "spans": [[0, 5, "l0"]],
    "boxes": [{"x": 0, "y": 0, "width": 5, "height": 5}],
}


def any_answer(settings: Settings) -> dict:
    """The field of an answer that such a project takes. It is wrong, which does no harm here."""
    if settings.has_values:
        return {"value": _ANY_VALUE[settings.kind]}
    return {"label": settings.label_names[0]}


def majority_accuracy(answers: AnswerColumns, truths: np.ndarray) -> float:
    """A tie counts as a fair draw among the labels that share it."""
    cells, votes = np.unique(
        answers.task * np.int64(len(answers.label_names)) + answers.label, return_counts=True
    )
    task, label = np.divmod(cells, len(answers.label_names))
    most = np.zeros(len(truths), np.int64)
    np.maximum.at(most, task, votes)
    on_top = votes == most[task]
    tied = np.bincount(task, on_top)
    return float((on_top / tied[task])[label == truths[task]].sum() / len(truths))

"""Simulated answers for the scale benchmarks."""

import numpy as np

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

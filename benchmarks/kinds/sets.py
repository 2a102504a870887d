"""The data sets, and what the benchmark needs to know of a kind."""

import csv
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

Values = Mapping[str, Any]  # By task, as JSON has them.


@dataclass(frozen=True)
class DataSet:
    """Of a worker's repeated answers to a task, the first is kept."""

    kind: str
    name: str
    answers: list[dict]
    truth: dict[str, Any]
    texts: dict[str, str] = field(default_factory=dict)
    trial: float | None = None

    def repeated(self, times: int) -> "DataSet":
        """So many copies of the set, each with tasks and workers of its own."""
        copies = range(times)
        answers = [_renamed(answer, f"{copy}:") for copy in copies for answer in self.answers]
        texts = {f"{copy}:{task}": text for copy in copies for task, text in self.texts.items()}
        return replace(self, answers=answers, truth={}, texts=texts)


@dataclass(frozen=True)
class Benchmark:
    """score(truth, values) is the figure. A peer turns a set into values.

    baselines: for each plain method, the settings that choose it. The best of them counts.
    detail: the key of the result's details that is scored in place of its value.
    replay: for a kind that cannot be replayed task by task, replay(data, goal, seed) gives the
        share of the answers that reaches the goal.
    """

    figure: str
    score: Callable[[Values, Values], float]
    higher_is_better: bool
    baselines: Mapping[str, Mapping[str, Any]]
    peers: Mapping[str, Callable[[DataSet], Values]] = field(default_factory=dict)
    detail: str | None = None
    replay: Callable[[DataSet, float, int], float] | None = None

    def best(self, figures) -> float:
        return (max if self.higher_is_better else min)(figures)

    def reaches(self, figure: float, goal: float) -> bool:
        return self.best([figure, goal]) == figure


def read_sets(folder: Path, kind: str, best: Callable = max) -> list[DataSet]:
    """Those in folder/kind/NAME. best chooses among the trials in reference.csv, if it is there."""
    sets = []
    for path in sorted((folder / kind).glob("*/answers.jsonl")):
        name, first = path.parent.name, {}
        for row, answer in enumerate(_lines(path)):
            first.setdefault((answer.get("task", row), answer["worker"]), answer)
        truth = {row["task"]: row["value"] for row in _lines(path.with_name("truth.jsonl"))}
        texts = {row["task"]: row["text"] for row in _lines(path.with_name("tasks.jsonl"))}
        trials = _trials(folder / "reference.csv", kind, name)
        trial = best(trials) if trials else None
        sets.append(DataSet(kind, name, list(first.values()), truth, texts, trial))
    return sets


def _lines(path: Path) -> list[dict]:
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _trials(path: Path, kind: str, name: str) -> list[float]:
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
    return [
        float(row["figure"])
        for row in rows
        if (row["kind"], row["set"]) == (kind, name) and row["method"].startswith("trial")
    ]


def _renamed(answer: dict, prefix: str) -> dict:
    keys = ("task", "worker") if "task" in answer else ("left", "right", "value", "worker")
    return answer | {key: prefix + answer[key] for key in keys}

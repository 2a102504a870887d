"""The data sets of the labeling benchmarks, their scores and their tables."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from crowdd import LocalProject, Settings
from crowdd.files.answers import read_answers
from crowdd.simulation.replay import Replay, replay


class DataSet:
    """Scores are over the tasks with a truth. Of a repeated answer the first counts."""

    def __init__(self, folder: Path) -> None:
        self.answers = read_answers(folder / "answers.csv").answers
        truth = dict(pd.read_csv(folder / "truth.csv", dtype=str)[["task", "label"]].to_numpy())
        self.truth = {task: truth[task] for task in self.answers.task_names if task in truth}
        self.labels = sorted({*self.answers.label_names, *self.truth.values()})
        self.truths = np.array([self.labels.index(label) for label in self.truth.values()])

    def settings(self, **values) -> Settings:
        return Settings.from_dict(
            {"labels": self.labels, "repeats": "first", "audit_share": 0, **values}
        )

    def project(self, facts: Iterable = (), **settings) -> LocalProject:
        project = LocalProject(self.settings(**settings))
        project.load(self.answers, facts)
        return project

    def replay(self, *, answer_budget=None, verify=None, seed=0, **settings) -> Replay:
        budgets = {"answer_budget": answer_budget, "verify": verify}
        return replay(self.answers, self.truth, self.settings(**settings), seed=seed, **budgets)

    def frame(self) -> pd.DataFrame:
        answers = self.answers
        columns = {
            "task": np.array(answers.task_names)[answers.task],
            "worker": np.array(answers.worker_names)[answers.worker],
            "label": np.array(answers.label_names)[answers.label],
        }
        return pd.DataFrame(columns).drop_duplicates(["task", "worker"])

    def probabilities(self, project: LocalProject) -> np.ndarray:
        results = project.results()
        return results.probabilities[pd.Index(results.tasks).get_indexer(list(self.truth))]

    def peer_probabilities(self, frame: pd.DataFrame) -> np.ndarray:
        return frame.reindex(index=list(self.truth), columns=self.labels).fillna(0).to_numpy()

    def accuracy(self, probabilities: np.ndarray) -> float:
        """A tie goes to the first label."""
        return float(np.mean(probabilities.argmax(axis=1) == self.truths))

    def log_loss(self, probabilities: np.ndarray) -> float:
        of_truth = probabilities[np.arange(len(self.truths)), self.truths]
        return float(-np.log(np.maximum(of_truth, 1e-12)).mean())


def read_sets(folder: Path) -> dict[str, DataSet]:
    return {path.parent.name: DataSet(path.parent) for path in sorted(folder.glob("*/answers.csv"))}


def calibration_error(probabilities: np.ndarray, truths: np.ndarray) -> float:
    """The expected calibration error of the top label, in points, over 10 equal bins."""
    confidence = probabilities.max(axis=1)
    excess = confidence - (probabilities.argmax(axis=1) == truths)
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(100 * np.abs(np.bincount(bins, excess)).sum() / len(truths))


def show(title: str, header: list[str], rows: dict, digits: int = 1, mean: bool = True) -> None:
    """Print a Markdown table."""
    if mean and rows:
        rows = {**rows, "**mean**": np.nanmean(list(rows.values()), axis=0)}
    print(f"\n{title}\n\n| | {' | '.join(header)} |\n|---|{'--:|' * len(header)}")
    for name, values in rows.items():
        cells = ("-" if np.isnan(value) else f"{value:.{digits}f}" for value in values)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

"""How often crowdd's own model is right by itself, on tasks that did not teach their prediction.

python -m benchmarks.content_model FOLDER... [--embedding-model NAME]

Each folder holds answers.csv, truth.csv, and tasks.csv or features.npz. The truth only scores.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from crowdd import AnswerColumns, LocalProject
from crowdd.cli.terminal import table
from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.belief.models import content_model
from crowdd.files.answers import read_answers
from crowdd.files.inputs import Inputs
from crowdd.files.options import FileOptions

SEEDS = 3


def one_a_task(answers: AnswerColumns, seed: int) -> AnswerColumns:
    order = np.random.default_rng(seed).permutation(len(answers))
    kept = order[np.unique(answers.task[order], return_index=True)[1]]
    names = answers.task_names, answers.worker_names, answers.label_names
    return AnswerColumns(*names, answers.task[kept], answers.worker[kept], answers.label[kept])


def measure(folder: Path, embedding_model: str | None) -> list[Any]:
    inputs = Inputs(read_answers(folder / "answers.csv"), FileOptions(), None, lambda line: None)
    truth = inputs.read_truths(folder / "truth.csv").truths
    features = folder / "features.npz"
    inputs.add_content(features if features.exists() else folder / "tasks.csv")
    true_labels = np.array([inputs.labels.index(label) for label in truth.values()])

    def learned_from(answers: AnswerColumns) -> tuple[float, float]:
        project = LocalProject({"labels": inputs.labels, "embedding_model": embedding_model})
        project.load(answers, content=inputs.content)
        ledger = project.engine.ledger
        evidence = evidence_of(ledger, canonical=True)
        crowd = project.engine.strategies.fit(evidence, np.random.default_rng(0))
        started = time.process_time()
        [probabilities] = content_model.learn(ledger, evidence, crowd.probabilities).values()
        seconds = time.process_time() - started
        scored = probabilities[[ledger.tasks.index[task] for task in truth]]
        return 100 * float(np.mean(scored.argmax(axis=1) == true_labels)), seconds

    from_one = np.mean([learned_from(one_a_task(inputs.answers, s))[0] for s in range(SEEDS)])
    from_all, seconds = learned_from(inputs.answers)
    commonest = 100 * np.bincount(true_labels).max() / len(truth)
    figures = (f"{each:.1f}" for each in (commonest, from_one, from_all, seconds))
    return [folder.name, len(truth), len(inputs.labels), *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--embedding-model")
    options = parser.parse_args()
    header = ["set", "tasks", "labels", "commonest, %", "one answer, %", "all answers, %", "fit, s"]
    print(table(header, [measure(folder, options.embedding_model) for folder in options.folders]))


if __name__ == "__main__":
    main()

"""Accuracy with default settings, when the budget is a quarter of the recorded answers."""

import argparse
from pathlib import Path

import numpy as np

from crowdd.cli.file_input import read_job
from crowdd.cli.file_options import SettingsFlags
from crowdd.files.options import FileOptions
from crowdd.simulation.history import History
from crowdd.simulation.pull_replay import replay_pulled

SEEDS = range(3)


def accuracy(folder: Path) -> float:
    defaults = SettingsFlags(None, None, None, {})
    job = read_job(folder / "answers.csv", FileOptions(), defaults, truth=folder / "truth.csv")
    history = History(job.inputs.answers, job.truth or {}, job.settings, None, ())
    right = []
    for seed in SEEDS:
        changes = {"seed": seed, "answer_budget": round(len(history.votes) / 4)}
        results = replay_pulled(history, job.settings.changed(changes)).results()
        right += history.is_right(zip(results.tasks, results.label, strict=True))
    return float(np.mean(right))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="with answers.csv and truth.csv")
    for each in parser.parse_args().folders:
        print(f"{each.name}: {accuracy(each):.1%}")

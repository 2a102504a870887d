"""Pairs: Kendall's tau, against the win rate and crowd-kit's Bradley-Terry models."""

import pandas as pd

from benchmarks.kinds.sets import Benchmark, DataSet, Values
from crowdd import Settings
from crowdd.files.comparisons import comparisons_in
from crowdd.files.frame_table import FrameTable
from crowdd.files.options import FileOptions
from crowdd.simulation.comparison_history import order_agreement
from crowdd.simulation.replay import replay as replay_file

REPLAYED = "25%"  # A goal that this does not reach counts as needing all the answers.


def peer(name: str):
    def scores(data: DataSet) -> Values:
        from crowdkit import aggregation

        frame = pd.DataFrame(data.answers).rename(columns={"value": "label"})
        return getattr(aggregation, name)(n_iter=100).fit_predict(frame).to_dict()

    return scores


def replay(data: DataSet, goal: float, seed: int) -> float:
    table = FrameTable(pd.DataFrame(data.answers), data.name).table
    answers = comparisons_in([table], FileOptions(), data.name).answers
    truth = {item: str(value) for item, value in data.truth.items()}
    run = replay_file(answers, truth, Settings(kind="pairwise"), answer_budget=REPLAYED, seed=seed)
    return next((p.answers for p in run.curve if p.tau >= goal), len(answers)) / len(answers)


BENCHMARK = Benchmark(
    figure="tau",
    score=lambda truth, values: order_agreement(truth, values)[1],
    higher_is_better=True,
    baselines={"win rate": {"strategies": {"inference": "win-rate"}}},
    peers={name: peer(name) for name in ("BradleyTerry", "NoisyBradleyTerry")},
    replay=replay,
)

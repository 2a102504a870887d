"""Ratings: the error of the mean grade, against the mean, the median and Dawid-Skene."""

import pandas as pd

from benchmarks.kinds.scores import rmse
from benchmarks.kinds.sets import Benchmark, DataSet, Values


def dawid_skene_expected_grade(data: DataSet) -> Values:
    from crowdkit.aggregation import DawidSkene

    frame = pd.DataFrame(data.answers).rename(columns={"value": "label"})
    chances = DawidSkene().fit_predict_proba(frame)
    return (chances @ chances.columns.to_numpy(float)).to_dict()


BENCHMARK = Benchmark(
    figure="RMSE",
    score=rmse,
    higher_is_better=False,
    baselines={
        "median": {"strategies": {"inference": "median"}},
        "mean": {"strategies": {"inference": "mean"}},
    },
    peers={"Dawid-Skene": dawid_skene_expected_grade},
    detail="mean",
)

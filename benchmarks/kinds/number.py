"""Numbers: the error, against the mean and the median. No peer aggregates numbers."""

from benchmarks.kinds.scores import rmse
from benchmarks.kinds.sets import Benchmark

BENCHMARK = Benchmark(
    figure="RMSE",
    score=rmse,
    higher_is_better=False,
    baselines={
        "median": {"strategies": {"inference": "median"}},
        "mean": {"strategies": {"inference": "mean"}},
    },
)

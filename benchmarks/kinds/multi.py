"""Multi-select: micro F1, against the majority and crowd-kit's Dawid-Skene for each label."""

from functools import partial

import pandas as pd

from benchmarks.kinds.scores import micro_f1
from benchmarks.kinds.sets import Benchmark, DataSet, Values


def dawid_skene_by_label(data: DataSet) -> Values:
    from crowdkit.aggregation import BinaryRelevance, DawidSkene

    frame = pd.DataFrame(data.answers).rename(columns={"value": "label"})
    return BinaryRelevance(DawidSkene()).fit_predict(frame).to_dict()


BENCHMARK = Benchmark(
    figure="F1",
    score=partial(micro_f1, matches=lambda true, found: len(set(true) & set(found))),
    higher_is_better=True,
    baselines={"majority": {"strategies": {"inference": "label-majority"}}},
    peers={"Dawid-Skene by label": dawid_skene_by_label},
)

"""Text: the word error rate, against the medoid and crowd-kit's ROVER."""

import re

import pandas as pd
from rapidfuzz.distance import Levenshtein

from benchmarks.kinds.sets import Benchmark, DataSet, Values


def words(text: str) -> list[str]:
    """In lower case, and with no punctuation but apostrophes."""
    return re.sub(r"[^\w\s']", "", text.replace("\u2019", "'").lower()).split()


def word_error_rate(truth: Values, found: Values) -> float:
    """All edits over all true words."""
    pairs = [(words(true), words(found.get(task, ""))) for task, true in truth.items()]
    return sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(true) for true, _ in pairs)


def rover(data: DataSet) -> Values:
    from crowdkit.aggregation import ROVER

    frame = pd.DataFrame(data.answers).rename(columns={"value": "text"})
    return ROVER(words, " ".join).fit_predict(frame).to_dict()


BENCHMARK = Benchmark(
    figure="word error rate",
    score=word_error_rate,
    higher_is_better=False,
    baselines={"medoid": {"strategies": {"inference": "medoid"}}},
    peers={"ROVER": rover},
)

"""Spans: exact F1, against the medoid and crowd-kit's Dawid-Skene on each token's tag."""

import re
from functools import partial

import pandas as pd

from benchmarks.kinds.scores import micro_f1
from benchmarks.kinds.sets import Benchmark, DataSet, Values


def same_spans(true: list, found: list) -> int:
    keys = [{(s["start"], s["end"], s["label"]) for s in spans} for spans in (true, found)]
    return len(keys[0] & keys[1])


def dawid_skene_by_token(data: DataSet) -> Values:
    from crowdkit.aggregation import DawidSkene

    tokens = {
        task: [match.span() for match in re.finditer(r"\w+|[^\w\s]", text)]
        for task, text in data.texts.items()
    }
    rows = [
        (f"{answer['task']}/{place}", answer["worker"], tag)
        for answer in data.answers
        for place, tag in enumerate(_tags(tokens[answer["task"]], answer["value"]))
    ]
    frame = pd.DataFrame(rows, columns=["task", "worker", "label"])
    tags = DawidSkene().fit_predict(frame).to_dict()
    return {
        task: _spans(bounds, [tags.get(f"{task}/{place}", "O") for place in range(len(bounds))])
        for task, bounds in tokens.items()
    }


def _tags(tokens: list[tuple[int, int]], spans: list[dict]) -> list[str]:
    tags = ["O"] * len(tokens)
    for span in spans:
        inside = [i for i, (a, b) in enumerate(tokens) if a < span["end"] and b > span["start"]]
        for place in inside:
            tags[place] = ("B" if place == inside[0] else "I") + span["label"]
    return tags


def _spans(tokens: list[tuple[int, int]], tags: list[str]) -> list[dict]:
    spans, before = [], "O"
    for (start, end), tag in zip(tokens, tags, strict=True):
        if tag[0] == "I" and tag[1:] == before[1:]:
            spans[-1]["end"] = end
        elif tag != "O":
            spans.append({"start": start, "end": end, "label": tag[1:]})
        before = tag
    return spans


BENCHMARK = Benchmark(
    figure="exact F1",
    score=partial(micro_f1, matches=same_spans),
    higher_is_better=True,
    baselines={"medoid": {"strategies": {"inference": "medoid"}}},
    peers={"Dawid-Skene by token": dawid_skene_by_token},
)

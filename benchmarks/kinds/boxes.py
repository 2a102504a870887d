"""Boxes: F1 at an overlap of 0.5, against clusters by majority and weighted boxes fusion."""

from collections import defaultdict
from functools import partial
from importlib.util import find_spec

from benchmarks.kinds.scores import micro_f1
from benchmarks.kinds.sets import Benchmark, DataSet, Values

CANVAS = 100_000  # The peer wants corners from 0 to 1.


def corners(box: dict) -> tuple[float, float, float, float]:
    return box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]


def overlap(one: dict, other: dict) -> float:
    a, b = corners(one), corners(other)
    width, height = (max(0, min(a[i + 2], b[i + 2]) - max(a[i], b[i])) for i in (0, 1))
    areas = one["width"] * one["height"] + other["width"] * other["height"]
    return width * height / (areas - width * height)


def same_boxes(true: list, found: list) -> int:
    """Boxes of one label are paired one to one, the best overlap first."""
    pairs = [
        (overlap(one, other), row, column)
        for row, one in enumerate(true)
        for column, other in enumerate(found)
        if one["label"] == other["label"]
    ]
    paired: dict[int, int] = {}
    for share, row, column in sorted(pairs, reverse=True):
        if share >= 0.5 and row not in paired and column not in paired.values():
            paired[row] = column
    return len(paired)


def weighted_boxes_fusion(data: DataSet) -> Values:
    from ensemble_boxes import weighted_boxes_fusion as fuse

    names = sorted({box["label"] for answer in data.answers for box in answer["value"]})
    by_task, found = defaultdict(list), {}
    for answer in data.answers:
        by_task[answer["task"]].append(answer["value"])
    for task, answers in by_task.items():
        boxes = [[[0.5 + c / CANVAS for c in corners(box)] for box in each] for each in answers]
        labels = [[names.index(box["label"]) for box in each] for each in answers]
        fused, scores, kept = fuse(boxes, [[1] * len(each) for each in answers], labels)
        found[task] = [
            {"x": x, "y": y, "width": right - x, "height": bottom - y, "label": names[int(label)]}
            for (x, y, right, bottom), score, label in zip(
                (fused - 0.5) * CANVAS, scores, kept, strict=True
            )
            if score >= 0.5
        ]
    return found


BENCHMARK = Benchmark(
    figure="F1",
    score=partial(micro_f1, matches=same_boxes),
    higher_is_better=True,
    baselines={"clusters by majority": {"strategies": {"inference": "box-majority"}}},
    peers={"weighted boxes fusion": weighted_boxes_fusion} if find_spec("ensemble_boxes") else {},
)

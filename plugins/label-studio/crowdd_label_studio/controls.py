"""Each control that crowdd can run: its kind of answer, and the way from its regions and back."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Region = dict[str, Any]  # What Label Studio calls the value of one result.
_BOX = ("x", "y", "width", "height")


class Control(NamedTuple):
    """read gives None unless the regions make a valid answer among the labels."""

    kind: str
    type: str
    read: Callable[[list[Region], Sequence[str]], Any]
    write: Callable[[Any], list[Region]]


def _chosen(regions: list[Region], labels: Sequence[str]) -> list[str] | None:
    lists = [each["choices"] for each in regions if isinstance(each.get("choices"), list)]
    chosen = [each for choices in lists for each in choices]
    if all(isinstance(each, str | int) and str(each) in labels for each in chosen):
        return list(map(str, chosen))
    return None


def _one_choice(regions: list[Region], labels: Sequence[str]) -> str | None:
    chosen = _chosen(regions, labels)
    return chosen[0] if chosen and len(chosen) == 1 else None


def _several_choices(regions: list[Region], labels: Sequence[str]) -> list[str] | None:
    chosen = _chosen(regions, labels)
    return None if chosen is None else sorted(set(chosen))


def _side(regions: list[Region], labels: Sequence[str]) -> Any:
    side = _only(regions, "selected")
    return side if side in labels else None


def _stars(regions: list[Region], labels: Sequence[str]) -> Any:
    stars = _only(regions, "rating")
    return int(stars) if _is_number(stars) and f"{stars:g}" in labels else None


def _number(regions: list[Region], labels: Sequence[str]) -> Any:
    number = _only(regions, "number")
    return number if _is_number(number) else None


def _text(regions: list[Region], labels: Sequence[str]) -> str | None:
    lines = _only(regions, "text")
    if isinstance(lines, list) and all(isinstance(line, str) for line in lines):
        return "\n".join(lines).strip() or None
    return None


def _spans(regions: list[Region], labels: Sequence[str]) -> list[Region] | None:
    for each in regions:
        start, end = each.get("start"), each.get("end")
        if not (type(start) is int and type(end) is int and 0 <= start < end):
            return None
    return _marks(regions, ("start", "end"), "labels", labels)


def _boxes(regions: list[Region], labels: Sequence[str]) -> list[Region] | None:
    for each in regions:
        if each.get("rotation") or not all(_is_number(each.get(key)) for key in _BOX):
            return None
    # A click with no drag leaves a box with no area.
    drawn = [each for each in regions if each["width"] > 0 and each["height"] > 0]
    return _marks(drawn, _BOX, "rectanglelabels", labels)


def _marks(
    regions: list[Region], place: Sequence[str], key: str, labels: Sequence[str]
) -> list[Region] | None:
    marks = []
    for region in regions:
        given = region.get(key)
        if not isinstance(given, list) or not given or not all(each in labels for each in given):
            return None
        marks += [{**{name: region[name] for name in place}, "label": each} for each in given]
    return sorted(marks, key=lambda mark: tuple(mark.values()))


def _only(regions: list[Region], key: str) -> Any:
    return regions[0].get(key) if len(regions) == 1 else None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _span_regions(spans: list[Region]) -> list[Region]:
    return [{"start": s["start"], "end": s["end"], "labels": [s["label"]]} for s in spans]


def _box_regions(boxes: list[Region]) -> list[Region]:
    """Label Studio refuses a percentage past 100, which a mean of several boxes may come to."""
    return [
        {key: min(box[key], 100) for key in _BOX}
        | {"rotation": 0, "rectanglelabels": [box["label"]]}
        for box in boxes
    ]


CONTROLS = {
    "Choices": Control("labeling", "choices", _one_choice, lambda label: [{"choices": [label]}]),
    # Each task is one fixed pair, so all that can be chosen is how often to ask about it.
    "Pairwise": Control("labeling", "pairwise", _side, lambda side: [{"selected": side}]),
    "multiple Choices": Control(
        "multi", "choices", _several_choices, lambda labels: [{"choices": labels}] * bool(labels)
    ),
    "Rating": Control("rating", "rating", _stars, lambda stars: [{"rating": int(stars)}]),
    "Number": Control("number", "number", _number, lambda number: [{"number": number}]),
    "TextArea": Control("text", "textarea", _text, lambda text: [{"text": [text]}]),
    "Labels": Control("spans", "labels", _spans, _span_regions),
    "RectangleLabels": Control("boxes", "rectanglelabels", _boxes, _box_regions),
}

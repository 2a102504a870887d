"""The regions of one Label Studio control as the value of a kind of answer."""

from typing import Any

from crowdd.errors import InputError
from crowdd.formats import LEVEL_SEPARATOR, cell_text

_LABELS = ("labels", "rectanglelabels", "hypertextlabels")
_BOX = ("x", "y", "width", "height", "rotation")


def value_of(regions: list[Any], kind: str | None) -> Any:
    """Regions of no known control stay as they are, for the kind to take or to refuse."""
    if not regions or not all(isinstance(each, dict) for each in regions):
        return regions
    if all("width" in each or "start" in each for each in regions):
        return [mark for region in regions for mark in _marks(region)]
    match regions:
        case [{"choices": [*chosen]} | {"taxonomy": [*chosen]}]:
            paths = [each if isinstance(each, list) else [each] for each in chosen]
            labels = [LEVEL_SEPARATOR.join(map(cell_text, path)) for path in paths]
            return labels[0] if len(labels) == 1 and kind != "multi" else labels
        case [{"rating": grade}]:
            return None if grade == "0" else grade  # Taking all stars away leaves a 0.
        case [{"number": single} | {"selected": single}]:
            return single
        case [{"text": [*lines]}]:
            return "\n".join(map(cell_text, lines))
    return regions


def _marks(region: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each of the region's labels."""
    if "width" in region:
        place = {key: region[key] for key in _BOX if key in region}
    elif "startOffset" in region and not isinstance(region.get("globalOffsets"), dict):
        raise InputError("the export's spans count paragraphs or nodes, and not characters")
    else:
        offsets = region.get("globalOffsets") or region
        place = {key: offsets.get(key) for key in ("start", "end")}
    lists = (region[key] for key in _LABELS if isinstance(region.get(key), list))
    labels: list[Any] = next(lists, [])
    return [place | {"label": label} for label in labels] or [place]

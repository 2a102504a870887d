"""The kind `boxes`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from crowdd.plugin import FloatArray, Stored, StrategyOptions, quoted
from crowdd.strategies.kinds.marks import Marks, most_pairs

# Mechanical Turk writes left and top.
_OTHER_NAMES = {"x": "left", "y": "top", "width": "w", "height": "h"}
_NUMBERS = (int, float)
_FEW_PAIRS = 16  # Up to here a loop is quicker than arrays.


class Boxes(Marks):
    """Labelled rectangles on an image, as a list of {x, y, width, height, label}.

    The stored form of a box is (x, y, width, height, label), in any one unit.
    """

    name = "boxes"
    noun = "box"
    baseline = "box-majority"
    examples = tuple(
        [{"x": 30 * n, "y": 5, "width": 20, "height": 10, "label": "abc"[n]}] for n in range(3)
    )
    default_tolerance = 0.1
    largest_number: ClassVar[float] = 1e9
    smallest_side: ClassVar[float] = 1e-9

    class Options(StrategyOptions, frozen=True):
        """overlap: the intersection over union from which two boxes of one label match."""

        overlap: float = 0.5

    @classmethod
    def fields_of(cls, mark: Any) -> Mapping[str, Any]:
        # Four bare numbers could as well be two corners as a corner and a size.
        if not isinstance(mark, dict):
            raise ValueError(
                f"it must name its x, y, width, height and label, not be {quoted(str(mark))}"
            )
        # Zooniverse has a tool for each label.
        if "label" not in mark and "tool_label" in mark:
            return {**mark, "label": mark["tool_label"]}
        return mark

    def position(self, fields: Mapping[str, Any]) -> tuple[Any, ...]:
        given: Any = map(fields.get, _OTHER_NAMES)
        x, y, width, height = given
        least, most = self.smallest_side, self.largest_number
        # Nearly every box is in order, and is taken without looking for a cause.
        if (
            type(x) in _NUMBERS
            and type(y) in _NUMBERS
            and type(width) in _NUMBERS
            and type(height) in _NUMBERS
            and -most <= x <= most
            and -most <= y <= most
            and least <= width <= most
            and least <= height <= most
            and "rotation" not in fields
            and "angle" not in fields
        ):
            return x + 0.0, y + 0.0, width + 0.0, height + 0.0
        if fields.get("rotation") or fields.get("angle"):
            raise ValueError("it is rotated, and only upright boxes can be combined")
        numbers = []
        for key, other_name in _OTHER_NAMES.items():
            number = fields[key] if key in fields else fields.get(other_name)
            if number is None:
                raise ValueError(f'"{key}" is missing')
            if type(number) is not int:
                number = self.number(number, key)
            if abs(number) > self.largest_number:
                raise ValueError(f"{key} must be within {self.largest_number:,.0f} of 0")
            numbers.append(float(number))
        if min(numbers[2:]) < self.smallest_side:
            raise ValueError(f"width and height must be above 0, not {numbers[2]} and {numbers[3]}")
        return tuple(numbers)

    def plain(self, stored: Stored) -> Any:
        return [
            {
                "x": _short(x),
                "y": _short(y),
                "width": _short(w),
                "height": _short(h),
                "label": self.labels[label],
            }
            for x, y, w, h, label in stored
        ]

    def hits(self, estimate: Stored, truth: Stored) -> int:
        # Rounding must not decide, or pixels and percent would give different results.
        least = self.options.overlap - 1e-9
        if len(estimate) * len(truth) <= _FEW_PAIRS:
            pairs = [
                (row, column)
                for row, ours in enumerate(estimate)
                for column, true in enumerate(truth)
                if ours[4] == true[4] and _overlap_of_two(ours, true) >= least
            ]
            if all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True)):
                return len(pairs)
        rows, columns = np.array(estimate)[:, None], np.array(truth)[None]
        return most_pairs((overlap(rows, columns) >= least) & (rows[..., 4] == columns[..., 4]))


def overlap(one: FloatArray, other: FloatArray) -> FloatArray:
    """The intersection over union of boxes whose last axis begins with x, y, width and height."""
    shared: Any = 1.0
    for axis in (0, 1):
        low = np.maximum(one[..., axis], other[..., axis])
        ends = (box[..., axis] + box[..., axis + 2] for box in (one, other))
        shared = shared * np.maximum(np.minimum(*ends) - low, 0)
    areas = one[..., 2] * one[..., 3] + other[..., 2] * other[..., 3]
    ratio: FloatArray = shared / np.maximum(areas - shared, areas / 2)
    return ratio


def _overlap_of_two(one: tuple[float, ...], other: tuple[float, ...]) -> float:
    width = min(one[0] + one[2], other[0] + other[2]) - max(one[0], other[0])
    height = min(one[1] + one[3], other[1] + other[3]) - max(one[1], other[1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = one[2] * one[3] + other[2] * other[3]
    return width * height / max(areas - width * height, areas / 2)


def _short(number: float) -> float:
    return int(number) if number.is_integer() else number

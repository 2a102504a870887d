"""The kind `spans`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from crowdd.plugin import Stored, StrategyOptions, quoted
from crowdd.strategies.kinds.marks import Marks, most_pairs


class Spans(Marks):
    """Labelled stretches of a text, as a list of {start, end, label}.

    The stored form of a span is (start, end, label). Spans may overlap and nest.
    """

    name = "spans"
    noun = "span"
    examples = tuple([{"start": 9 * n, "end": 9 * n + 5, "label": "abc"[n]}] for n in range(3))
    default_tolerance = 0.2
    largest_offset: ClassVar[int] = 1_000_000_000

    class Options(StrategyOptions, frozen=True):
        """overlap: the intersection over union from which two spans of one label match."""

        overlap: float = 1.0

    @classmethod
    def fields_of(cls, mark: Any) -> Mapping[str, Any]:
        if isinstance(mark, dict):
            if "labels" in mark and "label" not in mark:
                return {**mark, "label": _only(mark["labels"])}
            return mark
        # spaCy and doccano write [start, end, label].
        if isinstance(mark, list | tuple) and len(mark) in (2, 3):
            return dict(zip(("start", "end", "label"), mark, strict=False))
        raise ValueError(f"it must have start, end and label, not {quoted(str(mark))}")

    def position(self, fields: Mapping[str, Any]) -> tuple[Any, ...]:
        start, end = self._offset(fields, "start"), self._offset(fields, "end")
        if end <= start:
            raise ValueError(f"end ({end}) must be above start ({start}); the end is exclusive")
        return start, end

    def _offset(self, fields: Mapping[str, Any], key: str) -> int:
        offset = fields.get(key)
        if type(offset) is not int:
            if offset is None:
                raise ValueError(f'"{key}" is missing')
            if not self.number(offset, key).is_integer():
                raise ValueError(f"{key} must be a whole number of characters, not {offset}")
            offset = int(offset)
        if not 0 <= offset <= self.largest_offset:
            raise ValueError(f"{key} must be from 0 to {self.largest_offset:,}")
        return offset

    def plain(self, stored: Stored) -> Any:
        labels = self.labels
        return [{"start": start, "end": end, "label": labels[at]} for start, end, at in stored]

    def hits(self, estimate: Stored, truth: Stored) -> int:
        if self.options.overlap == 1:
            return len(set(estimate).intersection(truth))
        (start, end, label), true = np.array(estimate).T[:, :, None], np.array(truth).T
        shared = np.minimum(end, true[1]) - np.maximum(start, true[0])
        covered = np.maximum(end, true[1]) - np.minimum(start, true[0])
        return most_pairs((shared / covered >= self.options.overlap) & (label == true[2]))


def _only(labels: Any) -> Any:
    if not isinstance(labels, list) or len(labels) != 1:
        raise ValueError('it must have one "label"; give the span once for each of several')
    return labels[0]

"""Reading and making the frames of pandas and Polars. Neither is imported unless the user has."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from crowdd.errors import InputError
from crowdd.files.table import distinct_values
from crowdd.plugin import IntArray


class Library(Protocol):
    def columns(self, frame: Any) -> list[tuple[Any, Any]]:
        """Each column's name and series."""

    def distinct(self, series: Any) -> tuple[list[Any], IntArray]:
        """The values, with None for a missing one, and each row's index into them."""

    def series(self, values: Sequence[Any], like: Any | None) -> Any:
        """These values, with the type of another series if they fit it."""

    def frame(self, columns: Mapping[str, Any]) -> Any: ...

    def row_numbers(self, frame: Any) -> IntArray | None:
        """The frame's own numbers for its rows, if they are not simply their positions."""


class Pandas:
    def __init__(self) -> None:
        self._pandas = sys.modules["pandas"]

    def columns(self, frame: Any) -> list[tuple[Any, Any]]:
        if isinstance(frame, self._pandas.Series):
            frame = (
                frame.rename_axis(frame.index.name or "task") if frame.index.nlevels == 1 else frame
            )
            frame = frame.to_frame(frame.name if frame.name in ("label", "gold") else "label")
        index = frame.index
        # A pivot keeps the ids in the index. One of row numbers is left over from a filter.
        holds_ids = any(each is not None for each in index.names) or index.dtype.kind not in "iu"
        levels = [
            ("" if name is None else name, index.get_level_values(level))
            for level, name in enumerate(index.names if holds_ids else ())
            if name not in frame.columns
        ]
        # pivot() with no values= puts the name of the labels' column above each worker's.
        names = frame.columns
        if names.nlevels == 2 and names.get_level_values(0).nunique() == 1:
            names = names.get_level_values(1)
        return [*levels, *((name, frame.iloc[:, place]) for place, name in enumerate(names))]

    def distinct(self, series: Any) -> tuple[list[Any], IntArray]:
        try:
            codes, values = self._pandas.factorize(series)
        except (TypeError, NotImplementedError):  # cells that are lists
            return distinct_values([None if v is self._pandas.NA else v for v in series.tolist()])
        missing = codes < 0
        return values.tolist() + [None] * bool(missing.any()), np.where(missing, len(values), codes)

    def series(self, values: Sequence[Any], like: Any | None) -> Any:
        plain = self._pandas.Series(values, dtype=object)
        if like is None:
            return plain.infer_objects()
        if isinstance(like.dtype, self._pandas.CategoricalDtype):
            new = plain[~plain.isin(like.dtype.categories)].dropna().unique().tolist()
            kind = self._pandas.CategoricalDtype([*like.dtype.categories, *new], like.dtype.ordered)
            return plain.astype(kind)
        try:
            typed = plain.astype(like.dtype)
            fits = typed.tolist() == list(values) or (plain.isna().all() and typed.isna().all())
        except (TypeError, ValueError, OverflowError):
            fits = False
        return typed if fits else plain

    def frame(self, columns: Mapping[str, Any]) -> Any:
        return self._pandas.DataFrame(columns)

    def row_numbers(self, frame: Any) -> IntArray | None:
        index = frame.index
        are_numbers = index.dtype.kind in "iu" and index.is_unique and not index.hasnans
        is_own = are_numbers and not index.equals(self._pandas.RangeIndex(len(index)))
        return np.asarray(index) if is_own else None


class Polars:
    def __init__(self) -> None:
        self._polars = sys.modules["polars"]

    def columns(self, frame: Any) -> list[tuple[Any, Any]]:
        frame = frame.collect() if isinstance(frame, self._polars.LazyFrame) else frame
        return [(series.name, series) for series in frame.get_columns()]

    def distinct(self, series: Any) -> tuple[list[Any], IntArray]:
        return distinct_values(series.to_list())

    def series(self, values: Sequence[Any], like: Any | None) -> Any:
        if like is not None:
            try:
                return self._polars.Series(values=values, dtype=like.dtype)
            except (TypeError, ValueError, OverflowError, self._polars.exceptions.PolarsError):
                pass
        return self._polars.Series(values=values, strict=False)

    def frame(self, columns: Mapping[str, Any]) -> Any:
        return self._polars.DataFrame(dict(columns))

    def row_numbers(self, frame: Any) -> IntArray | None:
        return None


def library_of(frame: object, name: str) -> Library:
    """name is how a message calls the frame."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame | pandas.Series):
        return Pandas()
    if polars and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        return Polars()
    raise InputError(f"{name} must be a pandas or Polars DataFrame, not {type(frame).__name__}")

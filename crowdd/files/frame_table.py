"""A data frame as a table of text, and the way back from that text to the frame's own values."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from crowdd import limits
from crowdd.files.cells import cell_text
from crowdd.files.frame_libraries import library_of
from crowdd.files.labels import label_key
from crowdd.files.table import Column, Table, distinct_values
from crowdd.files.text import tidy


class FrameTable:
    """Rows are numbered from 0, as iloc counts them.

    take is given each series with its place and name, and may give a column to stand for it.
    """

    def __init__(
        self, frame: Any, source: str, take: Callable[[int, str, Any], Column | None] | None = None
    ) -> None:
        self.library = library_of(frame, source)
        self.names: list[Any] = []
        self._series: dict[str, tuple[Any, list[Any]]] = {}
        columns: list[Column] = []
        for name, series in self.library.columns(frame):
            self.names.append(name)
            if take and (taken := take(len(columns), tidy(cell_text(name)), series)) is not None:
                columns.append(taken)
                continue
            values, codes = self.library.distinct(series)
            columns.append(Column.of_values(tidy(cell_text(name)), values, codes))
            self._series.setdefault(columns[-1].name, (series, values))
        rows = np.arange(len(columns[0].codes) if columns else 0)
        # Where no column names the tasks, gold and results must know a row by the same number.
        self.row_numbers = self.library.row_numbers(frame)
        header = [column.name for column in columns]
        self.table = Table(source, header, columns, rows, _indices=self.row_numbers)

    def ids(self, texts: Sequence[str], column: str | None, more: Sequence[Any] = ()) -> Any:
        """A series of the ids that read as these texts, from a column or else from the header."""
        if column is not None and column in self._series:
            like, values = self._series[column]
            return self.library.series(_originals(texts, [*values, *more]), like)
        if column == "" and all(text.removeprefix("-").isdecimal() for text in texts):  # rows
            return self.library.series(list(map(int, texts)), None)
        return self.library.series(_originals(texts, [*self.names, *self._nested(), *more]), None)

    def labels(self, texts: Sequence[str | None], column: str | None, more: Iterable[Any]) -> Any:
        """A series of labels, from a column or else from any cell, or from among more."""
        distinct = [text for text in dict.fromkeys(texts) if text is not None]
        if column == "":  # the labels are the names of columns
            sources, nested = [], self.names
        elif column is not None and column in self._series:
            sources, nested = [self._series[column]], []
        else:
            few = [each for each in self._series.values() if len(each[1]) <= 2 * limits.LABELS]
            sources = [each for each in few if {*map(cell_text, each[1])} & {*distinct}]
            # The columns that hold nothing but labels come first.
            sources.sort(key=lambda each: len({*map(cell_text, each[1])} - {"", *distinct}))
            sources = [] if (nested := self._nested()) else sources
        values = [*(value for _, values in sources for value in values), *nested, *more]
        meaning = dict(zip(distinct, _originals(distinct, values), strict=True))
        like = sources[0][0] if sources else None
        return self.library.series([meaning.get(text or "") for text in texts], like)

    def typed_values(self, values: Sequence[Any], column: str | None) -> Any:
        """A series of a kind's values. The labels in a list get the types that the column's had."""
        if any(isinstance(each, list) for each in values):
            held = {cell_text(leaf): leaf for leaf in self._nested()}
            values = [
                each and [held.get(part, part) if isinstance(part, str) else part for part in each]
                for each in values
            ]
        # A blank column takes the type of the answers, so that an expert's values fit in it.
        is_blank = all(each is None for each in values)
        like = self._series.get(column or "", (None,))[0] if is_blank else None
        return self.library.series(values, like)

    def values(self, column: str = "label") -> list[Any]:
        """What a column holds."""
        return self._series.get(column, (None, []))[1]

    def _nested(self) -> list[Any]:
        """What the cells that are lists or objects hold. The table has them as JSON."""
        found: dict[Any, None] = {}
        for column in self.table.columns:
            for cell in column.values:
                if cell[:1] in ("[", "{"):
                    with suppress(ValueError, RecursionError):
                        found.update(dict.fromkeys(_leaves(json.loads(cell))))
        return list(found)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


def _originals(texts: Sequence[str], values: Sequence[Any]) -> list[Any]:
    """The first value that is spelled as each text or, failing that, that crowdd read as it."""
    exact = {cell_text(value): value for value in reversed(values)}
    if all(text in exact for text in texts):
        return [exact[text] for text in texts]
    tidied = {tidy(text): value for text, value in exact.items()}
    loose = {label_key(text): value for text, value in exact.items()}
    return [exact.get(t, tidied.get(t, loose.get(label_key(t), t))) for t in texts]


def table_of_truths(truths: Mapping[Any, Any], source: str) -> Table:
    columns = [
        Column.of_values(name, *distinct_values(list(cells)))
        for name, cells in (("task", truths.keys()), ("label", truths.values()))
    ]
    return Table(source, ["task", "label"], columns, np.arange(len(truths)))

"""Every text and feature vector that a project has taken, in order. Rows are only ever added."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import IntArray

Vectors = NDArray[np.float32]
Block = dict[str, Any]  # Some rows in their stored form: "texts", and the array "features".

# Vectors are kept in pages, so that growing never copies them. A block is about as large.
PAGE_BYTES = 2**20


class Mark(NamedTuple):
    """A length of the log."""

    texts: int = 0
    vectors: int = 0


class ContentLog:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.n_vectors = 0
        self.width = 0  # The first vector sets it.
        self.bytes = 0
        self._pages: list[Vectors] = []
        self._page_rows = 1

    @property
    def mark(self) -> Mark:
        return Mark(len(self.texts), self.n_vectors)

    def add_texts(self, texts: list[str]) -> None:
        self.texts += texts
        self.bytes += sum(map(size_of, texts))

    def add_vectors(self, vectors: Vectors) -> None:
        """Add the rows of a (rows, width) array."""
        if len(vectors) and not self.width:
            self.width = vectors.shape[1]
            self._page_rows = max(PAGE_BYTES // vectors[0].nbytes, 1)
        self.bytes += vectors.nbytes
        while len(vectors):
            if not (used := self.n_vectors % self._page_rows):
                self._pages.append(np.zeros((self._page_rows, self.width), np.float32))
            fitting, vectors = vectors[: self._page_rows - used], vectors[self._page_rows - used :]
            self._pages[-1][used : used + len(fitting)] = fitting
            self.n_vectors += len(fitting)

    def vector(self, row: int) -> Vectors:
        vector: Vectors = self._pages[row // self._page_rows][row % self._page_rows]
        return vector

    def vectors(self, rows: IntArray) -> Vectors:
        """(rows, width), with NaN where a row is -1."""
        found = np.full((len(rows), self.width), np.nan, np.float32)
        order = np.argsort(rows)
        pages, places = np.divmod(rows[order], self._page_rows)
        starts = np.searchsorted(pages, np.arange(len(self._pages) + 1))
        for page in np.flatnonzero(np.diff(starts)):
            some = slice(starts[page], starts[page + 1])
            found[order[some]] = self._pages[page][places[some]]
        return found

    def since(self, mark: Mark) -> Block | None:
        """What was added after the mark, if anything was."""
        if mark == self.mark:
            return None
        vectors = self.vectors(np.arange(mark.vectors, self.n_vectors))
        return {"texts": self.texts[mark.texts :], "features": vectors}

    def blocks(self) -> Iterator[Block]:
        """The whole log. The arrays share memory with it."""
        start, size = 0, 0
        for end, text in enumerate(self.texts, 1):
            size += len(text)
            if size >= PAGE_BYTES or end == len(self.texts):
                yield {"texts": self.texts[start:end], "features": np.empty((0, 0), np.float32)}
                start, size = end, 0
        for number, page in enumerate(self._pages):
            yield {"texts": [], "features": page[: self.n_vectors - number * self._page_rows]}

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> Self:
        log = cls()
        for block in blocks:
            log.add_texts(block["texts"])
            log.add_vectors(block["features"])
        return log

    def copy(self) -> Self:
        """A full page never changes, so the two share those."""
        other = type(self)()
        vars(other).update(vars(self))
        other.texts = self.texts.copy()
        other._pages = [*self._pages[:-1], *map(np.copy, self._pages[-1:])]
        return other


def size_of(text: str) -> int:
    return len(text.encode())

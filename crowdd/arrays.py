"""Small things that numpy lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGE_CELLS = 5_000_000  # An array of this size is worth some trouble not to copy.
_PORTION_CELLS = 500_000


def is_large(array: NDArray[Any]) -> bool:
    return array.size >= LARGE_CELLS


def portions(rows: int, width: int) -> Iterator[slice]:
    """Runs of rows that are few enough to copy freely. There is always at least one."""
    length = max(_PORTION_CELLS // width, 1)
    return (slice(start, start + length) for start in range(0, max(rows, 1), length))


def likeliest(probabilities: NDArray[Any]) -> NDArray[np.intp]:
    """(rows,): argmax, which by itself would copy the whole of a read-only array."""
    parts = portions(*probabilities.shape)
    return np.concatenate([probabilities[part].argmax(axis=1) for part in parts])


def row_maxima(array: NDArray[Any]) -> NDArray[Any]:
    """(rows,). Numpy is several times as slow along a short last axis as along a first one."""
    is_narrow = array.shape[1] <= 16 and not is_large(array)
    maxima: NDArray[Any] = (np.asfortranarray(array) if is_narrow else array).max(axis=1)
    return maxima


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.setflags(write=False)
    return view


def distinct(indices: NDArray[Any], size: int) -> NDArray[Any]:
    """Each of some indices below size once, ascending. np.unique takes up to ten times as long."""
    if len(indices) > size // 16:
        seen = np.zeros(size, np.bool_)
        seen[indices] = True
        return np.flatnonzero(seen)
    ascending = np.sort(indices)
    return np.concatenate([ascending[:1], ascending[1:][ascending[1:] != ascending[:-1]]])

"""Small things that numpy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def distinct(indices: NDArray[Any], size: int) -> NDArray[Any]:
    """Each of some indices below size once, ascending. np.unique takes up to ten times as long."""
    if len(indices) > size // 16:
        seen = np.zeros(size, np.bool_)
        seen[indices] = True
        return np.flatnonzero(seen)
    ascending = np.sort(indices)
    firsts: NDArray[Any] = ascending[np.diff(ascending, prepend=-1) > 0]
    return firsts

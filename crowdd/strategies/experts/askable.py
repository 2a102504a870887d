"""Whom a feature selector can advise."""

import numpy as np

from crowdd.plugin import IntArray, View


def askable(view: View, task: int) -> IntArray:
    """Who could be given the task in this choice: no one in particular, in open mode."""
    if view.free_workers is None:
        return np.array([] if view.asking is None else [view.asking], dtype=np.int64)
    workers = view.eligible_workers(task)
    return workers[view.free_workers[workers]]

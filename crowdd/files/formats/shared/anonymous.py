"""Votes that name no worker."""

import zlib

import numpy as np

from crowdd.formats import Column, Fields
from crowdd.plugin import IntArray

# A model keeps figures for each worker and label. Past these, the votes share a pool of names.
_MOST_VOTES = 200_000
_MOST_CELLS = 2_000_000
_POOL = 10_007


def make_anonymous(fields: Fields, place: IntArray) -> None:
    """Give each vote a worker of its own, named by its task and its place among the task's votes.

    Taking each place for one worker would let the order of a list sway the result.
    """
    hashes = np.array([zlib.crc32(each.encode()) for each in fields.task.values], dtype=np.int64)
    numbers = hashes[fields.task.codes] * _POOL + place
    if len(place) > min(_MOST_VOTES, _MOST_CELLS / max(len(fields.label.values), 1)):
        numbers = (hashes[fields.task.codes] + place) % _POOL
    numbers, codes = np.unique(numbers, return_inverse=True)
    fields.worker = Column("worker", [f"anonymous-{each:x}" for each in numbers.tolist()], codes)
    fields.found_in["worker"] = "unknown"
    fields.notices.append(
        "The votes name no workers, so each counts as a stranger's, and the workers' figures "
        "describe no person."
    )

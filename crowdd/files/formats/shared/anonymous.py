"""Votes that name no worker."""

import zlib

import numpy as np

from crowdd.formats import Column, Fields
from crowdd.plugin import IntArray

_NAMES = 10_007  # bounds the workers of a project, however many votes it has


def make_anonymous(fields: Fields, place: IntArray) -> None:
    """Spread the votes over many workers, named by the task and the place among its votes.

    Taking each place for one worker would let the order of a list sway the result.
    """
    starts = np.array([zlib.crc32(each.encode()) for each in fields.task.values], dtype=np.int64)
    numbers, codes = np.unique((starts[fields.task.codes] + place) % _NAMES, return_inverse=True)
    fields.worker = Column("worker", [f"anonymous-{each}" for each in numbers.tolist()], codes)
    fields.found_in["worker"] = "unknown"
    fields.notices.append(
        "The votes name no workers, so each counts as a stranger's, and the workers' figures "
        "describe no person."
    )

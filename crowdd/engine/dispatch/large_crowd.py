"""In a large crowd a step looks at some of the workers, so that it costs the same at any size."""

import numpy as np

from crowdd.arrays import distinct
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray

LARGE_CROWD = 8_192
STRETCH, LATEST_ANSWERS = 1_024, 256
SAMPLE = 2_048


def is_large_crowd(ledger: Ledger) -> bool:
    return ledger.workers.size > LARGE_CROWD


def some_workers(step: StepContext, also: IntArray | list[int]) -> IntArray:
    """A random stretch of the crowd, those who answered last, and these. They ascend."""
    ledger, size = step.ledger, step.ledger.workers.size
    start = int(step.rng.integers(size))
    parts = [
        np.arange(start, min(start + STRETCH, size)),
        np.arange(start + STRETCH - size),
        ledger.answers.worker.values[-LATEST_ANSWERS:],
        np.array(also, np.int64),
    ]
    return distinct(np.concatenate(parts), size)


def crowd_sample(ledger: Ledger, also: IntArray) -> IntArray:
    """Those who stand for the crowd in its averages: all of a small one. They ascend.

    The latest to answer are among them, since most of a large crowd may never have worked.
    """
    size = ledger.workers.size
    if not is_large_crowd(ledger):
        return np.arange(size)
    spaced = np.arange(0, size, size // SAMPLE)
    return distinct(np.concatenate([spaced, ledger.answers.worker.values[-SAMPLE:], also]), size)

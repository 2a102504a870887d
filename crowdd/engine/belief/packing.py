"""Store a large belief by the few labels that stand out in each of its rows."""

from typing import Any

import numpy as np

from crowdd.arrays import is_large, portions
from crowdd.plugin import FloatArray


def packed(probabilities: FloatArray) -> FloatArray | dict[str, Any]:
    """Each row's least value and the cells above it, or the array itself if that saves little."""
    if not is_large(probabilities):
        return probabilities
    width, least, cells = probabilities.shape[1], probabilities.min(axis=1), []
    for rows in portions(*probabilities.shape):
        above = probabilities[rows] != least[rows, None]
        if np.count_nonzero(above) > above.size // 4:
            return probabilities
        cells.append(np.flatnonzero(above) + rows.start * width)
    places = np.concatenate(cells)
    return {"width": width, "least": least, "cells": places, "values": probabilities.take(places)}


def unpacked(stored: FloatArray | dict[str, Any]) -> FloatArray:
    """A new array, equal to the one that was packed."""
    if not isinstance(stored, dict):
        return stored.copy()
    probabilities = np.empty((len(stored["least"]), stored["width"]))
    probabilities[:] = stored["least"][:, None]
    probabilities.put(stored["cells"], stored["values"])
    return probabilities

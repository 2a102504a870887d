"""Times as platforms and spreadsheets spell them. One with no zone is taken for UTC."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial

import numpy as np

from crowdd.errors import quoted
from crowdd.files.table import Column
from crowdd.files.text import NUMBER
from crowdd.plugin import FloatArray

_CLOCK = re.compile(
    r"T?(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([AP]M)?\s*(Z|UTC|GMT|P[SD]T|[-+]\d\d:?\d\d)?",
    re.IGNORECASE,
)
_ZONES = {"Z": "+0000", "UTC": "+0000", "GMT": "+0000", "PST": "-0800", "PDT": "-0700"}
_DATES = ("%Y %m %d", "%a %b %d %Y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")


def read_times(column: Column, month_first: bool, notices: list[str]) -> FloatArray | None:
    """(rows,) Unix seconds, NaN for a blank. None, with a notice, if they cannot be trusted."""
    texts = [value.strip() for value in column.values]
    for parse in (_number, _iso):
        with suppress(ValueError):
            return _all_with(parse, texts)[column.codes] if any(texts) else None
    readings = []
    for order in (_MONTH_FIRST, _DAY_FIRST):
        try:
            readings.append(_all_with(partial(_spelled, formats=_DATES + order), texts))
        except ValueError as error:
            problem = f"{quoted(str(error))} is not a time that crowdd can read"
    if readings and (month_first or np.array_equal(readings[0], readings[-1], equal_nan=True)):
        return readings[0][column.codes]
    if readings:
        problem = f"in {quoted(max(texts))} either the day or the month may come first"
    notices.append(
        f"Did not use the times in {quoted(column.name)}: {problem}. Rows count in the file's "
        "order; to use times, write them like 2024-01-31 15:04:05."
    )
    return None


def _all_with(parse: Callable[[str], float], texts: list[str]) -> FloatArray:
    return np.array([parse(text) if text else math.nan for text in texts])


def _number(text: str) -> float:
    if not NUMBER.fullmatch(text) or not -1e18 <= float(text) <= 1e19:
        raise ValueError(text)
    return float(text)


def _iso(text: str) -> float:
    moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _spelled(text: str, formats: tuple[str, ...]) -> float:
    clock = _CLOCK.search(text[:60])
    midnight = _midnight(text.replace(clock[0], " ") if clock else text, formats)
    if midnight is None:
        raise ValueError(text)
    if clock is None:
        return midnight
    hours = int(clock[1]) % 12 + 12 * (clock[4].upper() == "PM") if clock[4] else int(clock[1])
    zone = (clock[5] or "Z").upper()
    zone = _ZONES.get(zone, zone)
    ahead = int(zone[:3]) * 60 + int(zone[0] + zone[-2:])
    return midnight + (hours * 60 + int(clock[2]) - ahead) * 60 + float(clock[3] or 0)


@cache
def _midnight(date: str, formats: tuple[str, ...]) -> float | None:
    words = " ".join(re.split(r"[-/.,\s]+", date)).strip()
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(words, spelling).replace(tzinfo=UTC).timestamp()
    return None

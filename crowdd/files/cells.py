"""Cells are text. One that holds a list or an object holds it as JSON."""

import ast
import json
import re
import warnings
from typing import Any

from crowdd.files.text import tidy

# Numbers keep their spelling, so a long id loses no digit. NaN is how pandas writes a gap.
DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=lambda each: _plain(each), skipkeys=True)
_QUOTED = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_ARRAY_OF_TEXTS = re.compile(rf"\[\s*{_QUOTED}(\s+{_QUOTED})+\s*\]")
_ARRAY_OF_NUMBERS = re.compile(r"\[\s*-?[0-9.]+(\s+-?[0-9.]+)+\s*\]")
_LONGEST_PYTHON_VALUE = 100_000


def cell_text(value: Any) -> str:
    """A value as a cell: text as it is, None or NaN as a blank, a list or an object as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple | dict):
        return _ENCODER.encode(value)
    return cell_text(_plain(value))


def _plain(value: Any) -> Any:
    """What JSON can hold of a set, of NumPy's arrays and numbers, or of anything else."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def parsed(cell: str) -> Any:
    """The list or object in a cell, with its numbers as text. None for any other cell.

    It may be JSON, or what pandas writes to a CSV for a Python list or a NumPy array.
    """
    text = cell.strip()
    if text[:1] not in ("[", "{"):
        return None
    try:
        return DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError):
        pass
    if len(text) > _LONGEST_PYTHON_VALUE:
        return None
    if array := printed_array(text):
        return array
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(re.sub(r"(?<=[\[ ])nan(?=[,\]])", "None", text))
        return DECODER.decode(cell_text(value)) if isinstance(value, list | dict | set) else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def printed_array(text: str) -> list[str] | None:
    """The entries of an array as NumPy prints it, with no commas: ['oak' 'elm']."""
    if _ARRAY_OF_TEXTS.fullmatch(text):
        return [each[1:-1] for each in re.findall(_QUOTED, text)]
    if _ARRAY_OF_NUMBERS.fullmatch(text):
        return [each.removesuffix(".") for each in text[1:-1].split()]
    return None


def is_true(cell: str) -> bool:
    """Whether a cell says true, 1 or yes."""
    return tidy(cell).casefold() in ("true", "1", "1.0", "yes")

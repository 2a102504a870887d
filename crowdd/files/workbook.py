"""The sheets of an xlsx file as rows of text."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import openpyxl

from crowdd.errors import InputError, quoted


def sheets_of(source: str, content: bytes) -> dict[str, Callable[[], Iterator[list[str]]]]:
    """For each sheet by name, a function that gives its rows from the top."""
    with _opening(source):
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return {sheet.title: partial(_rows, source, sheet) for sheet in workbook.worksheets}


@contextmanager
def _opening(source: str) -> Iterator[None]:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would not keep
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        problem = quoted(str(error), 100)
        raise InputError(f"{source} is not an xlsx file that can be read: {problem}") from None


def _rows(source: str, sheet: Any) -> Iterator[list[str]]:
    with _opening(source):
        sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
        for row in sheet.iter_rows():
            yield [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))  # 7, shown as 007
    return str(value)

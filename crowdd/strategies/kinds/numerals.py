"""Numbers as people type them and spreadsheets save them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from crowdd.plugin import quoted

DecimalMark = Literal[".", ","]

_LONGEST = 100
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# By decimal mark. The groups of two are those of lakhs and crores.
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([ '{other}])(\d{{2,3}}\1)*\d{{3}}([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{RIGHT SINGLE QUOTATION MARK}", "-'")


def read_number(text: str, decimal_mark: DecimalMark | None = None) -> float:
    """Raises ValueError. The mark decides only where the text could be read in two ways."""
    tidy = _tidied(text)
    marks = ".,"
    if _THOUSANDS_OR_DECIMALS.fullmatch(tidy):
        if decimal_mark is None and "," in tidy:
            either = f"{tidy.replace(',', '')} or {tidy.replace(',', '.')}"
            raise ValueError(f"{quoted(text)} could be {either}; write it without the comma")
        marks = decimal_mark or "."
    for mark in marks:
        if (number := _read(tidy, mark)) is not None:
            return number
    hint = "; leave out units and other signs" if re.search(r"\d", tidy) else ""
    raise ValueError(f"{quoted(text)} is not a number{hint}")


def decimal_mark_of(cells: Iterable[str]) -> DecimalMark | None:
    """The mark of all those cells that show theirs beyond doubt, if they have the same."""
    found: set[DecimalMark] = set()
    for tidy in (tidied := list(map(_tidied, cells))):
        with_point, with_comma = _read(tidy, "."), _read(tidy, ",")
        if (with_point is None) != (with_comma is None):
            found.add("," if with_point is None else ".")
    if not found:
        return _mark_beside_hundreds(tidied)
    return found.pop() if len(found) == 1 else None


def _mark_beside_hundreds(cells: list[str]) -> DecimalMark | None:
    """Beside 870 and 950, and no number with other decimals, 1.020 is a thousand and twenty."""
    wholes = [float(cell) for cell in cells if cell.isdecimal()]
    marks = [cell[-4] for cell in cells if _THOUSANDS_OR_DECIMALS.fullmatch(cell)]
    hundreds = sum(number >= 100 for number in wholes)
    if len(set(marks)) != 1 or min(hundreds, len(marks)) < 3 or 2 * hundreds < len(wholes):
        return None
    if max(wholes) >= 1000:
        return None
    return "," if marks[0] == "." else "."


def number_text(number: float) -> str:
    return repr(number).removesuffix(".0")


def _tidied(text: str) -> str:
    # A superscript would be folded into a digit.
    if len(text) > _LONGEST or any(each.isdigit() and not each.isdecimal() for each in text):
        return ""
    return unicodedata.normalize("NFKC", text).translate(_SIGNS).strip()


def _read(tidy: str, mark: str) -> float | None:
    if grouped := _GROUPED[mark].fullmatch(tidy):
        tidy = tidy.replace(grouped[1], "")
    if mark == ",":
        tidy = tidy.translate({ord(","): ".", ord("."): ","})
    return float(tidy) if _PLAIN.fullmatch(tidy) else None

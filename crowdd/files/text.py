"""Users' text on its way into and out of a table."""

import csv
import io
import re
import unicodedata

NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")

_FORMULA = re.compile(r"'*(\s*[-=+@]|[\t\r])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_UNSEEN = " \t\r\n\0\xa0\u200b\u202f\u3000\ufeff"


def guarded(text: str) -> str:
    """Text with an apostrophe in front if a spreadsheet would run it. Numbers stay as they are."""
    if _FORMULA.match(text) and text not in ("-", "+") and not NUMBER.fullmatch(text):
        return "'" + text
    return text


def unguarded(text: str) -> str:
    """The inverse of guarded."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text


def visible(text: str) -> str:
    """Text with its control characters spelled out, apart from tabs and line feeds."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def tidy(text: str) -> str:
    """Text without the spaces around it, and with each accent joined to its letter."""
    return unicodedata.normalize("NFC", text.strip(_UNSEEN))


def column_key(name: str) -> str:
    """What stays of a column's name whatever its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", tidy(name).casefold())


def comma_separated(text: str) -> list[str]:
    """The parts of a flag's value. One that holds a comma is quoted, as in CSV."""
    lines = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
    return [part.strip() for parts in lines for part in parts]


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

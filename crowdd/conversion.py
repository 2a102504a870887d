"""Plain values as a typed record, with errors in the words of a settings file."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from crowdd.errors import InputError, SettingsError, quoted, suggestion


def convert(values: Mapping[str, Any], into: type[Any], what: str) -> Any:
    """what is the word for a key in a message, such as "setting"."""
    try:
        record = msgspec.convert(values, into)
        msgspec.json.encode(record, enc_hook=repr)  # This fails on text that is not Unicode.
        return record
    except UnicodeEncodeError as error:
        raise SettingsError(f"{what} text {quoted(error.object)} is not valid UTF-8") from None
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        where = where.rstrip("`")
        shown = _with_key_named(values, into, where)
        if unknown := re.match(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            hint = suggestion(unknown[1], _keys_at(into, where))
            place = f" in {shown}" if where else ""
            raise SettingsError(f"unknown {what} {quoted(unknown[1])}{place}; {hint}") from None
        choices = getattr(_type_at(into, where), "values", None)
        if isinstance(choices, tuple):
            problem += f"; choose from {', '.join(choices)}"
        raise SettingsError(f"{what} {shown}: {problem}" if where else problem) from None


def _with_key_named(values: Mapping[str, Any], into: type[Any], where: str) -> str:
    """msgspec writes any key of a table as [...]. Find the one whose entry is wrong."""
    table, found, rest = where.partition("[...]")
    entries = values.get(table)
    for key, entry in entries.items() if found and isinstance(entries, Mapping) else ():
        try:
            msgspec.convert({table: {key: entry}}, into)
        except msgspec.ValidationError:
            return f"{table}.{quoted(str(key))}{rest}"
    return where


def _type_at(root: type[Any], path: str) -> Any:
    node: Any = msgspec.inspect.type_info(root)
    for step in re.findall(r"\[[^]]*\]|\w+", path):
        if step.startswith("["):
            node = getattr(node, "value_type", None) or getattr(node, "item_type", None)
        else:
            node = next((f.type for f in getattr(node, "fields", ()) if f.name == step), None)
    return node


def _keys_at(root: type[Any], path: str) -> list[str]:
    return [f.name for f in getattr(_type_at(root, path), "fields", ())]


def to_seconds(text: str) -> float:
    """A moment as a user typed it: Unix seconds, or ISO 8601, which is UTC unless it has a zone."""
    try:
        if text.replace(".", "", 1).isdecimal():
            return float(text)
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{quoted(text)} is neither Unix seconds nor like 2024-01-31 or 2024-01-31T15:04+01:00"
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

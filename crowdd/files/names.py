"""Ids of tasks and workers, which stay as they are unless a spreadsheet has changed them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from crowdd import limits
from crowdd.errors import InputError, one_of, quoted
from crowdd.files.labels import label_key, plain_number
from crowdd.files.table import Column, Place, Table
from crowdd.files.text import NUMBER, counted

_ROUNDED = re.compile(r"[1-9]([.,][0-9]{1,5})?E\+(1[1-9]|[2-9][0-9])")
_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)")
_GROUPED = re.compile(r"[0-9]{1,3}([,.\s][0-9]{3})+")


def refuse_spoilt_names(names: Iterable[str], role: str, place: Place) -> None:
    for value in names:
        if len(value) > limits.NAME_LENGTH:
            raise InputError(
                f"{place(value)}: the {role} {quoted(value)} is longer than "
                f"{limits.NAME_LENGTH:,} characters"
            )
        if "E+" in value and _ROUNDED.fullmatch(value):
            raise InputError(
                f"{place(value)}: the {role} {quoted(value)} is a long number that a spreadsheet "
                "has rounded, so different ids may have become one; use the original file"
            )


def checked_names(column: Column, role: str, place: Place, notices: list[str]) -> Column:
    """A tidy column of ids, without the ".0" that a program put after every one of them."""
    refuse_spoilt_names(column.values, role, place)
    note_spreadsheet_errors(column.values, role, place, notices)
    _note_lookalikes(column.values, role, notices)
    if column.values and all(plain_number(value) != value for value in column.values):
        first = column.values[0]
        whole = column.mapped(plain_number)
        if len(whole.values) == len(column.values) and re.search(r"[.,+]", first):
            notices.append(f"Read each {role} as a whole number: {first} as {whole.values[0]}.")
            return whole
    return column


def _note_lookalikes(names: list[str], role: str, notices: list[str]) -> None:
    text = "".join(names)
    if text.isascii() and ".0" not in text and (text == text.lower() or text == text.upper()):
        return
    keys = [unicodedata.normalize("NFKC", name).casefold().removesuffix(".0") for name in names]
    if len(set(keys)) < len(keys):
        commonest = Counter(keys).most_common(1)[0][0]
        alike = [quoted(name) for name, key in zip(names, keys, strict=True) if key == commonest]
        notices.append(f"Kept apart {role}s that look alike, such as {' and '.join(alike[:2])}.")


def note_spreadsheet_errors(values: list[str], role: str, place: Place, notices: list[str]) -> None:
    if error := next((v for v in values if v[:1] == "#" and _ERROR.fullmatch(v)), None):
        notices.append(
            f"{place(error)}: the {role} {error} looks like a spreadsheet's error, "
            "and was read as it stands."
        )


def spelled_as_in_answers(
    task: Column, known: Sequence[str], table: Table, notices: list[str]
) -> Column:
    """The tasks of a file that is given beside the answers, whose tasks are the known ones."""
    refuse_spoilt_names(task.values, "task", table.placer(task, table.rows))
    respelled = match_names(filter(None, task.values), known)
    if respelled:
        value, name = next(iter(respelled.items()))
        notices.append(
            f"Matched {counted(len(respelled), 'task')} to the same number in the answers, "
            f"such as {quoted(value)} to {quoted(name)}."
        )
    return task.mapped(lambda value: respelled.get(value, value))


def no_task_in_common(table: Table, example: str, known: Sequence[str]) -> str:
    return (
        f"{table.source}: none of its tasks has an answer; it has {quoted(example)} where the "
        f"answers have tasks such as {one_of(known, 3)}"
    )


def match_names(values: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """For values that are not known, the one known name that a spreadsheet turns into them."""
    unknown = set(values).difference(known)
    if not unknown:
        return {}
    keys = [_as_a_spreadsheet_sees(name) for name in known]
    uses = Counter(keys)
    by_key = {key: name for key, name in zip(keys, known, strict=True) if uses[key] == 1}
    pairs = ((value, by_key.get(_as_a_spreadsheet_sees(value))) for value in sorted(unknown))
    return {value: name for value, name in pairs if name is not None}


def _as_a_spreadsheet_sees(name: str) -> str:
    key = label_key(name)
    if _GROUPED.fullmatch(name):
        key = re.sub(r"\D", "", name)
    return key.lstrip("0") if NUMBER.fullmatch(key) else name

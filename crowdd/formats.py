"""Everything that a plugin needs to read another file format. docs/plugins.md shows how."""

from crowdd.files.cells import cell_text, is_true, parsed
from crowdd.files.fields import (
    GOLD,
    LABEL,
    OTHER_QUESTIONS,
    QUESTIONS,
    TASK,
    TIMES,
    WORKER,
    Fields,
    choose_question,
    is_named,
)
from crowdd.files.file_format import FileFormat
from crowdd.files.labels import LEVEL_SEPARATOR, is_gap, label_key
from crowdd.files.options import FileOptions
from crowdd.files.table import Column, Table
from crowdd.files.text import NUMBER, column_key, counted, tidy

__all__ = [
    "GOLD",
    "LABEL",
    "LEVEL_SEPARATOR",
    "NUMBER",
    "OTHER_QUESTIONS",
    "QUESTIONS",
    "TASK",
    "TIMES",
    "WORKER",
    "Column",
    "Fields",
    "FileFormat",
    "FileOptions",
    "Table",
    "cell_text",
    "choose_question",
    "column_key",
    "counted",
    "is_gap",
    "is_named",
    "is_true",
    "label_key",
    "parsed",
    "tidy",
]

"""Which format a table is in, and whether the user's flags fit that format."""

from collections.abc import Sequence

import numpy as np

from crowdd.errors import CrowddError, InputError, PluginError, one_of, quoted, suggestion
from crowdd.files.delimited import Wanted
from crowdd.files.fields import KNOWN_NAMES, Fields
from crowdd.files.file_format import FileFormat
from crowdd.files.options import FileOptions, unused_flag
from crowdd.files.table import Column, Table
from crowdd.files.text import column_key, counted, tidy
from crowdd.registry import installed


class Formats:
    """The installed formats, for one set of flags."""

    def __init__(self, options: FileOptions) -> None:
        self._options = options
        offered = {name: kind for name, (kind, _) in installed().formats.items()}
        if options.format is not None and options.format not in offered:
            hint = suggestion(options.format, offered)
            raise InputError(f"no file format {quoted(options.format)} is installed; {hint}")
        self._formats: list[FileFormat] = [
            kind() for name, kind in offered.items() if options.format in (None, name)
        ]

    def known_names(self) -> frozenset[str]:
        """The keys of the columns by which a header is told from a title."""
        return KNOWN_NAMES.union(self._flagged(), *map(_own_columns, self._formats))

    def wanted(self, header: list[str]) -> list[Wanted]:
        """Which columns to keep. Exports carry much text that no answer needs."""
        keys, flagged = list(map(column_key, header)), self._flagged()
        marked = [each for each in self._formats if each.has_marks(header)]
        marked = [each for each in marked if not each.general] or marked
        if len(marked) != 1:
            return [True] * len(header)
        kept = flagged | _own_columns(marked[0])
        condense = {column_key(name): each for name, each in marked[0].condense.items()}
        return [
            key in kept or condense.get(key) or marked[0].needs(name)
            for name, key in zip(header, keys, strict=True)
        ]

    def read(self, table: Table) -> Fields:
        """The answers in a table. Raises InputError where they are unclear."""
        table, notices = rows_asked_for(table, self._options.where)
        chosen = self._chosen(table)
        if flag := unused_flag(self._options, chosen.obeys):
            raise InputError(
                f"{table.source} is in the format {chosen.name}, to which {flag} does not apply; "
                "leave it out, or name another format with --format"
            )
        try:
            fields = _checked(chosen.read(table, self._options))
        except (CrowddError, MemoryError):
            raise
        except Exception as error:
            raise _failure(chosen, table, error) from error
        fields.notices[:0] = notices
        return fields

    def is_from_a_platform(self, table: Table) -> bool:
        return any(
            not f.general and (self._options.format or self._is_in(f, table)) for f in self._formats
        )

    def _chosen(self, table: Table) -> FileFormat:
        if self._options.format:
            return self._formats[0]
        found = [f for f in self._formats if not f.general and self._is_in(f, table)]
        if len(found) > 1:
            names = one_of(each.name for each in found)
            raise InputError(f"{table.source} fits several formats; choose with --format: {names}")
        if found:
            return found[0]
        # The one that loaded last is asked first, so a plugin can take a table from a built-in.
        return next(f for f in reversed(self._formats) if f.general and self._is_in(f, table))

    def _is_in(self, candidate: FileFormat, table: Table) -> bool:
        try:
            return candidate.recognises(table, self._options)
        except (CrowddError, MemoryError):
            raise
        except Exception as error:
            raise _failure(candidate, table, error) from error

    def _flagged(self) -> set[str]:
        options = self._options
        names = (
            *options.task_column,
            *options.worker_column,
            options.label_column,
            options.votes_column,
            options.left_column,
            options.right_column,
            options.question,
            *(each.partition("=")[0] for each in options.where),
        )
        return {column_key(name) for name in names if name}


def _own_columns(kind: FileFormat) -> set[str]:
    names = (*kind.marks, kind.task_column, kind.worker_column, *kind.time_columns)
    return set(map(column_key, names))


def _failure(kind: FileFormat, table: Table, error: Exception) -> PluginError:
    problem = quoted(f"{type(error).__name__}: {error}", 200)
    return PluginError(f"the format {kind.name} could not read {table.source}: {problem}")


def _checked(fields: object) -> Fields:
    if not isinstance(fields, Fields):
        raise TypeError(f"read must return Fields, not {type(fields).__name__}")
    columns = (fields.task, fields.worker, fields.label, fields.time, fields.gold, fields.content)
    sizes = {len(each.codes) for each in columns if each}.union(map(len, fields.left_out.values()))
    if sizes != {len(fields.table if fields.rows is None else fields.rows)}:
        raise ValueError("each column and mask of Fields needs one value for each answer")
    return fields


def rows_asked_for(table: Table, conditions: Sequence[str]) -> tuple[Table, list[str]]:
    """The rows that --where keeps: those with any of the values given, in each column named."""
    if not conditions:
        return table, []
    values: dict[Column, list[str]] = {}
    for condition in conditions:
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where is {quoted(condition)}; write it as COLUMN=VALUE")
        column = table.named(name)
        if tidy(value) not in (held := column.mapped(tidy).values):
            hint = suggestion(value, held)
            raise InputError(f"{table.source} has no {quoted(value)} in {quoted(name)}; {hint}")
        values.setdefault(column, []).append(tidy(value))
    kept = np.all([c.mapped(tidy).where(each.__contains__) for c, each in values.items()], axis=0)
    if not kept.any():
        raise InputError(f"{table.source} has no {table.unit} that meets every --where")
    total = counted(len(table), table.unit)
    return table.take(kept), [f"--where kept {kept.sum():,} of the {total} of {table.source}."]


def refuse_own_results(table: Table) -> None:
    # The second column is label or value.
    if table.header[:1] + table.header[2:5] == ["task", "confidence", "answers", "status"]:
        raise InputError(f"{table.source} holds crowdd's results, not workers' answers")

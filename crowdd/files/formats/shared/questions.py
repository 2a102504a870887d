"""Which column of an export holds the answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.formats.shared import names
from crowdd.formats import Column, FileOptions, Table, choose_question, column_key, tidy


def asked_for(table: Table, options: FileOptions) -> str | None:
    """In most exports a question is a column, so either flag may name it."""
    question, column = options.question, options.label_column
    if question and column and not column_key(column).endswith(column_key(question)):
        raise InputError(
            f"{table.source}: --question {quoted(question)} and --label-column {quoted(column)} "
            "name different answers; give one of the two"
        )
    return column or question


def prefixed(table: Table, prefix: str) -> dict[str, Column]:
    """The columns whose names begin with a prefix, by the rest of the name."""
    return {
        column.name[len(prefix) :]: column
        for column in table.columns
        if column.name.casefold().startswith(prefix)
    }


def marked_question(
    table: Table, options: FileOptions, questions: Mapping[str, Column], prefix: str
) -> tuple[Column, str]:
    """The answers and their question, in an export that says which columns are questions."""
    if named := asked_for(table, options):
        bare = named[len(prefix) :] if named.casefold().startswith(prefix) else named
        if column_key(bare) in map(column_key, questions):
            named = bare
        elif column := table.find(prefix + bare) or (options.label_column and table.find(named)):
            return column, bare
    question = choose_question(table, list(questions), named)
    return questions[question], question


def unmarked_question(
    table: Table, task: Column, candidates: Sequence[Column], notices: list[str]
) -> Column:
    """The answers in an export that does not tell questions from inputs. Only answers vary."""
    candidates = [column for column in candidates if not column.is_empty()]
    likely = [column for column in candidates if column.varies_within(task)]
    why = "no other column varies within a task"
    if not likely:
        likely = [column for column in candidates if not is_input(column, task)]
        why = "the other columns look like what the tasks showed"
        # Where tasks have several answers, a column on which all agree may well be an input too.
        if len(candidates) > 1 and 2 * len(task.values) <= len(task.codes):
            likely = []
    if not likely:
        raise InputError(
            f"{table.source}: no column holds an answer; {one_of(c.name for c in candidates)} "
            "may be what the tasks showed. If the answer is there, name it with --label-column"
            if candidates
            else f"{table.source}: no column holds an answer"
        )
    column = table.named(choose_question(table, [each.name for each in likely], None))
    if len(candidates) > 1:
        notices.append(
            f"Took {quoted(column.name)} for the answer: {why}. --question names another."
        )
    return column


def is_input(column: Column, task: Column) -> bool:
    """For a column that is the same within each task: by its name, or by differing between them."""
    if names.INPUT_WORDS.intersection(names.words(column.name)[-1:]) or column.name[:6] == "_data_":
        return True
    if (names.ANSWER_WORDS | {"topic", "type", "genre"}).intersection(names.words(column.name)):
        return False
    tasks = len(np.unique(task.codes[column.where(tidy)]))
    values = [value for value in column.values if tidy(value)]
    is_unique = len(values) > 0.9 * tasks and tasks > 3 and not values[0].startswith(("[", "{"))
    return is_unique or names.is_attributes_name(column.name) or names.is_ids_name(column.name)


def content_of(table: Table, but: Sequence[Column], *, any_prose: bool = False) -> Column | None:
    """What each task showed, if the file is one of several that may number their tasks apart."""
    if table.owner is None:
        return None
    shown = [
        column
        for column in table.columns
        if column not in but and names.INPUT_WORDS.intersection(names.words(column.name))
    ]
    if any_prose and not shown:
        shown = [c for c in table.columns if c not in but and _is_prose(c)][:1]
    return Column.joined(sorted(shown, key=lambda column: column.name)) if shown else None


def _is_prose(column: Column) -> bool:
    """Several words in most rows, which are no annotator's own remarks and no dates."""
    is_long = column.where(lambda cell: sum(map(str.isalpha, cell[:200].split())) > 1)
    return not names.is_attributes_name(column.name) and 2 * int(is_long.sum()) > len(is_long)


def file_as_worker(table: Table, advice: str = "") -> Column:
    """The worker of a file that names none. Raises InputError unless it is one of several."""
    if table.owner is None:
        raise InputError(
            f"{table.source} has no worker column. If it holds one annotator's answers, give the "
            f"others' files with it, or their folder{advice}"
        )
    return Column.constant("", table.owner, len(table))

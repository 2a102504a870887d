"""A row for each task, with all its votes in one cell: a list, or an object keyed by worker."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from crowdd.errors import InputError, quoted
from crowdd.files.formats.long_table import LongTable
from crowdd.files.formats.shared import names
from crowdd.files.formats.shared.anonymous import make_anonymous
from crowdd.files.formats.shared.evidence import refuse_listed_counts
from crowdd.files.formats.shared.half_keys import check_the_key
from crowdd.formats import (
    LABEL,
    NUMBER,
    QUESTIONS,
    TASK,
    WORKER,
    Column,
    Fields,
    FileFormat,
    FileOptions,
    Table,
    cell_text,
    choose_question,
    column_key,
    is_named,
    parsed,
    tidy,
)

_SAMPLE = 200  # cells that are looked at to tell what a column holds
_VOTES = re.compile(r"vote|annot|rating|rater|judg|answer|response|worker|coder|crowd|label")
_SURELY_VOTES = re.compile(r"vote|annotator|rating|rater|judg|worker|coder|crowd")
_NO_VOTES = re.compile(r"count|dist|prob|soft|token|span|onehot|multihot|ids?$|time")
_PLACE = "place in the list"


class VoteLists(FileFormat):
    name = "vote-lists"
    general = True
    obeys = (*FileFormat.obeys, "votes_column")

    def recognises(self, table: Table, options: FileOptions) -> bool:
        if options.wide or options.row_per_worker or len(options.worker_column) > 1:
            return bool(options.votes_column)
        return bool(options.votes_column or _lists_of_votes(table, options))

    def read(self, table: Table, options: FileOptions) -> Fields:
        if options.votes_column:
            votes = table.named(options.votes_column)
        else:
            lists = {column.name: column for column in _lists_of_votes(table, options)}
            if not lists:
                raise InputError(f"{table.source}: name the list of votes with --votes-column")
            asked = options.question if len(lists) > 1 or options.question in lists else None
            votes = lists[choose_question(table, list(lists), asked)]
            if not _list_of_workers(table, votes, options):
                refuse_listed_counts(table, votes)
        if options.question and column_key(options.question) == column_key(votes.name):
            options = replace(options, question=None)
        if options.label_column and table.find(options.label_column) is votes:
            options = replace(options, label_column=None)
        workers = _list_of_workers(table, votes, options)
        task = _task_of(table, votes, options)
        golds = [c for c in table.columns if c is not votes and names.is_golds_name(c.name)]
        # Whatever else the row holds, such as the label that won, is no part of a vote.
        kept = [*golds[:1], *filter(None, [task, *map(table.find, options.task_column)])]
        kept += [c for c in table.columns if is_named(c, QUESTIONS) and c not in kept]
        first = _first_object(votes)
        by_worker = any(column_key(key) in TASK.tiers[0] + TASK.tiers[1] for key in first)
        if by_worker and not _has(first, WORKER.names):
            return self._row_for_each_worker(table, votes, options)
        long = table.with_columns(kept).expanded(_votes(table, votes, workers, options))
        named = options.worker_column if not workers else ()
        worker = long.joined(named) if named else _worker_of(long, votes)
        task_names = options.task_column or ([] if by_worker else [task.name if task else "row"])
        if task is None and not (by_worker or options.task_column):
            rows = replace(long.counted_rows(), name="row")
            long = long.with_columns([*long.columns, rows])
        options = replace(options, task_column=tuple(task_names), worker_column=(worker.name,))
        fields = LongTable().read(long, options)
        fields.description = f"lists of votes in {quoted(votes.name)}"
        fields.gold = long.find(golds[0].name) if golds else fields.gold
        _say_where(fields, table, task, votes, workers)
        if task and not task.is_unique():
            others = [each for each in table.columns if each not in (task, votes, workers)]
            check_the_key(fields, others, table.rows.searchsorted(long.rows))
        return fields

    def _row_for_each_worker(self, table: Table, votes: Column, options: FileOptions) -> Fields:
        """The list holds one worker's answers, each with its task."""
        who = table.find(*options.worker_column) or table.key or WORKER.find(table)
        long = table.with_columns([who] if who else []).expanded(
            _votes(table, votes, None, options)
        )
        long = long.with_columns([each for each in long.columns if each.name != _PLACE])
        named = (who.name,) if who else options.worker_column
        return LongTable().read(long, replace(options, worker_column=named))


def _items(cell: str) -> Any:
    """A cell's list or object, or else its parts between commas, semicolons, bars or spaces."""
    if (value := parsed(cell)) is not None or not (text := tidy(cell)):
        return value or []
    separator = next((each for each in "|;,\n" if each in text), None)
    is_numbers = all(map(NUMBER.fullmatch, text.split()))
    return [tidy(each) for each in text.split(separator)] if separator or is_numbers else [text]


def _with_spaces_as_commas(votes: Column) -> Column:
    """Spaces part the votes only where nothing else does: a label may have several words."""
    if any(re.search(r"[|;,\n\[{]", cell) for cell in votes.values):
        return votes
    return votes.mapped(lambda cell: ",".join(cell.split()))


def _sample(column: Column) -> list[Any]:
    return [value for value in map(parsed, column.values[:_SAMPLE]) if value]


def _first_object(column: Column) -> dict[str, Any]:
    first: Any = next(iter(_sample(column)), [])
    if isinstance(first, dict):
        return first if all(isinstance(each, list) for each in first.values()) else {}
    return first[0] if first and isinstance(first[0], dict) else {}


def _has(vote: dict[str, Any], keys: tuple[str, ...]) -> bool:
    return any(column_key(key) in keys for key in vote)


def _lists_of_votes(table: Table, options: FileOptions) -> list[Column]:
    worker = table.find(*options.worker_column) or table.find(*WORKER.names)
    if worker and not any(len(_items(cell)) > 1 for cell in worker.values[:_SAMPLE]):
        # Each row is one worker's, so a list is several choices, unless it names tasks.
        tasks = TASK.tiers[0] + TASK.tiers[1]
        has_task = table.find(*TASK.names)
        return [] if has_task else [c for c in table.columns if _has(_first_object(c), tasks)]
    named = table.find(options.label_column) if options.label_column else None
    return [c for c in ([named] if named else table.columns) if _holds_votes(table, c, options)]


def _holds_votes(table: Table, column: Column, options: FileOptions) -> bool:
    key, sample = column_key(column.name), _sample(column)
    if first := _first_object(column):
        if {"start", "start_offset", "x"} & first.keys():
            return False
        is_named_so = bool(_VOTES.search(key)) and _has(first, (*LABEL.names, *TASK.names))
        return is_named_so or _has(first, WORKER.names)
    if not _VOTES.search(key) or _NO_VOTES.search(key) or _names_workers(column):
        return False
    if _list_of_workers(table, column, options):
        return True
    if not sample:
        return False
    parts = [list(each.values()) if isinstance(each, dict) else each for each in sample]
    if _add_up_alike(parts):
        return False
    if isinstance(sample[0], dict):
        are_flags = all(isinstance(part, bool) for each in parts for part in each)
        by_worker = names.mostly(list(sample[0]), names.is_workers_name)
        return bool(_SURELY_VOTES.search(key)) or by_worker or ("annot" in key and not are_flags)
    texts = [list(map(cell_text, each)) for each in parts]
    if any(isinstance(part, list | dict) for each in parts for part in each):
        return all(isinstance(part, list) and len(part) == 2 for each in parts for part in each)
    # Several choices never hold a label twice, but a vector of 0 and 1 for each label does.
    is_vector = {part for each in texts for part in each} <= {"0", "1", "true", "false"}
    repeats = any(len(set(each)) < len(each) for each in texts)
    is_sure = bool(_SURELY_VOTES.search(key)) and max(map(len, texts)) > 1
    return is_sure or (repeats and not is_vector and not _runs_beside_words(table, column))


def _add_up_alike(lists: list[list[Any]]) -> bool:
    """Counts or shares of each label have the same sum in every row."""
    texts = [list(map(cell_text, each)) for each in lists]
    if len(texts) < 3 or not all(NUMBER.fullmatch(part) for each in texts for part in each):
        return False
    return len({round(sum(map(float, each)), 2) for each in texts}) == 1


def _runs_beside_words(table: Table, column: Column) -> bool:
    """A label for each token is no list of votes."""
    tokens = table.find("tokens", "words")
    return bool(tokens and _same_lengths(tokens, column))


def _same_lengths(one: Column, other: Column) -> bool:
    pairs = zip(one.codes[:_SAMPLE].tolist(), other.codes[:_SAMPLE].tolist(), strict=True)
    sizes = [(len(_items(one.values[a])), len(_items(other.values[b]))) for a, b in pairs]
    return 2 * sum(a == b for a, b in sizes) > len(sizes) and any(a == b > 1 for a, b in sizes)


def _names_workers(column: Column) -> bool:
    parts = [word.removesuffix("s") for word in names.words(column.name)]
    is_named_so = bool(names.PERSON_WORDS.intersection(parts))
    return is_named_so and set(parts) <= names.PERSON_WORDS | {"id", "name", "list"}


def _list_of_workers(table: Table, votes: Column, options: FileOptions) -> Column | None:
    """The column that lists who gave each vote, in the same order."""
    named = table.find(*options.worker_column)
    candidates = [named] if named else filter(_names_workers, table.columns)
    return next((c for c in candidates if c is not votes and _same_lengths(c, votes)), None)


def _task_of(table: Table, votes: Column, options: FileOptions) -> Column | None:
    if options.task_column:
        return None
    plain = [column for column in table.columns if column is not votes]
    ids = [column for column in plain if column.name and names.is_ids_name(column.name)]
    named = [column for name in TASK.names for column in plain if is_named(column, (name,))]
    first = [column for column in named if not is_named(column, TASK.tiers[-1] + QUESTIONS)]
    ordered = [*filter(None, [table.key]), *first, *ids, *named]
    return next((c for c in ordered if c.is_unique() and not c.is_empty()), next(iter(first), None))


def _votes(
    table: Table, votes: Column, workers: Column | None, options: FileOptions
) -> Iterator[tuple[int, dict[str, Any]]]:
    who = workers.cells() if workers else None
    for index, cell in enumerate(_with_spaces_as_commas(votes).cells()):
        items = _items(cell)
        if isinstance(items, dict):
            lists = list(items.values())
            if all(isinstance(each, list) for each in lists) and _has(items, LABEL.names):
                _require_same_length(table, index, lists)
                items = [dict(zip(items, each, strict=True)) for each in zip(*lists, strict=True)]
            else:
                items = list(starmap(_vote_of, items.items()))
        elif who:
            _require_same_length(table, index, [listed := _items(who[index]), items])
            items = list(map(_vote_of, listed, items))
        for place, item in enumerate(items, 1):
            if _is_worker_and_vote(item, options):
                item = _vote_of(*item)
            vote = item if isinstance(item, dict) else {"label": item}
            # A vote's own id is not its task's.
            own = {f"{votes.name}.{k}" if k in ("id", "key") else k: v for k, v in vote.items()}
            yield index, own | {_PLACE: place}


def _vote_of(worker: Any, vote: Any) -> dict[str, Any]:
    return (vote if isinstance(vote, dict) else {"label": vote}) | {"worker": worker}


def _is_worker_and_vote(item: Any, options: FileOptions) -> bool:
    """Such as ["ana", "oak"], unless those are two choices. Two spans or boxes never are."""
    if not isinstance(item, list) or len(item) != 2 or isinstance(item[0], list | dict):
        return False
    return options.kind != "multi" or isinstance(item[1], list)


def _require_same_length(table: Table, index: int, lists: list[Any]) -> None:
    if len(set(map(len, lists))) > 1:
        raise InputError(f"{table.place(index)}: the lists of votes and workers differ in length")


def _worker_of(long: Table, votes: Column) -> Column:
    if not len(long):
        raise InputError(f"{long.source} has no votes in {quoted(votes.name)}")
    own = long.find(f"{votes.name}.id", "name") if _names_workers(votes) else None
    return WORKER.find(long) or own or long.named(_PLACE)


def _say_where(
    fields: Fields, table: Table, task: Column | None, votes: Column, workers: Column | None
) -> None:
    if not _first_object(votes):
        fields.found_in["label"] = "in the list"
        fields.found_in["worker"] = f"in {quoted(workers.name)}" if workers else "beside each vote"
    if task is None and fields.task.name == "row":
        fields.task, fields.tasks_are_counted = replace(fields.task, name=""), True
    elif task is not None and task is table.key:
        fields.found_in["task"] = "in the outer keys"
    if fields.worker.name == _PLACE:
        make_anonymous(fields, np.array(list(map(int, fields.worker.values)))[fields.worker.codes])

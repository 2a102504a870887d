"""Files of models' predictions, for --predictions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from crowdd import limits
from crowdd.engine.ledger.predictions import SUM_TOLERANCE, refuse_own_model
from crowdd.errors import InputError, one_of, quoted
from crowdd.events import Prediction
from crowdd.files import labels as labeling
from crowdd.files import prediction_columns
from crowdd.files.history import content_id
from crowdd.files.names import (
    checked_names,
    no_task_in_common,
    refuse_spoilt_names,
    spelled_as_in_answers,
)
from crowdd.files.options import FileOptions
from crowdd.files.prediction_columns import Layout, layout_of, probabilities
from crowdd.files.reading import Reader
from crowdd.files.row_filter import RowFilter
from crowdd.files.side_files import unasked_rows
from crowdd.files.table import Column, Place, Table
from crowdd.files.text import column_key, counted, tidy

_FEW_LABELS = 32  # Among so few, a new label that a file names only once is taken for a mistake.

Said = dict[str, float]  # By label. NaN stands for a label that came without a confidence.


@dataclass(frozen=True, eq=False)
class PredictionFile:
    predictions: list[Prediction]
    labels: list[str]  # those that were given, then any that only this file has
    summary: str
    notices: list[str]
    task_column: str
    label_column: str  # It is empty if the labels are the names of columns.


def read_predictions(
    source: Path | Table,
    default_model: str,
    tasks: Sequence[str],
    labels: Sequence[str],
    options: FileOptions,
    *,
    declared: bool,
) -> PredictionFile:
    """Read predictions, spelling tasks and labels as the answers do. Raises InputError.

    Unless the labels are declared, the file may add to them.
    """
    names = prediction_columns.NAMES | {*map(column_key, options.task_column)}
    table = source if isinstance(source, Table) else Reader(names, options.encoding).read(source)
    layout, notices = layout_of(table, labels, options.task_column), list[str]()
    rows = RowFilter(~table.blank(), table.name_row)
    rows.leave_out("repeating the header", layout.task.holds_its_name())
    rows.leave_out_each(unasked_rows(table, options, (layout.task, layout.label), notices))
    rows.leave_out("with no task", ~layout.task.where(tidy))
    filled = [layout.label] if layout.label else layout.by_label.values()
    rows.leave_out("with no prediction", ~np.any([c.where(tidy) for c in filled], axis=0))
    if layout.label:
        rows.leave_out_no_answers(layout.label, options.no_answer)
        given = labeling.match_labels(layout.label.values, labels)
        gaps = layout.label.where(lambda value: value not in given and labeling.is_gap(value))
        rows.leave_out("with NA or the like, which is none of the labels", gaps)
    if not rows.kept.any():
        raise InputError(f"{table.source} holds no prediction.{rows.reasons()}")
    table, layout = table.take(rows.kept), _taken(layout, lambda each: each.take(rows.kept))

    task = _task_names(layout.task.mapped(tidy), tasks, table, notices)
    model = _model_names(layout.model, default_model, table)
    refuse_own_model(model.values, f"{table.source}: ")
    labels, said = _said_by_row(layout, table, labels, declared, notices)
    predictions = _gathered(table, task, model, said, len(labels), bool(layout.by_label), notices)
    if len(labels) == 2:
        predictions = _with_the_other_label(predictions, labels)
    unanswered = len(set(task.values).difference(tasks)) if tasks else 0
    summary = (
        f"{table.source}{_where(layout)}: {rows.used(table.unit)}: predictions by "
        f"{one_of(model.values, 6)} on "
        f"{counted(len(task.values), 'task')}"
        f"{f', {unanswered:,} with no answer' if unanswered else ''}.{rows.reasons()}"
    )
    columns = layout.task.name, layout.label.name if layout.label else ""
    return PredictionFile(predictions, labels, summary, notices, *columns)


def prediction_of(task: str, model: str, said: Said) -> Prediction:
    if len(said) > 1:
        return Prediction(task, model, said)
    [(label, confidence)] = said.items()
    return Prediction(task, model, label=label, confidence=None if _is_bare(said) else confidence)


def with_ids(predictions: Sequence[Prediction]) -> Iterator[Prediction]:
    """Each with an id that makes sending it twice harmless."""
    for each in predictions:
        stated = sorted((each.probabilities or {}).items()), each.label, each.confidence
        event_id = content_id("prediction", each.task, each.model, *stated)
        yield msgspec.structs.replace(each, id=event_id)


def _where(layout: Layout) -> str:
    parts = zip(("task", "model", "label", "probability"), layout[:4], strict=True)
    found = [f"{part} in {quoted(column.name)}" for part, column in parts if column]
    if layout.by_label:
        found.append(f"probabilities in {one_of((c.name for c in layout.by_label.values()), 8)}")
    return f" ({', '.join(found)})"


def _taken(layout: Layout, take: Callable[[Column], Column]) -> Layout:
    task, model, label, probability, by_label = layout
    return Layout(
        take(task),
        model and take(model),
        label and take(label),
        probability and take(probability),
        {name: take(column) for name, column in by_label.items()},
    )


def _task_names(task: Column, known: Sequence[str], table: Table, notices: list[str]) -> Column:
    if not known:
        return checked_names(task, "task", table.placer(task, table.rows), notices)
    task = spelled_as_in_answers(task, known, table, notices)
    if set(known).isdisjoint(task.values):
        notices.append(f"{no_task_in_common(table, task.values[0], known)}.")
    return task


def _model_names(column: Column | None, default: str, table: Table) -> Column:
    if column is None:
        return Column.constant("model", default, len(table))
    model = column.mapped(tidy)
    place = table.placer(model, table.rows)
    if "" in model.values:
        raise InputError(f"{place('')}: the row names no model")
    refuse_spoilt_names(model.values, "model", place)
    if len(model.values) > limits.MODELS:
        raise InputError(
            f"{table.source} names {len(model.values):,} models, and the limit is {limits.MODELS}"
        )
    spellings: dict[str, str] = {}
    for name in model.values:
        if (first := spellings.setdefault(labeling.folded(name).rstrip("."), name)) != name:
            raise InputError(
                f"{place(name)}: the models {quoted(first)} and {quoted(name)} look alike; "
                "spell them the same, or give them names that differ more"
            )
    return model


def _said_by_row(
    layout: Layout, table: Table, labels: Sequence[str], declared: bool, notices: list[str]
) -> tuple[list[str], Iterator[Said]]:
    """All the labels, and what each row says."""
    if layout.label is None:
        uses = dict.fromkeys(layout.by_label, len(table))
        labels, meaning = _meanings(uses, lambda _: table.source, labels, declared, notices)
        names = [meaning[name] for name in layout.by_label]
        columns = [probabilities(each, table) for each in layout.by_label.values()]
        matrix = np.nan_to_num(np.stack(columns, axis=1))
        return labels, (dict(zip(names, row.tolist(), strict=True)) for row in matrix)
    label = layout.label.mapped(lambda v: v if v in labels else labeling.unwrapped(v))
    place = table.placer(label, table.rows)
    labeling.refuse_unless_single(label.values, labels, place)
    labels, meaning = _meanings(label.counts(), place, labels, declared, notices)
    stated = np.full(len(table), np.nan)
    if layout.probability:
        stated = probabilities(layout.probability, table)
    pairs = zip(label.cells(), stated.tolist(), strict=True)
    return labels, ({meaning[value]: probability} for value, probability in pairs)


def _meanings(
    uses: Mapping[str, int], place: Place, labels: Sequence[str], declared: bool, notices: list[str]
) -> tuple[list[str], dict[str, str]]:
    """All the labels, and that of each spelling."""
    values = list(uses)
    if not labels:
        return labeling.infer_labels(uses, place(values[0]), notices)
    matched = labeling.match_labels(values, labels)
    new = {value: count for value, count in uses.items() if value not in matched}
    if new and matched and not declared:
        slips = labeling.likely_slips(values, labels)
        for value, count in new.items():
            if value in slips or (count == 1 and len(labels) + len(new) <= _FEW_LABELS):
                raise InputError(
                    f"{place(value)}: label {quoted(value)} is not one of {one_of(labels)}. "
                    "If it is a label of its own, list them all with --labels"
                )
        added, _ = labeling.infer_labels(new, place(next(iter(new))), [])
        notices.append(f"Only a model gave {one_of(added, 8)}: added to the labels.")
        labels = [*labels, *added]
    return list(labels), labeling.declared_labels(values, labels, place, notices)


def _gathered(
    table: Table,
    task: Column,
    model: Column,
    rows: Iterator[Said],
    n_labels: int,
    is_wide: bool,
    notices: list[str],
) -> list[Prediction]:
    """One prediction from the rows of each task and model. A later row replaces an earlier one."""
    found: dict[tuple[str, str], Said] = {}
    first_row: dict[tuple[str, str], int] = {}
    replaced = []
    keys = zip(task.cells(), model.cells(), strict=True)
    for row, (key, said) in enumerate(zip(keys, rows, strict=True)):
        if (earlier := found.setdefault(key, said)) is said:
            first_row[key] = row
        elif _is_bare(said) != _is_bare(earlier):
            raise InputError(
                f"{table.place(row)}: {quoted(key[1])} has a probability for task "
                f"{quoted(key[0])} in some rows, and none in others"
            )
        else:
            if _is_bare(said) or not earlier.keys().isdisjoint(said):
                replaced.append(row)
            found[key] = said if _is_bare(said) else earlier | said
    if replaced:
        notices.append(
            f"{table.source}: {counted(len(replaced), table.unit)} replaced an earlier prediction "
            f"of the same model (first: {table.name_row(replaced[0])})."
        )
    for key, said in found.items():
        total, is_whole = sum(said.values()), is_wide or len(said) == n_labels
        is_short = total < 1 - SUM_TOLERANCE if is_whole else not total and len(said) > 1
        if is_short or total > 1 + SUM_TOLERANCE:
            raise InputError(
                f"{table.place(first_row[key])}: the probabilities of {quoted(key[1])} for task "
                f"{quoted(key[0])} sum to {total:.3g}, not to 1"
                + (f"; they are in the columns for {one_of(said)}" if is_wide else "")
            )
    return [prediction_of(*key, said) for key, said in found.items()]


def _with_the_other_label(predictions: list[Prediction], labels: list[str]) -> list[Prediction]:
    """A model that always names the same one of two labels gives that label's probability."""
    named = {(each.model, each.label) for each in predictions}
    completed = []
    for each in predictions:
        other = labels[each.label == labels[0]]
        chance = 1.0 if each.confidence is None else each.confidence
        if each.label and chance < 0.5 and (each.model, other) not in named:
            each = Prediction(each.task, each.model, {each.label: chance, other: 1 - chance})
        completed.append(each)
    return completed


def _is_bare(said: Said) -> bool:
    return math.isnan(next(iter(said.values())))

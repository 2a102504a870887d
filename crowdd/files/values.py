"""From what a file's cells say to the values of a kind of answer, each in its one text form."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import msgspec
import numpy as np

from crowdd.errors import InputError, one_of, quoted
from crowdd.files.cells import cell_text, parsed, printed_array
from crowdd.files.kind_hints import advice_on_kind
from crowdd.files.labels import folded, gap_notices, is_gap, lookalike_notices
from crowdd.files.table import Column, Place
from crowdd.files.text import NUMBER, tidy
from crowdd.kinds import Kind, Valued, kind_of, valued_class
from crowdd.plugin import Stored
from crowdd.registry import installed
from crowdd.settings import Settings

_CELLS_SEEN = 20_000


class ValueCells:
    """given: the settings as far as the user has made them. The kind fills in the rest from the
    answers, unless they are whole, as those of a live project are.
    """

    def __init__(self, given: Mapping[str, Any], *, are_whole: bool = False) -> None:
        self.name = Settings.from_dict(given).kind
        self._class = installed().find_kind(self.name)
        self._given, self._are_whole = dict(given), are_whole
        self._found: dict[str, Any] = {}
        self._answers: list[str] = []
        self._kind: Valued | None = None

    @property
    def kind(self) -> Valued:
        """Raises SettingsError if the kind refuses the settings."""
        if self._kind is None:
            self._kind = cast("Valued", kind_of(Settings.from_dict(self._found | self._given)))
        return self._kind

    def learn_settings(self, answers: Mapping[str, int], source: str) -> None:
        """answers: how often each cell was given. Of a large file, the kind sees them thinned."""
        share = min(1, _CELLS_SEEN / max(sum(answers.values()), 1))
        self._answers = [
            self._tidy(c) for c in sorted(answers) for _ in range(math.ceil(answers[c] * share))
        ]
        self._use(self._settings_for(self._answers, source))

    def learn_labels(self, truths: Sequence[str], source: str, notices: list[str]) -> None:
        """Add the labels that only these truths have. Nothing else may depend on the truths."""
        if self._are_whole or "labels" in self._given or not self.kind.settings.labels:
            return
        if all(self._is_readable(cell) for cell in truths):
            return
        known = self.kind.settings.labels
        labels = self._settings_for([*self._answers, *map(self._tidy, truths)], source).get(
            "labels", ()
        )
        if (new := [label for label in labels if label not in known]) and {*known} <= {*labels}:
            self._use(self._found | {"labels": labels})
            notices.append(f"No worker gave {one_of(new, 8)}: added as new. Check the spelling.")

    def texts(self, column: Column, place: Place, notices: list[str]) -> Column:
        """Each value in its text form. Raises InputError for a cell that holds none."""
        self._check_unclear_cells(column.values, place, notices)

        def text(cell: str) -> str:
            try:
                return self.kind.text(self._stored(cell))
            except InputError as error:
                some = column.values[:100]
                is_stray = 2 * sum(map(self._is_readable, some)) > len(some)
                advice = "" if is_stray else advice_on_kind(column.values, self.name)
                raise InputError(f"{place(cell)}: {error}{advice and '. ' + advice}") from None

        return column.mapped(text)

    def usable_text(self, cell: str) -> str | None:
        return self.kind.text(self._stored(cell)) if self._is_readable(cell) else None

    def is_gap(self, cell: str) -> bool:
        """Whether it is NA or the like, and can be neither a value nor a label."""
        if not is_gap(cell):
            return False
        if self._class.fewest_labels and not (self._are_whole or "labels" in self._given):
            # The labels are not known yet. "None" is a common grade, and a list may hold any label.
            return not self.is_list and folded(cell) != "none"
        return not self._is_readable(cell)

    def doubts(self, texts: Sequence[str]) -> list[str]:
        """Notices on the labels found in the file or else on its values, which are these texts."""
        if not self.kind.settings.labels:
            return gap_notices(texts, "an answer")
        labels = self._found.get("labels", ())
        return [*gap_notices(labels, "a label"), *lookalike_notices(labels)]

    def joined_ticks(self, task: Column, worker: Column, label: Column) -> Column | None:
        """Where each row holds one entry of a list: for each row, its worker's whole list.

        label has the text forms. None if the repeats may as well be corrections.
        """
        if not self.is_list:
            return None
        keys = task.codes.astype(np.int64) * len(worker.values) + worker.codes
        answers, answer = np.unique(keys, return_inverse=True)
        if (repeats := len(keys) - len(answers)) < max(2, len(keys) / 20):
            return None
        lists = [self.kind.plain(self._stored(cell)) for cell in label.values]
        same_again = len(keys) - len(np.unique(answer * len(lists) + label.codes))
        if max(map(len, lists)) > 1 or same_again > repeats / 20:
            return None
        whole: list[list[Any]] = [[] for _ in answers]
        for place, code in zip(answer.tolist(), label.codes.tolist(), strict=True):
            whole[place] += lists[code]
        texts = [self.kind.text(self.kind.checked(None, each)) for each in whole]
        return Column.of_values(label.name, texts, answer)

    @property
    def are_comparisons(self) -> bool:
        return valued_class(self.name).compares_items

    @property
    def is_list(self) -> bool:
        """If so, a row with nothing in it says that there is nothing to choose or mark."""
        return self._class.is_list

    def described(self) -> str:
        labels = self.kind.settings.labels
        return f"the kind {self.name}" + (f" ({one_of(labels, 12)})" if labels else "")

    def _settings_for(self, cells: Sequence[str], source: str) -> dict[str, Any]:
        if self._are_whole or ("labels" in self._given and self._class.fewest_labels):
            return {}
        try:
            found = self._class.settings_for(cells)
            if self._class.fewest_labels and found.get("labels") == []:
                raise ValueError("no answer holds a label; list them with --labels")
            return found
        except ValueError as error:
            advice = advice_on_kind([*dict.fromkeys(cells)], self.name)
            raise InputError(f"{source}: {error}{advice and '. ' + advice}") from None

    def _check_unclear_cells(self, cells: Sequence[str], place: Place, notices: list[str]) -> None:
        """A cell such as 1.200 is read by options that the other cells suggest, and never silently.

        A live project reads by its own options, so there such a cell is refused.
        """
        if self._given.get("kind_options") or self.kind.settings.labels:
            return
        found = self._found
        if self._are_whole:
            with suppress(ValueError):
                found = self._class.settings_for(list(map(tidy, cells)))
        if not (options := found.get("kind_options")):
            return
        suggested, plain = (
            kind_of(self.kind.settings.changed({"kind_options": each})) for each in (options, None)
        )
        for cell in cells:
            if (value := _value_in(cell, suggested)) and value != _value_in(cell, plain):
                named = ", ".join(
                    f"kind_options.{key} = {json.dumps(v)}" for key, v in options.items()
                )
                if self._are_whole:
                    raise InputError(
                        f"{place(cell)}: going by the other cells, {quoted(cell)} is {value}. If "
                        f"so, give the project the setting {named}; if not, write it otherwise"
                    )
                notices.append(
                    f"{place(cell)}: read {quoted(cell)} as {value}, since the answers suggest the "
                    f"setting {named}. If that is wrong, set it otherwise."
                )
                return

    def _tidy(self, cell: str) -> str:
        array = self.is_list and printed_array(tidy(cell))
        return cell_text(array) if array else tidy(cell)

    def _use(self, found: dict[str, Any]) -> None:
        self._found, self._kind = found, None

    def _is_readable(self, cell: str) -> bool:
        try:
            self._stored(cell)
        except InputError:
            return False
        return True

    def _stored(self, cell: str) -> Stored:
        try:
            return self.kind.checked(self._tidy(cell), None)
        except InputError:
            if (value := parsed(cell)) is None:
                raise
        # In a cell that was JSON, numbers are text, which keeps the digits of long ids.
        try:
            return self.kind.checked(None, _with_numbers(value))
        except RecursionError:
            raise InputError(f"{quoted(cell)} is nested too deeply") from None


def _value_in(cell: str, kind: Kind) -> str | None:
    try:
        return cell_text(kind.plain(kind.checked(tidy(cell), None)))
    except InputError:
        return None


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: part if key == "label" else _with_numbers(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    if isinstance(value, str) and NUMBER.fullmatch(value):
        try:
            return msgspec.json.decode(value)
        except msgspec.DecodeError:
            return value
    return value

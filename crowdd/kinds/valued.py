"""A project whose answers are values, such as numbers or boxes. A plugin says what they are."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import msgpack
import msgspec

from crowdd import events
from crowdd.conversion import convert
from crowdd.errors import InputError, KindError, PluginError, quoted
from crowdd.kinds.kind import Kind, Said, check_range
from crowdd.plugin import AnswerKind, Choice, IntArray, Problem, Stored
from crowdd.settings import Settings

T = TypeVar("T")


class Valued(Kind):
    delivers_labels = True
    has_values = True

    def __init__(self, settings: Settings, answer_kind: type[AnswerKind]) -> None:
        super().__init__(settings)
        self.label_index = {}
        try:
            options = convert(settings.kind_options, answer_kind.Options, "option")
            self.answer_kind = answer_kind(settings.labels, settings.tolerance, options)
        except Exception as error:
            raise KindError(f"kind {quoted(settings.kind)}: {error}") from error

    @property
    def n_choices(self) -> int:
        return 100  # A guess is next to never right.

    @property
    def tolerance(self) -> float | str | None:
        given = self.settings.tolerance
        return self.answer_kind.default_tolerance if given is None else given

    @property
    def expert_picks_an_answer(self) -> bool:
        return self.settings.kind in ("spans", "boxes")

    def checked(self, label: str | None, value: Any) -> Stored:
        kind = self.answer_kind
        if value is None and label is None:
            raise InputError(f"a {kind.name} project needs a `value`")
        try:
            stored = kind.check(kind.parse(label or "") if value is None else value)
            hash(stored)
            msgpack.packb(stored)
        except ValueError as error:
            raise InputError(f"not a {kind.name} value: {error}") from None
        except Exception as error:
            # One odd value that a plugin did not foresee must not hold up the project.
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"not a {kind.name} value: {cause}") from None
        return stored

    def check_new_task(self, name: str) -> None:
        if name == events.NO_TASK:
            raise InputError("it needs a `task`; `left` and `right` are for the kind pairwise")

    def checked_estimates(self, estimates: Sequence[Stored], count: int) -> list[Stored]:
        """What a strategy gave, in the form that an answer would have. Raises ValueError."""
        if len(estimates) != count:
            raise ValueError(f"there are {len(estimates)} estimates for {count} tasks")
        kind = self.answer_kind
        forms = {each: kind.check(kind.plain(each)) for each in set(estimates)}
        return [forms[each] for each in estimates]

    def as_sent(self, event: Said) -> Said:
        changes: dict[str, Any] = {}
        if isinstance(event, events.Answer | events.Verification):
            changes = {"label": None, "value": self.plain(self.checked(event.label, event.value))}
        elif isinstance(event, events.TaskAdd) and isinstance(event.gold, str):
            changes = {"gold": self.plain(self.checked(event.gold, None))}
        sent: Said = msgspec.structs.replace(event, **changes)
        return sent

    def text(self, stored: Stored) -> str:
        return self._ask(self.answer_kind.text, stored)

    def plain(self, stored: Stored) -> Any:
        return self._ask(self.answer_kind.plain, stored)

    def distance(self, estimate: Stored, truth: Stored) -> float:
        return 0.0 if estimate == truth else self._ask(self.answer_kind.distance, estimate, truth)

    def is_right(self, estimate: Stored, truth: Stored) -> bool:
        return estimate == truth or self._ask(self.answer_kind.is_right, estimate, truth)

    def is_correction(self, earlier: str, later: str) -> bool:
        return not self.is_right(self.checked(earlier, None), self.checked(later, None))

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.settings.kind, self.settings.labels, answer_kind=self.answer_kind)

    def checked_choice(self, values: IntArray, choice: Choice) -> Choice:
        check_range(values, 1)
        if choice.estimates is None:
            return Choice(values)
        return Choice(values, estimates=self.checked_estimates(choice.estimates, len(values)))

    def _ask(self, method: Callable[..., T], *arguments: Stored) -> T:
        try:
            return method(*arguments)
        except Exception as error:
            who = f"kind {quoted(self.settings.kind)}"
            raise PluginError(f"{who} raised {type(error).__name__}: {error}") from error

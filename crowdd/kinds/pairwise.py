"""A project that ranks items. Its deliverables are the items, and its questions are pairs."""

from typing import Any

from crowdd import limits
from crowdd.errors import InputError, SettingsError
from crowdd.events import Verification
from crowdd.kinds.comparisons import comparison_named
from crowdd.kinds.kind import Said
from crowdd.kinds.valued import Valued
from crowdd.plugin import AnswerKind
from crowdd.settings import Settings


class Pairwise(Valued):
    delivers_labels = False
    compares_items = True
    queries_per_task = limits.QUERIES_PER_REQUEST

    def __init__(self, settings: Settings, answer_kind: type[AnswerKind]) -> None:
        super().__init__(settings, answer_kind)
        if settings.target_accuracy is not None:
            raise SettingsError(
                "a pairwise project takes no target_accuracy, since no expert can verify one "
                "item's score; set its confidence, or an answer_budget"
            )
        if settings.tolerance is not None:
            raise SettingsError("a pairwise project takes no tolerance; set its confidence")

    @property
    def tolerance(self) -> None:
        return None

    def said_in(self, truth: Verification) -> tuple[str | None, Any]:
        if comparison := comparison_named(truth.task):
            return None, comparison.outcome(truth.label, truth.value)
        return super().said_in(truth)

    def as_sent(self, event: Said) -> Said:
        """A side goes as the label, since as a value it could be taken for an item's name."""
        return event

    def check_new_task(self, name: str) -> None:
        """An answer needs no task here, and the ledger tells items from comparisons."""

    def check_audit(self) -> None:
        raise InputError("a ranking has no audit, since no expert can verify one item's score")

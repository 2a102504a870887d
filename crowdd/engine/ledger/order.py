"""The plan for a target accuracy, the labels that it has frozen, and the last certificate."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from crowdd import events
from crowdd.engine.ledger.order_records import (
    AnswerPlan,
    CheckRound,
    FrozenLabels,
    LeftOut,
    Outlook,
    packed,
)
from crowdd.engine.ledger.part import Part, handles, handles_runs
from crowdd.engine.ledger.records import Checkpoint, Relabeled, SettingsChanged
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.tasks import Tasks
from crowdd.plugin import BoolArray, IntArray


class OrderState(Struct):
    plan: AnswerPlan | None = None
    rounds: list[CheckRound] = []
    audit: FrozenLabels | None = None  # A new audit takes the place of the last.
    audits: int = 0
    corrections: int = 0  # Unverified labels that have changed since the last targeted round.
    outlook: Outlook | None = None
    certificate: events.Certificate | None = None


class Order(Part):
    name = "order"

    def __init__(self, rules: Rules, tasks: Tasks) -> None:
        super().__init__()
        self._rules, self._tasks = rules, tasks
        self.state = OrderState()
        self.left_out = self.column("left_out", tasks, np.bool_)
        self.scout = self.column("scout", tasks, np.bool_)
        self.frozen = self.column("frozen", tasks, np.int32, -1)  # The label that is audited.
        self.certified = self.column("certified", tasks, np.int32, -1)
        # What audit.proof last worked out, with the number of tasks then. It is not stored.
        self.cached_standing: tuple[int, Any] | None = None

    @property
    def active(self) -> bool:
        return self._rules.settings.target_accuracy is not None

    def covered(self) -> BoolArray:
        """The tasks of which the promise speaks."""
        mask: BoolArray = self._tasks.present.values & ~self.left_out.values
        return mask

    def fixed_labels(self, tasks: IntArray) -> IntArray:
        """The label that no refit may change, or -1."""
        truth, frozen = self._tasks.verified.values[tasks], self.frozen.values[tasks]
        held = np.where(frozen >= 0, frozen, self.certified.values[tasks])
        return np.where(truth >= 0, truth, held)

    def answer_bounds(self, tasks: IntArray) -> tuple[IntArray, IntArray]:
        """The fewest and the most answers that the plan gives each task."""
        plan = self.state.plan
        least, most = (0, 0) if plan is None else (plan.least, plan.most)
        depth = 0 if plan is None or plan.has_rule else plan.depth
        for_scouts, wanted = self.scout.values[tasks] * depth, ~self.left_out.values[tasks]
        return np.maximum(for_scouts, least) * wanted, np.maximum(for_scouts, most) * wanted

    @handles(AnswerPlan)
    def _planned(self, plan: AnswerPlan, now: float) -> None:
        self.state.plan = plan
        self.scout.values[:] = False
        self.scout.values[plan.scouts] = True

    @handles(CheckRound)
    def _round_requested(self, checks: CheckRound, now: float) -> None:
        self.state.rounds.append(checks)
        if not checks.at_random:
            self.state.corrections = 0

    @handles(FrozenLabels)
    def _froze(self, audit: FrozenLabels, now: float) -> None:
        self.state.audit = audit
        self.state.audits += 1
        self.frozen.values[:] = self.certified.values[:] = -1
        self.frozen.values[audit.tasks] = audit.labels

    @handles(Outlook)
    def _forecast(self, outlook: Outlook, now: float) -> None:
        self.state.outlook = outlook

    @handles(LeftOut)
    def _left_out(self, note: LeftOut, now: float) -> None:
        self.left_out.values[note.tasks] = True

    @handles_runs(events.TaskDecided)
    def _decided(self, decisions: list[events.TaskDecided], now: float) -> None:
        for each in decisions:
            if (
                each.previous is not None
                and each.status != "verified"
                and self._rules.kind.is_correction(each.previous, each.label)
            ):
                self.state.corrections += not self.left_out.cells[self._tasks.index[each.task]]

    @handles(SettingsChanged)
    def _follow_tolerance(self, change: SettingsChanged, now: float) -> None:
        """An audit proves nothing at a tolerance that was chosen after its sample was seen."""
        if self._rules.settings.tolerance != change.earlier.tolerance:
            self.frozen.values[:] = self.certified.values[:] = -1
            self.state = OrderState(audits=self.state.audits)

    @handles(events.VerificationRetract, events.VerificationUndo)
    def _truth_retracted(
        self, event: events.VerificationRetract | events.VerificationUndo, now: float
    ) -> None:
        if (task := self._tasks.index.get(event.task)) is not None:
            self.certified.cells[task] = -1

    @handles(Relabeled)
    def _relabeled(self, change: Relabeled, now: float) -> None:
        """The audit stands, but the certificate names the labels, so it is issued again."""
        state, replace = self.state, msgspec.structs.replace
        for column in (self.frozen, self.certified):
            column.values[:] = change.labels(column.values)
        state.rounds = [
            replace(r, packed_labels=packed(change.labels(r.labels))) for r in state.rounds
        ]
        if (audit := state.audit) is not None:
            state.audit = replace(audit, packed_labels=packed(change.labels(audit.labels)))
        state.certificate = None

    def note_certificate(self, certificate: events.Certificate, labels: IntArray) -> None:
        """labels: the last published label of every task."""
        self.state.certificate = certificate
        self.certified.values[:] = np.where(self.covered(), labels, -1)

    @handles(
        events.AnswerRetract,
        events.Certificate,
        events.TaskAdd,
        events.TaskRemove,
        events.Verification,
        events.VerificationRetract,
        events.VerificationSkip,
        events.VerificationUndo,
        Checkpoint,
        FrozenLabels,
        LeftOut,
        SettingsChanged,
    )
    def _standing_may_change(self, event: object, now: float) -> None:
        self.cached_standing = None

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "state": msgspec.to_builtins(self.state, builtin_types=[bytes])}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.state = msgspec.convert(state["state"], OrderState)

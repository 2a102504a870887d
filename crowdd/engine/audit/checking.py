"""Carry out the plan for checks, one round at a time, once no task takes answers."""

import numpy as np

from crowdd.engine.audit import check_plan, situation
from crowdd.engine.audit.check_plan import NextChecks
from crowdd.engine.audit.forecast import Forecast
from crowdd.engine.audit.standing import findings_of, standing_of, usable_audit
from crowdd.engine.ledger.order_records import FrozenLabels, packed
from crowdd.engine.step import StepContext
from crowdd.plugin import IntArray

# A further audit uses up risk and discards the last one, so it must promise a clear saving.
_NEW_AUDIT_COST_SHARE = 0.7


class Checking:
    """One decision. Everything it needs is read from the ledger, so it can follow any event."""

    def __init__(self, step: StepContext) -> None:
        self.step, self.ledger = step, step.ledger
        self.standing, self.funds = standing_of(step.ledger), step.ledger.verifications_left
        self.limit = situation.error_limit(step.ledger)
        self.risk = situation.next_audit_risk(step.ledger)
        curves = situation.error_curves(step)
        # Shuffling first breaks ties at random, and not by when the tasks arrived.
        tasks = step.rng.permutation(situation.askable(step.ledger))
        labels, doubts = situation.labels_and_doubts(step, tasks)
        order = doubts.argsort(kind="stable")
        self.tasks, self.labels, self.doubts = tasks[order], labels[order], doubts[order]
        self.forecast = Forecast(curves, self.doubts)

    def request_next(self) -> None:
        """Request a round, if one is wanted and affordable. It may freeze the labels first."""
        afresh = self.forecast.audit(self.limit, self.risk).checks if self.limit > 0 else None
        if (audit := usable_audit(self.ledger)) is not None:
            outside, following = self._following(audit)
            if not self._is_worth_a_new_audit(afresh, following):
                # If only the funds rule out a new audit, it is still the way to finish.
                expected = following and following.expected
                is_cheaper = _is_clearly_cheaper(afresh, following)
                situation.note_outlook(self.step, 0, afresh if is_cheaper else expected)
                self._go_on(audit, outside, following)
                return
        situation.note_outlook(self.step, 0, afresh)
        if self.funds < 1 or situation.request_pilot(self.step, self.tasks) or self._target():
            return
        design = check_plan.design_audit(self.forecast, self.limit, self.risk, self.funds)
        if design is not None:
            draws = self.step.rng.choice(len(self.tasks), design.stages[-1].size, replace=False)
            tasks, doubts = packed(self.tasks), packed(self.doubts)
            labels = packed(self.step.saved(self.labels))
            audit = FrozenLabels(tasks, labels, doubts, design, packed(draws))
            self.step.record(audit)
            self._request_frozen(audit, draws[: design.stages[0].size], at_random=True)

    def _target(self) -> bool:
        """Request a round through the verification selector, if that pays."""
        step, learning = self.step, situation.learning(self.ledger)
        count = check_plan.round_size(self.forecast, self.limit, self.risk, self.funds, learning)
        if not count:
            return False
        chosen = step.strategies.select_verifications(
            step.view(), np.sort(self.tasks), count, step.rng
        )
        # A selector that has no opinion must not stall the order.
        self._request_unfrozen(np.array(chosen, np.int64) if chosen else self.tasks[-count:])
        return True

    def _following(self, audit: FrozenLabels) -> tuple[IntArray, NextChecks | None]:
        """The askable tasks that the audit does not cover, and the audit's own next checks.

        The latter is None if the tasks that no expert can verify put the target out of its reach.
        """
        ledger, findings = self.ledger, findings_of(self.ledger, audit)
        outside = self.tasks[ledger.order.frozen.values[self.tasks] < 0]
        unchecked = findings.delivered & ~findings.checked
        askable = unchecked & ~ledger.verifications.unverifiable.values[audit.tasks]
        lost = self.standing.tasks - self.standing.verified - int(unchecked.sum()) - len(outside)
        forecast = Forecast(situation.error_curves(self.step, as_requested=True), audit.doubts)
        following = check_plan.after_freeze(
            audit.design, audit.draws, findings, askable, forecast, self.standing.allowed - lost
        )
        if following is None:
            return outside, None
        # A task outside the audit counts as wrong, so checking it is sure to remove an error.
        needed = min(len(outside), self.standing.most_wrong - self.standing.allowed)
        outside = outside[len(outside) - needed :]
        return outside, following._replace(expected=following.expected + needed)

    def _is_worth_a_new_audit(self, afresh: float | None, following: NextChecks | None) -> bool:
        if not _is_clearly_cheaper(afresh, following):
            return False
        reach = check_plan.affordable_limit(self.forecast, self.limit, self.risk, self.funds)
        errors_then = self.standing.allowed + reach - self.limit
        return reach == self.limit or errors_then < self.standing.most_wrong - self.funds

    def _go_on(self, audit: FrozenLabels, outside: IntArray, following: NextChecks | None) -> None:
        if following is None or self.funds < 1:
            return
        most = int(min(self.funds, self.standing.tasks))
        if len(outside):
            self._request_unfrozen(outside[-most:])
        elif len(places := following.places[:most]):
            self._request_frozen(audit, places, following.at_random)

    def _request_unfrozen(self, tasks: IntArray) -> None:
        labels, doubts = situation.labels_and_doubts(self.step, tasks)
        situation.request_round(self.step, tasks, labels, doubts, at_random=False)

    def _request_frozen(self, audit: FrozenLabels, places: IntArray, at_random: bool) -> None:
        places = places[: int(min(self.funds, len(places)))]
        columns = audit.tasks[places], audit.labels[places], audit.doubts[places]
        situation.request_round(self.step, *columns, at_random)


def _is_clearly_cheaper(afresh: float | None, following: NextChecks | None) -> bool:
    if afresh is None:
        return False
    return following is None or afresh < _NEW_AUDIT_COST_SHARE * following.expected

"""The goal of a project with a target accuracy: a certificate, at the least cost."""

import numpy as np

from crowdd import events
from crowdd.engine.audit import answering, certificate
from crowdd.engine.audit.checking import Checking
from crowdd.engine.audit.standing import standing_of, target_report
from crowdd.engine.goals import stopping
from crowdd.engine.goals.goal import Goal
from crowdd.engine.goals.verdicts import Verdicts
from crowdd.engine.ledger import decisions
from crowdd.engine.ledger.tasks import DECIDED, OPEN, UNRESOLVED
from crowdd.engine.step import StepContext
from crowdd.plugin import BoolArray, IntArray


class TargetGoal(Goal):
    def judge(self, step: StepContext, tasks: IntArray) -> Verdicts:
        ledger = self.ledger
        fixed = ledger.order.fixed_labels(tasks)
        recommended = step.recommend(tasks)
        estimate = stopping.estimate(step, tasks, np.where(fixed >= 0, fixed, recommended))
        verdicts = stopping.verdicts(
            step, self.dispatcher, tasks, estimate, np.zeros_like(estimate.tie)
        )
        status, reason = verdicts.status, verdicts.reason
        votes, held = ledger.votes.per_task.values[tasks], ledger.decisions
        may_close = (votes >= held.requested.values[tasks]) & (reason != decisions.BY_VERIFICATION)
        # The plan's maximum closes a task only by way of its rule, and not while it is scouting.
        at_maximum = reason == decisions.BY_MAXIMUM
        status[at_maximum] = OPEN
        final = may_close & self._takes_no_more_answers(tasks, fixed >= 0)
        enough = final | (may_close & self._meets_the_rule(tasks, estimate, at_maximum))
        reason[enough] = decisions.BY_TARGET
        has_evidence = (votes > 0) | (step.beliefs.fusion is not None) & ~estimate.tie
        status[enough] = np.where(has_evidence[enough], DECIDED, UNRESOLVED)
        cut_short = final & (ledger.tasks.status.values[tasks] == UNRESOLVED)
        status[cut_short], reason[cut_short] = UNRESOLVED, held.reason.values[tasks][cut_short]
        return verdicts

    def wants_verifications(self, step: StepContext, settled: bool) -> bool:
        ledger = self.ledger
        return answering.is_due(ledger, step.now) or (settled and not standing_of(ledger).met)

    def request_verifications(self, step: StepContext, settled: bool) -> None:
        state = self.ledger.order.state
        before = state.plan, state.audits
        if answering.is_due(self.ledger, step.now):
            answering.advance(step)
        elif (state.plan and state.plan.phase == "checking") or not answering.revise(step):
            Checking(step).request_next()
        self.plan_changed = before != (state.plan, state.audits)

    def finish(self, step: StepContext) -> None:
        ledger, standing = self.ledger, standing_of(self.ledger)
        if standing.met and not standing.certified and not ledger.verifications.requests:
            tasks = np.flatnonzero(ledger.order.covered())
            names = map(ledger.tasks.names.__getitem__, tasks.tolist())
            labels = zip(
                names, ledger.values.texts(ledger.decisions.label.values[tasks]), strict=True
            )
            step.publish(events.Certificate, **certificate.statement(ledger, labels))
        super().finish(step)

    def finish_reason(self) -> events.FinishReason:
        if standing_of(self.ledger).certified:
            return "done"
        outlook = self.ledger.order.state.outlook
        return "unverifiable" if outlook is None or outlook.checks is None else "budget"

    def announce_finish(self, step: StepContext, reason: events.FinishReason) -> None:
        ledger = self.ledger
        spent = ledger.votes.spent, ledger.verifications.spent
        step.publish(events.ProjectFinished, reason, *spent, target_report(ledger))

    def _takes_no_more_answers(self, tasks: IntArray, is_fixed: BoolArray) -> BoolArray:
        """Whatever the belief says."""
        order, plan = self.ledger.order, self.ledger.order.state.plan
        stays_closed = self.ledger.tasks.status.values[tasks] != OPEN
        if plan is not None and plan.phase != "checking":
            stays_closed &= False if plan.has_rule else ~order.scout.values[tasks]
        final: BoolArray = is_fixed | order.left_out.values[tasks] | stays_closed
        return final

    def _meets_the_rule(
        self, tasks: IntArray, estimate: stopping.Estimate, at_maximum: BoolArray
    ) -> BoolArray:
        ledger, plan = self.ledger, self.ledger.order.state.plan
        if plan is None or not plan.has_rule:
            return np.zeros_like(at_maximum)
        stands = ledger.tasks.status.values[tasks] == DECIDED
        doubt = plan.doubt + stands * min(plan.doubt, stopping.REOPEN_MARGIN)
        sure = (1 - estimate.confidence <= doubt) & ~estimate.tie
        met: BoolArray = at_maximum | (sure & (ledger.votes.per_task.values[tasks] >= plan.least))
        return met

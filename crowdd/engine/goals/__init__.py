"""When a task and a project are done, and what an expert should verify: one Goal for each aim."""

from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.goals.concept import ConceptGoal
from crowdd.engine.goals.confidence import ConfidenceGoal
from crowdd.engine.goals.goal import Goal
from crowdd.engine.goals.ranking import RankingGoal
from crowdd.engine.goals.target import TargetGoal
from crowdd.engine.ledger.ledger import Ledger


def goal_for(ledger: Ledger, dispatcher: Dispatcher) -> Goal:
    if ledger.order.active:
        return TargetGoal(ledger, dispatcher)
    if ledger.kind.compares_items:
        return RankingGoal(ledger, dispatcher)
    goal = ConceptGoal if ledger.settings.kind == "concept" else ConfidenceGoal
    return goal(ledger, dispatcher)

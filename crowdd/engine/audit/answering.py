"""Carry out the plan for answers: scouts first, then a pilot of checks, then a rule for all."""

import msgspec
import numpy as np

from crowdd.engine.audit import answer_plan, situation
from crowdd.engine.audit.answer_plan import AnswerRule, Quote, Scouting, Terms
from crowdd.engine.audit.standing import answer_price, standing_of
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.order_records import AnswerPlan
from crowdd.engine.ledger.tasks import OPEN
from crowdd.engine.step import StepContext

_STRAGGLERS = 0.1  # The plan does not wait for this share of the scouts' answers.
_LULL_SECONDS = 300  # Nor for workers who stay away this long while another has run out of tasks.
_RECENT_ANSWERS, _RECENT_WORKERS = 500, 8
_WORTH_REOPENING = 0.97  # A rule gives way to one that is expected to cost this share of it.
_TERMS = (
    "target_accuracy",
    "answer_price",
    "verification_price",
    "spend_limit",
    "answer_budget",
    "verification_budget",
    "min_answers",
    "max_answers",
    "confidence",
)


def is_due(ledger: Ledger, now: float) -> bool:
    """Whether the plan has a step to take while tasks are still open."""
    plan = ledger.order.state.plan
    if plan is None or _is_outdated(ledger, plan):
        return ledger.tasks.count > 0
    if plan.has_rule:
        return False
    tasks, votes = ledger.tasks, ledger.votes.per_task.values
    scouts = np.array(plan.scouts, np.int64)
    scouts = scouts[tasks.present.values[scouts] & (tasks.status.values[scouts] == OPEN)]
    missing, enough = (
        (plan.depth - votes[scouts]).clip(0),
        _STRAGGLERS * plan.depth * len(plan.scouts),
    )
    if missing.sum() <= enough or _waits_in_vain(ledger, now):
        return True
    # The few workers who are known have done what they can. Others may come, so the scouts stay
    # open for as long as these workers have first answers to give.
    if missing[~ledger.eligibility.nobody_left(scouts) | (votes[scouts] == 0)].sum() > enough:
        return False
    return plan.phase == "scouting" or not (tasks.open_mask() & (votes < plan.least)).any()


def advance(step: StepContext) -> None:
    """Take the step that is due."""
    ledger, plan = step.ledger, step.ledger.order.state.plan
    if plan is None or _is_outdated(ledger, plan):
        _begin(step, plan)
    elif plan.phase == "scouting":
        # While the expert is at the pilot, the crowd gives first answers if they seem to pay.
        plan = _with_paid(step, plan)
        first = min(_best_quote(step, plan).rule.most, 1)
        step.record(msgspec.structs.replace(plan, phase="pilot", least=first, most=first))
        scouts = np.intersect1d(plan.scouts, situation.askable(ledger))
        situation.request_pilot(step, scouts[ledger.votes.per_task.values[scouts] > 0])
    else:
        plan = _with_paid(step, plan)
        _adopt(step, plan, _best_quote(step, plan).rule)


def revise(step: StepContext) -> bool:
    """Once the rule's answers are in, buy more if the wiser model finds that they pay.

    Returns whether it did that or asked for a pilot. If not, the answers are final.
    """
    plan = step.ledger.order.state.plan
    assert plan is not None
    if plan.scouts and step.ledger.budget_left > 0:
        # The first pilot saw only scouts, whose labels are better than those of the rule.
        if situation.request_pilot(step, situation.askable(step.ledger), pilots=2):
            return True
        rule = AnswerRule(plan.least, plan.most, plan.doubt)
        scouting, terms = _scouting(step, plan), _terms(step.ledger)
        given = np.minimum(rule.answers(scouting.doubts), scouting.answers)
        scouting = scouting._replace(paid=np.maximum(scouting.paid, given))
        curves = situation.error_curves(step)
        rules = [each for each in _rules(step, plan) if each.exceeds(rule)]
        as_is, best = (
            answer_plan.cheapest(some, scouting, curves, terms) for some in ([rule], [rule, *rules])
        )
        if terms.cost(best) < _WORTH_REOPENING * terms.cost(as_is):
            situation.note_outlook(step, best.answers, best.checks)
            _adopt(step, plan, best.rule)
            return True
    step.record(msgspec.structs.replace(plan, phase="checking"))
    return False


def _waits_in_vain(ledger: Ledger, now: float) -> bool:
    """Whether answers have stopped, and one who gave the last of them has no task left to take.

    The scouts then wait for workers who have left, or for skills that no one has.
    """
    if not now >= ledger.arrivals.latest + _LULL_SECONDS or ledger.leases.per_worker.values.any():
        return False
    tasks = np.flatnonzero(ledger.tasks.open_mask())
    wanted = tasks[ledger.votes.per_task.values[tasks] < ledger.decisions.answer_bounds(tasks)[1]]
    latest_first = ledger.answers.worker.values[: -_RECENT_ANSWERS - 1 : -1]
    latest_first = latest_first[~ledger.standings.unavailable()[latest_first]]
    workers = list(dict.fromkeys(latest_first.tolist()))[:_RECENT_WORKERS]
    return any(not ledger.eligibility.unseen_tasks(worker)[wanted].any() for worker in workers)


def _is_outdated(ledger: Ledger, plan: AnswerPlan) -> bool:
    return ledger.tasks.count >= 2 * plan.tasks or plan.terms != _terms_key(ledger)


def _terms_key(ledger: Ledger) -> bytes:
    return msgspec.json.encode([getattr(ledger.settings, name) for name in _TERMS])


def _begin(step: StepContext, earlier: AnswerPlan | None) -> None:
    """Draw scouts among the tasks whose label may still change, or keep those that there are."""
    ledger, settings = step.ledger, step.ledger.settings
    tasks = np.flatnonzero(ledger.order.covered())
    tasks = tasks[ledger.order.fixed_labels(tasks) < 0]
    least, most = settings.min_answers or 0, settings.stopping.max_answers or 0
    depth = answer_plan.scout_answers(answer_price(ledger), settings.verification_price, most)
    depth, size = max(depth, least), ledger.tasks.count
    count = answer_plan.scout_count(len(tasks), ledger.budget_left / max(depth, 1))
    scouts = step.rng.choice(tasks, count, replace=False).tolist()
    if earlier is not None and earlier.scouts and size < 2 * earlier.tasks:
        scouts, size = earlier.scouts, earlier.tasks
    plan = AnswerPlan("scouting", 0, 0, 0.0, sorted(scouts), depth, [], size, _terms_key(ledger))
    standing = standing_of(ledger)
    # Until more is known, the outlook is that the expert does it all.
    checks = standing.most_wrong - standing.allowed
    if settings.confidence is not None:
        # The user has chosen the stopping rule, which leaves only the checks to plan.
        rule = AnswerRule(settings.stopping.min_answers, most, 1 - settings.confidence)
    elif not depth or not scouts or ledger.budget_left <= 0 or not standing.allowed:
        rule = AnswerRule(least, least, 0.0)
    else:
        situation.note_outlook(step, depth * len(scouts), checks)
        step.record(plan)
        return
    situation.note_outlook(step, rule.least * len(tasks), checks)
    _adopt(step, msgspec.structs.replace(plan, scouts=[]), rule)


def _adopt(step: StepContext, plan: AnswerPlan, rule: AnswerRule) -> None:
    step.record(msgspec.structs.replace(plan, phase="answering", **rule._asdict()))


def _with_paid(step: StepContext, plan: AnswerPlan) -> AnswerPlan:
    ledger = step.ledger
    others = np.flatnonzero(ledger.order.covered() & ~ledger.order.scout.values)
    like = step.rng.choice(others, len(plan.scouts)) if len(others) else plan.scouts
    return msgspec.structs.replace(plan, paid=ledger.votes.per_task.values[like].tolist())


def _best_quote(step: StepContext, plan: AnswerPlan) -> Quote:
    curves, terms = situation.error_curves(step), _terms(step.ledger)
    quote = answer_plan.cheapest(_rules(step, plan), _scouting(step, plan), curves, terms)
    situation.note_outlook(step, quote.answers, quote.checks if terms.limit > 0 else None)
    return quote


def _rules(step: StepContext, plan: AnswerPlan) -> list[AnswerRule]:
    least, fusion = step.ledger.settings.min_answers or 0, step.beliefs.fusion
    return answer_plan.rules_between(least, plan.depth, bool(fusion and fusion.trusted))


def _terms(ledger: Ledger) -> Terms:
    settings, done, limit = ledger.settings, ledger.verifications, ledger.settings.spend_limit
    return Terms(
        tasks=len(situation.askable(ledger)),
        limit=situation.error_limit(ledger),
        risk=situation.next_audit_risk(ledger),
        answer_price=answer_price(ledger),
        check_price=settings.verification_price,
        checks_left=done.budget - done.spent,
        money_left=np.inf if limit is None else limit - ledger.spend.cost,
    )


def _scouting(step: StepContext, plan: AnswerPlan) -> Scouting:
    """Have the backend score each scout by its first answer, its first two, and so on."""
    ledger, scouts = step.ledger, np.array(plan.scouts, np.int64)
    rows = situation.vote_rows(ledger, scouts)
    task = ledger.answers.task.values[rows]
    turn = np.arange(len(rows)) - task.searchsorted(task)
    answers = ledger.votes.per_task.values[scouts]
    deepest = max(plan.depth, min(int(answers.max()), 2 * plan.depth))
    scores = [
        situation.scores_by_votes(step, scouts, rows[turn < count]) for count in range(deepest + 1)
    ]
    return Scouting(1 - np.stack(scores, axis=1).max(axis=2), answers, np.array(plan.paid))

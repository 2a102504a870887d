"""How many answers to buy, judged on a few random tasks that were given many: the scouts."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from crowdd.engine.audit.forecast import ErrorCurves, Forecast
from crowdd.plugin import FloatArray, IntArray

_DOUBTS = (0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.06, 0.03)  # The thresholds that are tried.
_SCOUTS, _FEWEST_SCOUTS, _SCOUT_BUDGET = 30, 5, 0.15
_SCOUT_COST = 0.5  # The most that a scout's answers may cost, in checks.
# A task's further answers also teach the model who is good, which a few scouts cannot show. Each is
# credited with this share of a check, but with no more than that share of its own price.
_LESSON_IN_CHECKS, _LESSON_IN_ANSWERS = 0.06, 0.6
_PRICE_PAST_A_CAP = 5  # A check that the budget does not allow counts as so many.


class AnswerRule(NamedTuple):
    """A task gets from least to most answers, and no more once its doubt is this low."""

    least: int
    most: int
    doubt: float

    def exceeds(self, other: "AnswerRule") -> bool:
        """Whether it is another rule that never gives a task fewer answers."""
        stops_later = (
            self.doubt <= other.doubt or self.least >= other.most or other.least == other.most
        )
        return (
            self != other and self.least >= other.least and self.most >= other.most and stops_later
        )

    def answers(self, doubts: FloatArray) -> IntArray:
        """How many each task gets. doubts: (tasks, 1 + answers), after no answer, one, two..."""
        enough = doubts <= self.doubt
        enough[:, : self.least] = False
        enough[:, min(self.most, doubts.shape[1] - 1)] = True
        counts: IntArray = enough.argmax(axis=1)
        return counts


class Scouting(NamedTuple):
    doubts: FloatArray  # (scouts, 1 + answers); a scout's last doubt repeats if it has fewer.
    answers: IntArray  # (scouts,)
    paid: IntArray  # (scouts,): as many answers as other tasks have already.


class Quote(NamedTuple):
    rule: AnswerRule
    answers: float
    further_answers: float  # Those of them that are not their task's first.
    checks: float


class Terms(NamedTuple):
    """What is ordered, and at what prices."""

    tasks: int
    limit: int  # So many unnoticed errors would break the promise.
    risk: float
    answer_price: float
    check_price: float
    checks_left: float
    money_left: float

    def cost(self, quote: Quote) -> float:
        """What the plan minimises."""
        past_cap = max(quote.checks - self.checks_left, 0)
        checks = quote.checks + (_PRICE_PAST_A_CAP - 1) * past_cap
        lesson = min(_LESSON_IN_CHECKS * self.check_price, _LESSON_IN_ANSWERS * self.answer_price)
        for_answers = quote.answers * self.answer_price - quote.further_answers * lesson
        return for_answers + checks * self.check_price

    def starves_checks(self, quote: Quote) -> bool:
        """If the money will not last, half is kept for checks: nothing else proves anything."""
        for_answers = quote.answers * self.answer_price
        total = for_answers + quote.checks * self.check_price
        return total > self.money_left and for_answers > self.money_left / 2


def scout_count(tasks: int, affordable: float) -> int:
    """affordable: how many scouts the whole budget would pay for."""
    usual = _SCOUTS + math.sqrt(tasks)
    return int(min(tasks, usual, max(_SCOUT_BUDGET * affordable, _FEWEST_SCOUTS)))


def scout_answers(answer_price: float, check_price: float, most: int) -> int:
    """How many answers a scout gets. None if one costs as much as the truth."""
    if answer_price >= check_price:
        return 0
    if answer_price * most <= _SCOUT_COST * check_price:
        return most
    return min(max(int(_SCOUT_COST * check_price / answer_price), 2), most)


def rules_between(least: int, most: int, has_models: bool) -> list[AnswerRule]:
    fixed = [AnswerRule(count, count, 0.0) for count in range(least, most + 1)]
    # Stopping some tasks at one answer trusts a worker whom nothing checks, unless a model does.
    fewest = range(least if has_models else max(least, 2), max(least, 2) + 1)
    bounds = product(fewest, range(most + 1), _DOUBTS)
    return fixed + [AnswerRule(*each) for each in bounds if each[0] < each[1]]


def cheapest(
    rules: list[AnswerRule], scouting: Scouting, curves: ErrorCurves, terms: Terms
) -> Quote:
    """The rule under which answers and checks together are expected to cost least."""
    quotes: dict[bytes, Quote] = {}
    doubts = scouting.doubts
    for rule in rules:
        counts = np.minimum(rule.answers(doubts), scouting.answers)
        bought = np.maximum(counts - scouting.paid, 0)
        if bought.tobytes() not in quotes:
            held = np.minimum(scouting.paid + bought, scouting.doubts.shape[1] - 1)
            forecast = Forecast(curves, np.sort(doubts[np.arange(len(held)), held]), terms.tasks)
            checks = forecast.audit(terms.limit, terms.risk).checks
            further = bought - (bought > 0) * (scouting.paid == 0)
            answers = [float(each.mean()) * terms.tasks for each in (bought, further)]
            quotes[bought.tobytes()] = Quote(rule, answers[0], answers[1], checks)
    return min(quotes.values(), key=lambda quote: (terms.starves_checks(quote), terms.cost(quote)))

"""What the answers and the expert's checks have cost, and what the spend limit still allows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdd import events
from crowdd.engine.ledger.answers import FIRST, Answers
from crowdd.engine.ledger.leases import Leases
from crowdd.engine.ledger.part import Part, checks, handles
from crowdd.engine.ledger.records import SettingsChanged
from crowdd.engine.ledger.rules import Rules
from crowdd.engine.ledger.verifications import Verifications
from crowdd.engine.ledger.votes import Votes
from crowdd.engine.ledger.workers import Workers
from crowdd.errors import InputError, quoted
from crowdd.plugin import FloatArray, IntArray

# Money is counted in whole billionths, so that a sum is exact in any order.
UNITS = 10**9


def _units(price: float) -> int:
    return round(price * UNITS)


class Spend(Part):
    """A pair's first answer, and a requested verification, cost the price in force when they come.

    New ones are added up only when the cost is read or a price changes.
    """

    name = "spend"

    def __init__(
        self,
        rules: Rules,
        workers: Workers,
        answers: Answers,
        leases: Leases,
        votes: Votes,
        verifications: Verifications,
    ) -> None:
        super().__init__()
        self._rules, self._workers, self._answers = rules, workers, answers
        self._leases, self._votes, self._verifications = leases, votes, verifications
        self._own_price = self.column("own_price", workers, np.int64, -1)
        self._has_own_prices = False
        # Each change as the number of answers before it, a worker, and the price until then.
        # The worker is -1 for answer_price, and so is the price of one who had none of their own.
        self._earlier_prices: list[tuple[int, int, int]] = []
        self._for_answers = self._for_checks = 0
        self._rows_paid = self._answers_paid = self._checks_paid = 0
        self._take_prices()

    @property
    def for_answers(self) -> float:
        self._pay()
        return self._for_answers / UNITS

    @property
    def for_checks(self) -> float:
        self._pay()
        return self._for_checks / UNITS

    @property
    def cost(self) -> float:
        self._pay()
        return (self._for_answers + self._for_checks) / UNITS

    def worker_prices(self, workers: IntArray | slice = slice(None)) -> FloatArray:
        """(workers,): what an answer of each costs now."""
        return self._prices_of(workers) / UNITS

    def prices_paid(self) -> IntArray:
        """(answers,): the price in force when each came, in billionths."""
        answers = self._answers
        own = self._own_price.values[answers.worker.values]
        ends, usual = [], []
        for end, worker, price in reversed(self._earlier_prices):
            if worker < 0:
                ends.append(end)
                usual.append(price)
            else:
                rows = answers.of_worker(worker)
                own[rows[rows < end]] = price
        lengths = np.diff([0, *reversed(ends), answers.size])
        return np.where(own < 0, np.repeat([*reversed(usual), self._answer_price], lengths), own)

    def answers_affordable(self) -> float:
        """How many answers the limit allows, those in flight included.

        Whoever is asked next, the limit must hold, so the dearest worker's price is assumed.
        """
        if self._rules.settings.spend_limit is None:
            return math.inf
        dearest = self._dearest_price()
        left = self._left() - self._in_flight(dearest)
        left -= len(self._verifications.requests) * self._check_price
        return self._leases.count + _how_many(left, dearest)

    def checks_affordable(self) -> float:
        """How many verifications the limit allows, those already requested included."""
        if self._rules.settings.spend_limit is None:
            return math.inf
        return _how_many(self._left() - self._in_flight(self._dearest_price()), self._check_price)

    def checks_left(self) -> int:
        """The same within the budget too."""
        left = self._verifications.budget - self._verifications.spent
        return int(max(min(left, self.checks_affordable()), 0))

    @checks(events.VerificationUndo)
    def _can_pay_for_undo(self, event: events.VerificationUndo) -> None:
        """A truth was paid for, but a skip has set its money free for another task."""
        audits = sum(each.audit for each in self._verifications.requests.values())
        if self._verifications.is_skipped(event.task) and self.checks_left() <= audits:
            raise InputError(
                f"the skip of task {quoted(event.task)} cannot be undone, because the budget "
                "has gone to other tasks since"
            )

    @handles(events.VerificationUndo)
    def _follow_undo(self, event: events.VerificationUndo, now: float) -> None:
        self._verifications.make_room_for(event.task, self.checks_left())

    @handles(events.WorkerAdd)
    def _set_own_price(self, event: events.WorkerAdd, now: float) -> None:
        if event.price is not None:
            self._pay()
            worker, price = self._workers.index[event.worker], _units(event.price)
            earlier = self._own_price.cells[worker]
            if price != earlier and len(self._answers.of_worker(worker)):
                self._earlier_prices.append((self._answers.size, worker, earlier))
            self._own_price.cells[worker] = price
            self._has_own_prices = True

    @handles(SettingsChanged)
    def _settings_changed(self, change: SettingsChanged, now: float) -> None:
        self._pay()
        if _units(self._rules.settings.answer_price) != self._answer_price:
            self._earlier_prices.append((self._answers.size, -1, self._answer_price))
        self._take_prices()
        if self._rules.settings.spend_limit is not None:
            self._verifications.keep_requests(_how_many(self._left(), self._check_price))

    def dump(self) -> dict[str, Any]:
        self._pay()
        # The sums are text, because they can pass the largest integer that msgpack has.
        return {
            **super().dump(),
            "answers": str(self._for_answers),
            "checks": str(self._for_checks),
            "earlier_prices": self._earlier_prices,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._has_own_prices = bool((self._own_price.values >= 0).any())
        self._for_answers, self._for_checks = int(state["answers"]), int(state["checks"])
        self._earlier_prices = [(end, w, price) for end, w, price in state["earlier_prices"]]
        self._mark_as_paid()

    def restore_default(self) -> None:
        """A project from before there were prices has paid the default ones."""
        self._pay()

    def _take_prices(self) -> None:
        settings = self._rules.settings
        self._answer_price = _units(settings.answer_price)
        self._check_price = _units(settings.verification_price)

    def _prices_of(self, workers: IntArray | slice) -> IntArray:
        own = self._own_price.values[workers]
        return np.where(own < 0, self._answer_price, own)

    def _pay(self) -> None:
        new_answers = self._votes.spent - self._answers_paid
        if new_answers and self._has_own_prices:
            rows = slice(self._rows_paid, None)
            firsts = self._answers.flags.values[rows] & FIRST > 0
            self._for_answers += sum(
                self._prices_of(self._answers.worker.values[rows][firsts]).tolist()
            )
        else:
            self._for_answers += new_answers * self._answer_price
        self._for_checks += (self._verifications.spent - self._checks_paid) * self._check_price
        self._mark_as_paid()

    def _mark_as_paid(self) -> None:
        self._rows_paid, self._answers_paid = self._answers.size, self._votes.spent
        self._checks_paid = self._verifications.spent

    def _left(self) -> int:
        self._pay()
        return _units(self._rules.settings.spend_limit or 0) - self._for_answers - self._for_checks

    def _dearest_price(self) -> int:
        if not self._has_own_prices:
            return self._answer_price
        prices = self._prices_of(slice(None))[
            ~(self._workers.excluded.values | self._workers.erased.values)
        ]
        return int(prices.max()) if len(prices) else self._answer_price

    def _in_flight(self, dearest: int) -> int:
        """What the queries that are out will cost."""
        if not self._has_own_prices:
            return self._leases.count * dearest
        held = self._leases.per_worker.values
        busy = np.flatnonzero(held)
        named = sum(np.repeat(self._prices_of(busy), held[busy]).tolist())
        return int(named + (self._leases.count - int(held.sum())) * dearest)


def _how_many(money: int, price: int) -> float:
    return money // price if price else math.inf

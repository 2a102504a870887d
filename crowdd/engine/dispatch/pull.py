"""Pull mode: a query goes out only when a worker asks for one."""

import sys

from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.dispatch.placing import Substitutes
from crowdd.engine.step import LoadHints, StepContext


class PullDispatcher(Dispatcher):
    offers_unasked = False

    def default_in_flight(self) -> int:
        return sys.maxsize

    def fill(self, step: StepContext, most: int, substitutes: Substitutes) -> int:
        return 0

    def holds_leases(self, hints: LoadHints) -> bool:
        # Each query was asked for, so those cannot pile up by themselves.
        return hints.behind

"""Who is asked about which task: one Dispatcher for each value of the setting `dispatch`."""

from crowdd.engine.dispatch.dispatcher import Dispatcher
from crowdd.engine.dispatch.open import OpenDispatcher
from crowdd.engine.dispatch.pull import PullDispatcher
from crowdd.engine.dispatch.push import PushDispatcher
from crowdd.engine.ledger.ledger import Ledger

_DISPATCHERS: dict[str, type[Dispatcher]] = {
    "pull": PullDispatcher,
    "push": PushDispatcher,
    "open": OpenDispatcher,
}


def dispatcher_for(ledger: Ledger) -> Dispatcher:
    return _DISPATCHERS[ledger.settings.dispatch](ledger)

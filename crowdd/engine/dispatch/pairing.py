"""Turn the choice of an item into a comparison to ask about."""

import numpy as np

from crowdd.engine.ledger.items import Items
from crowdd.engine.step import StepContext


def comparison_for(step: StepContext, item: int, partner: int | None, worker: int | None) -> str:
    """Its name. The sides are drawn by lot, and so is the partner unless a usable one is given."""
    ledger, items, rng = step.ledger, step.ledger.tasks, step.rng
    assert isinstance(items, Items)
    present = items.present.values
    if partner is None or partner == item or not (0 <= partner < items.size and present[partner]):
        others = np.flatnonzero(present)
        partner = int(rng.choice(others[others != item]))
    left, right = (item, partner) if rng.random() < 0.5 else (partner, item)

    def is_taken(task: int) -> bool:
        if worker is None or items.removed.cells[task]:
            return True
        return ledger.eligibility.has_had(task, worker) or task in ledger.leases.by_task

    return items.first_free(items.names[left], items.names[right], is_taken).name

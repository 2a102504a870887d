"""Give screening a reference for each answer that compares two items.

Most comparisons have one answer, so other votes cannot serve. The reference is the side that the
ranking expects to win, trusted as far as it is sure. A tie speaks neither for nor against a worker.
"""

import numpy as np

from crowdd.engine.dispatch.screening.references import Ballots, Sample
from crowdd.engine.step import StepContext
from crowdd.kinds.comparisons import LEFT, TIE
from crowdd.plugin import IntArray

CHOICES = 2
_MOST_TRUST = 0.98


def sample_of_comparisons(step: StepContext, owner: IntArray, rows: IntArray) -> Sample:
    """Each answer becomes a task of its own, with its reference as the one other vote."""
    ledger, places = step.ledger, np.arange(len(rows))
    said = np.array(ledger.values.texts(ledger.answers.label.values[rows]))
    # The backend leaves each comparison's own answers out of this, or all would seem to agree.
    expected = step.beliefs.belief.arrays.get("left_chance", np.full(1, 0.5))
    tasks = ledger.answers.task.values[rows]
    chance = np.where(tasks < len(expected), np.append(expected, 0.5).take(tasks, mode="clip"), 0.5)
    trust = np.minimum(np.abs(2 * chance - 1), _MOST_TRUST) * (said != TIE)

    habit = np.full(len(rows), 1 / CHOICES)
    # A tie takes each side in turn, so that it adds nothing to a worker's habit.
    side = np.where(said == TIE, places % 2, said != LEFT)
    given = Ballots(places, side, np.zeros(len(rows)), habit)
    reference = Ballots(places, (chance < 0.5).astype(np.int64), trust, habit)
    return Sample(owner, given, reference, np.full(len(rows), -1), np.zeros(len(rows), np.bool_))

"""What the model of independent workers leaves out: mistakes made together, and mere guessing.

No number of answers removes the mistakes that a crowd makes together, and votes cannot show them.
They are taken to be a share of the workers' own mistakes, and a larger one where workers tend to
fail on the same marks. Truths correct all of this.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import FloatArray, IntArray
from crowdd.strategies.values.listed import shrunk
from crowdd.strategies.values.mark_rates import Typical
from crowdd.strategies.values.mark_tables import Candidates
from crowdd.strategies.values.sums import Arrays, of_workers, total

_SHARED_MISTAKES, _SHARED_INVENTIONS, _SHARED_MISSES = 0.6, 0.6, 0.45
# Those shares hold at this correlation of two workers' errors on one mark, and fall to the least
# where there is none. The prior is worth so many errors.
_USUAL_CORRELATION, _CORRELATION_PRIOR = 0.06, 25.0
_LEAST_SHARE, _MOST_SHARE = 0.15, 1.25
_LEAST_AGREEMENT = 0.12  # A crowd in which fewer marks are confirmed may only be guessing.


class Shared(NamedTuple):
    wrong: FloatArray  # (tasks,): the chance that the crowd agrees on a wrong mark
    missed: FloatArray  # (tasks,): the chance that it misses a true one, however many look


def fitted_doubts(found: Candidates, chance: FloatArray, n_workers: int) -> Arrays:
    candidate = found.rows[0]
    agrees = (found.said == found.label[candidate]) & ~found.shifted
    givers, answers = (
        total(candidate, agrees, len(chance)),
        found.drawn.answers_per_task[found.task],
    )
    confirmed = (givers @ (givers - 1) + 2) / (givers @ (answers - 1) + 4)

    # Only a mark that two others gave is surely there, whatever the pair in question made of it.
    def vouched(others: FloatArray | IntArray) -> FloatArray:
        pairs: FloatArray = others.clip(0) * (others - 1.0).clip(0)
        return pairs

    weight = vouched(givers[candidate] - agrees) / vouched(answers - 1).clip(1)[candidate]
    usual = (weight @ ~agrees + 1) / (weight.sum() + 5)
    expected = shrunk(found.worker, weight * ~agrees, weight, n_workers, usual, 2)[found.worker]
    surprise = ~agrees - expected
    right, wrong, right_squares, wrong_squares = (
        total(candidate, surprise**power * side, len(chance))
        for power in (1, 2)
        for side in (agrees, ~agrees)
    )
    products = (
        vouched(givers - 2) * (right**2 - right_squares)
        + vouched(givers - 1) * 2 * right * wrong
        + vouched(givers) * (wrong**2 - wrong_squares)
    )
    others = (answers - 1.0) * vouched(answers - 2)
    covariance = products @ (1 / others.clip(1))
    variance = (weight * surprise**2) @ (others > 0)[candidate]
    correlation = (covariance + _CORRELATION_PRIOR * _USUAL_CORRELATION) / (
        variance + _CORRELATION_PRIOR
    )
    return {
        "together": np.clip([correlation / _USUAL_CORRELATION], _LEAST_SHARE, _MOST_SHARE),
        "not_guessing": np.array([min(confirmed / _LEAST_AGREEMENT, 1.0)]),
    }


def shared_errors(found: Candidates, arrays: Arrays, overlap: float) -> Shared:
    """From the rates of each task's workers. The better ones set the result, so they count most."""
    usual, votes, n_tasks = Typical(*arrays["typical"]), found.drawn.votes, found.drawn.n_tasks
    recall, shifted, mislabelled, invented = (
        of_workers(arrays[name], getattr(usual, name), votes.worker)
        for name in ("recall", "shifted", "mislabelled", "invented")
    )
    # A shifted mark may still match, if less than a whole overlap is asked for.
    mistakes = 1 - (1 - shifted * overlap**2) * (1 - mislabelled)
    weight = (recall * (1 - mistakes)) ** 2
    share = weight / total(votes.task, weight, n_tasks)[votes.task] * arrays["together"][0]
    wrong = _SHARED_MISTAKES * mistakes + _SHARED_INVENTIONS * np.minimum(invented, 0.5)
    missed = _SHARED_MISSES * (1 - recall)
    return Shared(
        *(total(votes.task, share * each, n_tasks).clip(0, 0.3) for each in (wrong, missed))
    )

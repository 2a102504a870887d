"""Ask where the label is most likely wrong."""

import numpy as np

from crowdd.plugin import FeatureSelector, IntArray, View, best_first

# Where crowdd picks the workers, the first answers go to a few tasks that several of them share.
# That shows who is good before most tasks get their first answer, which may be their only one.
TRIAL_OVERLAP = 5
TRIAL_ANSWERS_PER_TASK = 0.2
TRIAL_ANSWERS_PER_WORKER = 25


class LeastCertain(FeatureSelector):
    """Tasks that no one was asked about, then those most likely wrong for their answers so far."""

    name = "least-certain"
    kinds = ("labeling", "concept", "values")

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        in_flight = view.in_flight[tasks]
        asked = view.evidence.answers_per_task[tasks] + in_flight
        doubt = view.expected_loss(tasks)
        doubt = doubt / doubt.max(initial=1)  # The loss of a value may be in any unit.
        goes_first = asked == 0
        if view.spot_checks is not None:
            is_new = tasks >= len(view.spot_checks)
            goes_first &= is_new | view.spot_checks.take(tasks, mode="clip")
        # Doubt that has outlasted many answers is the least likely to give way to one more.
        scores = goes_first + doubt / ((1 + in_flight) * np.sqrt(1 + asked))
        if view.free_workers is not None and _workers_on_trial(view, int(in_flight.sum())):
            scores += 2 * ((asked > 0) & (asked < TRIAL_OVERLAP))
        return best_first(tasks, scores, count, rng)


def _workers_on_trial(view: View, in_flight: int) -> bool:
    evidence = view.evidence
    length = min(
        TRIAL_ANSWERS_PER_TASK * evidence.n_tasks, TRIAL_ANSWERS_PER_WORKER * evidence.n_workers
    )
    return int(evidence.answers_per_worker.sum()) + in_flight < length

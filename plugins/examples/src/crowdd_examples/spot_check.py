"""Use verifications to find out about workers, not to mend single labels."""

import heapq

import numpy as np

from crowdd.plugin import IntArray, VerificationSelector, View


class SpotCheck(VerificationSelector):
    """The tasks that test the busiest workers whose answers have been checked least."""

    name = "spot-check"

    def select(self, view: View, tasks: IntArray, count: int, rng: np.random.Generator) -> IntArray:
        evidence, votes = view.evidence, view.evidence.votes
        is_checked = evidence.verified[votes.task] >= 0
        checks = np.bincount(votes.worker[is_checked], minlength=evidence.n_workers)
        by_task = votes.worker[np.argsort(votes.task, kind="stable")]
        voters = np.split(by_task, np.cumsum(evidence.answers_per_task)[:-1])

        def gain(task: int) -> float:
            """The fall in the sum over workers of answers / (1 + checks)."""
            answers, seen = evidence.answers_per_worker[voters[task]], checks[voters[task]]
            return float((answers / ((1 + seen) * (2 + seen))).sum())

        # Gains only fall as tasks are chosen, so only the one on top needs working out again.
        queue = [(-gain(task), task) for task in tasks.tolist()]
        heapq.heapify(queue)
        chosen: list[int] = []
        while len(chosen) < count and queue:
            held, task = heapq.heappop(queue)
            if (present := -gain(task)) > held:
                heapq.heappush(queue, (present, task))
            else:
                chosen.append(task)
                checks[voters[task]] += 1
        return np.array(chosen, np.int64)

"""Multi-select votes as arrays. A tick is one label in one vote."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from crowdd.plugin import BoolArray, Change, Evidence, FloatArray, IntArray
from crowdd.strategies.values.sums import total


def ticks_at(evidence: Evidence, places: IntArray) -> tuple[IntArray, IntArray]:
    """For each label in the values at these places: which of the places it has, and the label."""
    distinct, which = np.unique(places, return_inverse=True)
    forms = [evidence.values[place] for place in distinct.tolist()]
    lengths = np.fromiter(map(len, forms), np.int64, len(forms))
    labels = np.fromiter(chain.from_iterable(forms), np.int64)
    sizes = lengths[which]
    owner = np.repeat(np.arange(len(places)), sizes)
    return owner, labels[np.arange(len(owner)) + (lengths.cumsum()[which] - sizes.cumsum())[owner]]


class Ticks:
    """An entry is a task with a label that it may have: a common one, or one that was ticked.

    So the work grows with the answers, however many labels there are. Entries are ordered by task
    and then by label. Tasks are numbered by their place in the change.
    """

    def __init__(
        self,
        evidence: Evidence,
        change: Change,
        n_labels: int,
        common: IntArray,
        with_truths: bool = False,
    ) -> None:
        self.n_tasks, self.n_labels = len(change.tasks), n_labels
        self.vote_task, self.vote_worker = change.position, change.votes.worker
        self.votes = np.bincount(self.vote_task, minlength=self.n_tasks)
        self.tick_vote, self.tick_label = ticks_at(evidence, change.votes.label)
        self.tick_worker = self.vote_worker[self.tick_vote]
        ticked = self.vote_task[self.tick_vote].astype(np.int64) * n_labels + self.tick_label

        truths = evidence.verified[change.tasks]
        self.verified: BoolArray = (truths >= 0) & with_truths
        owner, label = ticks_at(evidence, truths[self.verified])
        true = np.flatnonzero(self.verified)[owner] * n_labels + label

        keys = (np.arange(self.n_tasks)[:, None] * n_labels + common).ravel()
        if len(common) < n_labels:
            keys = np.unique(np.concatenate([keys, ticked, true]))
            ticked, true = keys.searchsorted(ticked), keys.searchsorted(true)
        self.task, self.label = np.divmod(keys, n_labels)
        self.tick_entry, self.true_entries = ticked, true
        self.tallies = np.bincount(ticked, minlength=len(keys))

    def per_task(self, of_entries: FloatArray) -> FloatArray:
        return total(self.task, of_entries, self.n_tasks)

    def sets(self, chosen: BoolArray) -> list[tuple[int, ...]]:
        labels = self.label[chosen].tolist()
        return [tuple(labels[start:end]) for start, end in self._spans(chosen)]

    def details(
        self, chances: FloatArray, names: Sequence[str], most_listed: int
    ) -> list[dict[str, dict[str, float]]]:
        """Each label's probability. Past most_listed labels, those under 0.001 are left out."""
        listed = (chances >= 0.001) | (self.n_labels <= most_listed)
        labels = [names[label] for label in self.label[listed].tolist()]
        rounded = chances[listed].round(4).tolist()
        return [
            {"probabilities": dict(zip(labels[start:end], rounded[start:end], strict=True))}
            for start, end in self._spans(listed)
        ]

    def chance_of_few(self, slips: FloatArray, most: int) -> FloatArray:
        """(tasks,): that at most so many entries go wrong, if each does by its own chance."""
        counts = np.bincount(self.task, minlength=self.n_tasks)
        starts, tasks = counts.cumsum() - counts, np.arange(self.n_tasks)
        wrong = np.zeros((min(most, counts.max(initial=0)) + 1, self.n_tasks))
        wrong[0] = 1
        for rank in range(counts.max(initial=0)):
            tasks = tasks[counts[tasks] > rank]
            moved = wrong[:, tasks] * slips[starts[tasks] + rank]
            wrong[:, tasks] -= moved
            wrong[1:, tasks] += moved[:-1]
        within: FloatArray = wrong.sum(axis=0).clip(0, 1)
        return within

    def _spans(self, chosen: BoolArray) -> list[tuple[int, int]]:
        ends = np.bincount(self.task[chosen], minlength=self.n_tasks).cumsum().tolist()
        return list(zip([0, *ends], ends, strict=False))

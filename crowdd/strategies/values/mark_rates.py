"""How workers miss, invent, misplace and mislabel marks, and which candidates are true given that.

A worker finds a true mark with their recall, and then may shift its bounds or confuse its label.
They also invent marks. The rates are fitted by expectation-maximisation, and each worker's are
shrunk to the crowd's.
"""

from typing import Any, NamedTuple

import numpy as np

from crowdd.plugin import BoolArray, FloatArray
from crowdd.strategies.values.listed import Counts, shrunk
from crowdd.strategies.values.mark_tables import Candidates
from crowdd.strategies.values.sums import Arrays, of_workers, total

_ROUNDS = 6
# Workers are drawn to the same false marks: there are so many tempting ones for each true one.
_DECOYS = 10
_SAME_SHIFT = 0.2  # the chance that a shifted mark has any one of the likely other bounds
# What one worker overlooks others overlook too, so a miss counts for less than a whole witness.
_MISS_WEIGHT = 0.8
# Votes alone cannot tell a mark that one invented from one that the rest missed. People miss more.
_INVENTED_PER_MISS = 0.4
# How many marks a prior is worth.
_CROWD_PRIOR, _WORKER_PRIOR, _INVENTION_PRIOR, _CONFUSION_PRIOR = 4.0, 8.0, 20.0, 4.0


class Typical(NamedTuple):
    """The rates of the crowd as a whole. The defaults hold until there are answers."""

    recall: float = 0.8
    shifted: float = 0.1
    mislabelled: float = 0.1
    marks_per_task: float = 1.0

    @property
    def invented(self) -> float:
        """For each true mark."""
        return _INVENTED_PER_MISS * (1 - self.recall)


class Truths(NamedTuple):
    known: BoolArray  # (tasks,)
    real: BoolArray  # (candidates,): whether it stands for a true mark
    unmarked: FloatArray  # (tasks,): how many true marks no one came near


def fitted_rates(found: Candidates, truths: Truths, n_workers: int, n_labels: int) -> Arrays:
    candidate, known = found.rows[0], truths.known[found.task]
    own = total(candidate, (found.said == found.label[candidate]) & ~found.shifted, len(known))
    share = found.support / found.drawn.answers_per_task[found.task]
    chance = own / np.maximum(found.over_rivals(own), 1) * np.minimum(2 * share, 1)
    # Truths lead at first, so that a majority that is wrong together does not set the course.
    weight = np.where(known, 1.0, 0.1 if known.any() else 1.0)
    for step in range(_ROUNDS):
        chance = np.where(known, truths.real, chance)
        rates = _rates(found, chance, weight if step == 0 else 1.0, truths, n_workers, n_labels)
        if step < _ROUNDS - 1:
            chance = chances(found, rates, n_labels)
    return rates


def chances(found: Candidates, rates: Arrays, n_labels: int) -> FloatArray:
    """(candidates,): the chance that each is true, if workers err as the model says."""
    typical, candidate, marked = Typical(*rates["typical"]), found.rows[0], found.marked
    workers, answer = found.drawn.votes.worker, found.rows[1]
    recall = of_workers(rates["recall"], typical.recall, workers)[answer]
    log_ratio = _MISS_WEIGHT * np.log1p(-recall)

    answer, said, true = answer[marked], found.said[marked], found.label[candidate[marked]]
    shifted = of_workers(rates["shifted"], typical.shifted, workers)[answer]
    invented = of_workers(rates["invented"], typical.invented, workers)[answer]
    if_true = recall[marked] * np.where(found.shifted[marked], shifted * _SAME_SHIFT, 1 - shifted)
    if n_labels > 1:
        if_true *= _label_chance(rates, workers[answer], true, said, n_labels)
    if_false = invented / _DECOYS * rates["label_share"][said]
    # The worker may also have missed the true mark, and invented one in its place.
    log_ratio[marked] = np.log(if_true / if_false + np.exp(log_ratio[marked]))

    prior = np.log(rates["label_share"][found.label] / _DECOYS)
    odds = np.exp((total(candidate, log_ratio, len(prior)) + prior).clip(-500, 500))
    chance: FloatArray = odds / (1 + found.over_rivals(odds))
    return chance


def _label_chance(rates: Arrays, worker: Any, true: Any, said: Any, n_labels: int) -> FloatArray:
    """The worker's own confusions, shrunk to the crowd's at the worker's rate of mistakes."""
    usual, pooled = Typical(*rates["typical"]).mislabelled, Counts.kept_in(rates, "confusion")
    seen, right = rates["label_seen"][true], pooled.at(true * n_labels + true)
    wrong = (seen - right + _CROWD_PRIOR * usual) / (seen + _CROWD_PRIOR)
    towards = (pooled.at(true * n_labels + said) + 2 / (n_labels - 1)) / (seen - right + 2)
    odds = wrong / (1 - wrong) * _odds(of_workers(rates["mislabelled"], usual, worker))
    odds /= _odds(usual)
    expected = np.where(said == true, 1, odds * towards) / (1 + odds)
    row = worker * n_labels + true
    own = Counts.kept_in(rates, "own_confusion").at(row * n_labels + said)
    own_seen = Counts.kept_in(rates, "own_seen").at(row)
    chance: FloatArray = (own + _CONFUSION_PRIOR * expected) / (own_seen + _CONFUSION_PRIOR)
    return chance


def _odds(chance: Any) -> Any:
    return chance / (1 - chance)


def _rates(
    found: Candidates,
    chance: FloatArray,
    weight: FloatArray | float,
    truths: Truths,
    n_workers: int,
    n_labels: int,
) -> Arrays:
    candidate, worker, marked, votes = found.rows[0], found.worker, found.marked, found.drawn.votes
    task, true = found.task[candidate], found.label[candidate]
    is_known = truths.known[task]
    # A mark that only this worker made is no sign of their skill, and one that no one made is not
    # here to count against it. So a row counts only where someone else vouches for the mark.
    counts = (chance * weight)[candidate] * ((found.support[candidate] > marked) | is_known)
    hit = counts * marked
    missed_by_all = total(votes.worker, truths.unmarked[votes.task], n_workers)
    default = Typical()

    def rate(amount: FloatArray, among: FloatArray, prior: float) -> tuple[float, FloatArray]:
        """The crowd's, and each worker's."""
        usual = float((amount.sum() + _CROWD_PRIOR * prior) / (among.sum() + _CROWD_PRIOR))
        return usual, (amount + _WORKER_PRIOR * usual) / (among + _WORKER_PRIOR)

    hits, met = total(worker, hit, n_workers), total(worker, counts, n_workers) + missed_by_all
    usual_recall, recall = rate(hits, met, default.recall)
    moved = total(worker, hit * found.shifted, n_workers)
    usual_shifted, shifted = rate(moved, hits, default.shifted * found.shifted.any())
    confused = total(worker, hit * (found.said != true), n_workers)
    usual_confused, mislabelled = rate(confused, hits, default.mislabelled * (n_labels > 1))
    answered = np.count_nonzero(found.drawn.answers_per_task)
    typical = Typical(
        usual_recall, usual_shifted, usual_confused, (chance.sum() + 1) / (answered + 1)
    )

    compared = (found.drawn.answers_per_task[task] > 1) | is_known
    false = 1 - np.minimum(found.over_rivals(chance), 1)[candidate]
    made_up = ((found.said == true) & ~found.shifted) * false * compared
    exposure = chance[candidate] * compared
    invented = shrunk(worker, made_up, exposure, n_workers, typical.invented, _INVENTION_PRIOR)
    label_share = total(found.label, chance, n_labels) + 1
    rates = {
        "typical": np.array(typical),
        "recall": recall.clip(0.01, 0.995),
        "shifted": shifted,
        "mislabelled": mislabelled,
        "invented": invented,
        "label_share": label_share / label_share.sum(),
    }
    if n_labels > 1:
        rows = np.flatnonzero(hit > 1e-3)
        hit, true, said = hit[rows], true[rows], found.said[rows]
        own_row = worker[rows] * n_labels + true
        rates["label_seen"] = total(true, hit, n_labels)
        rates |= Counts.of(true * n_labels + said, hit).named("confusion")
        rates |= Counts.of(own_row * n_labels + said, hit).named("own_confusion")
        rates |= Counts.of(own_row, hit).named("own_seen")
    return rates

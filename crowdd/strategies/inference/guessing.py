"""Weigh the evidence that a crowd has any skill at all.

EM finds structure in pure noise, so this test uses no fitted model. It counts how often two votes
on a task agree, against what the two workers' own label shares would give by luck. Two workers of
skill s agree on s squared of the pairs that luck does not explain. Stopping a task as soon as its
votes agree does not bias the count.
"""

import numpy as np

from crowdd.plugin import FloatArray
from crowdd.strategies.inference.logarithms import softmax
from crowdd.strategies.inference.vote_matrix import VoteMatrix, incidence

# The prior chances that everyone guesses, and that all but a few workers do.
_ALL_GUESS, _FEW_SKILLED = 0.25, 0.001
_SKILLS = np.linspace(0.025, 0.975, 39)
_SKILL_CHANCES = _SKILLS**3 * (1 - _SKILLS) / (_SKILLS**3 @ (1 - _SKILLS))
_MOST_COMPARED = 50  # Only so many of the busiest workers are compared two by two.


def trust_in_votes(table: VoteMatrix, tallies: FloatArray) -> float:
    """1 unless the votes speak for guessing, and near 0 once they clearly do."""
    worker, label = table.pair_worker, table.pair_label
    votes = tallies.sum(axis=0)
    given, shares = table.given, table.label_shares()
    own = shares.take(worker, axis=1)

    # Each array is over the workers, and counts their votes' pairs with others on the same task.
    pairs = table.per_worker(table.per_pair(votes[None] - 1)[0])
    agreeing = table.per_worker(table.per_pair(tallies)[label, np.arange(table.n_pairs)] - given)
    lucky = table.per_worker(((table.per_pair(table.per_task(own)) - own * given) * own).sum(0))
    whole = _log_evidence(*(each.sum(keepdims=True) / 2 for each in (agreeing, lucky, pairs)))
    if whole >= 0:
        return 1.0

    few = [_log_evidence(agreeing, lucky, pairs), _two_by_two(table, shares, given)]
    if len(table.known):
        truths = np.zeros_like(tallies)
        truths[table.truths, table.known] = 1
        counts = table.per_pair(truths)
        right = table.per_worker(counts[label, np.arange(table.n_pairs)])
        checked = table.per_worker(counts)
        by_luck, trials = (checked * shares).sum(axis=0), checked.sum(axis=0)
        # Someone who is reliably wrong is informative too.
        few += [_log_evidence(trials - right, trials - by_luck, trials)]
        few += [_log_evidence(right, by_luck, trials)]
        few += [_log_evidence(*(each.sum(keepdims=True) for each in (right, by_luck, trials)))]
    priors = np.array([_ALL_GUESS, 1 - _ALL_GUESS, _FEW_SKILLED])
    all_guess = softmax(np.log(priors) + np.array([0, whole, max(few)]))[0]
    return min(float(1 - all_guess) / (1 - _ALL_GUESS), 1.0)


def plain_label_shares(tallies: FloatArray) -> FloatArray:
    """(labels,): the shares of the votes, drawn to equal ones as far as luck explains the rest."""
    counts = tallies.sum(axis=1) + 1
    even = counts.mean()
    chi_square = ((counts - even) ** 2).sum() / even
    luck = len(counts) + 3 * np.sqrt(2 * len(counts))
    shares: FloatArray = (counts + (even - counts) * luck / max(chi_square, luck)) / counts.sum()
    return shares


def _two_by_two(table: VoteMatrix, shares: FloatArray, given: FloatArray) -> float:
    """The evidence that some two workers agree, which a third who contradicts them would hide."""
    busiest = np.argsort(-table.per_worker(given), kind="stable")[:_MOST_COMPARED]
    place = np.full(len(table.workers), -1)
    place[busiest] = np.arange(len(busiest))
    column = place[table.pair_worker[table.vote_pair]]
    kept = column >= 0
    task, label = table.vote_task[kept], table.pair_label[table.vote_pair[kept]]
    cells, cell = np.unique(task * table.n_labels + label, return_inverse=True)
    met = incidence(task, column[kept], (len(table.tasks), len(busiest)))
    agreed = incidence(cell, column[kept], (len(cells), len(busiest)))
    upper = np.triu_indices(len(busiest), 1)
    # The product with the identity makes a sparse matrix dense, and leaves a dense one alone.
    pairs, agreeing = (((each.T @ each) @ np.eye(len(busiest)))[upper] for each in (met, agreed))
    luck = (shares[:, busiest].T @ shares[:, busiest])[upper]
    return _log_evidence(agreeing, luck * pairs, pairs)


def _log_evidence(agreeing: FloatArray, lucky: FloatArray, pairs: FloatArray) -> float:
    """The log Bayes factor for skill in one of some groups of pairs, against skill in none."""
    agreeing, lucky, pairs = (each[pairs > 0] for each in (agreeing, lucky, pairs))
    if not len(pairs):
        return 0.0
    luck, beyond = np.clip(lucky / pairs, 1e-9, 1), _SKILLS[:, None] ** 2
    logs = agreeing * np.log1p(beyond * (1 / luck - 1)) + (pairs - agreeing) * np.log1p(-beyond)
    top = logs.max()
    return float(top + np.log((_SKILL_CHANCES @ np.exp(logs - top)).mean()))

"""Check a fitted worker model against the votes, for signs that it is too sure."""

import numpy as np

from crowdd.plugin import FloatArray
from crowdd.strategies.inference.vote_matrix import VoteMatrix
from crowdd.strategies.inference.worker_model import WorkerModel

# The correlation of errors that the model measures in people is about this, give or take half.
_USUAL_CORRELATION = 0.045
# On simulated independent crowds it measures 0, with a variance of this over the weight of the
# evidence, and it stays this far off however many answers there are.
_NOISE, _BIAS = 0.06, 0.008
# The usual leaning of people, give or take as much. Their label shares differ by about 5 points.
_USUAL_LEANING = 0.012


def confirmed_skill(table: VoteMatrix, crowd: WorkerModel, prior_answers: float) -> float:
    """The share of the fitted skill that the votes' agreement bears out, at most 1.

    EM overrates a weak crowd. This regresses the agreement of each two votes on the product of
    their workers' skills, after one pair's worth of agreement as the model expects it.
    """
    worker, votes = table.pair_worker, np.bincount(table.vote_task)
    skill = crowd.informedness()[worker]
    # Tasks get more votes where the first ones disagreed. Counting all pairs alike is then fair
    # only to guessers, and counting all tasks alike only to experts.
    paired = crowd.teaching * (votes > 1)
    pairs = np.maximum(votes * (votes - 1) / 2, 1)
    teaching = paired * pairs ** -abs(skill @ table.given / max(votes.sum(), 1))
    teaching *= (teaching @ pairs) / max(teaching**2 @ pairs, 1e-9)
    surprise = -table.label_shares().take(worker, axis=1)
    surprise[table.pair_label, np.arange(table.n_pairs)] += 1
    # The factor takes each vote out of the shares that it is compared with.
    surprise *= skill * (1 + 1 / table.per_worker(table.given)[worker])

    # Tasks that all have one label can show no skill, so they must not speak against it either.
    prior, seen = np.exp(crowd.bias), crowd.posterior @ teaching / max(teaching.sum(), 1)
    variety = 1 - float(prior @ prior)
    teaching_seen = teaching * min((1 - float(seen @ seen)) / variety, 1)
    squares = skill[None] ** 2
    observed = _over_pairs_of_votes(table, surprise, teaching) / variety
    expected = _over_pairs_of_votes(table, squares, teaching_seen)

    # Skills were fitted to these same votes, which inflates the agreement by the noise of one
    # pair for each degree of freedom (Stein's correction).
    noise = 1 / (table.n_labels - 1)
    others = table.per_pair(table.per_task(squares) * teaching_seen)
    others -= squares * table.per_pair(teaching_seen[None])
    information = table.per_worker(others[0]) / noise
    observed -= noise * float((information / (information + 4 * (prior_answers + 1))).sum())
    share = (observed + noise) / (expected + noise)

    # A truth is a vote of skill 1. Verified tasks may be the hard ones, so they can only help.
    if len(table.known):
        observed += table.per_task(surprise)[table.truths, table.known].sum() / variety
        expected += table.per_task(squares)[0, table.known].sum()
        share = max(share, (observed + noise) / (expected + noise))
    return float(np.sqrt(np.clip(share, 0.1, 1)))


def error_correlation(table: VoteMatrix, crowd: WorkerModel) -> tuple[float, float]:
    """The correlation of being right between two votes on a task, and its weight of evidence.

    The model assumes 0. Summed over pairs of votes this is a score statistic, so it stays
    unbiased when tasks stop as soon as their votes agree.
    """
    hits = crowd.hit_rates()[:, table.pair_worker]
    residual = -hits
    residual[table.pair_label, np.arange(table.n_pairs)] += 1
    posterior, variances = crowd.posterior * crowd.teaching, hits * (1 - hits)
    variance = 2 * _over_pairs_of_votes(table, np.sqrt(variances), posterior)
    correlation = 2 * _over_pairs_of_votes(table, residual, posterior) / max(variance, 1e-9)

    # Only errors that were seen are evidence: workers who never differ may be wrong together.
    counts = table.per_pair(posterior)
    seen = min(float(np.vdot(counts, residual**2) / (np.vdot(counts, variances) + 1e-9)), 1)
    # A task's pairs count only as its votes do, and its first two votes not at all: with so few,
    # the model passes correlation off as skill.
    overlap = max(counts.sum() / max(crowd.teaching.sum(), 1), 2)
    return correlation, float(seen**2 * variance * (overlap - 2) / overlap**2)


def chance_of_dependence(correlation: float, weight: float, prior: float) -> float:
    """The probability that the crowd errs together as people do, and not independently."""
    alone = _NOISE / max(weight, 1e-9) + _BIAS**2
    together = alone + (_USUAL_CORRELATION / 2) ** 2
    measured = max(correlation, 0)
    exponent = (measured - _USUAL_CORRELATION) ** 2 / together - measured**2 / alone
    for_independence = np.sqrt(together / alone) * np.exp(exponent / 2)
    return prior / max(prior + (1 - prior) * float(for_independence), 1e-300)


def leaning(table: VoteMatrix, crowd: WorkerModel, prior_answers: float) -> float:
    """How far skilled workers differ in the labels that they favour, where 1 is usual for people.

    Workers who draw the line between labels in different places show that many tasks lie near it.
    Unlike correlated errors, this can be seen with two votes a task.
    """
    counts = table.per_pair(crowd.posterior * crowd.teaching)
    truths = table.per_worker(counts)
    answers = truths.sum(axis=0)
    excess = -crowd.usual_answers(truths)
    excess[table.pair_label, table.pair_worker] += counts.sum(axis=0)

    # The habits of spammers say nothing of the tasks, and what all share is no difference.
    skill = np.maximum(crowd.informedness(), 0)
    weights = skill**4 * np.maximum(answers - 1, 0) / np.maximum(answers, 1)
    if (total := float(weights @ answers)) < 1e-6:
        return 1.0
    weights /= total
    excess -= np.outer(excess @ weights, answers)
    freedom = table.n_labels - 1
    chi_square = (1 / crowd.shares) @ excess**2 / np.maximum(answers, 1) / freedom
    by_luck = (1 - skill**2) * answers / (answers + prior_answers)
    measured = max(float(weights @ (chi_square - by_luck)), 0) / _USUAL_LEANING
    variance = 2 / freedom * float(((weights * by_luck) ** 2).sum()) / _USUAL_LEANING**2
    return min((measured + variance) / (1 + variance), 2.5)


def _over_pairs_of_votes(table: VoteMatrix, values: FloatArray, weights: FloatArray) -> float:
    """The weighted sum over tasks of the products of (rows, pairs) values of each two votes."""
    return float((weights * (table.per_task(values) ** 2 - table.per_task(values**2))).sum()) / 2

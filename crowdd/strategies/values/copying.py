"""Numbers that workers read off or count, so that a right answer is exactly the truth.

A worker gives the truth with their own accuracy, and otherwise some other number. The estimate is
then one of the answers, and never a blend of a right one with a typo.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdd.plugin import Estimates, FloatArray, IntArray
from crowdd.strategies.values.intervals import COVERAGE, accepted_truths, with_intervals
from crowdd.strategies.values.pooling import Answers
from crowdd.strategies.values.sums import Arrays, first_votes, medians, of_workers, total

ROUNDS = 12
FIRST_ACCURACY = 0.8
SAME_MISTAKE = 0.05  # Two wrong answers are the same at least this often.
MISLEADING = 0.01


def are_copied(kind: Any, answers: Answers, truth: FloatArray) -> bool:
    """Whether answers to one task are exactly the same far more often than round guesses are."""
    task, _, number, n_tasks = answers
    if not kind.tolerance:
        return len(number) > 0
    known = ~np.isnan(truth)
    # Answers that are all rounded alike agree too, but not with the truths.
    has_truth = total(task, number == truth[task], n_tasks) > 0
    if known.sum() > 2 and has_truth[known].mean() < 0.5:
        return False
    options = _options(answers)
    votes = np.bincount(task, minlength=n_tasks)
    if not (pairs := float(votes @ (votes - 1.0))):
        return False
    same = float(options.tallies @ (options.tallies - 1.0)) / pairs
    uses = np.unique(number, return_counts=True)[1]
    luck = float(uses @ (uses - 1.0) - same * pairs) / max(len(task) ** 2 - len(task) - pairs, 1)
    if same == 1 or same - luck > (1 - luck) / 2:
        return True
    # A weak crowd agrees less. Round guesses would also agree with those on a task of like size.
    rank = np.argsort(np.lexsort((first_votes(task, n_tasks), medians(task, number, n_tasks)[0])))
    order = np.lexsort((rank[options.task], options.number))
    is_next = (np.diff(options.number[order]) == 0) & (np.diff(rank[options.task[order]]) == 1)
    shares = (options.tallies / votes[options.task])[order]
    with_next = float((shares[1:] * shares[:-1]) @ is_next) / max(n_tasks - 1, 1)
    return n_tasks >= 20 and same - luck > 0.12 and same > 4 * with_next


def fitted_copying(
    kind: Any, answers: Answers, truth: FloatArray, n_workers: int, strength: float
) -> dict[str, NDArray[Any]]:
    """The points are the numbers as given. truth: (tasks,), NaN where there is none."""
    task, worker, number, n_tasks = answers
    options, known = _options(answers), ~np.isnan(truth[task])
    distinct, uses = np.unique(number, return_counts=True)
    agreed = options.number[options.tallies > 1]
    shares = uses / (len(number) + 100)
    arrays: dict[str, NDArray[Any]] = {
        "common": distinct[shares > SAME_MISTAKE],
        "common_shares": shares[shares > SAME_MISTAKE],
        "accuracy": np.full(n_workers + 1, FIRST_ACCURACY),
        "usual_number": np.array(np.median(number)),
        "range": np.quantile(agreed, [0.01, 0.99])
        if len(agreed) >= 50
        else np.array([-1e15, 1e15]),
    }
    # Truths weigh as much as all the rest, within reason, since workers may be wrong together.
    boost = np.clip((~known).sum() / max(int(known.sum()), 1), 1, 10)
    counted = np.where(known, boost, 1.0)
    for _ in range(ROUNDS):
        chances, _ = _chances(arrays, answers, options)
        right = np.where(known, number == truth[task], chances[options.of_answer])
        usual = (counted @ right + strength * FIRST_ACCURACY) / (counted.sum() + strength)
        hits, seen = (total(worker, each, n_workers + 1) for each in (counted * right, counted))
        arrays["accuracy"] = ((hits + strength * usual) / (seen + strength)).clip(0.01, 0.99)
    best = np.where(np.isnan(truth), _likeliest(options, chances, n_tasks), truth)[task]
    least, most = accepted_truths(kind, number)
    missed = number != best
    near = np.count_nonzero(missed & (least <= best) & (best <= most))
    miss = np.median(np.abs(number - best)[missed]) if missed.any() else np.ptp(number) / 4
    return arrays | {"near": np.array(near / (missed.sum() + 2)), "miss": np.array(miss)}


def copied_estimates(kind: Any, arrays: Arrays, answers: Answers) -> Estimates:
    options, n_tasks = _options(answers), answers.n_tasks
    chances, of_none = _chances(arrays, answers, options)
    has_votes = np.bincount(answers.task, minlength=n_tasks) > 0
    values = np.where(has_votes, _likeliest(options, chances, n_tasks), arrays["usual_number"])
    least, most = (each[options.task] for each in accepted_truths(kind, values))
    within = (least <= options.number) & (options.number <= most)
    confidence = (
        total(options.task, chances * within, n_tasks) + of_none * arrays["near"] * has_votes
    )
    low, high = values.copy(), values.copy()
    doubt = 1 - total(options.task, chances * (options.number == values[options.task]), n_tasks)
    likely = (doubt[options.task] > 1 - COVERAGE) & (chances > (1 - COVERAGE) / 4)
    np.minimum.at(low, options.task[likely], options.number[likely])
    np.maximum.at(high, options.task[likely], options.number[likely])
    margin = arrays["miss"] * (of_none > 1 - COVERAGE)
    return with_intervals(kind, values, confidence * (1 - MISLEADING), low - margin, high + margin)


class _Options(NamedTuple):
    """The different numbers given for each task, ordered by task and then by number."""

    task: IntArray
    number: FloatArray
    tallies: IntArray
    of_answer: IntArray
    from_median: FloatArray


def _options(answers: Answers) -> _Options:
    distinct, place = np.unique(answers.point, return_inverse=True)
    keys = answers.task.astype(np.int64) * len(distinct) + place
    keys, of_answer, tallies = np.unique(keys, return_inverse=True, return_counts=True)
    task, place = np.divmod(keys, max(len(distinct), 1))
    middle = np.mean(medians(answers.task, answers.point, answers.n_tasks), axis=0)
    number = distinct[place]
    return _Options(task, number, tallies, of_answer, np.abs(number - middle[task]))


def _chances(arrays: Arrays, answers: Answers, options: _Options) -> tuple[FloatArray, FloatArray]:
    """That each option is the truth, and for each task that none of its options is."""
    by_luck = np.full(len(options.task), SAME_MISTAKE)
    for number, share in zip(arrays["common"], arrays["common_shares"], strict=True):
        by_luck[options.number == number] = share
    accuracy = of_workers(arrays["accuracy"], arrays["accuracy"][-1], answers.worker)
    gains = np.log1p(accuracy / (1 - accuracy) / by_luck[options.of_answer])
    odds = by_luck * np.exp(total(options.of_answer, gains, len(by_luck)).clip(max=500))
    # A number outside those on which workers agree is likelier to be a slipped digit.
    odds[options.number != options.number.clip(*arrays["range"])] /= 10
    none = np.maximum(1 - total(options.task, by_luck, answers.n_tasks), 0.2)
    whole = none + total(options.task, odds, answers.n_tasks)
    return odds / whole[options.task], none / whole


def _likeliest(options: _Options, chances: FloatArray, n_tasks: int) -> FloatArray:
    """Of those that are about as likely as any, the nearest to the median, and then the smaller."""
    top = np.zeros(n_tasks)
    np.maximum.at(top, options.task, chances)
    is_behind = chances < top[options.task] / 3
    distance = options.from_median.astype(np.float32)
    order = np.lexsort(
        (np.abs(options.number), -chances.astype(np.float32), distance, is_behind, options.task)
    )
    values = np.zeros(n_tasks)
    values[options.task[order[::-1]]] = options.number[order[::-1]]
    return values

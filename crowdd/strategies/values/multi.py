"""The default backend for multi-select answers.

Each worker has a rate of finding the labels that apply, and one of inventing those that do not.
Each label scales both, since some are harder to notice than others:

    P(no tick | label applies) = exp(-finding[worker] * visibility[label])
    P(no tick | it does not) = exp(-inventing[worker] * temptation[label])

In this form the labels that a worker left out need no work of their own. The rates are fitted by
EM, together with the prior of label_sets.py.
"""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from crowdd.plugin import (
    BoolArray,
    Change,
    CrowdModel,
    Estimates,
    Evidence,
    FloatArray,
    IntArray,
    StrategyOptions,
    ValueBackend,
)
from crowdd.strategies.lazy import logit
from crowdd.strategies.values.calibration import NO_CORRECTION, corrected, correction
from crowdd.strategies.values.label_sets import (
    MOST_LOG_ODDS,
    SIZES,
    likeliest_sets,
    log_set_weights,
    refitted_prior,
    set_chances,
)
from crowdd.strategies.values.lures import tick_correlation
from crowdd.strategies.values.sums import Arrays, answered, of_workers, part_of, total
from crowdd.strategies.values.ticks import Ticks, ticks_at
from crowdd.strategies.values.trust import trust_in_crowd

# With few tasks, EM that runs to its end explains the votes by chance patterns among the workers.
FEWEST_ROUNDS, MOST_ROUNDS, TASKS_PER_ROUND = 6, 25, 4
SETTLED = 1e-3  # EM ends when a task's probabilities move less than this, on average.
# Before any answer, a worker is taken to find this share, and to invent so many labels a task.
FIRST_FOUND, FIRST_INVENTED = 0.75, 0.1
WORKER_FALSE_TICKS = 1.5  # The prior is weak, since workers differ most in what they invent.
# How many labels workers tick is partly their habit, so the sizes of sets are never fully believed.
SIZE_PRIOR_TASKS, SIZE_PRIOR_SHARE = 30, 0.2
_RATE_LIMITS = (1e-7, 0.99)
MISLEADING = 0.02  # the share of tasks on which the votes say nothing, however well they agree
# The fit takes part of any correlation for skill, so the confidence allows for more than is seen.
CORRELATION_MARGIN = 1.5


class MultiSelect(ValueBackend):
    """What each worker misses and invents, which labels are hard, and how many are usual."""

    name = "multi"
    kinds = ("multi",)
    traits = ("finds", "invents")
    calibrates_itself = True

    class Options(StrategyOptions, frozen=True):
        prior_labels: Annotated[float, Meta(ge=0.5, le=1000)] = 10
        redundancy: Annotated[float, Meta(ge=0, le=1)] = 0.2

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        n_labels, change = len(self.kind.labels), answered(evidence)
        popularity = np.bincount(ticks_at(evidence, change.votes.label)[1], minlength=n_labels)
        common = np.sort(np.argsort(-popularity, kind="stable")[: self.kind.MOST_LISTED])
        ticks = Ticks(evidence, change, n_labels, common, with_truths=True)
        arrays = _fitted(ticks, evidence.n_workers, self.options.prior_labels)
        arrays |= {
            "common": common,
            "shares": (popularity + 1 / n_labels) / (len(change.votes) + 2),
            "trust": np.array(_trust(ticks)),
            "slope": np.array((1 + _freedom(ticks)) / 2),
            "correlation": np.array(tick_correlation(ticks, common)),
            "correction": NO_CORRECTION,
        }
        if ticks.verified.any():
            checked = part_of(change, ticks.verified)
            found = self._estimates(arrays, evidence, checked)
            truths = [evidence.values[place] for place in evidence.verified[checked.tasks]]
            right = np.array(list(map(self.kind.is_right, found.values, truths)))
            arrays["correction"] = correction(found.confidence, right)
        size = max(float(arrays["usual_size"]), 0.1)

        def quality(finds: FloatArray, invents: FloatArray) -> FloatArray:
            """The F1 that the worker's answers are expected to have."""
            f1: FloatArray = 2 * finds * size / (size + finds * size + invents * n_labels)
            return f1.clip(0, 1)

        usual = float(quality(*arrays["usual"]))
        return CrowdModel(quality(arrays["finds"], arrays["invents"]), usual, arrays)

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        return self._estimates(model.arrays, evidence, change)

    def _estimates(self, arrays: Arrays, evidence: Evidence, change: Change) -> Estimates:
        kind, weights, trust = self.kind, arrays["size_weights"], float(arrays["trust"])
        ticks = Ticks(evidence, change, len(kind.labels), arrays["common"])
        # Workers err together, so many votes count as fewer, and their worth has a ceiling.
        votes, redundancy = np.maximum(ticks.votes, 1.0), self.options.redundancy
        worth = arrays["slope"] / np.maximum(votes**redundancy, 1 + (votes - 1) * redundancy / 2)
        by_votes = _by_votes(arrays, ticks)
        log_odds = _log_odds(arrays, ticks, by_votes * worth[ticks.task])
        chances = set_chances(ticks.task, log_odds, weights, ticks.n_tasks)
        chosen = likeliest_sets(ticks.task, log_odds, weights, ticks.n_tasks)
        slips = np.where(chosen, 1 - chances.labels, chances.labels)
        unticked = _missed_rare_labels(arrays, ticks)

        def chance_if_worth(worth: FloatArray) -> FloatArray:
            log_odds = _log_odds(arrays, ticks, by_votes * worth[ticks.task])
            return _chance_right(ticks, log_odds, weights, chosen, unticked, int(kind.tolerance))

        # What the votes are worth is in doubt, so the set must bear both ends of the range. To
        # discount them is not always cautious: it makes a rare label's lone tick seem surely false.
        # A stored model may date from before the correlation was measured.
        correlation = CORRELATION_MARGIN * arrays.get("correlation", np.array(0.0))
        least = np.minimum(worth, arrays["slope"] / (1 + (votes - 1) * correlation))
        most = np.full(ticks.n_tasks, arrays["slope"])
        confidence = np.minimum(chance_if_worth(least), chance_if_worth(most))
        # If all only guess, the set is as likely as a guess is to give it.
        shares = arrays["shares"]
        by_luck = ticks.per_task(logit(shares)[ticks.label] * chosen) + np.log1p(-shares).sum()
        confidence = trust * confidence + (1 - trust) * np.minimum(np.exp(by_luck), confidence)
        confidence = corrected(confidence * (1 - MISLEADING), arrays["correction"])
        return Estimates(
            ticks.sets(chosen),
            confidence,
            ticks.per_task(slips) + unticked + 1 - trust,
            ticks.details(chances.labels, kind.labels, kind.MOST_LISTED),
        )


def _fitted(ticks: Ticks, n_workers: int, strength: float) -> dict[str, NDArray[Any]]:
    # A tick says more than its absence, so the start lies above each label's share of the votes.
    chances = 1 - (1 - ticks.tallies / ticks.votes[ticks.task]) ** 2
    prior, weights = np.full(ticks.n_labels, -np.log(ticks.n_labels)), np.ones(SIZES)
    start = logit(chances).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
    sizes = set_chances(ticks.task, start, weights, ticks.n_tasks).sizes
    truth = np.bincount(ticks.true_entries, minlength=len(chances)).astype(np.float64)
    is_known = ticks.verified[ticks.task]
    # For the prior a lone vote counts as it is, or common labels would slowly swallow the others.
    is_fixed, fixed = ticks.verified | (ticks.votes == 1), np.where(is_known, truth, ticks.tallies)
    fixed_sizes = np.minimum(ticks.per_task(fixed), SIZES - 1) == np.arange(SIZES)[:, None]
    pull = SIZE_PRIOR_TASKS + SIZE_PRIOR_SHARE * np.count_nonzero(~ticks.verified)
    for done in range(np.clip(ticks.n_tasks // TASKS_PER_ROUND, FEWEST_ROUNDS, MOST_ROUNDS)):
        previous = np.where(is_known, truth, chances)
        by_size = np.where(is_fixed, fixed_sizes, sizes).sum(axis=1)
        by_label = total(
            ticks.label, np.where(is_fixed[ticks.task], fixed, chances), ticks.n_labels
        )
        prior, weights = refitted_prior(prior, weights, by_label, by_size, pull)
        # A lone vote cannot be checked. It counts once the model has said what to expect of it.
        counted = np.where((ticks.votes > 1) | ticks.verified | (done > 3), 1.0, 0.0)
        arrays = _rates(ticks, previous, counted, n_workers, strength)
        arrays |= {"prior": prior, "size_weights": weights}
        log_odds = _log_odds(arrays, ticks, _by_votes(arrays, ticks))
        chances, sizes, _ = set_chances(ticks.task, log_odds, weights, ticks.n_tasks)
        if np.abs(chances - previous)[~is_known].sum() <= SETTLED * ticks.n_tasks:
            break
    return arrays | {"usual_size": np.array((by_label.sum() + 1) / (ticks.n_tasks + 1))}


def _rates(
    ticks: Ticks, chances: FloatArray, counted: FloatArray, n_workers: int, strength: float
) -> dict[str, NDArray[Any]]:
    """The M step, from the chance that each entry applies. Rates are drawn towards the crowd's."""
    chances, of_votes = chances * counted[ticks.task], counted[ticks.vote_task]
    n_labels, n_votes, ticked = ticks.n_labels, of_votes.sum(), of_votes[ticks.tick_vote]
    applying, hit = ticks.per_task(chances)[ticks.vote_task], chances[ticks.tick_entry]
    finds = (hit.sum() + strength * FIRST_FOUND) / (applying.sum() + strength)
    absent = (n_votes + strength) * n_labels - applying.sum()
    invents = ((ticked - hit).sum() + strength * FIRST_INVENTED) / absent

    def shrunk(
        group: IntArray, present: FloatArray, seen: Any, found_prior: float, false_prior: float
    ) -> FloatArray:
        """(2, groups): the shares found and invented."""
        hits, false = total(group, hit, len(present)), total(group, ticked - hit, len(present))
        found = (hits + found_prior * finds) / (present + found_prior)
        invented = (false + false_prior) / (seen - present + false_prior / invents)
        return np.array([found, invented]).clip(*_RATE_LIMITS)

    present = total(ticks.vote_worker, applying, n_workers)
    seen = n_labels * total(ticks.vote_worker, of_votes, n_workers)
    by_worker = shrunk(ticks.tick_worker, present, seen, strength, WORKER_FALSE_TICKS)
    present = total(ticks.label, chances * ticks.votes[ticks.task], n_labels)
    by_label = shrunk(ticks.tick_label, present, n_votes, 3 * strength, strength)
    usual = np.array([finds, invents]).clip(*_RATE_LIMITS)
    visibility, temptation = np.log1p(-by_label) / np.log1p(-usual)[:, None]
    return {
        "finds": by_worker[0],
        "invents": by_worker[1],
        "usual": usual,
        "visibility": visibility,
        # Taken in full, it would explain away the lone ticks of a label that is hard to notice.
        "temptation": np.sqrt(temptation),
    }


def _vote_rates(arrays: Arrays, ticks: Ticks) -> tuple[FloatArray, FloatArray]:
    """(votes,) each: the worker's finding and inventing."""
    finds, invents = arrays["usual"]
    finding = -np.log1p(-of_workers(arrays["finds"], finds, ticks.vote_worker))
    inventing = -np.log1p(-of_workers(arrays["invents"], invents, ticks.vote_worker))
    return finding, inventing


def _by_votes(arrays: Arrays, ticks: Ticks) -> FloatArray:
    """(entries,): what the votes add to the log odds, if they are independent."""
    finding, inventing = _vote_rates(arrays, ticks)
    visibility, temptation = arrays["visibility"], arrays["temptation"]
    per_task = [total(ticks.vote_task, each, ticks.n_tasks) for each in (finding, inventing)]
    by_votes: FloatArray = per_task[1][ticks.task] * temptation[ticks.label]
    by_votes -= per_task[0][ticks.task] * visibility[ticks.label]
    if_present = np.expm1(finding[ticks.tick_vote] * visibility[ticks.tick_label])
    if_absent = np.expm1(inventing[ticks.tick_vote] * temptation[ticks.tick_label])
    by_votes += total(ticks.tick_entry, np.log(if_present / if_absent), len(by_votes))
    return by_votes


def _log_odds(arrays: Arrays, ticks: Ticks, by_votes: FloatArray) -> FloatArray:
    log_odds: FloatArray = arrays["prior"][ticks.label] + by_votes
    return log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)


def _chance_right(
    ticks: Ticks,
    log_odds: FloatArray,
    weights: FloatArray,
    chosen: BoolArray,
    unticked: FloatArray,
    tolerance: int,
) -> FloatArray:
    """(tasks,): that the chosen set is within the tolerance, under these log odds."""
    chances = set_chances(ticks.task, log_odds, weights, ticks.n_tasks)
    log_weight = log_set_weights(ticks.task, log_odds, weights, chosen, ticks.n_tasks)
    exact: FloatArray = np.exp(log_weight - chances.log_normaliser - unticked).clip(0, 1)
    if not tolerance:
        return exact
    slips = np.where(chosen, 1 - chances.labels, chances.labels)
    return np.maximum(exact, ticks.chance_of_few(slips, tolerance) * np.exp(-(unticked**2)))


def _missed_rare_labels(arrays: Arrays, ticks: Ticks) -> FloatArray:
    """(tasks,): about how many labels apply that have no entry."""
    if len(arrays["common"]) == ticks.n_labels:
        return np.zeros(ticks.n_tasks)
    finding, inventing = _vote_rates(arrays, ticks)
    unnoticed = np.exp(-total(ticks.vote_task, finding - inventing, ticks.n_tasks).clip(min=0))
    rare_share = 1 - np.exp(arrays["prior"][arrays["common"]]).sum() / np.exp(arrays["prior"]).sum()
    missed: FloatArray = arrays["usual_size"] * rare_share * unnoticed
    return missed


def _trust(ticks: Ticks) -> float:
    """By how often two votes on a task share a label, against the share that luck would give."""
    pairs = ticks.votes * (ticks.votes - 1.0)
    if not pairs.any():
        return 1.0
    others = ticks.votes[ticks.task] - 1
    ticked = total(ticks.label, ticks.tallies * others, ticks.n_labels) / pairs.sum()
    both = float(ticks.tallies @ (ticks.tallies - 1.0)) / pairs.sum()
    variances = ticked * (1 - ticked)
    if variances.sum() < 1e-9:
        return 1.0
    agreement = (both - ticked @ ticked) / variances.sum()
    # Chance agreement is measured on the same votes, which takes this much away from it.
    compared = np.count_nonzero(pairs)
    agreement += (1 - agreement) / ticks.votes[pairs > 0].sum()
    labels = min(variances.sum() ** 2 / (variances @ variances), 3)
    return trust_in_crowd(agreement, labels * pairs.sum() / 2 * (1 - 1 / compared))


def _freedom(ticks: Ticks) -> float:
    """1 if workers decide on each label by itself, and 0 if they always tick the same number.

    Then a tick and the absence of the others are one piece of evidence, which must not count twice.
    """
    sizes = np.bincount(ticks.tick_vote, minlength=len(ticks.vote_task))
    per_task = total(ticks.vote_task, sizes, ticks.n_tasks)
    of_sizes = sizes @ sizes - per_task @ (per_task / ticks.votes)
    of_labels = ticks.tallies @ (1 - ticks.tallies / ticks.votes[ticks.task])
    return min(float((of_sizes + 3) / (of_labels + 3)), 1.0)

"""Choose whose answers to look at again, and note what they show."""

import numpy as np

from crowdd.engine.dispatch.large_crowd import SAMPLE, crowd_sample, is_large_crowd, some_workers
from crowdd.engine.dispatch.screening import skill
from crowdd.engine.dispatch.screening.controls import controls_answered
from crowdd.engine.dispatch.screening.references import references_of
from crowdd.engine.dispatch.screening.samples import n_choices, sample_of
from crowdd.engine.ledger.ledger import Ledger
from crowdd.engine.ledger.records import REVIEW_ENTRY, WorkerReview
from crowdd.engine.ledger.standings import NEWCOMER_DOUBT
from crowdd.engine.step import LoadHints, StepContext
from crowdd.plugin import BoolArray, FloatArray, IntArray

# A review reads this many of a worker's latest answers, and more if there is cause for doubt.
LATEST, LATEST_IN_DOUBT = 192, 384
IN_DOUBT = 0.1
SLUMP = 1.5  # From this log likelihood ratio on, a run of poor answers is cause for doubt.

# A skill is useless below the first share of the crowd's usual skill, and useful above the second.
USELESS, USEFUL = 0.25, 0.45
# The chance that a skill changes at answer n is CHANGE / (CHANGE_DELAY + n). It falls with n, so
# that false alarms grow only with the logarithm of a worker's answers.
CHANGE, CHANGE_DELAY = 6, 2_000
# The least chance that the other votes mislead: without control tasks, and with them at hand.
REFERENCES_WRONG, REFERENCES_WRONG_WITH_CONTROLS = 0.0005, 0.02
# A worker who costs 1 + n times the going price must give n / PRICE_SLACK of the usual information.
PRICE_SLACK = 4
_FIRST_USUAL_SKILL, _FIRST_USUAL_WORKERS = 0.6, 2.0
_LEAST_USUAL_SKILL = 0.1

_FIRST_REVIEW = 4  # Answers.
# Answers times labels, skills and other votes. They bound the time and memory of a review.
_CELLS_PER_STEP, _CELLS_PER_HURRIED_STEP = 400_000, 40_000
_LEAST_BATCH = 16  # In a large crowd someone is due at nearly every step, so they wait for others.
_IDLE_WEIGHT = 5
_PASSES_OVER_HISTORY = 4


def due_for_review(
    step: StepContext, asking: list[int], unasked: bool, hints: LoadHints
) -> IntArray:
    """The workers to review now, most overdue first. unasked: whether anyone may get a query."""
    ledger = step.ledger
    if is_large_crowd(ledger):
        # Of so many, those who answered last are by far the likeliest to get the next queries.
        latest = ledger.answers.worker.values[-SAMPLE:]
        workers = some_workers(step, np.append(latest, asking).astype(np.int64))
        working = np.zeros(len(workers), np.bool_)
        working[workers.searchsorted(latest)] = unasked
    else:
        workers, working = np.arange(ledger.workers.size), np.full(ledger.workers.size, unasked)
    working[workers.searchsorted(asking)] = True
    standings, changes = ledger.standings, ledger.changes
    votes, seen = (
        ledger.votes.per_worker.values[workers],
        standings.reviewed["votes"].values[workers],
    )
    reviewed_at, benched = standings.reviewed_at.values[workers], standings.benched.values[workers]
    # Answers that no query is about to follow can wait, which keeps a stream of them cheap.
    interval = np.where(
        working, np.where(_in_doubt(ledger, workers), 2, 6), seen.clip(12, LATEST_IN_DOUBT)
    )
    overdue = np.abs(votes - seen) / interval
    # The references change too, as others vote and truths come.
    outdated = changes.version - reviewed_at > np.maximum(300, reviewed_at // 4)
    outdated |= (reviewed_at < changes.truths_at) | (reviewed_at == 0)
    outdated |= benched & (reviewed_at < changes.revised_at)
    overdue += outdated & (working | benched)
    if not hints.quiet:
        overdue *= working  # While input flows, the others can wait until they ask.
    enough = np.maximum(votes, seen) >= _FIRST_REVIEW
    due = np.flatnonzero((overdue >= 1) & enough & ~ledger.workers.excluded.values[workers])
    if is_large_crowd(ledger) and not asking and not hints.quiet and len(due) < _LEAST_BATCH:
        return due[:0]
    due = due[np.lexsort((-overdue[due], ~working[due]))]
    width = n_choices(ledger) + len(skill.SKILLS) + ledger.votes.count // max(ledger.tasks.size, 1)
    cells = np.minimum(votes[due], _depth(ledger, workers[due])) * np.int64(width)
    most = _CELLS_PER_STEP
    if not hints.may_refit:
        # A request may be waiting, so those who are not about to get a query take less of a step.
        most, cells = _CELLS_PER_HURRIED_STEP, np.where(working[due], cells, _IDLE_WEIGHT * cells)
    chosen: IntArray = workers[due[: 1 + int((cells.cumsum()[1:] <= most).sum())]]
    return chosen


def review(step: StepContext, workers: IntArray) -> None:
    """Record what these workers' latest answers show."""
    ledger = step.ledger
    # When a history arrives at once, each worker's references are only as good as the last pass.
    unseen = ledger.standings.reviewed["votes"].values[workers] == 0
    is_history = (unseen & (ledger.votes.per_worker.values[workers] > 16)).any()
    for _ in range(_PASSES_OVER_HISTORY if is_history and len(workers) > 1 else 1):
        step.record(WorkerReview(_entries(step, workers).tobytes()))


def any_suspect(ledger: Ledger, asking: list[int]) -> bool:
    """Whether one of these is benched, or was left in doubt by a review."""
    standings, workers = ledger.standings, np.array(asking)
    was_reviewed = standings.reviewed["votes"].values[workers] > 0
    suspect = standings.benched.values[workers] | (was_reviewed & _in_doubt(ledger, workers))
    return bool(suspect.any())


def usual_skill(ledger: Ledger, crowd: IntArray) -> float:
    """The skill of the workers who have some: a mean in which each counts by their skill."""
    compared = ledger.standings.reviewed["compared"].values[crowd]
    skills = ledger.standings.skill.values[crowd]
    weights = compared / (compared + 10) * skills * ~ledger.workers.excluded.values[crowd]
    total = weights @ skills + _FIRST_USUAL_WORKERS * _FIRST_USUAL_SKILL
    return max(float(total / (weights.sum() + _FIRST_USUAL_WORKERS)), _LEAST_USUAL_SKILL)


def _entries(step: StepContext, workers: IntArray) -> np.ndarray:
    ledger, standings = step.ledger, step.ledger.standings
    entries = np.zeros(len(workers), REVIEW_ENTRY)
    entries["worker"], entries["votes"] = workers, ledger.votes.per_worker.values[workers]
    crowd = crowd_sample(ledger, workers)
    usual = usual_skill(ledger, crowd)
    entries["doubt"] = standings.first_doubt.values[workers]
    entries["skill"] = usual * (1 - entries["doubt"])
    entries["first_row"] = standings.judged_from.values[workers]
    latest = [
        _latest_votes(ledger, *each) for each in zip(workers, _depth(ledger, workers), strict=True)
    ]
    lengths = np.array([len(rows) for rows in latest])
    if not (answered := lengths > 0).any():
        return entries

    workers, lengths, rows = workers[answered], lengths[answered], np.concatenate(latest)
    owner = np.repeat(np.arange(len(workers)), lengths)
    earlier = (entries["votes"][answered] - lengths.cumsum())[owner] + np.arange(len(rows))
    sample = sample_of(step, owner, rows)
    priors = skill.Priors(
        usual_skill=usual,
        guesser_share=NEWCOMER_DOUBT,
        guessing=standings.first_doubt.values[workers].astype(np.float64),
        references_wrong=_references_wrong(ledger, workers, crowd),
        change=CHANGE / (CHANGE_DELAY + earlier),
    )
    found = skill.assess(sample, references_of(sample, n_choices(ledger), usual), priors)
    # A skill between useless and useful speaks neither for nor against the worker.
    useless = skill.mass_below(found.posterior, USELESS * usual)
    useful = 1 - skill.mass_below(found.posterior, USEFUL * usual)
    columns = {
        **found._asdict(),
        "skill": found.posterior @ skill.SKILLS,
        "doubt": useless / np.maximum(useless + useful, 1e-12),
        "overpriced": _overpriced(ledger, workers, crowd, found.posterior, usual),
        "first_row": rows[found.first],
    }
    for field, _ in REVIEW_ENTRY:
        if field in columns:
            entries[field][answered] = columns[field]
    return entries


def _in_doubt(ledger: Ledger, workers: IntArray) -> BoolArray:
    standings = ledger.standings
    mask: BoolArray = standings.doubt.values[workers] > IN_DOUBT
    return mask | (standings.reviewed["slump"].values[workers] > SLUMP)


def _depth(ledger: Ledger, workers: IntArray) -> IntArray:
    return np.where(_in_doubt(ledger, workers), LATEST_IN_DOUBT, LATEST)


def _latest_votes(ledger: Ledger, worker: int, most: int) -> IntArray:
    """Older answers on control tasks are kept too, since nothing else may speak of collusion."""
    rows = ledger.answers.of_worker(worker)
    rows = rows[rows.searchsorted(ledger.standings.judged_from.cells[worker]) :]
    if not ledger.votes.counting(rows[-most:]).all():
        rows = rows[ledger.votes.counting(rows)]
    older, latest = rows[:-most], rows[-most:]
    if not len(older) or not len(ledger.controls.in_use):
        return latest
    controls = older[ledger.tasks.control.values[ledger.answers.task.values[older]]][-LATEST:]
    return np.concatenate([controls[ledger.votes.counting(controls)], latest])


def _references_wrong(ledger: Ledger, workers: IntArray, crowd: IntArray) -> FloatArray:
    """While none of the others has shown any skill, to disagree with them proves nothing."""
    has_votes = ledger.votes.per_worker.values[crowd] > 0
    doubts = np.where(has_votes, ledger.standings.doubt.values[crowd], 1).clip(1e-6, 1)
    doubts = doubts.astype(np.float64)
    own = doubts[crowd.searchsorted(workers)]
    lowest, second = np.partition(np.append(doubts, 1), 1)[:2]
    best_other = lowest + (second - lowest) * (own <= lowest)
    all_others = np.exp((np.log(doubts).sum() - np.log(own)) / 2)
    # While there are control tasks to settle it, the other votes alone bench no one.
    n_controls = len(ledger.controls.in_use)
    controls_left = [n_controls and controls_answered(ledger, w) < n_controls for w in workers]
    least = np.where(controls_left, REFERENCES_WRONG_WITH_CONTROLS, REFERENCES_WRONG)
    chances: FloatArray = np.maximum(np.minimum(best_other**2, all_others), least)
    return chances


def _overpriced(
    ledger: Ledger, workers: IntArray, crowd: IntArray, posterior: FloatArray, usual: float
) -> FloatArray:
    """(workers,): the chance that cheaper workers give far more information for the money."""
    prices, n_labels = ledger.spend.worker_prices(crowd), n_choices(ledger)
    own = ledger.spend.worker_prices(workers)
    useful = (ledger.standings.doubt.values[crowd] < IN_DOUBT) & ~ledger.standings.unavailable(
        crowd
    )
    going = np.sort(prices[useful])[np.count_nonzero(useful) // 4] if useful.any() else 0
    if not going or own.max() <= going:
        return np.zeros(len(workers))
    wanted = skill.information(usual, n_labels) * (own / going - 1) / PRICE_SLACK
    least = np.interp(wanted, skill.information(skill.SKILLS, n_labels), skill.SKILLS, right=2)
    chances: FloatArray = skill.mass_below(posterior, least) * (own > going)
    return chances

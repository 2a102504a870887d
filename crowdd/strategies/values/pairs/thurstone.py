"""Fit scores, questions and judges by expectation propagation.

A question is two items on one occasion, such as a prompt. Its gap is the difference of their scores
plus an effect of its own, which all of its verdicts share. So ten votes on one prompt do not count
as ten prompts, and a truth settles its question and tests the workers on it.
"""

from typing import NamedTuple

import numpy as np

from crowdd.plugin import BoolArray, FloatArray, IntArray
from crowdd.strategies.lazy import expit, ndtr
from crowdd.strategies.values.pairs.graph import Graph, Scores
from crowdd.strategies.values.pairs.judges import Judges, Verdicts

# The spread of the scores and of the questions' effects before the data has a say, in units of an
# ordinary worker's noise, and for how many questions that guess counts.
SCORE_SPREAD = 0.6
_EFFECT_SPREAD, _GUESSED_QUESTIONS = 0.7, 4.0
_WIDEST_SCORES, _WIDEST_EFFECTS = 6.0, 3.0
_MOST_ROUNDS, _LEAST_ROUNDS, _ROUNDS_BEFORE_LEARNING = 40, 9, 5
_SETTLED = 0.01  # No score moves by more than this share of its standard error, on average.
_DAMPING = 0.75
_ALL_ALIKE = 0.1
_FORESIGHT_BY_LUCK = 5.0
_ONE_SIDED = 0.95
_LOG_ODDS_FOR_REVERSAL = 3.0


class Fitted(NamedTuple):
    scores: Scores
    judges: Judges
    score_spread: float  # Both are variances.
    effect_spread: float
    gap: FloatArray  # (questions,): the first item's lead, given all verdicts.
    gap_variance: FloatArray
    expected_gap: FloatArray  # (questions,): the same given the other questions alone.
    expected_variance: FloatArray


def fit(
    n_items: int, first: IntArray, second: IntArray, verdicts: Verdicts, expected: FloatArray
) -> Fitted:
    """first and second: (questions,), with first < second. expected: the workers' sharpness."""
    shares_bias = _sides_are_mixed(n_items, first, second, verdicts)
    by_expert = verdicts.judge == len(expected)
    if by_expert.any() and not by_expert.all():
        votes = Verdicts(*(column[~by_expert] for column in verdicts))
        judges = Judges(votes, expected, shares_bias)
        crowd = _propagate(n_items, first, second, votes, judges, _LEAST_ROUNDS)
        if _is_reversed(crowd, verdicts, by_expert):
            expected = -expected
    judges = Judges(verdicts, expected, shares_bias)
    return _propagate(n_items, first, second, verdicts, judges, _MOST_ROUNDS)


def _propagate(
    n_items: int, first: IntArray, second: IntArray, verdicts: Verdicts, judges: Judges, rounds: int
) -> Fitted:
    """A normal factor is held as its precision, and its pull, which is precision times mean."""
    keys, pair = np.unique(first * n_items + second, return_inverse=True)
    graph = Graph(n_items, *np.divmod(keys, max(n_items, 1)))
    question, side, n_questions = verdicts.question, verdicts.side, len(first)
    score_spread, effect_spread = SCORE_SPREAD**2, _EFFECT_SPREAD**2
    precision, pull = np.zeros(len(question)), np.zeros(len(question))
    earlier = np.zeros(n_items)
    for round_number in range(rounds + 1):
        # What each question's verdicts say of its gap, and through that of the scores.
        said_precision = np.bincount(question, precision, n_questions)
        said_pull = np.bincount(question, pull, n_questions)
        kept = 1 / (1 + said_precision * effect_spread)
        sent_precision, sent_pull = said_precision * kept, said_pull * kept
        scores = graph.solve(
            np.bincount(pair, sent_precision, len(keys)).astype(np.float64, copy=False),
            np.bincount(pair, sent_pull, len(keys)).astype(np.float64, copy=False),
            score_spread,
        )

        # What the other questions say of each gap, and what all verdicts but one do.
        known = 1 / scores.gap_variance[pair]
        others_variance = 1 / np.maximum(known - sent_precision, 0.5 / score_spread)
        lead = scores.mean[first] - scores.mean[second]
        others = lead + others_variance * (lead * sent_precision - sent_pull)
        others_variance += effect_spread
        gap_precision = 1 / others_variance + said_precision
        gap_pull = others / others_variance + said_pull
        variance = 1 / (gap_precision[question] - precision)
        gap = side * (gap_pull[question] - pull) * variance

        scaled = scores.mean / np.sqrt(score_spread)
        moved = np.abs(scaled - earlier) * np.sqrt(score_spread / scores.variance)
        has_settled = round_number >= _LEAST_ROUNDS and moved.sum() <= _SETTLED * n_items
        if has_settled or round_number == rounds:
            break
        earlier = scaled

        found, sharpness = judges.likelihood(gap, variance), judges.sharpness[verdicts.judge]
        curvature = (sharpness**2 * (found.slope**2 - found.bend)).clip(0, 0.98 / variance)
        gain = 1 / (1 - curvature * variance)
        share = _DAMPING if round_number else 1
        precision += share * (curvature * gain + judges.caution(found) - precision)
        pull += share * (side * (sharpness * found.slope + gap * curvature) * gain - pull)
        if round_number:
            judges.learn_habits(found)
        # A bias that is still taken for a difference of scores would distort the sharpness.
        if round_number >= _ROUNDS_BEFORE_LEARNING:
            judges.learn_sharpness(found, gap, variance)
            score_spread = _next_score_spread(scores, score_spread)
            weight = effect_spread / (1 + said_precision * others_variance)
            effect = weight * (said_pull - said_precision * others)
            squares = float(effect @ effect) + _GUESSED_QUESTIONS * _EFFECT_SPREAD**2
            determined = float(weight @ said_precision)
            effect_spread = min(squares / (determined + _GUESSED_QUESTIONS), _WIDEST_EFFECTS**2)
    final = gap_pull / gap_precision, 1 / gap_precision, others, others_variance
    return Fitted(scores, judges, score_spread, effect_spread, *final)


def chance_all_alike(fitted: Fitted, verdicts: Verdicts) -> float:
    """The chance that the items do not differ at all, so that any order is the work of noise."""
    scores, spread = fitted.scores, fitted.score_spread
    if scores.covariance is None:
        narrowing = np.log(scores.variance / spread).sum()
    else:
        narrowing = np.linalg.slogdet(scores.covariance / spread)[1]
    # The spread was fitted to these scores. A small one takes up little of its prior.
    log_prior = np.log(min(spread**0.5 / SCORE_SPREAD, 1) * (1 - _ALL_ALIKE) / _ALL_ALIKE)
    # That evidence is understated where pairs were chosen to be close. So it is enough, too, if
    # the other questions foretell each verdict better than equal scores would.
    gap = verdicts.side * fitted.expected_gap[verdicts.question]
    foretold = fitted.judges.likelihood(gap, fitted.expected_variance[verdicts.question]).chance
    equal = fitted.judges.likelihood(0 * gap, np.full(len(gap), fitted.effect_spread)).chance
    foresight = np.log(foretold / equal) @ (1 / np.bincount(verdicts.question)[verdicts.question])
    evidence = max((scores.fit_gain + narrowing) / 2, foresight - _FORESIGHT_BY_LUCK)
    return float(expit(-evidence - log_prior))


def _next_score_spread(scores: Scores, spread: float) -> float:
    """MacKay's update, under an exponential prior that lets the items of mere noise be alike."""
    determined = len(scores.mean) - scores.variance.sum() / spread
    squares = scores.mean @ scores.mean + spread
    return float(min(squares / (determined + spread**0.5 / SCORE_SPREAD), _WIDEST_SCORES**2))


def _sides_are_mixed(n_items: int, first: IntArray, second: IntArray, verdicts: Verdicts) -> bool:
    """Whether a bias of the whole crowd can be told from the scores.

    It cannot if each item keeps to one side, or if the winner was always written on the left.
    """
    decisive = np.count_nonzero(verdicts.outcome)
    if abs(verdicts.outcome.sum()) >= (2 * _ONE_SIDED - 1) * decisive:
        return False
    items = np.concatenate([first[verdicts.question], second[verdicts.question]])
    shown = np.bincount(items, minlength=n_items)
    lopsided = np.bincount(items, np.concatenate([verdicts.side, -verdicts.side]), n_items)
    by_luck = np.count_nonzero(shown)
    return bool((lopsided**2 / shown.clip(1)).sum() - by_luck < (len(items) - by_luck) / 2)


def _is_reversed(crowd: Fitted, verdicts: Verdicts, by_expert: BoolArray) -> bool:
    """Whether the truths show that the crowd as a whole picks the worse item."""
    question, said = verdicts.question[by_expert], (verdicts.side * verdicts.outcome)[by_expert]
    agrees = ndtr(said * crowd.gap[question] / np.sqrt(crowd.gap_variance[question]))
    # One truth proves little, however sure the crowd is.
    agrees = 0.25 + 0.5 * agrees
    return bool(np.log((1 - agrees) / agrees).sum() > _LOG_ODDS_FOR_REVERSAL)

"""Keep confidence in the models' label within what people's own votes bear out.

The fit of trust takes the errors of people and models to be independent, and so may blame all
dissent from a sure model on the workers. Where tasks are ambiguous, that is wrong. So a label that
rests on the models is held no surer than the chance that a panel of five workers would confirm it.
"""

from math import comb

import numpy as np

from crowdd.engine.belief.models.checking import NEARLY_SURE
from crowdd.engine.belief.models.trust import Trust
from crowdd.plugin import Evidence, FloatArray, IntArray

PANEL, MAJORITY = 5, 3
# Dissent is counted in bands of the models' chance. Less sure tasks go by the first band.
BANDS = np.array([NEARLY_SURE, 0.9, 0.97])
_BAND_PRIOR = 15  # A band starts from so many tasks with the dissent of all bands.
_AGREEING_PRIOR, _DISSENTING_PRIOR = 2.0, 0.5
_TRUTHS = 20  # So many truths on sure tasks halve the need to go by a panel.


def overruling_chances(trust: Trust, evidence: Evidence) -> FloatArray:
    """(bands, votes for, votes against): the chance that the full panel overrules the models."""
    from scipy.special import betaln

    checks, votes = trust.checks, evidence.votes
    is_sure = checks.before >= NEARLY_SURE
    place = np.full(evidence.n_tasks, -1)
    place[checks.tasks[is_sure]] = np.flatnonzero(is_sure)
    kept = place[votes.task] >= 0
    chances = np.zeros((len(BANDS), MAJORITY + 1, MAJORITY + 1))
    if not kept.any():
        return chances
    task, skill = votes.task[kept], trust.skills[votes.worker[kept]]
    # Disputed tasks get more votes, so counting by vote overstates dissent and by task hides it.
    weight = skill / np.sqrt(evidence.answers_per_task[task])
    weight *= len(np.unique(task)) / weight.sum()
    band = _band(checks.before[place[task]])
    dissents = votes.label[kept] != checks.label[place[task]]
    counts = np.array(
        [np.bincount(band, weight * side, len(BANDS)) for side in (~dissents, dissents)]
    )
    others = counts.sum(axis=1, keepdims=True) - counts
    counts = counts + others * _BAND_PRIOR / np.maximum(others.sum(axis=0), _BAND_PRIOR)
    agreeing, dissenting = counts[0] + _AGREEING_PRIOR, counts[1] + _DISSENTING_PRIOR

    for have_for, have_against in np.ndindex(MAJORITY, MAJORITY):
        to_come = PANEL - have_for - have_against
        for against in range(MAJORITY - have_against, to_come + 1):
            ways = betaln(dissenting + against, agreeing + to_come - against)
            chance = comb(to_come, against) * np.exp(ways - betaln(dissenting, agreeing))
            chances[:, have_for, have_against] += chance
    chances[:, :MAJORITY, MAJORITY] = 1
    chances = np.minimum.accumulate(chances, axis=0)
    chances /= 1 + np.count_nonzero(evidence.verified[checks.tasks[is_sure]] >= 0) / _TRUTHS
    return chances


def least_doubt(
    chances: FloatArray, sureness: FloatArray, votes_for: IntArray, votes_against: IntArray
) -> FloatArray:
    """(tasks,), from the models' chance of their label and the votes so far."""
    # A longer run of votes counts by its lead.
    beyond = (np.minimum(votes_for, votes_against) - (MAJORITY - 1)).clip(0)
    counts = ((each - beyond).clip(max=MAJORITY) for each in (votes_for, votes_against))
    doubt: FloatArray = chances[_band(sureness), *counts]
    return doubt


def with_doubt(rows: FloatArray, least: FloatArray) -> FloatArray:
    """Probabilities with at least this much doubt. No label changes place, and no tasks tie."""
    doubt, of_a_guess = 1 - rows.max(axis=1), 1 - 1 / rows.shape[1]
    room = np.maximum(of_a_guess - doubt, 1e-9)
    uniform = ((np.hypot(doubt, least) - doubt) / room).clip(max=0.9)[:, None]
    mixed: FloatArray = (1 - uniform) * rows + uniform / rows.shape[1]
    return mixed


def _band(sureness: FloatArray) -> IntArray:
    return BANDS[1:].searchsorted(sureness, side="right")

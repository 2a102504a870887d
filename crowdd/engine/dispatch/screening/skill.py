"""The posterior of each worker's present skill, given their latest answers.

Every likelihood is a ratio to that of guessing by the worker's own habit, so a constant label earns
nothing. The posterior sums over four accounts of the answers:

- The skill has been the same throughout.
- It changed at one of the answers (Shiryaev 1963), which makes recent answers count more.
- The worker agrees with others who are wrong together, so that only truths show the skill.
- The references are wrong, and the worker is right with their rivals or against them.
"""

from typing import NamedTuple

import numpy as np

from crowdd.engine.dispatch.screening.references import References, Sample
from crowdd.plugin import FloatArray, IntArray

_STEP = 0.08
SKILLS: FloatArray = _STEP * np.arange(13.0)

# Those who try have a skill near the crowd's usual one. A few may have any.
_SPREAD = 0.25
_ANY_SKILL = 0.05
_COLLUSION = 0.03  # The prior chance that a worker's agreement with others means nothing.
# (from, to): a skill seldom rises. Otherwise colluders who failed their first control tasks would
# seem to have improved.
_CHANGES = np.where(SKILLS[:, None] >= SKILLS, 1, 1e-4)
_DISSENTING_SKILLS = np.array([0.4, 0.8])
_SKILLED = SKILLS > 0.35
_HABIT_ANSWERS = 2.0  # A habit is drawn towards even chances by this many answers.
_SHOWN_TRUST = 0.3  # An answer is reported as compared if its reference has this much.


class Priors(NamedTuple):
    usual_skill: float
    guesser_share: float
    guessing: FloatArray  # (workers,): the chance that each guessed from the first answer.
    references_wrong: FloatArray  # (workers,): the chance that the other votes mislead.
    change: FloatArray  # (answers,): the chance that the skill changed just before each.


class Findings(NamedTuple):
    """One entry a worker. The counts are of the answers since the likeliest change, if any."""

    posterior: FloatArray  # (workers, skills)
    slump: FloatArray  # The log likelihood ratio of the run of latest answers most like guesses.
    doubt_by_truths: FloatArray  # The chance of guessing, were the other votes ignored.
    first: IntArray  # The place among the answers from which the present skill holds.
    compared: IntArray
    agreed: IntArray
    by_chance: FloatArray  # How many would agree if the worker had guessed.
    favourite: IntArray  # The label given most.
    favourite_share: FloatArray


def information(skill: FloatArray | float, n_labels: int) -> FloatArray:
    """What one answer tells of one of several equally likely labels, in nats."""
    wrong = (1 - np.asarray(skill)) / n_labels
    right = skill + wrong
    nats: FloatArray = right * np.log(right * n_labels) + (1 - right) * np.log(wrong * n_labels)
    return nats.clip(0)


def mass_below(posterior: FloatArray, skill: FloatArray | float) -> FloatArray:
    """(workers,): the chance of a skill below this one, which may differ by worker."""
    part = np.clip((np.reshape(skill, (-1, 1)) - SKILLS) / _STEP + 0.5, 0, 1)
    part[:, 0] = 1
    mass: FloatArray = (posterior * part).sum(axis=1)
    return mass


def assess(sample: Sample, references: References, priors: Priors) -> Findings:
    answers = _Answers(sample, references.crowd.shape[1])
    owner, starts = sample.owner, answers.starts
    log_prior = _log_prior(priors.usual_skill, priors.guessing[:, None])
    after_change = _log_prior(priors.usual_skill, priors.guesser_share)

    reference = references.crowd + references.truths
    ratios = answers.log_ratios(reference, SKILLS)
    total = answers.summed(ratios)
    before = ratios.cumsum(axis=0) - ratios
    before -= before[starts][owner]
    steady = log_prior + total
    earlier = before + log_prior[owner]
    scale = earlier.max(axis=1, keepdims=True)
    until_change = np.log(np.exp(earlier - scale) @ _CHANGES) + scale
    changed = until_change + total[owner] - before + after_change + np.log(priors.change)[:, None]

    of_truths = answers.summed(ratios * (sample.truth[sample.answers.task] >= 0)[:, None])
    by_truths = log_prior + of_truths
    agreeing = _log_sum((steady - of_truths)[:, _SKILLED])
    colluding = by_truths + (agreeing + np.log(_COLLUSION))[:, None]
    dissenting = by_truths + np.log(priors.references_wrong)[:, None]
    # Those who dissent together may be the colluders.
    dissent = _dissent(answers, references)[:, None] + np.where(_SKILLED, 0, np.log(_COLLUSION))
    dissenting += dissent.clip(0)

    unchanged = np.logaddexp(steady, np.logaddexp(colluding, dissenting))
    top = np.maximum(unchanged, np.maximum.reduceat(changed, starts)).max(axis=1, keepdims=True)
    by_change, without_change = np.exp(changed - top[owner]), np.exp(unchanged - top)
    posterior = without_change + answers.summed(by_change)

    # A change is named only if it is likelier than none.
    at_answer = by_change.sum(axis=1)
    likeliest = np.lexsort((-at_answer, owner))[starts]
    first = np.where(answers.summed(at_answer) > without_change.sum(axis=1), likeliest, starts)
    shown = (reference.max(axis=1) >= _SHOWN_TRUST) & (answers.places >= first[owner])
    expected = reference.argmax(axis=1)
    return Findings(
        posterior=posterior / posterior.sum(axis=1, keepdims=True),
        slump=np.maximum.reduceat(until_change[:, 0], starts) - _log_sum(steady),
        doubt_by_truths=np.exp(after_change[0] - _log_sum(after_change + of_truths)),
        first=first,
        compared=answers.summed(shown * 1.0).astype(np.int64),
        agreed=answers.summed(shown * (expected == answers.label) * 1.0).astype(np.int64),
        by_chance=answers.summed(shown * answers.habit[owner, expected]),
        favourite=answers.counts.argmax(axis=1),
        favourite_share=(answers.counts.max(axis=1) - 1) / answers.counts.sum(axis=1),
    )


class _Answers:
    """A sample's answers by worker, with each worker's habit: how often they give each label."""

    def __init__(self, sample: Sample, n_labels: int) -> None:
        self.owner, self.label = sample.owner, sample.answers.label
        self.places = np.arange(len(self.owner))
        self.starts = np.flatnonzero(np.diff(self.owner, prepend=-1))
        cells = self.owner * n_labels + self.label
        self.counts = np.bincount(cells, None, len(self.starts) * n_labels).reshape(-1, n_labels)
        self._weight = self.counts.sum(axis=1, keepdims=True) + _HABIT_ANSWERS
        self.habit = (self.counts + _HABIT_ANSWERS / n_labels) / self._weight

    def summed(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, self.starts)

    def log_ratios(self, reference: FloatArray, skills: FloatArray) -> FloatArray:
        """(answers, skills): how much likelier each answer is at each skill than as a guess."""
        # A skilled worker's guesses are what is left of the habit after the labels that they
        # knew. Without this, good workers would seem to fail wherever one label is common.
        habit = self.habit[:, :, None]
        known = (self.summed(reference) / self._weight)[:, :, None] * skills
        guesses = np.maximum(habit - known, habit * (1 - skills) / 2)
        guesses /= guesses.sum(axis=1, keepdims=True)
        trust = (reference @ np.ones(reference.shape[1]))[:, None]
        chances = (1 - trust * skills) * guesses[self.owner, self.label]
        chances += reference[self.places, self.label][:, None] * skills
        ratios: FloatArray = np.log(chances / habit[self.owner, self.label]) * (trust > 1e-6)
        return ratios


def _dissent(answers: _Answers, references: References) -> FloatArray:
    """(workers,): the log evidence for siding with the rivals, or for shunning the reference."""
    crowd = references.crowd
    opposite = (crowd.sum(axis=1, keepdims=True) - crowd) / (crowd.shape[1] - 1)
    sides = [answers.log_ratios(side, _DISSENTING_SKILLS) for side in (references.rivals, opposite)]
    totals = answers.summed(np.hstack(sides))
    evidence: FloatArray = _log_sum(totals) - np.log(totals.shape[1])
    return evidence


def _log_prior(usual_skill: float, guessing: FloatArray | float) -> FloatArray:
    trying = np.exp(-(((SKILLS - usual_skill) / (_SPREAD * usual_skill + _STEP / 2)) ** 2) / 2)
    trying = (1 - _ANY_SKILL) * trying / trying.sum() + _ANY_SKILL / len(SKILLS)
    logs: FloatArray = np.log((1 - guessing) * trying + guessing * (SKILLS == 0))
    return logs


def _log_sum(logs: FloatArray) -> FloatArray:
    top = logs.max(axis=1)
    sums: FloatArray = top + np.log(np.exp(logs - top[:, None]) @ np.ones(logs.shape[1]))
    return sums

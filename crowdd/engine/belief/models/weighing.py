"""How much votes and models each count when both speak of a task."""

from typing import NamedTuple, Self

import numpy as np

from crowdd.engine.belief.models import features
from crowdd.engine.belief.models.trust import Checks, Trust
from crowdd.plugin import Evidence, FloatArray, IntArray, Predictions

# Beside models of this skill, a lone vote has at least this share of the weight of its worker's
# skill. Their errors are not independent, so a belief that needed this is then tempered.
MODELS_SKILL, LONE_VOTE_SHARE, LONE_VOTE_TEMPERING = (0.45, 0.85), (0.9, 0.35), 0.8
# When a lone vote and the models differ, only two things can show who erred: tasks with a second
# vote or a truth, and models that are much surer of some tasks than of others. Without either,
# the usual worker is taken to be better than the models by this margin, in log odds of skill.
WORKERS_MARGIN = 1.5
SECOND_OPINIONS = 30  # With so many such tasks, half of that caution is left.
TELLING_SPREAD = (0.3, 0.8)  # Of the models' log odds. Over this range the caution goes.
# Where votes and models agree, this share of the weaker one's evidence only repeats the other's.
OVERLAP = 0.7


class LoneVotes(NamedTuple):
    """A backend has nothing to check a lone vote against, and so gives it little weight.

    A weak model would then overrule a good worker, although the two together show who is good.
    """

    share: float
    caution: float = 0.0  # From 0 to 1.
    lift: float = 0.0  # What full caution adds to the log odds of a dissenting worker's skill.

    @classmethod
    def fit(cls, trust: Trust, predictions: Predictions, evidence: Evidence, n_labels: int) -> Self:
        checks = trust.checks
        models_skill = (checks.before.mean() * n_labels - 1) / (n_labels - 1)
        share = float(np.interp(models_skill, MODELS_SKILL, LONE_VOTE_SHARE))
        if not len(evidence.votes):
            return cls(share)
        is_judged = (evidence.answers_per_task > 1) | (evidence.verified >= 0)
        caution = np.interp(_spread(checks, predictions, n_labels), TELLING_SPREAD, (1, 0))
        caution /= 1 + np.count_nonzero(is_judged[checks.tasks]) / SECOND_OPINIONS
        usual = _log_odds(trust.skills[evidence.votes.worker]).mean()
        lift = _log_odds(models_skill) + WORKERS_MARGIN - usual
        return cls(share, float(caution), max(float(lift), 0))

    def weights(self, skill: FloatArray, by_chance: FloatArray, dissents: FloatArray) -> FloatArray:
        """The least that each vote adds to the log odds of its label."""
        odds = skill / (1 - skill) / by_chance
        usual, cautious = self.share * np.log1p(odds), np.log1p(odds * np.exp(self.lift))
        weights: FloatArray = usual + self.caution * dissents * (cautious - usual)
        return weights


def evidence_for(labels: IntArray, rows: FloatArray, shares: FloatArray) -> FloatArray:
    """(tasks,): how far each row has moved the log odds of one label from its share."""
    return _log_odds(rows[np.arange(len(rows)), labels]) - _log_odds(shares[labels])


def overlap_tempering(of_votes: FloatArray, of_models: FloatArray) -> FloatArray:
    """(tasks,): the power on a belief that takes out the evidence which it counted twice."""
    repeated = np.minimum(of_votes, of_models).clip(0)
    power: FloatArray = 1 - OVERLAP * repeated / np.maximum(of_votes + of_models, 1e-9)
    return power


def _spread(checks: Checks, predictions: Predictions, n_labels: int) -> float:
    """How much the models' log odds differ among the tasks to which they gave the same label."""
    top = features.top_entries(predictions)
    said = predictions.task[top] * n_labels + predictions.label[top]
    kept = np.isin(checks.tasks * n_labels + checks.label, said)
    if not kept.any():
        return 0.0
    sureness = _log_odds(checks.before[kept].clip(0.02, 0.98))
    group = (checks.fold * n_labels + checks.label)[kept]
    usual = np.bincount(group, sureness) / np.bincount(group).clip(1)
    return float((sureness - usual[group]).std())


def _log_odds(chance: FloatArray) -> FloatArray:
    chance = np.clip(chance, 1e-9, 1 - 1e-9)
    log_odds: FloatArray = np.log(chance / (1 - chance))
    return log_odds

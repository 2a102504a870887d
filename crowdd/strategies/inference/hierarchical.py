"""The default backend: the crowd model, corrected by verifications, with tempered confidence."""

import math

import numpy as np

from crowdd.plugin import Belief, Change, Evidence, FloatArray, InferenceBackend, IntArray
from crowdd.strategies.inference import linear
from crowdd.strategies.inference.correction import CorrectionLoss
from crowdd.strategies.inference.crowd_model import SKILL_PRIOR, CrowdModel, with_record
from crowdd.strategies.inference.guessing import plain_label_shares, trust_in_votes
from crowdd.strategies.inference.vote_matrix import VoteMatrix

# How logits become confidence; see _tempered.
SHARPNESS = 1.25
SHARPNESS_PER_RIVAL = 0.2  # times the log of the number of other labels
KNEE = 1.2
REDUNDANCY = 0.13
INDEPENDENT_SHARPNESS = 1.25  # a factor, for a crowd whose errors prove independent

USUAL_CORRELATION = 0.05  # of errors in a real crowd, until this one shows otherwise
CORRELATION_PRIOR = 50
DEPENDENT_FROM = 0.03


class Hierarchical(InferenceBackend):
    """Workers shrunk towards the crowd, corrected by verifications, with tempered confidence."""

    name = "hierarchical"
    kinds = ("labeling",)

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        n_labels = len(self.problem.labels)
        table = VoteMatrix(evidence, n_labels)
        tallies = table.tallies()
        votes = tallies.sum(axis=0)
        verified = evidence.verified[table.tasks] >= 0
        # A lone vote has nothing to be checked against.
        crowd = CrowdModel(table, tallies, ((votes > 1) | verified).astype(float))
        if _refuted(table, crowd.logits):
            crowd = CrowdModel(table, tallies, verified.astype(float))
        crowd.discount(trust_in_votes(table, tallies), plain_label_shares(tallies))

        weights, bias, newcomer, shared = _corrected(table, crowd, tallies)
        tempering = _tempering(crowd, votes, n_labels)
        posterior = _tempered(table.logits(weights, bias), votes, tempering)
        quality = _by_record(evidence, np.arange(evidence.n_workers), crowd.usual_accuracy)
        quality[table.workers] = crowd.accuracy
        arrays = linear.frozen(table, weights, bias) | {
            "newcomer": np.ascontiguousarray(newcomer.T),
            "shared": np.ascontiguousarray(shared.T),
            "tempering": tempering,
            "workers": np.array(evidence.n_workers),
        }
        probabilities = table.for_all_tasks(posterior, _tempered(bias, 0, tempering))
        return Belief(probabilities, quality, crowd.usual_accuracy, arrays)

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        """An answer that a worker had not given at the fit weighs as a newcomer's would, scaled."""
        n_labels, arrays, votes = len(self.problem.labels), belief.arrays, change.votes
        weights, unseen = linear.look_up(arrays, votes, n_labels)
        if len(unseen):
            workers, labels = votes.worker[unseen], votes.label[unseen]
            accuracy = belief.worker_quality[workers]
            if evidence.record_answers[workers].any():
                recorded = _by_record(evidence, workers, belief.newcomer_quality)
                accuracy = np.where(workers < arrays["workers"], accuracy, recorded)
            usual = max(float(linear.accuracy_log_odds(belief.newcomer_quality, n_labels)), 0.1)
            trust = (linear.accuracy_log_odds(accuracy, n_labels) / usual).clip(0, 2)
            weights[unseen] = trust[:, None] * arrays["newcomer"][labels] + arrays["shared"][labels]
        logits = linear.summed(weights, arrays["bias"], change)
        counts = np.bincount(change.position, minlength=len(change.tasks))
        return _tempered(logits, counts, arrays["tempering"]).T


def _by_record(evidence: Evidence, workers: IntArray, usual: float) -> FloatArray:
    """The accuracy of workers who have not answered here."""
    record, accuracy = evidence.record_answers[workers], evidence.record_accuracy[workers]
    return with_record(SKILL_PRIOR * usual, SKILL_PRIOR, record, accuracy)


def _lead(logits: FloatArray) -> FloatArray:
    """(tasks,): how far the best label is ahead of the second."""
    lead: FloatArray = logits.max(axis=0) - np.partition(logits, -2, axis=0)[-2]
    return lead


def _corrected(
    table: VoteMatrix, crowd: CrowdModel, tallies: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Weights, bias, a newcomer's weights and the shift in everyone's, given the truths."""
    if not len(table.known):
        return crowd.weights, crowd.bias, crowd.newcomer, np.zeros_like(crowd.newcomer)
    loss = CorrectionLoss(table, crowd.logits, tallies)
    scale, shift, shared, own = loss.best()
    weights = scale * crowd.weights + shared[:, table.pair_label]
    weights[:, loss.pairs] += own
    bias = scale * crowd.bias + shift
    # Verified tasks are mostly hard ones, so the change of temperature that they ask for is
    # undone. Only the audit may calibrate, and it would otherwise correct the same error twice.
    lead = _lead(table.logits(weights, bias))
    as_before = (_lead(crowd.logits).mean() + 0.1) / (lead.mean() + 0.1)
    undo = np.clip(1 / loss.scale_alone(), as_before, 2 * as_before)
    return undo * weights, undo * bias, undo * scale * crowd.newcomer, undo * shared


def _refuted(table: VoteMatrix, logits: FloatArray) -> bool:
    """Whether the consensus fails nearly every verified task of which it was sure.

    Then agreement is no sign of skill, as when workers collude, and only truths can judge them.
    """
    if len(table.known) < 6:
        return False
    lead = _lead(logits)
    sure = lead[table.known] >= max(1, float(np.median(lead)) / 4)
    consensus = logits.argmax(axis=0)
    right = consensus[table.known] == table.truths
    if (sure & ~right).sum() < 6 + 4 * (sure & right).sum():
        return False
    # Failures that are confined to a minority label only call for a correction of that label.
    return bool(np.isin(consensus, consensus[table.known[sure & ~right]]).mean() > 0.5)


def _tempering(crowd: CrowdModel, votes: FloatArray, n_labels: int) -> FloatArray:
    """Sharpness and redundancy, which ease as far as the crowd's errors prove independent."""
    correlation, weight = crowd.error_correlation()
    overlap = float(votes.sum()) / max(len(votes), 1)
    # With two or three votes a task, the model passes correlation off as skill.
    weight *= min(max((overlap - 2) / 3, 0), 1) / max(overlap, 1)
    correlation += (
        (USUAL_CORRELATION - correlation) * CORRELATION_PRIOR / (CORRELATION_PRIOR + weight)
    )
    dependence = min(max(correlation / DEPENDENT_FROM, 0), 1)
    sharpness = SHARPNESS + SHARPNESS_PER_RIVAL * math.log(n_labels - 1)
    sharpness *= dependence + (1 - dependence) * INDEPENDENT_SHARPNESS
    return np.array([sharpness, REDUNDANCY * dependence])


def _tempered(
    logits: FloatArray, votes: FloatArray | IntArray | int, tempering: FloatArray
) -> FloatArray:
    """Probabilities over the first axis, in the order of the logits but less sure.

    A label's gap z behind the best is divided by the design effect 1 + redundancy * (votes - 1),
    and then becomes sharpness * KNEE * log(1 + z / KNEE).
    """
    sharpness, redundancy = tempering.tolist()
    gaps = (logits.max(axis=0) - logits) / (KNEE * (1 - redundancy) + KNEE * redundancy * votes)
    odds: FloatArray = (1 + gaps) ** (-sharpness * KNEE)
    odds /= odds.sum(axis=0)
    return odds

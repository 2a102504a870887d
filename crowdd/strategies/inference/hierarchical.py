"""The default backend: the worker model, checked against agreement and corrected by truths."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from crowdd.plugin import Belief, Change, Evidence, FloatArray, InferenceBackend, IntArray
from crowdd.strategies.inference import agreement, linear, many_labels
from crowdd.strategies.inference.confidence import LEAST_MISLEADING, Confidence, effective_votes
from crowdd.strategies.inference.correction import CorrectionLoss
from crowdd.strategies.inference.guessing import plain_label_shares, trust_in_votes
from crowdd.strategies.inference.vote_matrix import VoteMatrix
from crowdd.strategies.inference.worker_model import ModelOptions, WorkerModel, with_record

# Confusion matrices take a dozen arrays of (labels, pairs) or (labels, tasks) cells. Past so many
# cells the model for many labels takes over: early if they are many, and never if they are few.
FEW_LABELS, MANY_LABELS = 10, 50
MOST_CELLS_WITH_MANY_LABELS, MOST_CELLS = 3_000_000, 40_000_000


class Scoring(NamedTuple):
    """All that turns a task's votes into probabilities."""

    weights: FloatArray  # (truth, pairs)
    bias: FloatArray  # (labels,)
    newcomer: FloatArray  # (truth, answer): the weights of a usual worker
    shared: FloatArray  # (truth, answer): what truths add to anyone's weights
    confidence: Confidence


class Hierarchical(InferenceBackend):
    """Workers shrunk towards the crowd, with confidence learned from agreement and truths."""

    name = "hierarchical"
    kinds = ("labeling",)
    calibrates_itself = True

    class Options(ModelOptions, frozen=True):
        dependence: Annotated[float, Meta(ge=0, le=1)] = 0.75
        sharpness: Annotated[float, Meta(ge=0.1, le=10)] = 1.1
        ambiguity: Annotated[float, Meta(ge=0, le=2)] = 0.3
        redundancy: Annotated[float, Meta(ge=0, le=1)] = 0.9
        misleading: Annotated[float, Meta(ge=0, le=0.9)] = 0.1

    def fit(self, evidence: Evidence, rng: np.random.Generator) -> Belief:
        n_labels = len(self.problem.labels)
        table = VoteMatrix(evidence, n_labels)
        if _is_too_wide(table):
            del table
            return many_labels.fit(evidence, n_labels, self.options.prior_answers)
        tallies = table.tallies()
        crowd = _worker_model(table, tallies, self.options)

        trust, shares = trust_in_votes(table, tallies), plain_label_shares(tallies)
        confirmed = agreement.confirmed_skill(table, crowd, self.options.prior_answers)
        scoring = _scoring(table, crowd, tallies, trust * confirmed, self._confidence(table, crowd))
        weights, bias, newcomer, shared, confidence = scoring

        luck = float(shares @ shares)
        usual = luck + trust * (crowd.usual_accuracy - luck)
        quality = self._by_record(evidence, np.arange(evidence.n_workers), usual)
        quality[table.workers] = luck + trust * (crowd.accuracy - luck)
        arrays = linear.as_arrays(table, weights, bias) | {
            "newcomer": np.ascontiguousarray(newcomer.T),
            "shared": np.ascontiguousarray(shared.T),
            "confidence": np.array(confidence),
            "workers": np.array(evidence.n_workers),
        }
        posterior = confidence.probabilities(
            table.logits(weights, bias), _effective_votes(table, weights)
        )
        unanswered = confidence.probabilities(bias[:, None], np.zeros(1))[:, 0]
        return Belief(table.for_all_tasks(posterior, unanswered), quality, usual, arrays)

    def rescore(self, belief: Belief, evidence: Evidence, change: Change) -> FloatArray:
        """An answer that a worker had not given at the fit weighs as a newcomer's would, scaled."""
        n_labels, arrays, votes = len(self.problem.labels), belief.arrays, change.votes
        if many_labels.is_own_belief(arrays):
            return many_labels.rescore(
                belief, change, self._accuracy(belief, evidence, votes.worker)
            )
        weights, unseen = linear.look_up(arrays, votes, n_labels)
        if len(unseen):
            workers, labels = votes.worker[unseen], votes.label[unseen]
            accuracy = self._accuracy(belief, evidence, workers)
            usual = max(float(linear.accuracy_log_odds(belief.newcomer_quality, n_labels)), 0.1)
            trust = (linear.accuracy_log_odds(accuracy, n_labels) / usual).clip(0, 2)
            weights[unseen] = trust[:, None] * arrays["newcomer"][labels] + arrays["shared"][labels]
        logits = linear.summed(weights, arrays["bias"], change)
        strengths = np.ptp(np.ascontiguousarray(weights.T), axis=0)
        counts = effective_votes(strengths, change.position, len(change.tasks))
        return Confidence(*arrays["confidence"].tolist()).probabilities(logits, counts).T

    def _accuracy(self, belief: Belief, evidence: Evidence, workers: IntArray) -> FloatArray:
        """As fitted, or by their record for those who came after the fit."""
        accuracy = belief.worker_quality[workers]
        if not evidence.record_answers[workers].any():
            return accuracy
        recorded = self._by_record(evidence, workers, belief.newcomer_quality)
        return np.where(workers < belief.arrays["workers"], accuracy, recorded)

    def _confidence(self, table: VoteMatrix, crowd: WorkerModel) -> Confidence:
        """Before any truth. It is cautious as far as the crowd is likely to err together."""
        options = self.options
        measured = agreement.error_correlation(table, crowd)
        dependence = agreement.chance_of_dependence(*measured, options.dependence)
        leaning = agreement.leaning(table, crowd, options.prior_answers)
        # The more wrong labels there are, the less often workers all fall for the same one.
        misleading = dependence * options.misleading / math.sqrt(table.n_labels - 1)
        return Confidence(
            slope=options.sharpness * math.exp(-options.ambiguity * leaning),
            redundancy=dependence * options.redundancy,
            misleading=max(misleading, LEAST_MISLEADING),
        )

    def _by_record(self, evidence: Evidence, workers: IntArray, usual: float) -> FloatArray:
        """The accuracy of workers who have not answered here."""
        record, accuracy = evidence.record_answers[workers], evidence.record_accuracy[workers]
        strength = self.options.prior_answers
        return with_record(strength * usual, strength, record, accuracy)


def _is_too_wide(table: VoteMatrix) -> bool:
    n_labels = table.n_labels
    if n_labels <= MANY_LABELS:
        cells = n_labels * (table.n_pairs + len(table.tasks))
        return n_labels > FEW_LABELS and cells > MOST_CELLS
    # The labels' likeness counts several times, since the correction searches over all of it.
    cells = n_labels * (table.n_pairs + len(table.tasks) + 4 * n_labels)
    return cells > MOST_CELLS_WITH_MANY_LABELS


def _effective_votes(table: VoteMatrix, weights: FloatArray) -> FloatArray:
    strengths = np.ptp(weights, axis=0)[table.vote_pair]
    return effective_votes(strengths, table.vote_task, len(table.tasks))


def _scoring(
    table: VoteMatrix, crowd: WorkerModel, tallies: FloatArray, trust: float, confidence: Confidence
) -> Scoring:
    """The share trust of the model's weights, corrected by the truths."""
    # Where votes tell nothing, the best guess is the share that each label has of them.
    fallback = (1 - trust) * np.log(plain_label_shares(tallies))
    weights, bias = trust * crowd.weights, trust * crowd.bias + fallback
    newcomer = trust * crowd.newcomer
    if not len(table.known):
        return Scoring(weights, bias, newcomer, np.zeros_like(newcomer), confidence)

    votes = _effective_votes(table, weights)[table.known]
    held_out = trust * crowd.held_out_logits + fallback[:, None]
    loss = CorrectionLoss(table, held_out, tallies, confidence.slopes(votes))
    correction, held_out = loss.validated()
    _, shift, shared, own = correction
    weights = weights + shared[:, table.pair_label]
    weights[:, loss.pairs] += own
    confidence = confidence.after(
        held_out, _effective_votes(table, weights)[table.known], table.truths
    )
    return Scoring(weights, bias + shift, newcomer, shared, confidence)


def _worker_model(table: VoteMatrix, tallies: FloatArray, options: ModelOptions) -> WorkerModel:
    """Workers are judged by the consensus, unless truths alone prove to be the better judge.

    That is so when workers collude, since agreement is then no sign of skill.
    """
    crowd = WorkerModel(table, tallies, options)
    if not _consensus_is_in_doubt(table, crowd.logits):
        return crowd
    # Truths are few, so plain accuracy is all that they can tell. A bloc of workers at chance must
    # not outweigh one good worker by its size.
    strict = ModelOptions(
        prior_answers=2, vote_limit=options.vote_limit, accuracy_share=1, weak_discount=1
    )
    rival = WorkerModel(table, tallies, strict, by_truths=True)
    ours, theirs = (each.held_out_logits.argmax(axis=0) == table.truths for each in (crowd, rival))
    # This is McNemar's test, at one standard error.
    return rival if theirs.sum() - ours.sum() > np.sqrt((ours != theirs).sum()) else crowd


def _consensus_is_in_doubt(table: VoteMatrix, logits: FloatArray) -> bool:
    """Whether it fails a third of the verified tasks of which it was sure, and not just a few."""
    if not len(table.known):
        return False
    lead = logits.max(axis=0) - np.partition(logits, -2, axis=0)[-2]
    sure = lead[table.known] >= max(1, float(np.median(lead)) / 4)
    consensus = logits.argmax(axis=0)
    failed = sure & (consensus[table.known] != table.truths)
    if failed.sum() < max(6, sure.sum() / 3):
        return False
    # Failures that are confined to a minority label only call for a correction of that label.
    return bool(np.isin(consensus, consensus[table.known[failed]]).mean() > 0.5)

"""The default backend of the kind `text`."""

from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from crowdd.plugin import Change, CrowdModel, Estimates, Evidence, FloatArray, ValueBackend, Votes
from crowdd.strategies.values.calibration import NO_CORRECTION, corrected, correction
from crowdd.strategies.values.error_counts import chance_of_at_most
from crowdd.strategies.values.listed import best_answers, shrunk, starts
from crowdd.strategies.values.sums import answered, of_workers, part_of, total
from crowdd.strategies.values.text_alignment import Alignment, Words, aligned
from crowdd.strategies.values.text_spelling import correct, corrections, written
from crowdd.strategies.values.text_votes import WordVotes

_ROUNDS = 2
_USUAL_ERROR = 0.15  # until there are answers
_ANSWERS_PRIOR = 2.0  # how many answers the prior of a worker, or of the crowd, is worth
_WORDS_PRIOR = 10.0  # how many words the workers' records are worth against a task's own answers
_RECORD_PRIOR = 30.0  # how many words a worker's record is worth against their answer's own
_WEIGHT_POWER = 0.6  # below 1, as an error rate is partly judged by the worker's own vote
_ERRORS_PRIOR = 10.0  # how many errors the model's forecast is worth against truths
# Some errors are in every answer. Their rate is taken to be the answers' own, raised to a power
# that grows from 1 for one answer to this for many.
_SHARED_ERROR_POWER = 1.85
_HARDNESS_SPREAD = 0.5
_DOUBTFUL = 0.8  # Below this chance a word is named in the details.
_CACHED_TASKS = 20_000


class _Compared(NamedTuple):
    texts: list[str]
    words: list[Words]
    distances: FloatArray  # (answers, answers)
    alignments: dict[int, Alignment]  # by the pivot's place


class TextBackend(ValueBackend):
    """Lines the answers up and votes on each word, with more weight for better workers."""

    name = "text"
    kinds = ("text",)
    traits = ("error_rate",)

    def learn(self, evidence: Evidence, rng: np.random.Generator) -> CrowdModel:
        change = answered(evidence)
        votes = best_answers(change, evidence.values, self.kind.longest)
        verified = evidence.verified[change.tasks]
        compared = self._compared(evidence, change, votes)
        is_known = verified[votes.task] >= 0
        values, truths = evidence.values, verified[votes.task[is_known]].tolist()
        pairs = zip(votes.label[is_known].tolist(), truths, strict=True)
        known = [self.kind.distance(values[said], values[truth]) for said, truth in pairs]

        counts = (np.bincount(votes.task)[votes.task] > 1) | is_known
        rates = np.concatenate([np.empty(0), *map(_rough_error_rates, compared)])
        for step in range(_ROUNDS + 1):
            rates[is_known] = known
            # Truths lead at first, so that a majority that is wrong together cannot.
            weight = counts * (np.where(is_known, 1, 0.1) if step == 0 and known else 1.0)
            usual = (rates @ weight + _ANSWERS_PRIOR * _USUAL_ERROR) / (
                weight.sum() + _ANSWERS_PRIOR
            )
            error_rate = shrunk(
                votes.worker, rates * weight, weight, evidence.n_workers, usual, _ANSWERS_PRIOR
            )
            weights = _weights(error_rate[votes.worker], usual)
            if step == 0:
                slots = _word_votes(votes, compared, weights)
            if step < _ROUNDS:
                errors = slots.errors(slots.chances(weights, usual))
                rates = np.minimum(errors / slots.lengths.clip(1)[votes.task], 1)
        arrays = {
            "error_rate": error_rate,
            "usual_error": np.array([usual]),
            "error_factor": np.ones(1),
            "correction": NO_CORRECTION,
            "corrected_words": np.frombuffer(b"{}", np.uint8),
        }
        model = CrowdModel(1 - error_rate, float(1 - usual), arrays)
        if known:
            self._learn_from_truths(model, arrays, evidence, part_of(change, verified >= 0))
        return model

    def _learn_from_truths(
        self, model: CrowdModel, arrays: dict[str, Any], evidence: Evidence, change: Change
    ) -> None:
        """Add to the model's arrays: the words that the crowd has wrong, and how sure to be."""
        kind = self.kind
        truths = [evidence.values[place] for place in evidence.verified[change.tasks].tolist()]
        found = self.estimate(model, evidence, change)
        if table := corrections(kind, list(map(kind.words, found.values)), truths):
            arrays["corrected_words"] = np.frombuffer(msgspec.json.encode(table), np.uint8)
            found = self.estimate(model, evidence, change)
        lengths = np.array([max(len(kind.words(truth)), 1) for truth in truths])
        losses = np.array(list(map(kind.distance, found.values, truths)))
        seen, forecast = lengths @ losses, lengths @ found.expected_loss
        arrays["error_factor"] = np.array([(seen + _ERRORS_PRIOR) / (forecast + _ERRORS_PRIOR)])
        right = np.array(list(map(kind.is_right, found.values, truths)))
        arrays["correction"] = correction(self.estimate(model, evidence, change).confidence, right)

    def estimate(self, model: CrowdModel, evidence: Evidence, change: Change) -> Estimates:
        votes = best_answers(change, evidence.values, self.kind.longest, model.worker_quality)
        arrays, usual = model.arrays, float(model.arrays["usual_error"][0])
        error_rate = of_workers(arrays["error_rate"], usual, votes.worker)
        weights, compared = _weights(error_rate, usual), self._compared(evidence, change, votes)
        slots = _word_votes(votes, compared, weights)
        chance = slots.chances(weights, usual)
        # A good worker may have misheard this one task altogether, which its other words show.
        length, errors = slots.lengths[votes.task], slots.errors(chance)
        here = ((errors + _RECORD_PRIOR * error_rate) / (length + _RECORD_PRIOR)).clip(max=1)
        weights = _weights(here, usual)
        chance = slots.chances(weights, usual)
        best, second, sure = slots.best(chance)

        table = msgspec.json.decode(arrays["corrected_words"].tobytes())
        values, details, lengths = [], [], np.ones(len(compared))
        firsts = zip(starts(slots.slots).tolist(), starts(slots.answers).tolist(), strict=True)
        for task, (slot, answer) in enumerate(firsts):
            alignment, texts = slots.alignments[task], compared[task].texts
            own = slice(slot, slot + len(alignment.slots))
            chosen = alignment.with_choices(best[own].tolist())
            words = tuple(word for word, _ in chosen)
            pieces = written(self.kind, words, texts, weights[answer:][: len(texts)].tolist())
            if table:
                correct(pieces, words, table)
            values.append("".join(pieces)[: self.kind.longest].strip())
            others = [alignment.words[reading] for reading in second[own].tolist()]
            details.append({"doubtful": _doubtful(pieces, chosen, sure[own].tolist(), others)})
            lengths[task] = max(len(words), 1)

        factor = arrays["error_factor"][0]
        wrong = np.minimum((1 - sure) * factor, 0.95)
        shared = _shared_error_rate(slots, slots.errors(chance), weights, error_rate)
        unseen = np.minimum(shared * factor, 1) * lengths
        confidence = chance_of_at_most(
            self.kind.tolerance * lengths, slots.slot_task, wrong, unseen, _HARDNESS_SPREAD
        )
        confidence = corrected(confidence * (1 - shared**2), arrays["correction"])
        loss = np.minimum((total(slots.slot_task, wrong, len(lengths)) + unseen) / lengths, 1)
        has_answers = slots.answers > 0
        return Estimates(values, confidence * has_answers, np.where(has_answers, loss, 1), details)

    def _compared(self, evidence: Evidence, change: Change, votes: Votes) -> list[_Compared]:
        cache: dict[int, _Compared] = self.cache.setdefault("compared", {})
        every = [evidence.values[place] for place in votes.label.tolist()]
        counts, found = np.bincount(votes.task, minlength=len(change.tasks)), []
        ends = np.cumsum(counts).tolist()
        for task, end, count in zip(change.tasks.tolist(), ends, counts.tolist(), strict=True):
            texts, known = every[end - count : end], cache.get(task)
            if known is None or known.texts != texts:
                words = list(map(self.kind.words, texts))
                distances = cdist(words, words, scorer=Levenshtein.distance, dtype=np.float32)
                known = _Compared(texts, words, distances, {})
                if task in cache or len(cache) < _CACHED_TASKS:
                    cache[task] = known
            found.append(known)
        return found


def _weights(error_rate: FloatArray, usual: float) -> FloatArray:
    """A usual answer weighs 1."""
    weights: FloatArray = (usual / error_rate) ** _WEIGHT_POWER
    return weights


def _rough_error_rates(compared: _Compared) -> FloatArray:
    """Each answer's distance from the others, less the part that is theirs."""
    count = len(compared.words)
    apart = compared.distances.sum(axis=1, dtype=np.float64) / max(count - 1, 1)
    length = max(sorted(map(len, compared.words))[count // 2], 1)
    rates: FloatArray = ((apart - apart.sum() / count / 2) / length).clip(0, 1)
    return rates


def _word_votes(votes: Votes, compared: list[_Compared], weights: FloatArray) -> WordVotes:
    """Each task's pivot is the answer that is nearest to the others, by their weights."""
    alignments, first = [], 0
    for _, words, distances, known in compared:
        pivot = int((distances @ weights[first : first + len(words)]).argmin()) if words else -1
        if pivot not in known:
            known.clear()
            known[pivot] = aligned(words[pivot] if words else (), words)
        alignments.append(known[pivot])
        first += len(words)
    return WordVotes(votes, alignments)


def _shared_error_rate(
    slots: WordVotes, errors: FloatArray, weights: FloatArray, error_rate: FloatArray
) -> FloatArray:
    """(tasks,): for each word, the chance of an error that no vote could have mended."""
    task, n_tasks = slots.votes.task, len(slots.answers)
    share = weights / total(task, weights, n_tasks)[task]
    # This is 0 where one answer has all the weight, and nears 1 with many.
    checked = 1 - total(task, share**2, n_tasks)
    lengths, on_record = slots.lengths.clip(1), total(task, share * error_rate, n_tasks)
    seen = np.minimum(total(task, share * errors, n_tasks) / lengths, 1)
    words = lengths * np.minimum(2 * checked, 1)
    rate = (seen * words + on_record * _WORDS_PRIOR) / (words + _WORDS_PRIOR)
    shared: FloatArray = rate ** (1 + (_SHARED_ERROR_POWER - 1) * checked)
    return shared


def _doubtful(
    pieces: list[str], chosen: list[tuple[str, int]], sure: list[float], others: list[str]
) -> list[dict[str, Any]]:
    ends = list(accumulate(map(len, pieces)))
    return [
        {
            "start": ends[2 * place],
            "end": ends[2 * place + 1],
            "probability": round(sure[slot], 3),
            "alternative": others[slot],
        }
        for place, (_, slot) in enumerate(chosen)
        if slot >= 0 and sure[slot] < _DOUBTFUL and pieces[2 * place + 1]
    ]

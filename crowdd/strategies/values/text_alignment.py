"""Line up the answers to a task word by word, against one of them: the pivot."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel, Levenshtein

from crowdd.plugin import FloatArray

Words = tuple[str, ...]
# (place, 0) is that of the pivot's word there, and (place, below 0) that of a word before it.
Slot = tuple[int, int]
NOTHING = ""
_FIRST_EXTRA = -(2**30)
_LARGEST_BLOCK = 60  # pairs of words. Larger stretches of differences are paired off in order.
_MOST_READINGS = 10  # In a slot with more, spellings are not compared.
_LONGEST_WORD = 40  # Spellings are compared up to here.


class Alignment(NamedTuple):
    """The slots in which not all answers agree, and each reading of them: a word, or NOTHING.

    readings: (readings, 4), in order of slot: its place in slots, a bit for each answer that has
        it, whether it is NOTHING, and how many answers' worth of like spellings the slot has.
    """

    pivot: Words
    slots: list[Slot]
    words: list[str]
    readings: FloatArray

    def with_choices(self, chosen: Sequence[int]) -> list[tuple[str, int]]:
        """The words given one reading for each slot, each with its slot's number or else -1."""
        result: list[tuple[str, int]] = []
        at = 0
        for number, ((place, extra), reading) in enumerate(zip(self.slots, chosen, strict=True)):
            result += [(word, -1) for word in self.pivot[at:place]]
            at = place if extra else place + 1
            if word := self.words[reading]:
                result.append((word, number))
        return result + [(word, -1) for word in self.pivot[at:]]


def aligned(pivot: Words, answers: Sequence[Words]) -> Alignment:
    givers: dict[Words, int] = {}
    for rank, words in enumerate(answers):
        givers[words] = givers.get(words, 0) | 1 << rank
    differing: dict[Slot, dict[str, int]] = {}
    for words, bits in givers.items():
        for slot, word in differences(pivot, words):
            said = differing.setdefault(slot, {})
            said[word] = said.get(word, 0) | bits

    slots, everyone = sorted(differing), (1 << len(answers)) - 1
    all_words: list[str] = []
    readings: list[float] = []
    for number, (place, extra) in enumerate(slots):
        others = differing[place, extra]
        said = {NOTHING if extra else pivot[place]: everyone - sum(others.values()), **others}
        for word, bits in said.items():
            likeness = 0.0
            for other, theirs in said.items() if len(said) <= _MOST_READINGS else ():
                if word and other and other != word:
                    likeness += _likeness(word, other) * theirs.bit_count()
            readings += number, bits, not word, likeness
        all_words += said
    return Alignment(pivot, slots, all_words, np.array(readings, np.float64).reshape(-1, 4))


def _likeness(one: str, other: str) -> float:
    return Indel.normalized_similarity(one[:_LONGEST_WORD], other[:_LONGEST_WORD])


def differences(pivot: Words, words: Words) -> Iterator[tuple[Slot, str]]:
    """The slots in which the words are not the pivot's, and what they have there."""
    at = own = 0
    for block in Levenshtein.editops(pivot, words).as_matching_blocks():
        if block.a > at or block.b > own:
            extra = 0
            for is_extra, word in _paired(pivot[at : block.a], words[own : block.b]):
                if is_extra:
                    yield (at, _FIRST_EXTRA + extra), word
                    extra += 1
                else:
                    if word != pivot[at]:
                        yield (at, 0), word
                    at, extra = at + 1, 0
        at, own = block.a + block.size, block.b + block.size


def _paired(ours: Words, theirs: Words) -> list[tuple[bool, str]]:
    """Two stretches with no word in common. The shorter is put where it is spelled most alike.

    The result is their words, each with whether it is extra, and NOTHING for those that they lack.
    """
    spare, shared = abs(len(ours) - len(theirs)), min(len(ours), len(theirs))
    longer, shorter = (ours, theirs) if len(ours) > len(theirs) else (theirs, ours)
    cut = shared
    if spare and shared and len(ours) * len(theirs) <= _LARGEST_BLOCK:
        gain = best = 0.0
        for place in reversed(range(shared)):
            gain += _likeness(shorter[place], longer[place + spare])
            gain -= _likeness(shorter[place], longer[place])
            if gain > best:
                best, cut = gain, place
    if longer is ours:
        return [(False, word) for word in theirs[:cut] + (NOTHING,) * spare + theirs[cut:]]
    return [(cut <= place < cut + spare, word) for place, word in enumerate(theirs)]

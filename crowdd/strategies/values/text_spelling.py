"""Write out the words that won the vote, with the case and punctuation that the answers have."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from rapidfuzz.distance import Levenshtein

from crowdd.strategies.kinds.text import Text
from crowdd.strategies.values.text_alignment import NOTHING, Words, differences

_OUT_OF_CONTEXT = 1e-3  # the weight of a spelling that follows another word than it will here
_FEWEST_CORRECTIONS, _CORRECTED_SHARE = 3, 0.7


def written(kind: Text, words: Words, texts: Sequence[str], weights: Sequence[float]) -> list[str]:
    """The pieces of the result, as Text.pieces has them. Each word is in one of the texts.

    A word is voted on together with what comes before it, so that a capital follows its full stop.
    """
    given: dict[str, float] = {}
    for text, weight in zip(texts, weights, strict=True):
        given[text] = given.get(text, 0.0) + weight
    votes: list[dict[tuple[str, str], float]] = [{} for _ in range(len(words) + 1)]
    majority = sum(weights) / 2
    # A tie goes to the longer text, and then to capitals: to the one written with more care.
    for text in sorted(given, key=lambda text: (-len(text), text)):
        own, pieces, weight = kind.words(text), kind.pieces(text), given[text]
        if own == words and (weight > majority or not words):
            return pieces
        # The end of the text is voted on as one more word.
        units = list(zip(pieces[::2], [*pieces[1::2], ""], strict=True))
        for block in Levenshtein.editops((*words, "\n"), (*own, "\n")).as_matching_blocks():
            at, theirs, size = block.a, block.b, block.size
            if size and (at or theirs):
                before, word = units[theirs]
                unit = ("" if not at else before if theirs or not word else " ", word)
                votes[at][unit] = votes[at].get(unit, 0.0) + weight * _OUT_OF_CONTEXT
                at, theirs, size = at + 1, theirs + 1, size - 1
            for tally, unit in zip(
                votes[at : at + size], units[theirs : theirs + size], strict=True
            ):
                tally[unit] = tally.get(unit, 0.0) + weight

    pieces, anywhere = [], {} if all(votes[:-1]) else _spellings(kind, given)
    for place, tally in enumerate(votes):
        if tally:
            pieces += max(tally, key=tally.__getitem__)
        elif place < len(words):
            before, word = anywhere[words[place]]
            pieces += before if place else "", word
        else:
            pieces += "", ""
    pieces.pop()
    if kind.words("".join(pieces)) != words:
        # Two words have run together, having come from different texts.
        pieces[2:-1:2] = [each if " " in each else each + " " for each in pieces[2:-1:2]]
    return pieces


def _spellings(kind: Text, texts: Iterable[str]) -> dict[str, tuple[str, str]]:
    """For each word of the texts, how it is written at one place and what comes before it there."""
    found: dict[str, tuple[str, str]] = {}
    for text in texts:
        pieces = kind.pieces(text)
        units = zip([" ", *pieces[2::2]], pieces[1::2], strict=False)
        found.update(zip(kind.words(text), units, strict=True))
    return found


def corrections(kind: Text, results: Sequence[Words], truths: Sequence[str]) -> dict[str, str]:
    """The words that truths nearly always have otherwise, with their spelling there or NOTHING."""
    seen: Counter[str] = Counter()
    changed: Counter[tuple[str, str]] = Counter()
    spelling = {NOTHING: NOTHING}
    for words, truth in zip(results, truths, strict=True):
        true = kind.words(truth)
        seen.update(set(words))
        changes = {(words[at], new) for (at, extra), new in differences(words, true) if not extra}
        changed.update(changes)
        for word, spelled in zip(true, kind.pieces(truth)[1::2], strict=True):
            # A capital may only mark the start of a sentence.
            spelling[word] = max(spelled, spelling.get(word, spelled))
    return {
        word: spelling[new]
        for (word, new), count in sorted(changed.items())
        if count >= max(_FEWEST_CORRECTIONS, _CORRECTED_SHARE * (seen[word] + 1))
    }


def correct(pieces: list[str], words: Words, table: Mapping[str, str]) -> None:
    """Apply the corrections in place. A word that is dropped leaves an empty piece."""
    for place, word in enumerate(words):
        if (new := table.get(word)) is not None:
            at = 2 * place + 1
            if not new:
                pieces[at + 1 if place < len(words) - 1 else at - 1] = ""
            pieces[at] = new[:1].upper() + new[1:] if pieces[at].istitle() else new

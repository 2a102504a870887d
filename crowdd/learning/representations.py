"""Turn the content of tasks into rows of numbers, each with a length of about 1."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from crowdd.extras import require
from crowdd.learning import embeddings, ridge
from crowdd.learning.ridge import Matrix, Regression, Scores
from crowdd.plugin import BoolArray, IntArray, TaskContent

CHARACTERS_READ = 5_000  # The rest of a text is not learned from.
TERMS = 100_000  # The commonest words or runs of letters are kept.
# Runs of letters help with spelling and word forms, but take ten times as long as words to find.
LETTERS_UP_TO = 1_000_000  # It counts the characters of all texts.
LARGEST_DEVIATION = 10.0  # In standard deviations. One wild value must not decide a score.
# Chinese, Japanese and Thai have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\s{_UNSPACED}!-/:-@\[-`{{-~]+"


class Encoding(NamedTuple):
    rows: Matrix  # These are the teachers'.
    encode: Callable[[IntArray], Matrix]  # It gives the rows of other tasks.


class Representation(NamedTuple):
    covers: BoolArray  # (tasks,)
    fit: Callable[[IntArray], Encoding | None]  # It is given the teachers, and sees no label.
    regressions: tuple[Callable[[Matrix, Scores], Regression], ...]


def representations(content: TaskContent, embedding_model: str | None) -> Iterator[Representation]:
    def texts(tasks: IntArray) -> list[str]:
        return [text[:CHARACTERS_READ] for text in content.texts(tasks)]

    def dense(covers: BoolArray, vectors: Callable[[IntArray], Matrix]) -> Representation:
        regressions = (ridge.linear, ridge.fine_linear, ridge.radial)
        return Representation(covers, lambda tasks: _standardised(vectors, tasks), regressions)

    def terms(**options: Any) -> Representation:
        return Representation(
            content.has_text, lambda tasks: _tf_idf(texts, tasks, options), (ridge.linear,)
        )

    if content.has_features.any():
        yield dense(content.has_features, content.features)
    if not content.has_text.any():
        return
    yield terms(token_pattern=_WORD, ngram_range=(1, 2))
    if embedding_model:
        embed = embeddings.Embedder(embedding_model)
        yield dense(content.has_text, lambda tasks: embed(texts(tasks)))
    elif sum(map(len, texts(np.flatnonzero(content.has_text)))) <= LETTERS_UP_TO:
        yield terms(analyzer="char_wb", ngram_range=(2, 4))


def _standardised(vectors: Callable[[IntArray], Matrix], teachers: IntArray) -> Encoding | None:
    known = vectors(teachers)
    mean, deviation = known.mean(axis=0, dtype=np.float64), known.std(axis=0, dtype=np.float64)
    varies = known.max(axis=0) > known.min(axis=0)
    if not varies.any():
        return None
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)

    def rows(values: Matrix) -> Matrix:
        scaled = values - mean
        scaled *= scale
        scaled.clip(-LARGEST_DEVIATION, LARGEST_DEVIATION, out=scaled)
        scaled /= np.sqrt(varies.sum())
        return scaled.astype(np.float32)

    return Encoding(rows(known), lambda tasks: rows(vectors(tasks)))


def _tf_idf(
    texts: Callable[[IntArray], list[str]], teachers: IntArray, options: dict[str, Any]
) -> Encoding | None:
    text = require("sklearn.feature_extraction.text", "text", "learning from text")
    vectorizer = text.TfidfVectorizer(
        sublinear_tf=True, min_df=2, max_features=TERMS, dtype=np.float32, **options
    )
    try:
        rows = vectorizer.fit_transform(texts(teachers))
    except ValueError:  # No term is in two texts.
        return None
    return Encoding(rows, lambda tasks: vectorizer.transform(texts(tasks)))

"""The kind `text`."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, ClassVar, Literal

from rapidfuzz.distance import Levenshtein

from crowdd.plugin import AnswerKind, SettingsError, Stored, StrategyOptions, quoted

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han: scripts that put no space between words.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf"
    "\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
_SPOKEN_PUNCTUATION = "%&#@"
_INVISIBLE = "\u200b\u200e\u200f\ufeff"


class Text(AnswerKind):
    """Free text, such as a transcription or a translation.

    The distance is the word error rate, up to 1. Where a script has no spaces, each character is
    a word.
    """

    name = "text"
    examples = ("It rained all day.", "The train was late again.", "No one came.")
    default_tolerance = 0.1
    longest: ClassVar[int] = 10_000

    class Options(StrategyOptions, frozen=True):
        """unit: what is compared and voted on. exact: whether case and punctuation count."""

        unit: Literal["word", "character"] = "word"
        exact: bool = False

    def prepare(self) -> None:
        if not 0 <= self.tolerance < 1:
            raise SettingsError("tolerance is an error rate, so it must be from 0 to below 1")

    def check(self, value: Any) -> Stored:
        if not isinstance(value, str):
            raise ValueError(f"the value must be a string, not {quoted(str(value))}")
        if len(value) > self.longest:
            raise ValueError(
                f"a text may have {self.longest:,} characters at most, not {len(value):,}"
            )
        return value.strip()

    def placeholder(self) -> Stored:
        return ""

    def details_if_true(self, truth: Stored) -> Mapping[str, Any]:
        return {"doubtful": []}

    def parse(self, text: str) -> Any:
        return text

    def text(self, stored: Stored) -> str:
        return str(stored)

    def distance(self, estimate: Stored, truth: Stored) -> float:
        if estimate == truth:
            return 0.0
        true = self.words(truth)
        return min(Levenshtein.distance(self.words(estimate), true) / max(len(true), 1), 1.0)

    def words(self, text: str) -> tuple[str, ...]:
        """The units of a text, in the form in which they are compared."""
        return _words(text, self.options.unit, self.options.exact)

    def pieces(self, text: str) -> list[str]:
        """The text as it was written: what is before the first word, the word, what follows..."""
        return _pattern(self.options.unit, self.options.exact).split(text)


@lru_cache(maxsize=4096)
def _words(text: str, unit: str, exact: bool) -> tuple[str, ...]:
    found = _pattern(unit, exact).findall(text)
    if not found:
        return ()
    # No word holds a line break, so they can all be normalised in one call.
    joined = "\n".join(found)
    if exact:
        return tuple(unicodedata.normalize("NFC", joined).split("\n"))
    return tuple(
        unicodedata.normalize("NFKC", joined).casefold().replace("\u2019", "'").split("\n")
    )


@cache
def _pattern(unit: str, exact: bool) -> re.Pattern[str]:
    """One group that matches a word. `\\w` would not do, as it leaves out combining marks."""
    categories = [(chr(code), unicodedata.category(chr(code))[0]) for code in range(0x10000)]
    marks = "".join(each for each, category in categories if category == "M")
    punctuation = re.escape(
        "".join(c for c, category in categories if category == "P" and c not in _SPOKEN_PUNCTUATION)
    )
    between = rf"\s{_INVISIBLE}" + ("" if exact else punctuation)
    character = f"[^{between}][{marks}]*"
    if unit == "character":
        return re.compile(f"({character})")
    letters = rf"[^\s{_INVISIBLE}{punctuation}{_UNSPACED}]+"
    # An apostrophe belongs to its word, and a sign or a separator to its number.
    joint = r"(?:['\u2019]|(?<=\d)[.,:/-](?=\d))"
    sign = r"(?:(?<!\S)[-.](?=\d))?"
    return re.compile(f"({sign}{letters}(?:{joint}{letters})*|{character})")

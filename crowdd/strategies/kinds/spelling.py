"""Match what a cell says to a label, whatever its case and spacing."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

_WHOLE = re.compile(r"(-?\d+)\.0+")


def folded(text: str) -> str:
    """What stays of a label whatever its case and spacing. 4.0 is 4."""
    plain = " ".join(text.casefold().split())
    return whole[1] if (whole := _WHOLE.fullmatch(plain)) else plain


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label by its own spelling, and by its folded one unless another label shares that."""
    keys = {label: folded(label) for label in labels}
    uses = Counter(keys.values())
    return {key: label for label, key in keys.items() if uses[key] == 1} | {
        label: label for label in keys
    }


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """By folded spelling, the one that was used most."""
    rarest_first = sorted(counts, key=lambda text: (counts[text], text))
    return {folded(text): text for text in rarest_first}

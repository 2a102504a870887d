"""What the name of a column says about it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from crowdd.formats import GOLD, LABEL, TIMES, column_key


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


WORKER_WORDS = _set(
    "worker annotator rater labeler labeller coder performer judge reviewer turker respondent"
)
PERSON_WORDS = WORKER_WORDS | _set("user participant expert contributor volunteer student")
ANSWER_WORDS = frozenset(LABEL.names) | _set("decision verdict sentiment tag grade score")
ID_WORDS = _set("id uid uuid guid idx index key")
INPUT_WORDS = _set(
    "text sentence image img audio video url file filename path html document doc content body "
    "title prompt tweet premise hypothesis passage context caption headline pdf"
)
_GOLD_WORDS = _set("gold golden goldstandard truth groundtruth gt true correct")
_VERDICT_WORDS = _set(
    "maj majority mv plurality consensus final mode modal aggregate aggregated agg agreed resolved "
    "adjudicated adjudication adjudicator combined overall winner result pred predicted prediction "
    "reference target expected actual original orig suggested suggestion common"
)
_FIGURE_WORDS = _set(
    "n num nb count counts cnt total sum mean avg average median std stdev sd var variance min max "
    "entropy agreement pct percent prob probability frac share"
)
_ATTRIBUTE_WORDS = _set(
    "batch split fold subset source dataset corpus domain genre topic language lang country age "
    "gender sex length len width height size year month comment comments note notes remark remarks "
    "reason rationale feedback confidence conf certainty difficulty duration seconds status time "
    "date timestamp type group condition unanimous agree disagree disagreement flagged consent "
    "email site device platform region city location category class url version level tags"
)
_WORKER_STEMS = PERSON_WORDS | _set("w r a c j u lf ann anno annot label vote rating annotation")
_TASK_STEMS = _set(
    "t q task item question image img photo picture doc document sentence text sample clip video "
    "stimulus case tweet example instance"
)
_SHOWN = _set("query sentence prompt passage paragraph claim doc document image")
# With no number after it, each of these could as well be a second answer.
_PARTS = _set("topic sent segment turn frame region page pair entity token clip video")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_MEDIA = re.compile(r".+\.(jpe?g|png|gif|tiff?|webp|wav|mp[34]|txt|pdf)", re.IGNORECASE)


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """label_gold, LabelGold and "Label (gold)" are all (label, gold). A number is a word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def stem(name: str) -> tuple[str, ...] | None:
    """What is left of rater1 or coder_b without its number or letter. None if it has neither."""
    parts = list(words(name))
    if len(parts) > 1 and len(parts[-1]) == 1 and not any(map(str.isdigit, parts)):
        return tuple(parts[:-1])
    kept = tuple(part for part in parts if not part.isdigit())
    return kept if len(kept) < len(parts) else None


def series_in(names: Iterable[str]) -> set[str]:
    """The names that differ from another only in a number or a last letter."""
    stems = {name: stem(name) for name in names}
    uses = Counter(stems.values())
    return {name for name, each in stems.items() if each is not None and uses[each] > 1}


def is_workers_name(name: str) -> bool:
    """Such as rater1, annotator_ana or an e-mail address."""
    parts = words(name)
    return bool(
        _EMAIL.fullmatch(name)
        or (len(parts) > 1 and PERSON_WORDS.intersection(parts) and parts[-1] not in ID_WORDS)
        or (len(parts) == 2 and parts[1] in ("label", "vote", "rating", "annotation"))
        or (stem(name) and _WORKER_STEMS.issuperset(stem(name) or ()))
    )


def is_tasks_name(name: str) -> bool:
    """Such as q1, item_4, cat.jpg, or a question as a form asks it."""
    found = stem(name)
    # A letter may well be part of a code such as A13XQ, so it must stand alone.
    stems = {each for each in found or () if len(each) > 1 or found == (each,)}
    return bool(
        (stems & _TASK_STEMS and not stems & PERSON_WORDS)
        or _MEDIA.fullmatch(name)
        or re.search(r"\?|\s\[.+\]$|^https?://", name)
    )


def mostly(names: Sequence[str], test: Callable[[str], bool]) -> bool:
    return 2 * sum(map(test, names[:1000])) > len(names[:1000])


def shape(name: str) -> str:
    """Workers' columns tend to be named alike: all addresses, all initials, all capitalised."""
    shapes = {
        "address": _EMAIL.pattern,
        "number": r"\d+",
        "letter": r"\w",
        "initials": r"[A-Z]{2,3}",
        "code": r"\w*\d\w*",
    }
    found = next((each for each, pattern in shapes.items() if re.fullmatch(pattern, name)), None)
    return found or f"{min(len(words(name)), 2)} {'capitalised' if name[:1].isupper() else 'small'}"


def people_among(header: Sequence[str]) -> set[str]:
    """Max, Anna Gold and GT are workers if the other columns are named like them."""
    shapes = Counter(map(shape, header))
    keywords = _GOLD_WORDS | _VERDICT_WORDS | _FIGURE_WORDS | _ATTRIBUTE_WORDS | ANSWER_WORDS

    def is_person(name: str) -> bool:
        parts = set(words(name))
        also_names = _set("max min") | (_set("gold golden") if len(parts) == 2 else set())
        is_plain = parts & keywords <= also_names and not is_golds_name(name)
        return shape(name) == "initials" or (shape(name).endswith("capitalised") and is_plain)

    if any(map(is_workers_name, header)):
        return set()
    return {name for name in header if shapes[shape(name)] > 1 and is_person(name)}


def is_golds_name(name: str) -> bool:
    """Such as gold, label_gold or correct_answer, but not Anna Gold."""
    others = set(words(name)) - _GOLD_WORDS
    is_plain = others <= ANSWER_WORDS | _set("standard std ground key")
    is_flag = words(name) in (("true",), ("correct",))
    named = len(others) < len(set(words(name))) and is_plain and not is_flag
    return named or column_key(name) in (*GOLD, "answerkey")


def is_figures_name(name: str) -> bool:
    """Such as n_oak, total or mean_rating."""
    return not _EMAIL.fullmatch(name) and bool(
        _FIGURE_WORDS.intersection(words(name)) or "#" in name or "%" in name
    )


def may_be_a_labels_name(name: str) -> bool:
    """For a table of counts: oak and n_oak may, but not total, n_votes, id or class."""
    parts = set(words(name))
    counted = _set("n num count votes answers annotations annotators raters workers")
    is_total = bool(parts & {"total", "sum"}) or parts <= counted
    is_outcome = is_verdicts_name(name) or column_key(name) in LABEL.names
    return not (is_total or is_outcome or is_ids_name(name)) or parts in ({"true"}, {"correct"})


def is_verdicts_name(name: str) -> bool:
    """Such as label, label_maj or consensus: an outcome, and no one's own answer."""
    return not _EMAIL.fullmatch(name) and bool(
        (_VERDICT_WORDS | _GOLD_WORDS).intersection(words(name))
        or column_key(name) in ("label", "majorityvote", "finallabel")
    )


def is_attributes_name(name: str) -> bool:
    """Such as batch, is_long or ana_comment: a fact about a task or an answer."""
    parts = [part for part in words(name) if not part.isdigit()]
    if not parts or _EMAIL.fullmatch(name):
        return False
    return (
        parts[-1] in _ATTRIBUTE_WORDS
        or (parts[0] in ("is", "has") and len(parts) > 1)
        or column_key(name) in TIMES
    )


def is_task_parts_name(name: str) -> bool:
    """Such as query_id, page_no or sentence: what a task may be about, and an answer is not."""
    *start, last = words(name) or ("",)
    if last in ID_WORDS | _set("no nr num number"):
        return bool(start) and start[-1] in _SHOWN | _PARTS
    return last in _SHOWN and not start


def is_ids_name(name: str) -> bool:
    """Such as case_id or pairID, or the blank name that pandas gives its index."""
    parts = words(name)
    return not parts or parts[-1] in ID_WORDS or parts[0] == "unnamed"

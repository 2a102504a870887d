"""From what a file's cells say to a project's labels."""

import difflib
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal

from crowdd import limits
from crowdd.errors import InputError, one_of, quoted
from crowdd.files.cells import cell_text, parsed
from crowdd.files.table import Place
from crowdd.files.text import NUMBER, tidy

_PLAIN_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_GAPS = ("na", "n/a", "nan", "none", "null", "#n/a")
_MAYBE_GAPS = (
    *_GAPS,
    *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", ".", "..", "\\n", "<na>", "n.a."),
    *("nil", "undefined", "missing", "blank", "(blank)", "no answer", "skip", "skipped", "abstain"),
)
_GAP_NUMBERS = ("-1", "-9", "-99", "-100", "-999", "-9999", "99", "999", "9999")
LEVEL_SEPARATOR = " / "  # between the levels of a label from a taxonomy
QUOTE_COMMAS = ", with double quotes around one that holds a comma"
_WRAPPERS = ("choices", "label", "rating", "number", "taxonomy")
_PYTHON_LIST = re.compile(r"\[\s*'.*',\s*'.*'\s*\]|\[\s*\{.*", re.DOTALL)


def folded(label: str) -> str:
    """What stays of a label whatever its case and spacing."""
    return " ".join(tidy(label).translate(_PLAIN_WIDTH).casefold().split())


def plain_number(text: str) -> str:
    """A whole number without the point or exponent that a program gave it. 007 stays 007."""
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if "e" in text.lower() and NUMBER.fullmatch(text):
        number = Decimal(text)
        if number == number.to_integral_value() and number.adjusted() < 30:
            return str(int(number))
    return text


def label_key(label: str) -> str:
    return plain_number(folded(label))


def unwrapped(cell: str) -> str:
    """The one label in a cell of JSON, such as ["cat"]; any other cell as it is."""
    if cell.lstrip()[:1] not in ("[", "{"):
        return cell
    value = parsed(cell)
    is_label = isinstance(value, list)
    while isinstance(value, list | dict) and len(value) == 1:
        if isinstance(value, dict):
            is_label = next(iter(value)) in _WRAPPERS
        value = next(iter(value.values() if isinstance(value, dict) else value))
    if value == []:
        return ""
    return cell_text(value) if is_label and isinstance(value, str | bool) else cell


def not_single(values: Iterable[str], separator: str | None = None) -> dict[str, str]:
    """The values that are more than one label, each with what it is instead."""
    keys = {value: folded(value) for value in values}
    alone = set(keys.values())
    lists = {value: _listed(key) for value, key in keys.items()}
    # In "cat,dog" and "dog,owl", a part that comes first and also later is a label of its own.
    movable = {parts[0] for parts in lists.values() if parts}
    movable &= {part for parts in lists.values() for part in parts[1:]}
    found = dict.fromkeys(_in_several_orders(keys), "several choices")
    for value in keys:
        text = tidy(value)
        # Prose has a space after its comma, so without one a single known part is enough.
        evidence = movable | alone if lists[value] and re.search(r"[,;]\S", text) else movable
        if text[:1] in ("[", "{") and (
            isinstance(parsed(text), list | dict) or _PYTHON_LIST.fullmatch(text)
        ):
            nested = re.search(r"""\{\s*["'](?!choices["'])""", text)
            found[value] = "a span, a box or another structure" if nested else "several choices"
        elif (separator and separator in text) or evidence.intersection(lists[value]):
            found[value] = "several choices"
        else:
            # Commas are common inside a label, so they take more evidence than bars do.
            for pattern, needed in ((r"[|\n]", 1), (r"[,;]", 2)):
                parts = [folded(part) for part in re.split(pattern, text)]
                if len(parts) > 1 and sum(part in alone for part in parts if part) >= needed:
                    found[value] = "several choices"
    return found


def _in_several_orders(keys: Mapping[str, str]) -> list[str]:
    """Such as "cat dog" and "dog cat", where cat and dog are also labels by themselves."""
    alone = set(keys.values())
    orders: defaultdict[tuple[str, ...], dict[str, tuple[str, ...]]] = defaultdict(dict)
    for value, key in keys.items():
        parts = tuple(re.split(r" ?[+&/] ?" if re.search("[+&/]", key) else " ", key))
        # Levels of a taxonomy and fractions mean something else in another order.
        is_ordered = LEVEL_SEPARATOR in key or re.fullmatch(r"[0-9]+/[0-9]+", key)
        if len(parts) > 1 and all(parts) and alone.issuperset(parts) and not is_ordered:
            orders[tuple(sorted(parts))][value] = parts
    return [value for each in orders.values() if len(set(each.values())) > 1 for value in each]


def _listed(text: str) -> list[str]:
    """The parts between commas, semicolons or bars. There are none in a number such as 1,5."""
    parts = [part.strip() for part in re.split(r"[,;|]", text) if part.strip()]
    return parts if len(parts) > 1 and not re.fullmatch(r"-?[0-9]+,[0-9]+", text) else []


def refuse_unless_single(
    values: Sequence[str],
    labels: Sequence[str],
    place: Place,
    separator: str | None = None,
    advice: str = "",
) -> None:
    """Raise InputError for a value that is none of labels, and too long or more than one label."""
    values = values[: 5 * limits.LABELS]  # any more are refused for their number
    matched = match_labels(values, labels)
    for value, what in not_single([*values, *labels], separator).items():
        if value in values and value not in matched:
            raise InputError(
                f"{place(value)}: {quoted(value)} is {what}, and without --kind crowdd takes one "
                f"label an answer. {advice}If it is one label, list them all with --labels"
                + (QUOTE_COMMAS if "," in value else "")
            )
    if len(longest := max(values, key=len, default="")) > limits.NAME_LENGTH:
        raise InputError(
            f"{place(longest)}: the label {quoted(longest)} is longer than "
            f"{limits.NAME_LENGTH:,} characters"
        )


def is_gap(value: str) -> bool:
    """Whether this is how some program writes a missing value."""
    return folded(value) in _GAPS


def likely_gaps(labels: Sequence[str]) -> list[str]:
    """The labels that may well stand for no answer. -1 is not one of them beside 1 alone."""
    gaps = [label for label in labels if folded(label) in _MAYBE_GAPS]
    if "+" in labels and "-" in gaps:
        gaps.remove("-")
    others = [label for label in labels if label not in gaps and label not in _GAP_NUMBERS]
    numbers = [float(label) for label in others if NUMBER.fullmatch(label)]
    if len(others) > 1:
        gaps += [each for each in labels if each in _GAP_NUMBERS and _is_apart(int(each), numbers)]
    elif others == ["0"] and "-1" in labels:
        gaps.append("-1")
    return gaps


def _is_apart(code: int, numbers: Sequence[float]) -> bool:
    is_only_negative = code < 0 <= min(numbers, default=0)
    return is_only_negative or abs(code) > 2 * max(map(abs, numbers), default=0)


def gap_notices(labels: Sequence[str], noun: str) -> list[str]:
    return [
        f"Read {quoted(gap)} as {noun}. If it marks a gap, pass --no-answer {shlex.quote(gap)}."
        for gap in likely_gaps(labels)
    ]


def likely_slips(values: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """The values that are more likely a mistyped label than another one, each with a hint."""
    matched = match_labels(values, labels)
    numeric = all(map(NUMBER.fullmatch, labels))
    letters = {_letters(label): label for label in labels}
    slips = {}
    for value in values[: limits.LABELS]:
        if value in matched or NUMBER.fullmatch(label_key(value)):
            continue
        near = difflib.get_close_matches(_letters(value)[:100], letters, 1, 0.85)
        if numeric:
            slips[value] = "the labels are numbers."
        elif near and _digits(value) == _digits(letters[near[0]]):
            slips[value] = f"did you mean {quoted(letters[near[0]])}?"
    return slips


def _letters(label: str) -> str:
    """Sorted, so that swapping two changes nothing."""
    return "".join(sorted(filter(str.isalnum, folded(label)))) or label


def _digits(label: str) -> list[str]:
    return re.findall(r"\d+", label)


def with_new_labels(labels: Sequence[str], values: Sequence[str], notices: list[str]) -> list[str]:
    """Inferred labels, followed by those that only gold has: a class that no worker chose."""
    matched = match_labels(values, labels)
    new, _ = infer_labels({value: 1 for value in values if value not in matched}, "the gold", [])
    if new:
        notices.append(
            f"No worker gave the true {'label' if len(new) == 1 else 'labels'} "
            f"{', '.join(map(quoted, new[:8]))}: added as new. Check the spelling."
        )
    return [*labels, *new]


def infer_labels(
    counts: Mapping[str, int], source: str, notices: list[str]
) -> tuple[list[str], dict[str, str]]:
    """The labels, in an order that row order does not sway, and each spelling's label."""
    numeric = all(NUMBER.fullmatch(key) or key in _GAPS for key in map(label_key, counts))
    key_of = label_key if numeric else folded
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for value in counts:
        groups[key_of(value)].append(value)
    if len(groups) > limits.LABELS:
        raise InputError(
            f"{source} has {len(groups):,} different labels, and the limit is {limits.LABELS:,}. "
            "If that is the wrong column, name another with --label-column or --question"
        )
    meaning = {}
    for key, values in groups.items():
        uses: Counter[str] = Counter()
        for value in values:
            uses[tidy(value)] += counts[value]
        commonest = max(uses, key=lambda name: (uses[name], -len(name.encode()), name))
        label = key if numeric and key not in _GAPS else commonest
        meaning.update(dict.fromkeys(values, label))
    labels = sorted(set(meaning.values()), key=_natural_order)
    _note_respellings(meaning, notices)
    notices += lookalike_notices(labels)
    _note_strays(
        {meaning[group[0]]: sum(counts[v] for v in group) for group in groups.values()}, notices
    )
    return labels, meaning


def _natural_order(label: str) -> tuple[float, str, str]:
    return (float(label) if NUMBER.fullmatch(label) else float("inf"), label.casefold(), label)


def match_labels(values: Iterable[str], labels: Sequence[str]) -> dict[str, str]:
    """Each value's label, for those that have exactly one: as it is, or else loosely."""
    values = list(values)
    meaning: dict[str, str] = {}
    key_of: Callable[[str], str]
    for key_of in (str, tidy, folded, label_key):
        keys = Counter(map(key_of, labels))
        by_key = {key_of(label): label for label in labels if keys[key_of(label)] == 1}
        for value in values:
            if value not in meaning and key_of(value) in by_key:
                meaning[value] = by_key[key_of(value)]
    # "oak" stands for "Tree / oak", and the reverse, if no other label ends that way.
    ends = Counter(map(_last_level, labels))
    by_end = {_last_level(label): label for label in labels if ends[_last_level(label)] == 1}
    for value in values:
        label = by_end.get(_last_level(value))
        if value not in meaning and label and _last_level(value) in map(folded, (value, label)):
            meaning[value] = label
    return meaning


def _last_level(label: str) -> str:
    return folded(label).rpartition(LEVEL_SEPARATOR)[2]


def declared_labels(
    values: Sequence[str], labels: Sequence[str], place: Place, notices: list[str]
) -> dict[str, str]:
    """Each value's label. Raises InputError for a value that has none."""
    meaning = match_labels(values, labels)
    for value in values:
        if value not in meaning:
            raise InputError(
                f"{place(value)}: label {quoted(value)} is not one of {one_of(labels)}"
                + (f"; list it in --labels{QUOTE_COMMAS}" if _was_split(value, labels) else "")
            )
    _note_respellings(meaning, notices)
    return meaning


def _was_split(value: str, labels: Sequence[str]) -> bool:
    return "," in value and {*map(tidy, value.split(","))} <= {*labels}


def _note_respellings(meaning: Mapping[str, str], notices: list[str]) -> None:
    changed = sorted((label, value) for value, label in meaning.items() if value != label)
    if changed:
        pairs = ", ".join(f"{quoted(value)} as {quoted(label)}" for label, value in changed[:8])
        more = f" and {len(changed) - 8:,} more" if len(changed) > 8 else ""
        notices.append(f"Merged spellings of the same label: read {pairs}{more}.")


def lookalike_notices(labels: Sequence[str]) -> list[str]:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for label in labels:
        if not NUMBER.fullmatch(label):
            groups[re.sub(r"[\s._!?'\"]|(?<=\w)-(?=\w)", "", folded(label))].append(label)
    if alike := [" and ".join(map(quoted, group)) for group in groups.values() if len(group) > 1]:
        return [f"Kept apart labels that look alike: {'; '.join(alike[:8])}."]
    return []


def _note_strays(uses: Mapping[str, int], notices: list[str]) -> None:
    """A typo or a row that is no answer shows as a label unlike the others."""
    words = [label for label in uses if not (NUMBER.fullmatch(label) or is_gap(label))]
    once = [label for label, count in uses.items() if count == 1]
    if words and sum(bool(NUMBER.fullmatch(label)) for label in uses) > len(words):
        notices.append(f"Most labels are numbers, but these are not: {one_of(words, 8)}.")
    elif once and sum(uses.values()) >= 5 * len(uses):
        notices.append(f"Given only once, so check the spelling: {one_of(once, 8)}.")

"""Find the questions in a labeling config."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from crowdd import InputError
from crowdd_label_studio.controls import CONTROLS

_MOST_STARS = 100
_TEXT_LENGTH = 100_000  # crowdd refuses a longer text.


class Question(NamedTuple):
    """An answer to it is text: a label or, for a kind with values, the value as JSON."""

    name: str
    target: str
    labels: tuple[str, ...]
    control: str = "Choices"  # The key in CONTROLS.

    @property
    def kind(self) -> str:
        return CONTROLS[self.control].kind

    @property
    def has_values(self) -> bool:
        return self.kind != "labeling"

    def answer_in(self, result: Any) -> str | None:
        """The answer that a result gives, if it gives a valid one."""
        if not isinstance(result, list):
            return None
        own = [r for r in result if isinstance(r, dict) and r.get("from_name") == self.name]
        regions = [each["value"] for each in own if isinstance(each.get("value"), dict)]
        value = CONTROLS[self.control].read(regions, self.labels)
        return None if value is None else self.answer_of(value)

    def answer_of(self, value: Any) -> str:
        return json.dumps(value) if self.has_values else str(value)

    def fields(self, answer: str) -> dict[str, Any]:
        """An answer as the field of an event."""
        return {"value": json.loads(answer)} if self.has_values else {"label": answer}

    def scores_in(self, result: Any) -> Iterator[float]:
        """A prediction may score each question, besides its one score for the task."""
        for region in result:
            match region:
                case {"from_name": self.name, "score": int() | float() as score}:
                    yield float(score)

    def regions(self, answer: str) -> list[dict[str, Any]]:
        control, [value] = CONTROLS[self.control], self.fields(answer).values()
        about = {"from_name": self.name, "to_name": self.target, "type": control.type}
        return [{**about, "value": each} for each in control.write(value)]


def read_questions(config: str, named: Collection[str] = ()) -> tuple[list[Question], list[str]]:
    """The questions to run, and a description of each other control. named: exactly these."""
    try:
        root = ElementTree.fromstring(config)
    except ElementTree.ParseError as error:
        raise InputError(f"the project's labeling config is not XML: {error}") from None
    tags = {each.get("name"): each.tag for each in root.iter() if "toName" not in each.attrib}
    found, reasons, remarks = {}, {}, []
    for element, conditional in _controls(root, False):
        name = element.get("name", "")
        flags = {key: value.lower() for key, value in _attributes(element).items()}
        question = _question(element, flags)
        if reason := _why_not(question, flags, conditional, tags.get(element.get("toName"))):
            reasons[name] = reason
        else:
            found[name] = question
            remarks += [name] * (question.kind == "text" and flags.get("required") != "true")
    for name in set(named) - found.keys():
        cause = reasons.get(name, "the labeling config has no such control")
        raise InputError(f'--question "{name}" cannot be run: {cause}')
    # Beside other questions, an optional text is mostly a comment, on which no one would agree.
    unwanted = found.keys() - named if named else remarks if len(remarks) < len(found) else ()
    reasons |= dict.fromkeys(sorted(unwanted), "not named with --question")
    others = [f'"{name}" ({reason})' for name, reason in reasons.items()]
    if not (questions := [each for name, each in found.items() if name not in unwanted]):
        has = f"; it has {', '.join(others)}" if others else ""
        raise InputError(f"the project has no question that crowdd can run{has}")
    return questions, others


def text_field(config: str, question: Question) -> str | None:
    """The key of a task's data that holds the text which a question is about, if it is text."""
    for element in ElementTree.fromstring(config).iter("Text"):
        attributes = _attributes(element)
        is_link = attributes.get("valuetype", "").lower() == "url"
        key = re.fullmatch(r"\$([\w-]+)", attributes.get("value", "").strip())
        if attributes.get("name") == question.target and key and not is_link:
            return key[1]
    return None


def text_in(data: Any, field: str | None) -> str | None:
    text = data.get(field) if isinstance(data, dict) else None
    return text[:_TEXT_LENGTH] or None if isinstance(text, str) else None


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    """Label Studio's editor takes their names in any case."""
    return {name.lower(): value for name, value in element.attrib.items()}


def _controls(
    element: ElementTree.Element, conditional: bool
) -> Iterator[tuple[ElementTree.Element, bool]]:
    conditional = conditional or element.tag == "Repeater" or "visiblewhen" in _attributes(element)
    if "name" in element.attrib and "toName" in element.attrib:
        yield element, conditional
    for child in element:
        yield from _controls(child, conditional)


def _question(element: ElementTree.Element, flags: dict[str, str]) -> Question:
    name, target, control = element.attrib["name"], element.attrib["toName"], element.tag
    options = [each.get("alias") or each.get("value") for each in element.iter("Choice")]
    options += [each.get("alias") or each.get("value") for each in element.iter("Label")]
    if control == "Choices" and flags.get("choice") == "multiple":
        control = "multiple Choices"
    elif control == "Pairwise":
        # The server takes a prediction only if it names one object.
        target, options = target.partition(",")[0].strip(), ["left", "right"]
    elif control == "Rating":
        most = flags.get("maxrating", "5")
        options = [
            str(n + 1) for n in range(min(int(most), _MOST_STARS) if most.isdecimal() else 0)
        ]
    return Question(name, target, tuple(dict.fromkeys(filter(None, options))), control)


def _why_not(question: Question, flags: dict[str, str], conditional: bool, on: str | None) -> str:
    if question.control not in CONTROLS:
        return question.control
    if "true" in (flags.get("perregion"), flags.get("peritem")):
        return "asked for each region or item"
    if conditional:
        return "not asked once on every task"
    if flags.get("allownested") == "true":
        return "nested choices"
    if question.kind == "spans" and on != "Text":
        return "labels on something other than a Text"
    if question.kind in ("number", "text"):
        return ""
    if "value" in flags or any(label.startswith("$") for label in question.labels):
        return "its choices come from the task"
    fewest = 2 if question.kind in ("labeling", "rating") else 1
    return "too few choices" if len(question.labels) < fewest else ""

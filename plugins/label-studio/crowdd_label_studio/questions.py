"""Find the single-choice questions in a labeling config."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

from crowdd import InputError


class Question(NamedTuple):
    name: str
    target: str
    labels: tuple[str, ...]

    def answer_in(self, result: Any) -> str | None:
        """The label that a result gives, if it gives exactly one of this question's."""
        chosen = []
        for region in result if isinstance(result, list) else ():
            match region:
                case {"from_name": self.name, "value": {"choices": [*choices]}}:
                    chosen += choices
        if len(chosen) == 1 and isinstance(chosen[0], str | int) and str(chosen[0]) in self.labels:
            return str(chosen[0])
        return None

    def scores_in(self, result: Any) -> Iterator[float]:
        """A prediction may score each question, besides its one score for the task."""
        for region in result:
            match region:
                case {"from_name": self.name, "score": int() | float() as score}:
                    yield float(score)

    def region(self, label: str) -> dict[str, Any]:
        value = {"choices": [label]}
        return {"from_name": self.name, "to_name": self.target, "type": "choices", "value": value}


def read_questions(config: str) -> tuple[list[Question], list[str]]:
    """The questions that crowdd can run, and a description of each control that it cannot."""
    try:
        root = ElementTree.fromstring(config)
    except ElementTree.ParseError as error:
        raise InputError(f"the project's labeling config is not XML: {error}") from None
    questions, others = [], []
    for control, conditional in _controls(root, False):
        name = control.get("name", "")
        choices = (each.get("alias") or each.get("value") for each in control.iter("Choice"))
        labels = tuple(dict.fromkeys(filter(None, choices)))
        if reason := _why_not(control, labels, conditional):
            others.append(f'"{name}" ({reason})')
        else:
            questions.append(Question(name, control.attrib["toName"], labels))
    if not questions:
        found = f"; it has {', '.join(others)}" if others else ""
        raise InputError(f"the project has no single-choice question (<Choices>){found}")
    return questions, others


def _controls(
    element: ElementTree.Element, conditional: bool
) -> Iterator[tuple[ElementTree.Element, bool]]:
    conditional = conditional or element.tag == "Repeater" or "visibleWhen" in element.attrib
    if "name" in element.attrib and "toName" in element.attrib:
        yield element, conditional
    for child in element:
        yield from _controls(child, conditional)


def _why_not(control: ElementTree.Element, labels: tuple[str, ...], conditional: bool) -> str:
    flags = {name.lower(): value.lower() for name, value in control.attrib.items()}
    if control.tag != "Choices":
        return control.tag
    if flags.get("choice") == "multiple":
        return "multiple choice"
    if "true" in (flags.get("perregion"), flags.get("peritem")):
        return "asked for each region or item"
    if conditional:
        return "not asked once on every task"
    if flags.get("allownested") == "true":
        return "nested choices"
    if "value" in flags or any(label.startswith("$") for label in labels):
        return "its choices come from the task"
    return "fewer than two choices" if len(labels) < 2 else ""

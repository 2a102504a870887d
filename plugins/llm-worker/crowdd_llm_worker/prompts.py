"""From a task to a prompt, and from a reply to a label."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from crowdd import InputError

DEFAULT_TEMPLATE = (
    "Choose the label that fits the text best.\n\n"
    "Text: {text}\n\n"
    "Labels: {labels}\n\n"
    "Reply with exactly one of the labels, and nothing else."
)
_PLACEHOLDER = re.compile(r"\{(\w+(?:\.[^{}\s]+)?)\}")
_CONTENT = ("text", "features", "task")
_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)
_INTRODUCTION = re.compile(r"\A\W*(the )?(label|answer)( is\b:?|\W*?:)")
_WRAPPING = " \t\r\n\"'`*.!{}[]\u201c\u201d\u2018\u2019\u3002"


class Template:
    """Placeholders are filled in one pass, so a task's text is never read as one."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.placeholders = set(_PLACEHOLDER.findall(text))
        about_task = self.placeholders - {"labels"}
        for name in sorted(about_task):
            if name not in _CONTENT and not name.startswith("data."):
                raise InputError(
                    f"the prompt has {{{name}}}; it may have {{text}}, {{features}}, {{task}}, "
                    "{data.KEY} and {labels}"
                )
        if not about_task:
            raise InputError("the prompt is the same for every task; put {text} in it")

    def filled(self, values: Mapping[str, str]) -> str | None:
        """None if the task lacks something that the template names."""
        if not all(map(values.get, self.placeholders)):
            return None
        return _PLACEHOLDER.sub(lambda match: values[match[1]], self._text)


def label_in(reply: str, labels: Sequence[str]) -> str | None:
    """The label that a reply, or its first line, consists of.

    A label inside a sentence does not count, since the sentence may deny it.
    """
    reply = _THOUGHTS.sub("", reply).strip()
    if reply in labels:
        return reply
    unfenced = re.sub(r"\A```\w*\n", "", reply)
    lines = [_plain(line) for line in unfenced.splitlines()]
    said = [_plain(unfenced), *lines[:1]]
    said += [_plain(_INTRODUCTION.sub("", each)) for each in said]
    named = {line for line in lines if line in map(_plain, labels)}
    for each in filter(None, said if len(named) < 2 else ()):
        if matches := [label for label in labels if _plain(label) == each]:
            return matches[0] if len(matches) == 1 else None
    return None


def _plain(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).casefold().split()
    # A point before a digit is part of a number.
    return re.sub(r"\A[\s\"'`*{\[\u201c\u2018]+", "", " ".join(words)).rstrip(_WRAPPING)

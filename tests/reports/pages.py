"""Simulated projects, and the text of their reports."""

import re
from html.parser import HTMLParser

import numpy as np

from crowdd.events import Answer
from crowdd.local import LocalProject

LABELS = ("cat", "dog")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self._pieces = set(), [], []
        self.feed(re.sub(r"<(style|script).*?</\1>", "", html, flags=re.DOTALL))
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]
        self._pieces.append(" " * (tag in ("td", "th")))

    def handle_data(self, data):
        self._pieces.append(data)


def crowd(tasks, each, workers=12, skill=0.85, prefix="t"):
    """Answers, each of which is right with the chance of skill, and the truth."""
    rng = np.random.default_rng(0)
    answers = [
        Answer(f"{prefix}{task}", f"w{worker}", LABELS[(task + (rng.random() > skill)) % 2])
        for task in range(tasks)
        for worker in rng.permutation(workers)[:each]
    ]
    return answers, {f"{prefix}{task}": LABELS[task % 2] for task in range(tasks)}


def engine_of(*events, **settings):
    project = LocalProject({"labels": LABELS, **settings})
    project.send(list(events))
    return project.engine

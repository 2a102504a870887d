"""One small crowd, to be written in many layouts, and the means to read it back."""

import csv
import io
import json
import re
import shlex

import pytest
from click.testing import CliRunner

from crowdd.cli.main import cli
from crowdd.files import answers

WORKERS = ("ana", "bo", "cy")
LABELS = ("oak", "elm", "ash")
VOTES = {
    "t1": ("oak", "oak", "oak"),
    "t2": ("elm", "elm", "ash"),
    "t3": ("ash", "ash", "ash"),
    "t4": ("oak", "elm", "oak"),
    "t5": ("ash", "elm", "elm"),
    "t6": ("ash", "ash", "ash"),
}
TRUTH = {task: max(votes, key=votes.count) for task, votes in VOTES.items()}
ANSWERS = sorted((t, w, v) for t in VOTES for w, v in zip(WORKERS, VOTES[t], strict=True))


def table(header, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [*([header.split(",")] if header else []), *rows]
    )
    return text.getvalue()


def wide(header, row):
    """row(number, task, votes) gives the cells."""
    return table(header, [row(n, task, votes) for n, (task, votes) in enumerate(VOTES.items())])


def long(header, row):
    """row(task, worker, label) gives the cells."""
    return table(header, [row(*answer) for answer in ANSWERS])


def lines(records):
    return "\n".join(map(json.dumps, records))


class Read:
    """What `crowdd aggregate` made of some files: the answers and gold, or its refusal."""

    def __init__(self, file, result):
        self.said, self.refused = result.stderr, result.exit_code != 0
        self.stdout, self.gold, self.answers = result.stdout, file and file.gold, []
        if file and not self.refused:
            a = file.answers
            self.answers = sorted(
                (a.task_names[t], a.worker_names[w], a.label_names[v])
                for t, w, v in zip(a.task, a.worker, a.label, strict=True)
            )

    def votes(self):
        """Each task's votes, whatever the tasks and workers are called."""
        assert not self.refused, self.said
        tasks = dict.fromkeys(task for task, _, _ in self.answers)
        return sorted(sorted(v for t, _, v in self.answers if t == task) for task in tasks)

    def advice(self):
        """The first flags that the message says to pass."""
        value = r"(?: (?!--|if\b|or\b)(?:'[^']*'|[^\s;]*[^\s;.,]))?"
        return re.search(rf"(?:[Pp]ass|as with|probably as) ((?:--[a-z-]+{value} ?)+)", self.said)[
            1
        ]


ALL_VOTES = sorted(map(sorted, VOTES.values()))


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Gives read(content, flags). content is one file's, or a dict of several by name."""
    monkeypatch.chdir(tmp_path)
    found, answers_in = [], answers.answers_in
    monkeypatch.setattr(answers, "answers_in", lambda *a: found.append(answers_in(*a)) or found[-1])

    def read(content, flags="", paths=None):
        files = content if isinstance(content, dict) else {"answers": content}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        found.clear()
        command = ["aggregate", *(paths or files), *shlex.split(flags)]
        result = CliRunner().invoke(cli, command, catch_exceptions=False)
        return Read(found[0] if found else None, result)

    return read

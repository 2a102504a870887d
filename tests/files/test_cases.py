"""Invented files in the shapes that people really have. cases.json has each one's outcome."""

import csv
import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from crowdd.cli.main import cli

FOLDER = Path(__file__).with_name("cases")
CASES = {case["file"]: case for case in json.loads((FOLDER / "cases.json").read_text())}
TREES = {"t1": "oak", "t2": "elm", "t3": "ash", "t4": "oak", "t5": "elm", "t6": "ash"}
MAIL = {f"m{n}": ("ham", "spam")[n % 2] for n in range(1, 7)}
# For the cases whose outcome is a description: what standard error must say.
SAID = {
    "extra-columns-a.csv": ["3 columns (label_1, label_2, label_3)", 'in "label_gold"', "18 of 18"],
    "extra-columns-b.csv": ["3 workers and 3 labels (ash, elm, oak)"],
    "extra-columns-c.csv": ["3 columns (r1, r2, r3)", "2 labels (ham, spam)"],
    "zoo-mixed-a.csv": ["workflow versions 3.1, 9.4", "2 labels (Not spam, Spam!)"],
    "zoo-mixed-b.csv": ["live_project false", "4 from test runs"],
    "per-annotator-b-ana.csv": ["6 tasks, 3 workers", 'matched by "image"', "18 of 18"],
    "gap-a.csv": ["--no-answer None"],
    "gap-c.csv": ["--no-answer -1"],
    "dropped-worker-a.csv": ["4 workers"],
    "dropped-worker-b.csv": ["3 workers", "13 of 18"],
    "noise-a.csv": ["no more than chance"],
}
# For the refusals: the cause, the flags that are advised, and the labels that those lead to.
REFUSED = {
    "counts-a.csv": ("vote counts", "--format vote-counts", TREES),
    "list-per-row-c.csv": ("several choices", "--votes-column votes", TREES),
    "headerless-a.txt": ("long table with no header", "--header worker,task,label", TREES),
    "ls-no-answers-a.json": ("no column holds an answer", "", None),
}


def aggregate(*arguments):
    result = CliRunner().invoke(cli, ["aggregate", *arguments], catch_exceptions=False)
    rows = csv.DictReader(io.StringIO(result.stdout))
    return {row["task"]: row["label"] for row in rows}, result


@pytest.fixture(autouse=True)
def _in_the_folder(monkeypatch):
    monkeypatch.chdir(FOLDER)


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])
def test_a_file_is_read_rightly(name):
    labels, result = aggregate(name, *CASES[name]["args"])
    assert result.exit_code == 0, result.stderr
    if isinstance(CASES[name]["expected"], dict):
        assert labels == CASES[name]["expected"]
    else:
        assert [words for words in SAID[name] if words not in result.stderr] == []


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_its_advice_leads_to_the_right_labels(name):
    cause, flags, expected = REFUSED[name]
    _, result = aggregate(name, *CASES[name]["args"])
    assert result.exit_code == 1
    assert cause in result.stderr
    assert flags in result.stderr
    if expected:
        assert aggregate(name, *flags.split())[0] == expected
        assert aggregate(name, *CASES[name]["args"], *flags.split())[0] in (expected, {})


def test_files_of_separate_projects_are_matched_by_the_image_that_was_uploaded():
    case = CASES["per-annotator-b-ana.csv"]
    assert aggregate(case["file"], *case["args"])[0] == {f"{k}.jpg": v for k, v in MAIL.items()}


@pytest.mark.parametrize(
    ("arguments", "labels"),
    [
        ("zoo-mixed-a.csv --where workflow_version=3.1", MAIL),
        ("zoo-mixed-b.csv", MAIL),
        ("mixed-questions-a.csv --question tree", TREES),
        ("mixed-questions-a.csv --where field=tree", TREES),
        ("row-per-worker-c.csv", TREES),
        ("row-per-worker-c.csv --worker-column coder", TREES),
        ("list-per-row-c.csv --task-column uid --label-column votes --votes-column votes", TREES),
        ("mturk-form-a.csv", TREES),
    ],
)
def test_other_flags_lead_to_the_same_labels(arguments, labels):
    assert aggregate(*arguments.split())[0] == labels

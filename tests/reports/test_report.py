import itertools
import re

import numpy as np
import pytest

from crowdd.events import Answer, TaskAdd, TaskRemove, Verification, WorkerAdd, WorkerExclude
from crowdd.local import LocalProject
from crowdd.plugin import Votes
from crowdd.reports.agreement import agreement_of, pairwise
from crowdd.reports.label_findings import LabelFindings
from crowdd.reports.listings import Listings
from crowdd.reports.page import Price, render_report
from tests.reports.pages import Page

HOSTILE = '<script src="//x">{{7*7}}$\\frac$\x1b\u202e'


def project_of(votes, labels=("cat", "dog"), more=()):
    project = LocalProject({"labels": labels})
    project.send([*(Answer(*vote) for vote in votes), *more])
    return project


def overruling_project(prefix=""):
    """Three workers fail ten gold tasks that a fourth passes; then a task splits 3 to 1."""
    cat, dog = labels = (f"{prefix}cat", f"{prefix}dog")
    truth = {f"{prefix}g{n}": labels[n % 2] for n in range(10)} | {f"{prefix}new": cat}
    votes = [(task, f"{prefix}good", label) for task, label in truth.items()]
    for (task, label), bad in itertools.product(truth.items(), "xyz"):
        votes.append((task, prefix + bad, dog if label == cat else cat))
    gold = [Verification(task, label) for task, label in list(truth.items())[:10]]
    return project_of(votes, labels, gold), truth


def test_labels_that_differ_from_the_majority_are_listed_and_scored():
    project, truth = overruling_project()
    found = LabelFindings(project.engine, truth)
    listings = Listings(found)
    first = listings.tables["tasks"].rows[listings.lists["differences"].rows[0]]
    assert first[:2] == ["new", "cat"]
    assert first[4].replace("\N{MULTIPLICATION SIGN}", "") == "dog 3 (x, y, z); cat 1 (good)"
    assert (found.overruled.sum(), found.overruled_by_gold) == (11, 10)
    assert found.who_was_right == (1, 1, 0)


def test_without_a_truth_or_an_audit_the_page_claims_neither():
    text = Page(render_report(overruling_project()[0].engine, "x")).text
    assert "Give --truth to measure accuracy" in text
    assert "the model's own and unchecked" in text
    assert "of the labels right" not in text


def test_users_text_stays_text_and_the_page_loads_nothing():
    concept = LocalProject({"features": [HOSTILE, "b"]})
    concept.send([Answer(HOSTILE, HOSTILE, "T")])
    for project in (overruling_project(HOSTILE)[0], concept):
        html = render_report(project.engine, HOSTILE, price=Price(1, "<u>"), sources=[HOSTILE])
        page = Page(html)
        assert "u" not in page.tags
        assert html.count("<script") == (0 if project is concept else 2)
        assert all(link.startswith("#") for link in page.links)
        assert '<script src="//x">{{7*7}}' in page.text
        assert not set(html) & {"\x1b", "\u202e"}


@pytest.mark.parametrize(
    ("votes", "more", "sentence"),
    [
        ([], [WorkerAdd("x")], "no answers yet"),
        ([], [TaskAdd("a")], "no answers yet"),
        ([("a", "x", "cat")], [], "No task has a second answer"),
        ([("a", "x", "cat"), ("a", "y", "cat")], [], "agree 100% of the time"),
        ([("a", "x", "cat"), ("a", "y", "dog")], [TaskAdd("b")], "On 1 task the vote is tied"),
        ([("a", "x", "cat"), ("a", "y", "dog")], [Verification("a", "cat", True)], "random audit"),
        (
            [(task, worker, "cat") for task in "ab" for worker in "xyz"],
            [TaskRemove("a"), WorkerExclude("x")],
            "2 answers from 2 workers on 1 task",
        ),
    ],
)
def test_a_project_with_next_to_nothing_still_gets_a_page(votes, more, sentence):
    text = Page(render_report(project_of(votes, more=more).engine, "x")).text
    assert sentence in text
    assert not re.search(r"\b(nan|None)\b(?!:)", text)


def test_agreement_equals_that_of_counting_every_pair():
    rng = np.random.default_rng(0)
    tasks = [rng.choice(3, size, p=[0.6, 0.3, 0.1]) for size in rng.integers(1, 6, 30)]
    paired = [task for task in tasks if len(task) > 1]
    everything = np.concatenate(paired)
    within = sum(
        (a != b) / (len(task) - 1) for task in paired for a, b in itertools.permutations(task, 2)
    )
    across = np.mean([a != b for a, b in itertools.permutations(everything, 2)])
    found = agreement_of(np.array([np.bincount(task, minlength=3) for task in tasks]))
    assert found.alpha == pytest.approx(1 - within / len(everything) / across)


def test_a_pair_of_workers_is_compared_on_the_tasks_they_share():
    votes = Votes(*np.array([(0, 0, 1), (0, 1, 1), (1, 0, 0), (1, 1, 1), (2, 0, 0)]).T)
    shared, same = pairwise(votes, np.array([0, 1]), 4)
    assert (shared[0, 1], same[0, 1], same[1, 0]) == (2, 1, 1)


@pytest.mark.parametrize(
    ("text", "cost"), [("0.05", "50.00"), ("$.05", "$50.00"), ("0,05 €", "50.00 €"), ("2", "2,000")]
)
def test_a_price_keeps_its_currency(text, cost):
    assert Price.parse(text).of(1000) == cost

from collections import Counter

import numpy as np
import pytest

from crowdd.events import Answer, TaskAdd, Verification
from crowdd.reports import page, sample, savings
from crowdd.reports.label_findings import LabelFindings
from crowdd.reports.listings import Listings
from tests.reports.pages import Page, crowd, engine_of


def text_of(engine, truth=None, **options):
    return Page(page.render_report(engine, "x", truth=truth, **options)).text


def test_the_headline_is_the_mean_and_range_of_replays_with_the_cost_of_stopping(monkeypatch):
    answers, truth = crowd(60, 9, skill=0.75)
    engine = engine_of(*answers, max_answers=2)
    outlook = savings.outlook_of(LabelFindings(engine, truth))
    monkeypatch.setattr(page, "outlook_of", lambda *_: outlook)
    text = text_of(engine, truth, price=page.Price.parse("$1"))
    scores = [run.accuracy for run in outlook.savings.runs]
    assert len(scores) == 5 and min(scores) < max(scores)
    assert f"With 78% fewer answers, crowdd gets {np.mean(scores):.1%}" in text
    assert f"got {min(scores):.1%} to {max(scores):.1%} right" in text
    assert f"costs {100 * (outlook.all_answers - np.mean(scores)):.1f} points" in text
    assert "$420.00saved of $540.00" in text
    lower, higher = outlook.certified
    assert 0 < lower.checks.mean <= higher.checks.mean <= 60
    assert f"95% {higher.checks.mean:.0f} {higher.checks.low} to {higher.checks.high}" in text


@pytest.mark.parametrize("kind", ["control", "gold", "unmarked"])
def test_tasks_that_test_workers_are_in_no_saving(kind):
    tests, gold = crowd(6, 40, workers=40, prefix="g")
    marks = {
        "control": [TaskAdd(task, gold=label) for task, label in gold.items()],
        "gold": [Verification(*each) for each in gold.items()],
        "unmarked": [],
    }
    engine = engine_of(*marks[kind], *crowd(50, 2, skill=0.95)[0], *tests)
    text = text_of(engine)
    assert "No saving is counted on the 240 answers to 6 tasks" in text
    assert "fewer answers" not in text
    assert Listings(LabelFindings(engine, {})).lists["tasks"].total == (
        50 if kind == "control" else 56
    )


def test_a_history_that_crowdd_steered_is_told_of_no_saving():
    answers, truth = crowd(120, 7)
    replays = savings._Replays(LabelFindings(engine_of(*answers), truth), np.arange(120), True)
    steered = savings.replay_pulled(replays._history, replays._settings)
    assert steered.summary().spent < len(answers)
    assert "so no saving is claimed" in text_of(steered.engine)


def test_uneven_overlap_alone_is_not_steering():
    rng = np.random.default_rng(0)
    answers = [
        Answer(f"t{task}", f"w{worker}", "cat" if rng.random() < 0.8 else "dog")
        for task in range(200)
        for worker in range(rng.integers(2, 9))
    ]
    assert not sample.was_steered(LabelFindings(engine_of(*answers), {}), np.arange(200))


def test_few_truths_give_no_accuracy_and_no_contest_with_majority_vote():
    answers, truth = crowd(50, 7, skill=0.95)
    text = text_of(engine_of(*answers), dict(list(truth.items())[:12]))
    assert "With only 12 true labels, accuracy is not measured" in text
    assert "of crowdd's labels would change" in text
    assert "ajority vote gets" not in text and "certified" not in text


def test_one_answer_a_task_rates_no_worker_and_gives_no_advice():
    text = text_of(engine_of(*crowd(60, 1)[0]))
    assert "no worker is rated" in text
    assert "Verify these next" not in text and "confident of" not in text


def test_a_few_crowded_tasks_are_not_replayed(monkeypatch):
    monkeypatch.delattr(savings, "replay_pulled")
    assert "It takes 50 tasks" in text_of(engine_of(*crowd(10, 100, workers=100)[0]))


def test_the_work_of_the_replays_is_bounded(monkeypatch):
    monkeypatch.setattr(savings, "REPLAYED_ANSWERS", 350)
    monkeypatch.setattr(savings, "OFFERED_ANSWERS", 8)
    replays = savings._Replays(
        LabelFindings(engine_of(*crowd(80, 12)[0]), {}), np.arange(80), False
    )
    assert Counter(np.bincount(replays._history.votes.task).tolist()) == {8: 50}
    assert replays.count == 3


def test_workers_are_rated_by_the_truth_and_the_worst_come_first():
    said = {"right": "cat", "x": "dog", "y": "dog"}
    engine = engine_of(*(Answer(f"t{n}", *each) for n in range(9) for each in said.items()))
    found = LabelFindings(engine, {f"t{n}": "cat" for n in range(9)})
    rows = Listings(found).tables["workers"].rows
    assert (rows[0][:3], rows[-1][:3]) == (["x", 9, "0 of 9"], ["right", 9, "9 of 9"])
    assert rows[0][3] < 0.5 < rows[-1][3] < 1
    assert rows[0][-1] == "dog for cat, 9 of 9"

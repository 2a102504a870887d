"""Renaming and merging labels gives the project that had the new labels all along."""

import random

import pytest

from crowdd import LocalProject, SettingsError
from crowdd import events as e
from tests.orders import Run, World
from tests.projects import only, project_by_lead, rows, votes

PETS = ["cat", "dog", "fox", "hen"]


def history(name_of):
    rng = random.Random(0)
    for task in map(str, range(40)):
        truth = rng.choice(PETS)
        for worker in rng.sample("abcdefg", 3):
            yield e.Answer(task, worker, name_of(truth if rng.random() < 0.7 else rng.choice(PETS)))
        if rng.random() < 0.2:
            yield e.Verification(task, name_of(truth))
        if rng.random() < 0.1:
            yield e.TaskAdd(f"control{task}", gold=name_of(truth))


@pytest.mark.parametrize("late", [False, True])
def test_a_merge_gives_the_results_of_the_merged_answers(late):
    renames = {"cat": "hen", "dog": "hound"}
    live, direct = LocalProject({"labels": PETS}), LocalProject({"labels": ["hound", "fox", "hen"]})
    if late:
        live.relabel(renames)
    live.send(history(str), now=0)
    live.relabel(renames)
    direct.send(history(lambda label: renames.get(label, label)), now=0)
    assert live.settings.labels == direct.settings.labels
    assert live.answers().label == direct.answers().label
    assert live.results().probabilities == pytest.approx(direct.results().probabilities)
    assert live.summary().control_tasks == direct.summary().control_tasks > 0


def test_decisions_are_published_again_under_the_new_name():
    project = project_by_lead(labels=PETS, confidence=0.7)
    decided = [*votes("t", a="cat", b="cat"), *votes("u", a="hen", b="hen")]
    project.send([*decided, *votes("v", a="dog", b="fox")], now=0)
    outputs = only(e.TaskDecided, project.relabel({"cat": "lynx", "fox": "dog"}))
    assert [(o.task, o.label, o.previous) for o in outputs] == [
        ("t", "lynx", "cat"),
        ("v", "dog", None),
    ]
    assert project.send(now=1) == []


def test_predictions_follow_and_may_use_the_old_names():
    project = LocalProject({"labels": PETS})
    chances = {"cat": 0.25, "dog": 0.25, "fox": 0.375, "hen": 0.125}
    project.send([e.Prediction("t", "m", probabilities=chances)], now=0)
    project.relabel({"cat": "dog"})
    project.send([e.Prediction("u", "m", probabilities=chances)], now=0)
    held = project.engine.ledger.predictions.of_tasks()
    assert held.label.tolist() == [0, 1, 2] * 2
    assert held.probability.tolist() == [0.5, 0.375, 0.125] * 2


def test_an_audit_is_scored_again_by_the_merged_labels():
    project = project_by_lead(labels=PETS)
    project.send([vote for task in "tuv" for vote in votes(task, a="cat", b="cat")], now=0)
    project.send([e.Verification("t", "dog", audit=True)], now=0)
    assert project.summary().audit.correct == 0
    project.relabel({"cat": "dog"})
    assert project.summary().audit.correct == 1
    assert {row[0] for row in rows(project.results()).values()} == {"dog"}


def test_a_certificate_is_issued_again_with_no_further_check():
    run = Run(World(tasks=150)).play()
    checks = run.project.summary().verifications
    run.take(run.project.relabel({"a": "z", "b": "c"}))
    assert {row.label for row in run.certified().labels} == {"z", "c"}
    assert (run.due, run.project.summary().verifications) == ([], checks)


def test_merged_labels_take_the_strictest_threshold_and_old_names_follow_each_rename():
    project = LocalProject({"labels": PETS, "confidence_by_label": {"cat": 0.6, "fox": 0.99}})
    project.relabel({"cat": "dog", "fox": "vixen"})
    project.relabel({"dog": "hound", "vixen": "fox"})
    assert project.settings.confidence_by_label == {"hound": 0.9, "fox": 0.99}
    assert project.settings.renamed_labels == {"cat": "hound", "dog": "hound", "vixen": "fox"}


@pytest.mark.parametrize(
    ("renames", "cause"),
    [
        ({"dog": "fox", "fox": "dog"}, "two labels"),
        ({"dog": "cat"}, "two labels"),
        ({"dgo": "x"}, "dog"),
        ({"dog": "hen", "fox": "hen", "lynx": "hen"}, "2 to"),
        ({"dog": ""}, "length"),
    ],
)
def test_a_renaming_that_cannot_work_is_refused(renames, cause):
    project = LocalProject({"labels": PETS})
    project.relabel({"cat": "lynx"})
    with pytest.raises(SettingsError, match=cause):
        project.relabel(renames)

"""How far models are trusted, on simulated crowds whose truth is known."""

import numpy as np
import pytest

from crowdd import LocalProject
from crowdd import events as e
from crowdd.engine.project import Project
from crowdd.store import snapshots
from tests.model_worlds import World


def loaded(world, facts, **settings):
    project = LocalProject({"labels": world.labels, **settings})
    project.send([*map(e.TaskAdd, world.names), *facts], now=0)
    return project


def sure_of(world, labels):
    return np.eye(len(world.labels))[labels] * 0.997 + 0.001


def test_a_good_model_saves_most_answers_and_some_sure_tasks_still_go_to_people():
    world = World()
    project = world.play(world.predictions())
    answers = project.results().answers
    assert world.right(project).mean() >= 0.97
    assert answers.sum() < 0.7 * len(answers)
    assert 0.02 < (answers[world.probabilities.max(axis=1) > 0.99] > 0).mean() < 0.2


def test_no_task_closes_before_people_have_checked_the_model():
    world = World(tasks=200)
    project = loaded(world, world.predictions(sure_of(world, world.truth)))
    results = project.results()
    assert project.summary().open == 200
    assert world.right(project).all()
    assert results.confidence.max() < 0.4


def test_min_answers_and_a_reopening_hold_against_any_model():
    world = World(tasks=300)
    assert world.play(world.predictions(), min_answers=1).results().answers.min() == 1
    project = world.play(world.predictions())
    alone = world.names[project.results().answers.argmin()]
    assert project.explain(alone).decision.answers == 0
    project.send(e.TaskReopen(alone))
    assert project.explain(alone).status == "open"


@pytest.mark.parametrize("per_task", [1, 3])
def test_sure_but_useless_models_change_nothing(per_task):
    world = World(tasks=400, skill=0.75)
    answers, noise = world.answers(per_task), []
    for model in "abcde":
        noise += world.predictions(sure_of(world, world.rng.integers(3, size=400)), model)
    noise += world.predictions(sure_of(world, np.zeros(400, int)), "constant")
    without, beside = (loaded(world, facts).results() for facts in (answers, answers + noise))
    assert beside.probabilities == pytest.approx(without.probabilities)
    assert beside.status == without.status


@pytest.mark.parametrize(("labels", "model"), [(2, 0.7), (3, 0.6), (3, 0.8)])
def test_a_weak_model_does_not_overrule_good_workers_who_answer_alone(labels, model):
    world = World(tasks=800, labels=labels, model=model)
    answers = world.answers(1)
    without, beside = (loaded(world, facts) for facts in (answers, answers + world.predictions()))
    assert world.right(beside).mean() > world.right(without).mean() - 0.01


@pytest.mark.parametrize(("labels", "model"), [(2, 0.7), (2, 0.8), (4, 0.75)])
def test_nor_does_one_that_states_no_confidence(labels, model):
    world = World(tasks=600, labels=labels, model=model)
    answers, said = world.answers(1), world.probabilities.argmax(axis=1)
    bare = [e.Prediction(f"t{i}", "bare", label=f"l{label}") for i, label in enumerate(said)]
    without, beside = (loaded(world, facts) for facts in (answers, answers + bare))
    assert world.right(beside).mean() > world.right(without).mean() - 0.01


def test_confidence_is_no_higher_than_people_bear_out_where_tasks_are_ambiguous():
    # Each task has its own share of people who say l1, and its truth is what most of them say.
    world = World(tasks=1_000, labels=2)
    said = np.arange(1_000) % 2
    agreeing = world.rng.beta(7, 4, 1_000)
    world.truth = np.where(agreeing > 0.5, said, 1 - said)
    facts = [e.Prediction(f"t{i}", "sure", label=f"l{s}") for i, s in enumerate(said)]
    for task in range(300):
        for worker in world.rng.choice(20, 2, replace=False):
            label = said[task] ^ (world.rng.random() > agreeing[task])
            facts.append(e.Answer(f"t{task}", f"w{worker}", f"l{label}"))
    project = loaded(world, facts)
    results, right = project.results(), world.right(project)[300:].mean()
    assert 0.75 < right < 0.87
    assert 0.6 < results.confidence[300:].mean() < right
    assert set(results.status[300:]) == {"open"}


def test_copies_of_a_model_count_once():
    world = World(tasks=600, model=0.75, skill=0.8)
    answers = world.answers(2)
    copies = [each for name in "abcdef" for each in world.predictions(model=name)]
    once, six_times = (loaded(world, answers + p).results() for p in (copies[:600], copies))
    assert np.abs(once.probabilities - six_times.probabilities).mean() < 0.015


@pytest.mark.slow
def test_a_model_that_takes_one_class_for_another_is_found():
    world = World(tasks=1_200, labels=4)
    said = world.probabilities.copy()
    said[world.truth == 3] = said[world.truth == 3][:, [3, 1, 2, 0]]
    right = world.right(world.play(world.predictions(said)))
    assert right[world.truth == 3].mean() > 0.9
    assert right.mean() > 0.96


@pytest.mark.slow
def test_a_late_batch_on_which_the_model_is_sure_and_wrong_is_found():
    world = World(tasks=1_600)
    said = world.probabilities.copy()
    said[1_400:] = sure_of(world, (world.truth[1_400:] + 1) % 3)
    assert world.right(world.play(world.predictions(said)))[1_400:].mean() > 0.9


@pytest.mark.parametrize("backend", ["hierarchical", "majority-vote", "dawid-skene"])
def test_any_backend_gains_also_between_fits_and_after_a_restore(backend):
    world = World(tasks=500, skill=0.7)
    answers, predictions = world.answers(1), world.predictions()
    project = loaded(world, answers + predictions[:-1], strategies={"inference": backend})
    assert world.right(project).mean() > 0.88

    state = snapshots.decode_project(snapshots.encode(project.engine.dump()))
    project.engine = Project.restore(state, project.engine.registry, "local")
    beliefs = project.engine.beliefs
    fitted, before = beliefs.fitted, beliefs.belief.probabilities[-1].copy()
    project.send(e.Prediction(world.names[-1], "model", {"l0": 0.001, "l1": 0.998, "l2": 0.001}))
    assert beliefs.fitted == fitted
    assert beliefs.belief.probabilities[-1, 1] > 0.5 > before[1]


def test_an_expert_alone_teaches_how_sure_to_be():
    world = World(tasks=1_500, model=0.8)
    boastful = world.probabilities**6 / (world.probabilities**6).sum(axis=1, keepdims=True)
    truths = [e.Verification(f"t{i}", world.labels[world.truth[i]]) for i in range(300)]
    project = loaded(world, world.predictions(boastful) + truths)
    right, confidence = world.right(project)[300:], project.results().confidence[300:]
    assert boastful.max(axis=1).mean() > right.mean() + 0.1
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.04)


def test_a_small_budget_goes_where_the_model_is_in_doubt():
    world = World(tasks=1_000)
    answers = world.play(world.predictions(), answer_budget=300, min_answers=1).results().answers
    stated = world.probabilities.max(axis=1)
    assert answers[stated < 0.7].mean() > 4 * answers[stated > 0.95].mean() > 0


def test_predictions_follow_labels_that_are_renamed_and_merged():
    world = World(tasks=300, labels=4, skill=0.7)
    project = loaded(world, world.answers(1) + world.predictions())
    project.relabel({"l0": "zero", "l3": "l2"})
    truth = np.array(["zero", "l1", "l2", "l2"])[world.truth]
    assert (project.results().label == truth).mean() > 0.9
    assert project.models()[0].accuracy == pytest.approx(0.93, abs=0.05)


def test_the_order_of_arrival_does_not_matter():
    world = World(tasks=300, skill=0.75)
    facts = world.answers(2) + world.predictions() + world.predictions(world.calibrated(0.7), "b")
    shuffled = [facts[place] for place in world.rng.permutation(len(facts))]
    first, second = (loaded(world, each).results().probabilities for each in (facts, shuffled))
    assert first == pytest.approx(second, abs=1e-3)

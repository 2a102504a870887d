import numpy as np
import pytest

from crowdd import LocalProject
from crowdd.events import Answer, Query, TaskAdd, TaskDecided, WorkerAdd
from crowdd.strategies.labeling import Hierarchical
from tests.labeling_crowds import crowd
from tests.projects import only, votes


def guessers(labels, overlap, workers, seed=0):
    return crowd(600, workers, labels, overlap, (1 / labels, 1 / labels), seed)


def fitted(world, verified=()):
    return world.backend(Hierarchical).fit(world.evidence(verified), None).probabilities


@pytest.mark.parametrize("workers", [5, 30, 500])
@pytest.mark.parametrize(("labels", "overlap"), [(2, 3), (2, 5), (3, 4), (10, 5), (30, 3)])
def test_guesses_earn_no_confidence(labels, overlap, workers):
    confidence = fitted(guessers(labels, overlap, workers)).max(axis=1)
    assert confidence.mean() < 1 / labels + 0.05
    assert confidence.max() < 0.8


@pytest.mark.parametrize(("labels", "workers"), [(5, 5), (5, 40), (30, 5)])
def test_five_different_votes_on_each_task_earn_no_confidence(labels, workers):
    world = guessers(labels, 5, workers)
    world.votes.label[:] = np.random.default_rng(0).random((600, labels)).argsort()[:, :5].ravel()
    assert world.project().results().confidence.mean() < 1 / labels + 0.03


@pytest.mark.parametrize(("labels", "workers"), [(2, 8), (5, 8), (30, 40)])
def test_a_live_crowd_of_guessers_decides_next_to_nothing(labels, workers):
    rng, names = np.random.default_rng(0), [f"l{label}" for label in range(labels)]
    project = LocalProject({"labels": names, "dispatch": "push", "max_per_worker": 5})
    events = [WorkerAdd(f"w{n}") for n in range(workers)] + [TaskAdd(f"t{n}") for n in range(300)]
    decided = set()
    while events:
        outputs = project.send(events, now=0)
        decided |= {each.task for each in only(TaskDecided, outputs) if each.reason == "confident"}
        events = [Answer(q.task, q.worker, str(rng.choice(names))) for q in only(Query, outputs)]
    assert len(decided) <= 6
    assert project.results().confidence.mean() < 1 / labels + 0.05


def test_two_experts_among_many_guessers_are_still_believed():
    world = guessers(3, 8, 16)
    task, worker, label = world.votes.task, world.votes.worker, world.votes.label
    label[worker < 2] = world.truth[task[worker < 2]]
    both = np.bincount(task, worker < 2) == 2
    assert fitted(world)[both, world.truth[both]].mean() > 0.7


def test_one_who_contradicts_two_good_workers_does_not_make_them_guessers():
    world = crowd(600, 3, 2, 3, (0.9, 0.9))
    world.votes.label[world.votes.worker == 0] ^= 1
    assert fitted(world)[np.arange(600), world.truth].mean() > 0.8


def test_truths_find_the_one_worker_who_does_not_guess():
    world = guessers(3, 4, 4)
    task, worker, label = world.votes.task, world.votes.worker, world.votes.label
    label[worker == 0] = world.truth[task[worker == 0]]
    assert world.score(fitted(world, range(60))) > 0.9


def test_careful_work_on_tasks_that_all_have_one_label_is_believed():
    world = guessers(2, 3, 10)
    world.votes.label[:] = np.random.default_rng(0).random(1_800) < 0.04
    assert np.median(fitted(world)[:, 0]) > 0.85


def test_a_tiny_file_with_disagreements_keeps_its_majorities():
    project = LocalProject({"labels": ["a", "b"]})
    project.send([*votes("t", x="a", y="a", z="b"), *votes("u", x="b", y="b", z="b")])
    results = project.results()
    assert results.label == ["a", "b"]
    assert 0.55 < results.confidence[0] < results.confidence[1] < 0.95

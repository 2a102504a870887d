import numpy as np
import pytest

from crowdd import LocalProject
from crowdd.events import Answer, Verification
from tests.labeling_crowds import crowd


def guessers(labels, overlap, seed=0, workers=30):
    return crowd(600, workers, labels, overlap, (1 / labels, 1 / labels), seed)


@pytest.mark.parametrize("backend", ["hierarchical", "dawid-skene", "majority-vote"])
@pytest.mark.parametrize(("labels", "overlap"), [(2, 3), (5, 5), (30, 3)])
def test_guesses_are_named_whatever_the_backend(backend, labels, overlap):
    project = guessers(labels, overlap).project(strategies={"inference": backend})
    assert project.results().at_chance


def test_five_different_votes_on_each_task_are_named():
    world = guessers(5, 5)
    world.votes.label[:] = np.random.default_rng(0).random((600, 5)).argsort().ravel()
    assert world.project().results().at_chance


def test_any_sign_of_skill_or_too_few_answers_is_not_named():
    weak = crowd(600, labels=2, accuracy=(0.6, 0.7))
    tiny = crowd(8, labels=2, overlap=3, accuracy=(0.5, 0.5))
    unanimous = guessers(2, 3)
    unanimous.votes.label[:] = 0
    assert not any(world.project().results().at_chance for world in (weak, tiny, unanimous))


def test_truths_clear_a_crowd_whose_tasks_all_have_one_label():
    world = guessers(2, 3)
    world.votes.label[:] = np.random.default_rng(0).random(1_800) < 0.2
    gold = [Verification(f"t{task}", "l0") for task in range(30)]
    assert not world.project(gold).results().at_chance


def test_the_summary_follows_the_crowd():
    rng, project = np.random.default_rng(0), LocalProject({"labels": ["a", "b"]})
    project.send([Answer(f"t{t}", w, rng.choice(["a", "b"])) for t in range(300) for w in "xyz"])
    assert project.summary().at_chance
    project.send([Answer(f"u{t}", w, "ab"[t % 2]) for t in range(300) for w in "xyz"])
    assert not project.summary().at_chance

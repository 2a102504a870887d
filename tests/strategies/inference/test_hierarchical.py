import numpy as np
import pytest

from crowdd import LocalProject
from crowdd.events import (
    Answer,
    TaskDecided,
    TaskReopened,
    Verification,
    WorkerAdd,
    WorkerRecord,
)
from crowdd.plugin import Votes
from crowdd.strategies.inference.agreement import error_correlation
from crowdd.strategies.inference.correction import CorrectionLoss
from crowdd.strategies.inference.vote_matrix import VoteMatrix
from crowdd.strategies.inference.worker_model import ModelOptions, WorkerModel
from crowdd.strategies.labeling import DawidSkene, Hierarchical
from tests.labeling_crowds import crowd, slope_by_differences
from tests.projects import only, votes


def fitted(world, verified=()):
    return world.backend(Hierarchical).fit(world.evidence(verified), None).probabilities


def split(task, truth, lie):
    return votes(task, honest=truth, **dict.fromkeys(["x", "y", "z"], lie))


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize("unverified", [0, 5, 20, 300])
def test_one_who_passes_gold_prevails_over_three_who_agree_and_fail_it(labels, unverified):
    project = LocalProject({"labels": list(labels)})
    pairs = [(labels[task % 2], labels[1 - task % 2]) for task in range(10 + unverified)]
    project.send([vote for task, pair in enumerate(pairs) for vote in split(f"t{task}", *pair)])
    project.send([Verification(f"t{task}", pairs[task][0]) for task in range(10)])
    project.send(split("new", "a", "b"))
    assert project.results().label == [truth for truth, _ in pairs] + ["a"]


def test_colluders_with_no_pattern_to_their_lies_are_outweighed_too():
    rng = np.random.default_rng(0)
    truths = rng.integers(4, size=200)
    lies = (truths + rng.integers(1, 4, 200)) % 4
    project = LocalProject({"labels": [0, 1, 2, 3]})
    project.send([v for t in range(200) for v in split(f"t{t}", str(truths[t]), str(lies[t]))])
    project.send([Verification(f"t{task}", str(truths[task])) for task in range(10)])
    assert np.mean(np.array(project.results().label) == truths.astype(str)) > 0.9


def test_exposing_the_workers_overturns_what_they_decided():
    project = LocalProject({"labels": ["a", "b"]})
    answers = [Answer(f"t{task}", who, "ab"[task % 2]) for task in range(40) for who in "xyz"]
    assert len(only(TaskDecided, project.send(answers))) == 40
    outputs = project.send([Verification(f"t{task}", "ba"[task % 2]) for task in range(10)])
    overturned = [each for each in only(TaskDecided | TaskReopened, outputs) if each.previous]
    assert {each.task for each in overturned} == {f"t{task}" for task in range(40)}


def test_a_record_from_elsewhere_sets_the_weight_of_a_first_answer():
    confidence = {}
    for name, record in {"careless": (200, 0.5), "new": (0, 0), "careful": (200, 0.97)}.items():
        project = LocalProject({"labels": ["a", "b"]})
        project.send([WorkerAdd("w", WorkerRecord(*record)), *votes("t", w="b")])
        confidence[name] = project.results().probabilities[0, 1]
    assert confidence["careless"] < 0.56
    assert 0.65 < confidence["new"] < 0.8 < confidence["careful"] < 0.95


def test_working_alone_earns_no_trust():
    project = LocalProject({"labels": ["a", "b"]})
    project.send([Answer(f"t{task}", "ann", "ab"[task % 2]) for task in range(500)])
    assert project.results().confidence.max() < 0.8


def test_a_lone_answer_for_the_rarer_label_stands_in_a_small_project():
    project = LocalProject({"labels": ["a", "b"]})
    project.send([Answer(f"t{task}", who, "a") for task in range(10) for who in "xy"])
    project.send(votes("last", x="b"))
    assert project.results().label[-1] == "b"


def test_a_sparse_crowd_is_served_better_than_by_dawid_skene():
    world = crowd(tasks=1000, workers=400, labels=5, overlap=3, accuracy=(0.55, 0.9))
    plain = world.backend(DawidSkene).fit(world.evidence(), None).probabilities
    assert world.score(fitted(world)) > world.score(plain) + 0.05


def test_graders_who_lean_high_or_low_are_scored_near_the_best_possible():
    shortfalls = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        world = crowd(tasks=1000, workers=40, labels=5, seed=seed)
        task, worker, grades = world.votes.task, world.votes.worker, np.arange(5)
        lean, spread = rng.normal(0, 0.4, (40, 1, 1)), rng.uniform(0.4, 1.3, (40, 1, 1))
        confusion = np.exp(-(((grades - grades[:, None] - lean) / spread) ** 2) / 2)
        confusion /= confusion.sum(axis=2, keepdims=True)
        chances = confusion[worker, world.truth[task]]
        label = (rng.random((len(task), 1)) > chances.cumsum(axis=1)).sum(axis=1)
        world.votes = Votes(task, worker, label)
        by_bayes = np.log(confusion[worker, :, label]).reshape(1000, 5, 5).sum(axis=1)
        shortfalls.append(world.score(by_bayes) - world.score(fitted(world)))
    assert np.mean(shortfalls) < 0.06


@pytest.mark.parametrize("labels", [2, 5])
def test_confidence_is_near_the_accuracy_when_errors_are_independent(labels):
    world = crowd(tasks=3000, labels=labels, accuracy=(0.5, 0.85))
    probabilities = fitted(world)
    assert -0.06 < probabilities.max(axis=1).mean() - world.score(probabilities) < 0.02


def test_errors_that_come_together_are_measured():
    def correlation(world):
        table = VoteMatrix(world.evidence(), 3)
        return error_correlation(table, WorkerModel(table, table.tallies(), ModelOptions()))[0]

    world = crowd(tasks=2000, overlap=8, accuracy=(0.7, 0.95))
    assert abs(correlation(world)) < 0.015
    task, worker, label = world.votes.task, world.votes.worker, world.votes.label
    guesses = np.random.default_rng(1).integers(3, size=len(task))
    world.votes = Votes(task, worker, np.where(task < 500, guesses, label))
    assert correlation(world) > 0.05


def test_verifications_correct_an_error_that_the_whole_crowd_shares():
    world = crowd(tasks=1500, labels=2, overlap=7, accuracy=(0.7, 0.8))
    task, worker, label = world.votes.task, world.votes.worker, world.votes.label
    # Most workers say 1 on a third of the tasks, whatever the truth; the best two do not.
    world.votes = Votes(task, worker, np.where((task % 3 == 0) & (worker < 9), 1, label))
    before, after = (fitted(world, verified)[300:] for verified in ((), range(300)))
    world.truth = world.truth[300:]
    assert world.score(after) > world.score(before) + 0.02


def test_the_gradient_of_the_correction_matches_finite_differences():
    rng = np.random.default_rng(0)
    table = VoteMatrix(crowd(tasks=40, workers=5, overlap=3).evidence(range(15)), 3)
    loss = CorrectionLoss(table, rng.normal(size=(3, 15)), table.tallies(), rng.random(15))
    point = rng.normal(size=loss.size)
    assert loss(point)[1] == pytest.approx(slope_by_differences(loss, point), abs=1e-5)

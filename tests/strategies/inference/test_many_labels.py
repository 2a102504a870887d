import itertools

import numpy as np
import pytest

from benchmarks.scale_crowds import history, majority_accuracy
from crowdd import LocalProject, arrays
from crowdd.engine.belief.packing import packed, unpacked
from crowdd.engine.project import Project
from crowdd.events import Answer, Verification
from crowdd.store import snapshots
from crowdd.strategies.inference.many_labels import Candidates, Crowd, is_own_belief


def project_of(answers, facts=()):
    project = LocalProject({"labels": answers.label_names})
    project.load(answers, facts)
    return project


def right(results, truths):
    return np.array(results.label) == [f"l{truth}" for truth in truths]


def test_the_posterior_is_that_of_drawing_wrong_answers_from_an_urn():
    rng = np.random.default_rng(0)
    crowd = Crowd(rng.dirichlet(np.ones(5)), concentration=2.0)
    accuracy = np.array([0.5, 0.7, 0.9, 0.6])
    for labels in itertools.product(range(3), repeat=4):
        joint = crowd.prior.copy()
        for truth in range(5):
            urn = crowd.concentration * crowd.prior
            for label, chance in zip(labels, accuracy, strict=True):
                joint[truth] *= chance if label == truth else (1 - chance) * urn[label] / urn.sum()
                urn[label] += label != truth
        candidates = Candidates(np.zeros(4, int), np.array(labels), 1, 5)
        candidates.weigh(accuracy)
        assert candidates.posterior(crowd)[0] == pytest.approx(
            (joint / joint.sum())[candidates.label]
        )


@pytest.mark.parametrize("crowd", ["even", "confusable", "spammers"])
def test_it_beats_the_majority_and_is_mostly_right_when_sure(crowd):
    answers, truths = history(1_500, 3, 40, 1_000, crowd)
    results = project_of(answers).results()
    assert right(results, truths).mean() > majority_accuracy(answers, truths) + 0.01
    assert right(results, truths)[results.confidence > 0.9].mean() > 0.85


def test_it_is_sure_of_nothing_in_noise():
    assert project_of(history(500, 3, 40, 1_000, "noise")[0]).results().confidence.mean() < 0.1


def test_truths_lower_the_confidence_in_a_crowd_that_is_wrong_together():
    answers, truths = history(500, 3, 40, 1_000)
    gold = [Verification(f"t{task}", f"l{(truths[task] + 1) % 1000}") for task in range(60)]
    assert project_of(answers).results().confidence[60:].mean() > 0.8
    assert project_of(answers, gold).results().confidence[60:].mean() < 0.4


def test_a_task_between_fits_is_scored_as_the_fit_scores_the_same_votes():
    answers, _ = history(300, 3, 40, 1_000)
    project = project_of(answers)
    project.send(now=0)
    names = [(f"w{w}", f"l{k}") for w, k in zip(answers.worker[:3], answers.label[:3], strict=True)]
    project.send([Answer("new", *each) for each in names], now=0)
    beliefs = project.engine.beliefs
    assert beliefs.stale and is_own_belief(beliefs.belief.arrays)
    assert beliefs.belief.probabilities[-1] == pytest.approx(beliefs.belief.probabilities[0])


def test_a_large_belief_is_stored_small_and_read_as_a_small_one_is(monkeypatch):
    project = project_of(history(1_200, 3, 40, 1_000)[0])
    project.send(now=0)
    results, workers, whole = project.results(), project.workers(), project.engine.dump()
    monkeypatch.setattr(arrays, "LARGE_CELLS", 1_000)
    blob = snapshots.encode(project.engine.dump())
    assert len(blob) < len(snapshots.encode(whole)) / 20
    project.engine = Project.restore(snapshots.decode_project(blob), project.engine.registry, "p")
    assert (project.results().label, project.workers()) == (results.label, workers)
    assert (project.results().probabilities == results.probabilities).all()
    project.results().probabilities[:] = 0
    assert (project.results(copy=False).probabilities == results.probabilities).all()


def test_a_belief_with_no_pattern_is_stored_whole(monkeypatch):
    monkeypatch.setattr(arrays, "LARGE_CELLS", 1)
    rows = np.random.default_rng(0).dirichlet(np.ones(8), 5)
    assert packed(rows) is rows and (unpacked(rows) == rows).all()

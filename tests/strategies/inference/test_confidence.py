from typing import get_type_hints

import numpy as np
import pytest

from crowdd import LocalProject
from crowdd.events import Answer, Query, TaskAdd, Verification, WorkerAdd
from crowdd.plugin import Change, Votes
from crowdd.strategies.inference.agreement import leaning
from crowdd.strategies.inference.confidence import Confidence
from crowdd.strategies.inference.vote_matrix import VoteMatrix
from crowdd.strategies.inference.worker_model import ModelOptions, WorkerModel
from crowdd.strategies.labeling import Hierarchical
from tests.labeling_crowds import crowd
from tests.projects import only


def fitted(world, verified=(), **options):
    return world.backend(Hierarchical, **options).fit(world.evidence(verified), None)


def excess_confidence(world, probabilities, tasks=slice(None)):
    right = probabilities.argmax(axis=1) == world.truth
    return probabilities.max(axis=1)[tasks].mean() - right[tasks].mean()


def model_of(world):
    table = VoteMatrix(world.evidence(), world.n_labels)
    return table, WorkerModel(table, table.tallies(), ModelOptions())


def test_an_easy_crowd_is_not_asked_much_more_than_twice():
    rng, skill = np.random.default_rng(0), np.linspace(0.8, 0.97, 10)
    project = LocalProject({"labels": [0, 1, 2], "dispatch": "push", "max_per_worker": 5})
    events = [WorkerAdd(str(n)) for n in range(10)] + [TaskAdd(str(n)) for n in range(400)]
    while events:
        queries, events = only(Query, project.send(events, now=0)), []
        for query in queries:
            error = (rng.random() > skill[int(query.worker)]) * rng.integers(1, 3)
            events.append(Answer(query.task, query.worker, str((int(query.task) + error) % 3)))
    results = project.results()
    assert results.answers.mean() < 2.9
    assert np.mean(np.array(results.label, int) == np.array(results.tasks, int) % 3) > 0.97


@pytest.mark.parametrize(("labels", "accuracy"), [(2, 0.56), (2, 0.62), (5, 0.33)])
def test_a_weak_crowd_is_not_overrated(labels, accuracy):
    # One world's excess varies by 6 points, so it takes many to tell the mean.
    worlds = [crowd(800, 30, labels, 5, (accuracy, accuracy), seed) for seed in range(12)]
    excess = [excess_confidence(world, fitted(world).probabilities) for world in worlds]
    assert abs(np.mean(excess)) < 0.09


def test_any_truths_lower_the_confidence_of_a_crowd_that_is_wrong_together():
    world = crowd(1000, accuracy=(0.85, 0.97))
    world.truth[::4] = (world.truth[::4] + 1) % 3
    assert excess_confidence(world, fitted(world).probabilities) > 0.18
    assert abs(excess_confidence(world, fitted(world, range(100)).probabilities)) < 0.06


def test_truths_raise_the_confidence_of_a_crowd_that_earns_it():
    world, rest = crowd(1500, labels=2, overlap=2, accuracy=(0.9, 0.97)), slice(200, None)
    before, after = (fitted(world, known).probabilities for known in ((), range(200)))
    assert excess_confidence(world, before, rest) < -0.03
    assert abs(excess_confidence(world, after, rest)) < 0.025


def test_verifying_the_doubtful_tasks_leaves_the_others_calibrated():
    world = crowd(2000, overlap=3, accuracy=(0.6, 0.9))
    order = fitted(world).probabilities.max(axis=1).argsort()
    after = fitted(world, order[:200]).probabilities
    assert abs(excess_confidence(world, after, order[200:])) < 0.04


def test_the_slope_and_the_misleading_share_are_recovered_from_many_truths():
    rng, true = np.random.default_rng(0), Confidence(0.6, 0, 0.2)
    logits, votes = rng.normal(0, 5, (3, 6000)), np.full(6000, 2.0)
    truths = (rng.random(6000) > true.probabilities(logits, votes).cumsum(axis=0)).sum(axis=0)
    assert Confidence(1, 0, 0.01).after(logits, votes, truths) == pytest.approx(true, abs=0.06)


def test_workers_who_draw_the_line_in_different_places_are_seen_with_two_votes():
    world, rng = crowd(2000, 20, 2, 2, (0.85, 0.85)), np.random.default_rng(1)
    assert leaning(*model_of(world), 8) < 0.3
    seen = rng.normal(size=2000)[world.votes.task] + rng.normal(0, 0.4, 4000)
    world.votes.label[:] = seen > np.linspace(-0.7, 0.7, 20)[world.votes.worker]
    assert leaning(*model_of(world), 8) > 1.5


def test_second_votes_that_were_bought_for_one_first_label_do_not_distort_the_workers():
    world = crowd(1500, 10, 2, 2, (0.85, 0.85))
    votes = world.votes
    kept = (np.arange(3000) % 2 == 0) | (votes.label[::2] == 0).repeat(2)
    world.votes = Votes(votes.task[kept], votes.worker[kept], votes.label[kept])
    belief = fitted(world)
    assert belief.worker_quality.mean() == pytest.approx(0.85, abs=0.05)
    assert belief.probabilities[votes.label[::2] == 1, 1].mean() == pytest.approx(0.85, abs=0.08)


def test_the_votes_of_spammers_do_not_water_down_the_others():
    world = crowd(1500, 8, 4, 8, (0.8, 0.8))
    task, worker, label = world.votes.task, world.votes.worker, world.votes.label
    label[worker > 2] = np.random.default_rng(1).integers(4, size=(worker > 2).sum())
    label[worker > 5] = 0
    spammed = fitted(world, dependence=1).probabilities
    world.votes = Votes(task[worker < 3], worker[worker < 3], label[worker < 3])
    assert np.abs(spammed - fitted(world, dependence=1).probabilities).mean() < 0.025


def test_rescoring_repeats_the_fit():
    world = crowd()
    backend, evidence = world.backend(Hierarchical), world.evidence(range(40))
    belief = backend.fit(evidence, None)
    change = Change(np.arange(300), world.votes, world.votes.task)
    assert backend.rescore(belief, evidence, change) == pytest.approx(belief.probabilities)


@pytest.mark.parametrize("end", ["ge", "le"])
@pytest.mark.parametrize("option", Hierarchical.Options.__struct_fields__)
def test_every_option_works_at_its_limits(option, end):
    limit = getattr(
        get_type_hints(Hierarchical.Options, include_extras=True)[option].__metadata__[0], end
    )
    probabilities = fitted(crowd(60), range(10), **{option: limit}).probabilities
    assert probabilities.sum(axis=1) == pytest.approx(1)


def test_an_audit_is_not_counted_twice():
    world = crowd(400)
    truths = list(world.truths.items())[:60]
    gold, audit = (
        world.project([Verification(*pair, audit=drawn) for pair in truths]).results()
        for drawn in (False, True)
    )
    assert audit.calibrated and not gold.calibrated
    assert audit.probabilities == pytest.approx(gold.probabilities)

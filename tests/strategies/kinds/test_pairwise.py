"""The backend for pairs and its feature selector, on simulated crowds."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize

from crowdd.simulation.comparison_history import order_agreement
from crowdd.strategies.values.pairs import graph
from tests.pair_crowds import World, project


def fitted(facts, **settings):
    ranking = project(answer_budget=0, screening=False, **settings)
    ranking.send(facts, 0)
    return ranking


def share_in_order(world, results):
    return order_agreement(world.worth, dict(zip(results.tasks, results.value, strict=True)))[0]


def test_scores_are_those_of_bradley_terry_for_a_plain_crowd():
    world = World(6, spread=0.8)
    history = world.history(2_000)
    results = fitted(history).results()
    winner = np.array([results.tasks.index(each["value"]) for each in history])
    both = [
        results.tasks.index(each["left"]) + results.tasks.index(each["right"]) for each in history
    ]
    best = minimize(lambda s: np.logaddexp(0, s[both - winner] - s[winner]).sum(), np.zeros(6)).x
    assert results.value == pytest.approx(best - best.mean(), abs=0.1)


def test_a_large_graph_is_solved_as_a_small_one_is(monkeypatch):
    rng = np.random.default_rng(0)
    first, second = np.nonzero(np.triu(rng.random((120, 120)) < 0.1, 1))
    said = rng.uniform(0.2, 2, len(first)), rng.normal(size=len(first)), 1.0
    exact = graph.Graph(120, first, second).solve(*said)
    monkeypatch.setattr(graph, "MOST_DENSE", 0)
    large = graph.Graph(120, first, second)
    found = [large.solve(*said) for _ in range(4)][-1]
    assert found.mean == pytest.approx(exact.mean, abs=1e-3)
    assert found.gap_variance == pytest.approx(exact.gap_variance, rel=0.1)


def test_it_finds_spammers_and_contrary_workers_and_beats_win_rates():
    world = World(40, spammers=4, contrary=2)
    history = world.history(1_500)
    ranking = fitted(history)
    sharpness = {each.worker: each.traits["sharpness"] for each in ranking.workers()}
    found = [sharpness[worker] for worker in world.workers]
    assert max(found[:2]) < -0.3 < min(found[-4:]) <= max(found[-4:]) < 0.4 < min(found[2:-4])
    plain = fitted(history, strategies={"inference": "win-rate"})
    assert world.tau(ranking.results()) > world.tau(plain.results()) + 0.1


def test_a_bias_for_the_left_does_not_lift_the_item_that_is_mostly_there():
    world = World(2, spread=0, bias=1.2, tie=0.4)
    sides = [("i0", "i1")] * 3 + [("i1", "i0")]
    ranking = fitted([world.answer(*pair, w) for pair in sides * 25 for w in world.workers])
    assert all(low < 0 < high for low, high in (d["interval"] for d in ranking.results().details))
    assert all(each.traits["left_bias"] > 0.4 for each in ranking.workers())


def test_a_winner_who_is_always_written_on_the_left_is_no_bias():
    world = World(15, spread=2)
    history = world.history(500)
    for each in history:
        [each["right"]] = {each["left"], each["right"]} - {each["value"]}
        each["left"] = each["value"]
    assert world.tau(fitted(history).results()) > 0.8


@pytest.mark.parametrize("crowd", [{}, {"spammers": 5, "tie": 0.5, "bias": 0.5}])
def test_confidence_is_the_share_of_pairs_in_the_right_order(crowd):
    claimed, found = [], []
    for seed in range(4):
        world = World(50, seed=seed, **crowd)
        results = fitted(world.history(400)).results()
        claimed.append(results.confidence.mean())
        found.append(share_in_order(world, results))
    assert np.mean(claimed) == pytest.approx(np.mean(found), abs=0.035)


def test_many_votes_on_few_prompts_do_not_narrow_the_intervals():
    covered = []
    for seed in range(10):
        world = World(3, spread=0, workers=6, seed=seed)
        history = [
            world.answer(*pair, worker, effect, task=f"p{number}")
            for number, pair in enumerate(world.random_pairs(30))
            for effect in [world.rng.normal(0, 2.5)]
            for worker in world.workers
        ]
        details = fitted(history).results().details
        covered += [low < 0 < high for low, high in (each["interval"] for each in details)]
    assert np.mean(covered) >= 0.9


def test_noise_and_a_tiny_file_give_little_confidence():
    results = fitted(World(30, spread=0).history(1_200)).results()
    assert results.at_chance
    assert results.confidence.max() < 0.75
    tiny = fitted(World(2).history(1)).results()
    assert 0.5 < tiny.confidence[0] < 0.8
    assert not tiny.at_chance


def test_verifications_turn_a_crowd_that_is_wrong_together():
    world = World(20, spread=2, contrary=12)
    history = world.history(600)
    assert world.tau(fitted(history).results()) < -0.7
    truths = [world.truth(*pair) for pair in world.random_pairs(10)]
    assert world.tau(fitted(history + truths).results()) > 0.7


def test_a_verification_overrules_the_votes_on_its_comparison():
    pair = {"left": "a", "right": "b"}
    votes = [{"type": "answer", "worker": f"w{n}", **pair, "value": "a"} for n in range(5)]
    results = fitted([*votes, {"type": "verification", **pair, "value": "b"}]).results()
    assert results.value[results.tasks.index("b")] > 0


def test_the_order_of_arrival_does_not_matter():
    history = [each | {"task": f"t{n}"} for n, each in enumerate(World(10, tie=0.5).history(200))]
    one, other = (fitted(each).results() for each in (history, history[::-1]))
    assert sorted(zip(one.tasks, one.value, strict=True)) == sorted(
        zip(other.tasks, other.value, strict=True)
    )


def test_chosen_pairs_beat_half_as_many_more_random_ones():
    gains = []
    for seed in range(2):
        world, chosen = World(60, spread=3, seed=seed), project(answer_budget=600, screening=False)
        world.run(chosen, at_once=3)
        gains.append(world.tau(chosen.results()) - world.tau(fitted(world.history(900)).results()))
    assert np.mean(gains) > 0


def test_close_pairs_that_go_either_way_are_not_taken_for_noise():
    world, chosen = (
        World(80, spread=10),
        project(answer_budget=1_000, confidence=1, screening=False),
    )
    world.run(chosen, at_once=5)
    results = chosen.results()
    assert results.confidence.mean() == pytest.approx(share_in_order(world, results), abs=0.03)


def test_order_agreement_counts_pairs():
    rng = np.random.default_rng(0)
    truth, found = (dict(enumerate(rng.integers(5, size=30).tolist())) for _ in range(2))
    signs = [
        np.sign((truth[a] - truth[b]) * (found[a] - found[b]))
        for a, b in itertools.combinations(truth, 2)
        if truth[a] != truth[b]
    ]
    assert order_agreement(truth, found)[0] == pytest.approx((1 + np.mean(signs)) / 2)

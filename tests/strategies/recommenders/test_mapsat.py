import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint, milp

from crowdd.plugin import Belief, SettingsError
from crowdd.strategies.features.evpi import NaiveEvpi
from crowdd.strategies.inference.exact import Exact
from crowdd.strategies.recommenders import integer_program
from crowdd.strategies.recommenders.joint_optimum import JointOptimum
from crowdd.strategies.recommenders.knapsack import knapsack
from crowdd.strategies.recommenders.mapsat import MapSat
from crowdd.strategies.recommenders.most_popular import MostPopular
from tests.strategies.concept_cases import Case, feasible_configurations, problem, surrogate

RNG = np.random.default_rng(0)


def constrained_case(seed, rows, features=7):
    rng = np.random.default_rng(seed)
    priors = rng.dirichlet(np.ones(3), features)
    if seed % 3 == 0:
        priors[0] = np.eye(3)[rng.integers(3)]
    matrix = rng.uniform(-4, 10, (rows, features))
    bounds = matrix @ (rng.random(features) < 0.3) + rng.random(rows)
    return Case(problem(priors, matrix=matrix, bounds=bounds), 1, [])


def recommend(case, recommender=MapSat, belief=None):
    return recommender(case.problem).recommend(case.view(belief), case.features, RNG)


@pytest.mark.parametrize(("rows", "cases"), [(0, 20), (1, 200), (3, 30)])
def test_mapsat_equals_enumeration(rows, cases):
    for seed in range(cases):
        case = constrained_case(seed, rows)
        concept, choice = case.problem.concept, recommend(case)
        assert concept.feasible(choice.values)
        best = surrogate(concept.feature_prior, feasible_configurations(concept)).max()
        assert choice.probability == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize(("rows", "cases"), [(0, 10), (1, 80), (2, 8)])
def test_naive_evpi_equals_its_definition_and_the_lazy_search_finds_its_best(rows, cases):
    for seed in range(cases):
        case = constrained_case(seed, rows, features=6)
        priors = case.problem.concept.feature_prior
        feasible = feasible_configurations(case.problem.concept)
        expected = np.zeros(6)
        for feature, value in itertools.product(range(6), range(3)):
            revealed = priors.copy()
            revealed[feature] = np.eye(3)[value]
            expected[feature] += priors[feature, value] * surrogate(revealed, feasible).max()
        selector = NaiveEvpi(case.problem)
        present, gains = selector.relative_gains(priors, case.features, 6, np.ones(6))
        if present > 1e-100:
            assert_allclose(present * (1 + gains), expected, atol=1e-9)
            chosen = selector.select(case.view(), case.features, 2, RNG)
            assert_allclose(expected[chosen], np.sort(expected)[:-3:-1], atol=1e-9)


def test_knapsack_equals_an_integer_program_on_hundreds_of_items():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        weights = rng.uniform(1, 10, 150)
        gains = rng.normal(1, 1, 150) if seed % 2 else weights + rng.uniform(0, 1, 150)
        bound = 0.35 * weights.sum()
        reference = milp(
            -gains,
            constraints=LinearConstraint(weights, ub=bound),
            integrality=np.ones(150),
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 0},
        )
        chosen = knapsack(gains, weights, bound)
        assert weights @ chosen <= bound
        assert gains @ chosen == pytest.approx(-reference.fun, abs=1e-5)


def test_subset_sum_stays_bounded_and_nearly_fills_the_budget():
    weights = np.random.default_rng(0).uniform(1, 10, 200)
    assert 0 <= 300 - weights @ knapsack(weights, weights, 300) < 1e-3


def test_costs_that_add_up_to_the_budget_fit():
    case = Case(problem([[0.9, 0.1, 0]] * 2, matrix=[[0.1, 0.2]], bounds=[0.3]), 1, [])
    assert recommend(case).values.tolist() == [1, 1]


def test_a_violation_within_the_solvers_tolerance_is_not_accepted():
    rows = {"matrix": [[0, 0, 1, 1], [1, 1 + 1e-7, 0, 0]], "bounds": [1, 2]}
    case = Case(problem([[0.9, 0.1, 0]] * 4, **rows), 1, [])
    assert recommend(case).values.sum() == 2


@pytest.mark.parametrize("recommender", [MapSat, MostPopular, JointOptimum])
@pytest.mark.parametrize(
    ("matrix", "bounds"),
    [([[1, 2]], [-1]), ([[1, 1], [-1, -1]], [1, -2]), ([[0, 0], [1, 1]], [-1, 1])],
)
def test_infeasible_constraints_are_refused_when_set(recommender, matrix, bounds):
    with pytest.raises(SettingsError, match="infeasible"):
        recommender(problem(np.full((2, 3), 1 / 3), matrix=matrix, bounds=bounds))


def two_exclusive_pairs():
    priors = [[0.9, 0.05, 0.05], [0.6, 0.2, 0.2], [0.5, 0.3, 0.2], [0.8, 0.1, 0.1]]
    return Case(problem(priors, matrix=[[1, 1, 0, 0], [0, 0, 1, 1]], bounds=[1, 1]), 1, [])


def test_a_solution_is_reused_until_the_belief_could_have_overturned_it(monkeypatch):
    solve, calls = integer_program.solve, []
    monkeypatch.setattr(integer_program, "solve", lambda *a, **k: calls.append(a) or solve(*a, **k))
    case = two_exclusive_pairs()
    recommender, priors = MapSat(case.problem), case.problem.concept.feature_prior
    steps = np.linspace(0, 1, 40)
    for step in steps:
        drifted = (1 - step) * priors + step * priors[::-1][[2, 3, 0, 1]]
        choice = recommender.recommend(case.view(Belief(drifted)), case.features, RNG)
        best = surrogate(drifted, feasible_configurations(case.problem.concept)).max()
        assert choice.probability == pytest.approx(best)
    assert 0 < len(calls) < len(steps) / 2


def test_out_of_time_the_recommendation_is_still_feasible():
    case = two_exclusive_pairs()
    hurried = MapSat(case.problem, MapSat.Options(time_limit=1e-9))
    assert case.problem.concept.feasible(hurried.recommend(case.view(), case.features, RNG).values)


def test_joint_optimum_of_an_independent_belief_is_mapsat():
    for seed in range(1, 12):
        case = constrained_case(seed, rows=seed % 2, features=5)
        optimum = recommend(case, JointOptimum, case.fitted(Exact))
        assert case.problem.concept.feasible(optimum.values)
        assert optimum.probability == pytest.approx(recommend(case).probability)


def test_rounding_noise_settles_no_tie():
    case = Case(problem([[0.4, 0.4 + 1e-14, 0.2], [0.4 + 1e-14, 0.4, 0.2]]), 1, [])
    assert recommend(case).values.tolist() == [1, 1]


def test_most_popular_counts_answers_obeys_verifications_and_keeps_the_budget():
    answers = [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 2), (2, 0, 0), (2, 1, 0), (3, 0, 0)]
    priors = [[0.1, 0.8, 0.1]] * 4
    assert recommend(Case(problem(priors), 2, answers), MostPopular).values.tolist() == [1, 0, 1, 1]
    verified = Case(problem(priors), 2, answers, verified={2: 1})
    assert recommend(verified, MostPopular).values.tolist() == [1, 0, 0, 1]
    poor = Case(problem(priors, matrix=[[1, 1, 1, 1]], bounds=[1]), 2, answers)
    assert recommend(poor, MostPopular).values.tolist() == [0, 0, 1, 0]

import numpy as np
import pytest

from crowdd import LocalProject, Settings
from crowdd.strategies.inference.exact import Exact
from crowdd.strategies.recommenders.joint_optimum import JointOptimum
from crowdd.strategies.recommenders.mapsat import MapSat
from crowdd.strategies.recommenders.most_popular import MostPopular
from tests.strategies.concept_cases import Case, feasible_configurations, problem, surrogate

RNG = np.random.default_rng(0)
ROWS = [
    {"weights": {"saffron": 1, "rice": 1}, "at_least": 1},
    {"weights": {"saffron": 1, "salt": -1}, "at_most": 0},
]


@pytest.mark.parametrize("recommender", ["mapsat", "most-popular", "joint-optimum"])
@pytest.mark.parametrize("constraints", [{}, {"budget": 2000}, {"rows": ROWS}])
def test_feature_that_no_one_needs_is_set_only_if_it_costs_nothing(recommender, constraints):
    costs = {"rice": 5, "saffron": 1000, "salt": 0, "coupon": -3}
    settings = {
        "features": {name: {"cost": cost} for name, cost in costs.items()},
        "constraints": constraints,
        "strategies": {"inference": "exact", "recommender": recommender},
    }
    truths = dict.fromkeys(costs, "DC") | {"rice": "T"}
    outputs = LocalProject(Settings.from_dict(settings)).send(
        [{"type": "verification", "task": task, "label": label} for task, label in truths.items()]
    )
    recommended = [each for each in outputs if hasattr(each, "configuration")][-1]
    assert recommended.configuration == {name: name != "saffron" for name in costs}


def case_with_near_ties(seed, rows, budget):
    rng = np.random.default_rng(seed)
    priors = rng.dirichlet(np.ones(3), 6)
    unneeded = rng.random(6) < 0.7
    priors[unneeded] = rng.dirichlet([1, 1, 1500], unneeded.sum())
    costs = rng.choice([-2, 0, 0.01, 1, 1, 3, 1000], 6)
    matrix = np.vstack([rng.integers(-2, 3, (rows, 6)), *[costs] * budget])
    bounds = matrix @ (rng.random(6) < 0.5)
    return Case(problem(priors, matrix=matrix, bounds=bounds, costs=costs), 1, [])


@pytest.mark.parametrize("recommender", [MapSat, JointOptimum])
@pytest.mark.parametrize(("rows", "budget"), [(0, 0), (0, 1), (1, 0), (2, 1)])
def test_cheapest_of_the_all_but_best_equals_enumeration(recommender, rows, budget):
    for seed in range(25):
        case = case_with_near_ties(seed, rows, budget)
        concept = case.problem.concept
        every = feasible_configurations(concept)
        chances, costs = surrogate(concept.feature_prior, every), every @ concept.costs
        least = costs[chances >= 0.999 * chances.max()].min()
        view = case.view(case.fitted(Exact))
        choice = recommender(case.problem).recommend(view, case.features, RNG)
        assert concept.feasible(choice.values)
        assert concept.costs @ choice.values == pytest.approx(least)
        assert choice.probability == pytest.approx(chances[costs <= least + 1e-9].max())


@pytest.mark.parametrize("recommender", [MapSat, JointOptimum])
def test_tolerance_sets_what_may_be_given_up(recommender):
    case = Case(problem([[0.01, 0, 0.99]], costs=[1]), 1, [])
    for tolerance, value in [(0, 1), (0.009, 1), (0.011, 0)]:
        made = recommender(case.problem, recommender.Options(tolerance=tolerance))
        choice = made.recommend(case.view(case.fitted(Exact)), case.features, RNG)
        assert choice.values.tolist() == [value]


def test_most_popular_takes_the_cheaper_of_two_that_agree_with_as_many_answers():
    for costs, expected in [([9, 2], [0, 1]), ([2, 9], [1, 0])]:
        either = problem(np.full((2, 3), 1 / 3), matrix=[[1, 1]], bounds=[1], costs=costs)
        case = Case(either, 1, [(0, 0, 0), (1, 0, 0)])
        choice = MostPopular(either).recommend(case.view(), case.features, RNG)
        assert choice.values.tolist() == expected

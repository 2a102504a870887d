from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from crowdd import LocalProject, events
from crowdd.plugin import InferenceBackend, Pick, hookimpl
from crowdd.registry import Origin, load_plugins
from crowdd.strategies.experts.softmax import Softmax
from crowdd.strategies.features.baselines import Broadcast, Dummy
from crowdd.strategies.features.evpi import NaiveEvpi
from crowdd.strategies.features.exact_evpi import ExactEvpi
from crowdd.strategies.features.explore_exploit import ExploreExploit
from crowdd.strategies.features.joint import Joint
from crowdd.strategies.features.minval import MinVal
from crowdd.strategies.inference.belief_propagation import BeliefPropagation
from crowdd.strategies.inference.exact import Exact
from tests.strategies.concept_cases import Case, problem, random_case

SELECTORS = [Joint, MinVal, NaiveEvpi, ExactEvpi, ExploreExploit, Broadcast, Dummy]
CERTAIN = [0.998, 0.001, 0.001]
DOUBTFUL = [[0.45, 0.45, 0.1]] + [[0.5, 0.4, 0.1]] * 8


def choose(selector, case, view, count=1, seed=0):
    chosen = selector(case.problem).select(view, case.features, count, np.random.default_rng(seed))
    return [each if isinstance(each, Pick) else Pick(int(each)) for each in chosen]


def crowd_of(chances, priors=(*DOUBTFUL, CERTAIN), answers=()):
    """A case and its view, with experts who are knowledgeable with these chances."""
    types = {expert: np.array([chance, 1 - chance]) for expert, chance in enumerate(chances)}
    case = Case(problem(priors, type_prior=(0.2, 0.8)), len(chances), list(answers), types)
    return case, case.view(case.fitted(BeliefPropagation))


@pytest.mark.parametrize("selector", SELECTORS)
def test_picks_are_distinct_and_advise_only_those_who_can_be_asked(selector):
    for seed in range(30):
        case = random_case(seed)
        free = np.random.default_rng(seed).random(case.experts) < 0.7
        view = replace(case.view(case.fitted(Exact)), free_workers=free)
        picks = choose(selector, case, view, count=len(case.features))
        assert 1 <= len(picks) == len({pick.task for pick in picks})
        for pick in picks:
            if pick.worker is not None:
                assert free[pick.worker]
                assert pick.worker in view.eligible_workers(pick.task)


@pytest.mark.parametrize("selector", [Joint, MinVal, NaiveEvpi, ExactEvpi, ExploreExploit])
def test_queries_in_flight_move_the_next_to_another_feature(selector):
    case = Case(problem([[0.45, 0.45, 0.1], [0.5, 0.35, 0.15]], (0.99, 0.01)), 3, [])
    belief = case.fitted(Exact)
    assert choose(selector, case, case.view(belief))[0].task == 0
    assert choose(selector, case, case.view(belief, in_flight=[1, 0]))[0].task == 1


@pytest.mark.parametrize("selector", [Joint, NaiveEvpi])
def test_the_choice_holds_when_the_chance_of_success_underflows(selector):
    priors = np.tile([0.55, 0.45, 0], (3000, 1))
    priors[1234] = [0.5, 0.5, 0]
    case = Case(problem(priors, (1.0, 0.0)), 1, [])
    assert choose(selector, case, case.view(case.fitted(BeliefPropagation)))[0].task == 1234


def test_joint_tests_a_promising_expert_while_no_one_is_trusted():
    assert choose(Joint, *crowd_of([0.2, 0.35, 0.2])) == [Pick(9, 1)]


def test_joint_stops_testing_once_a_good_expert_is_known():
    assert choose(Joint, *crowd_of([0.2, 0.35, 0.97])) == [Pick(0, 2)]


def test_joint_sets_no_tests_when_it_cannot_choose_the_expert():
    case, view = crowd_of([0.2, 0.35, 0.2])
    assert choose(Joint, case, replace(view, free_workers=None)) == [Pick(0)]


def test_joint_passes_over_a_feature_that_the_expert_has_skipped():
    case, view = crowd_of([0.97])
    view = replace(view, unseen_tasks=lambda worker: case.features != 0)
    assert choose(Joint, case, view)[0].task in range(1, 9)


def test_joint_finds_a_newcomer_when_all_the_best_have_answered_what_matters():
    answers = [(0, expert, expert % 2) for expert in range(60)]
    case, view = crowd_of([0.9] * 60 + [0.5], [[0.5, 0.5, 0], CERTAIN], answers)
    assert choose(Joint, case, view) == [Pick(0, 60)]


@pytest.mark.parametrize("selector", [Joint, NaiveEvpi])
def test_under_a_budget_it_matters_whether_a_feature_can_be_left_out(selector):
    priors = [[0.5, 0.01, 0.49], [0.55, 0.01, 0.44], [0.8, 0.1, 0.1]]
    for rows, expected in (({}, {2}), ({"matrix": [[1, 1, 0]], "bounds": [1.5]}, {0, 1})):
        case = Case(problem(priors, (1.0, 0.0), **rows), 1, [])
        assert choose(selector, case, case.view(case.fitted(Exact)))[0].task in expected


@pytest.mark.parametrize(("best", "tests"), [(0.2, 0.5), (0.5, 0.25), (0.8, 0.0)])
def test_explore_exploit_follows_the_boltzmann_rule(best, tests):
    case, view = crowd_of([best, 0.1])
    tasks = Counter(choose(ExploreExploit, case, view, seed=seed)[0].task for seed in range(400))
    assert set(tasks) <= {0, 9}
    assert tasks[9] / 400 == pytest.approx(tests, abs=0.07)


def test_softmax_draws_in_proportion_to_the_exponent_of_quality():
    case, view = crowd_of([0.5, 0.52, 0.3])
    selector, rng = Softmax(case.problem), np.random.default_rng(0)
    drawn = Counter(selector.select(view, Pick(0), np.arange(3), rng) for _ in range(2000))
    assert drawn[1] / 2000 == pytest.approx(np.e / (1 + np.e), abs=0.03)
    assert drawn[2] < 3


def test_broadcast_asks_five_experts_about_each_feature_in_turn():
    case, asked = Case(problem(DOUBTFUL[:2]), 20, []), []
    for step in range(16):
        (pick,) = choose(Broadcast, case, case.view(), seed=step)
        case.answers.append((pick.task, pick.worker, 0))
        asked.append(pick.task)
    assert asked == [0] * 5 + [1] * 5 + [0] * 5 + [1]


class FitOnly(InferenceBackend):
    """A backend whose types do not grow between its fits."""

    name, kinds, provides = "fit-only", ("concept",), ("types",)

    def fit(self, evidence, rng):
        return BeliefPropagation(self.problem).fit(evidence, rng)


class FitOnlyPlugin:
    @hookimpl
    def crowdd_inference_backends(self):
        return [FitOnly]


def test_an_expert_who_came_after_the_fit_has_the_prior_over_types():
    registry = load_plugins()
    registry.add(FitOnlyPlugin(), Origin("fit-only", "fit-only", "1"))
    settings = {"kind": "concept", "features": {"a": {}, "b": {}}, "dispatch": "push"}
    project = LocalProject(settings | {"strategies": {"inference": "fit-only"}}, registry)
    project.send([events.WorkerAdd("early")], now=0)
    outputs = project.send([events.WorkerAdd("late")], now=0)
    assert "late" in {each.worker for each in outputs if type(each) is events.Query}
    prior = {name: each.prior for name, each in project.settings.all_expert_types.items()}
    assert project.workers()[1].types == pytest.approx(prior)

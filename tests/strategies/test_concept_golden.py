"""Six cases that were solved by enumeration in rational arithmetic."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crowdd.strategies.features.entropy import MaxEnt, entropy
from crowdd.strategies.features.evpi import NaiveEvpi
from crowdd.strategies.features.exact_evpi import ExactEvpi
from crowdd.strategies.features.minval import MinVal, chance_of_error
from crowdd.strategies.inference.belief_propagation import BeliefPropagation
from crowdd.strategies.inference.exact import Exact
from crowdd.strategies.inference.naive_bayes import NaiveBayes
from crowdd.strategies.recommenders.joint_optimum import JointOptimum
from crowdd.strategies.recommenders.mapsat import MapSat
from crowdd.strategies.verification.evpi import EvpiVerification
from tests.strategies.concept_cases import Case, problem, surrogate

GOLDEN = json.loads(Path(__file__).with_name("concept-golden.json").read_text())["cases"]
CASES = {golden["name"]: golden for golden in GOLDEN}
BACKENDS = {"exact": Exact, "naive_bayes": NaiveBayes}
RNG = np.random.default_rng(0)
each_case = pytest.mark.parametrize("name", CASES)
each_backend = pytest.mark.parametrize("backend", BACKENDS)


def load(name, constrained=True):
    golden = CASES[name]
    rows = ([golden["costs"]], [golden["budget"]]) if golden["budget"] and constrained else ()
    answers = [
        (each["feature"], each["expert"], ["T", "F", "DC"].index(each["answer"]))
        for each in golden["answers"]
    ]
    return Case(
        problem(golden["feature_prior"], golden["type_prior"][0], golden["response_model"], *rows),
        golden["n_experts"],
        answers,
        dict(enumerate(np.array(golden["type_prior"]))),
    )


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-9)


def first_choice(selector, case, view):
    return selector(case.problem).select(view, case.features, 1, RNG)[0]


@each_case
@each_backend
def test_beliefs_match_whether_fitted_or_updated(name, backend):
    case, expected = load(name), CASES[name]["expected"][backend]
    for belief in (case.fitted(BACKENDS[backend]), case.updated(BACKENDS[backend])):
        close(belief.probabilities, expected["marginals"])
        close(belief.arrays["types"], expected["type_posteriors"])


@each_case
@each_backend
def test_selectors_match(name, backend):
    case, expected = load(name), CASES[name]["expected"][backend]
    view = case.view(case.fitted(BACKENDS[backend]))
    marginals, count = view.belief.probabilities, len(case.features)
    close(entropy(marginals), expected["entropy_nats"])
    close(1 - chance_of_error(marginals), expected["minval"])
    present, gains = NaiveEvpi(case.problem).relative_gains(
        marginals, case.features, count, np.ones(count)
    )
    close(present * (1 + gains), expected["naive_evpi"])
    assert first_choice(MaxEnt, case, view) == expected["maxent_feature"]
    assert first_choice(MinVal, case, view) == expected["minval_feature"]
    assert first_choice(NaiveEvpi, case, view) == expected["naive_evpi_feature"]
    assert first_choice(EvpiVerification, case, view) == expected["naive_evpi_feature"]


@each_case
@each_backend
def test_mapsat_matches(name, backend):
    case, expected = load(name), CASES[name]["expected"][backend]
    view = case.view(case.fitted(BACKENDS[backend]))
    choice = MapSat(case.problem).recommend(view, case.features, RNG)
    assert choice.values.tolist() == expected["mapsat"]
    product = expected["mapsat_surrogate_probability"]
    close(surrogate(view.belief.probabilities, choice.values), product)
    close(
        choice.probability, expected["mapsat_true_probability"] if backend == "exact" else product
    )
    if "mapsat_without_budget" in expected:
        free = MapSat(load(name, constrained=False).problem).recommend(view, case.features, RNG)
        assert free.values.tolist() == expected["mapsat_without_budget"]


@each_case
def test_joint_optimum_and_exact_evpi_match(name):
    case, expected = load(name), CASES[name]["expected"]["exact"]
    view = case.view(case.fitted(Exact))
    choice = JointOptimum(case.problem).recommend(view, case.features, RNG)
    assert choice.values.tolist() == expected["joint_optimum"]
    close(choice.probability, expected["joint_optimum_probability"])
    selector, joint = ExactEvpi(case.problem), view.belief.arrays["joint"]
    close([selector.value(joint, i) for i in case.features], expected["exact_evpi"])
    assert first_choice(ExactEvpi, case, view) == expected["exact_evpi_feature"]


@each_case
def test_evidence_probability_matches(name):
    log_joint = load(name).updated(Exact).arrays["log_joint"]
    close(np.exp(log_joint).sum(), CASES[name]["expected"]["exact"]["evidence_probability"])


@pytest.mark.parametrize("name", ["one_answer", "tree"])
def test_belief_propagation_is_exact_on_a_tree(name):
    belief, expected = load(name).fitted(BeliefPropagation), CASES[name]["expected"]["exact"]
    close(belief.probabilities, expected["marginals"])
    close(belief.arrays["types"], expected["type_posteriors"])

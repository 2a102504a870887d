from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crowdd.plugin import SettingsError
from crowdd.strategies.inference.adaptive import Adaptive
from crowdd.strategies.inference.belief_propagation import BeliefPropagation
from crowdd.strategies.inference.exact import Exact
from crowdd.strategies.inference.monte_carlo import MonteCarlo
from crowdd.strategies.inference.naive_bayes import NaiveBayes
from tests.strategies.concept_cases import (
    PAPER,
    Case,
    crowd_case,
    marginals,
    problem,
    random_case,
    votes,
)

each_backend = pytest.mark.parametrize(
    "backend", [Exact, NaiveBayes, MonteCarlo, BeliefPropagation, Adaptive]
)


def total_variation(belief, other):
    return np.abs(belief.probabilities - other.probabilities).sum(axis=1).mean() / 2


def test_exact_equals_enumeration():
    for seed in range(120):
        case = random_case(seed)
        joint, types = case.enumerated()
        for belief in (case.fitted(Exact), case.updated(Exact, step=1 + seed % 3)):
            assert_allclose(belief.arrays["joint"], joint, atol=1e-10)
            assert_allclose(belief.probabilities, marginals(joint), atol=1e-10)
            assert_allclose(belief.arrays["types"], types, atol=1e-10)


def test_exact_refuses_a_size_that_would_not_fit():
    with pytest.raises(SettingsError, match=r"30 features.*belief-propagation"):
        Exact(problem(np.full((30, 3), 1 / 3)))


def test_belief_propagation_equals_enumeration_on_forests():
    for seed in range(60):
        case = random_case(seed)
        star = [row for row in case.answers if row[0] == 0 or row[1] == 0]
        case = replace(case, answers=star)
        joint, types = case.enumerated()
        belief = case.fitted(BeliefPropagation)
        assert_allclose(belief.probabilities, marginals(joint), atol=1e-9)
        assert_allclose(belief.arrays["types"], types, atol=1e-9)


def test_many_particles_approach_enumeration_for_any_model():
    for seed in range(12):
        case = random_case(seed)
        joint, types = case.enumerated()
        belief = case.fitted(MonteCarlo, particles=4000)
        assert_allclose(belief.probabilities, marginals(joint), atol=0.04)
        assert_allclose(belief.arrays["types"], types, atol=0.04)


@pytest.mark.parametrize("backend", [BeliefPropagation, MonteCarlo])
def test_approximations_stay_near_exact_at_seven_features(backend):
    cases = [crowd_case(seed, features=7, experts=20, answers=70) for seed in range(10)]
    for believe in (Case.fitted, Case.updated):
        distances = [total_variation(believe(case, backend), case.fitted(Exact)) for case in cases]
        assert np.mean(distances) < 0.015


def test_particles_do_not_collapse():
    belief = crowd_case(0, features=20, experts=40, answers=200).updated(MonteCarlo)
    assert np.unique(belief.arrays["particles"], axis=1).shape[1] > 80
    assert (belief.probabilities > 0).all()


def test_messages_kept_between_answers_track_a_full_fit():
    case = crowd_case(1, features=30, experts=25, answers=300)
    assert total_variation(case.updated(BeliefPropagation), case.fitted(BeliefPropagation)) < 0.002


@each_backend
def test_verification_pins_a_feature_against_prior_and_answers_and_exposes_the_expert(backend):
    priors = [[1, 0, 0], [0.3, 0.3, 0.4]]
    belief = Case(problem(priors), 2, [(0, 0, 0), (0, 1, 1)], verified={0: 1}).updated(backend)
    assert_allclose(belief.probabilities[0], [0, 1, 0], atol=1e-12)
    odds = 0.3 * np.array([0.1, 0.7]) / (0.7 / 3)
    assert_allclose(belief.worker_quality, odds / (1 + odds), atol=0.005)


@each_backend
def test_answers_that_the_model_rules_out_leave_a_valid_belief(backend):
    infallible = problem([[0.5, 0.5, 0], [1, 0, 0]], [1.0], [np.eye(3)])
    case = Case(infallible, 40, [(j % 2, j, j % 3) for j in range(40)])
    for belief in (case.fitted(backend), case.updated(backend)):
        assert_allclose(belief.probabilities.sum(axis=1), 1)
        assert belief.probabilities[:, 2].max() == 0
        assert np.isfinite(belief.worker_quality).all()


@each_backend
def test_thousands_of_answers_on_one_side_can_be_outvoted(backend):
    reliable = problem([[0.4, 0.4, 0.2]], [1.0], PAPER[:1])
    case = Case(reliable, 1500, [(0, j, int(j >= 500)) for j in range(1500)])
    assert case.updated(backend, step=500).probabilities[0, 1] > 0.99


@each_backend
def test_experts_who_join_later_start_from_their_prior(backend):
    case = crowd_case(2, features=4, experts=3, answers=8)
    before = case.fitted(backend)
    grown = replace(case, experts=5, type_priors={4: np.array([0.9, 0.1])})
    rng = np.random.default_rng(0)
    after = backend(case.problem).update(before, grown.evidence(), votes([]), rng)
    assert_allclose(after.probabilities, before.probabilities, atol=1e-9)
    expected = [*before.worker_quality, before.newcomer_quality, 0.9]
    assert_allclose(after.worker_quality, expected, atol=1e-9)


@pytest.mark.parametrize(("share", "configured"), [(0.2, 0.6), (0.6, 0.2)])
def test_adaptive_learns_a_share_that_was_configured_wrongly(share, configured):
    case = crowd_case(0, features=20, experts=150, answers=2000, share=share, configured=configured)
    for belief in (case.fitted(Adaptive), case.updated(Adaptive, step=100)):
        assert belief.newcomer_quality == pytest.approx(share, abs=0.1)


def test_adaptive_keeps_the_configured_share_until_answers_contradict_it():
    belief = crowd_case(0, features=5, experts=6, answers=12).fitted(Adaptive)
    assert belief.newcomer_quality == pytest.approx(0.3, abs=0.02)


def test_a_guessers_habit_has_the_dirichlet_multinomial_likelihood():
    all_true = problem(np.full((6, 3), 1 / 3))
    answers = [(i, 0, int(i == 5)) for i in range(6)]
    case = Case(all_true, 1, answers, {0: np.array([0.3, 0.7])}, dict.fromkeys(range(6), 0))
    knowing = 0.3 * 0.7**5 * 0.1
    guessing = 0.7 * (2 * 3 * 4 * 5 * 6) * 2 / (6 * 7 * 8 * 9 * 10 * 11)
    assert case.fitted(Adaptive).worker_quality[0] == pytest.approx(knowing / (knowing + guessing))


def test_adaptive_gives_a_valid_belief_for_any_model():
    for seed in range(40):
        case = random_case(seed)
        belief = case.updated(Adaptive)
        assert_allclose(belief.arrays["types"].sum(axis=1), 1)
        assert_allclose(belief.probabilities, marginals(case.enumerated()[0]), atol=0.25)


def test_a_type_with_no_share_stays_open_to_experts_who_are_given_it():
    nobody_knows = problem([[0.4, 0.4, 0.2]] * 2, type_prior=(0.0, 1.0))
    case = Case(nobody_knows, 2, [(0, 0, 0), (1, 1, 0)], {1: np.array([1.0, 0.0])})
    assert_allclose(case.fitted(Adaptive).worker_quality, [0, 1], atol=1e-12)

import numpy as np
import pytest

from crowdd import LocalProject
from crowdd.errors import PluginError
from crowdd.events import TaskAdd, Verification
from crowdd.strategies.verification import ebm_dense, ebm_matrix_free
from crowdd.strategies.verification.ebm_design import Design
from tests.labeling_crowds import crowd, slope_by_differences
from tests.projects import votes


@pytest.fixture
def design():
    probabilities = np.random.default_rng(0).dirichlet(np.full(3, 0.5), 40)
    return Design.of(crowd(tasks=40, workers=4, overlap=4).evidence(), probabilities)


def test_the_bound_equals_the_trace_written_out_in_full(design):
    features = np.zeros((40, design.n_features))
    features[design.row, design.feature] = 1
    fishers = [
        np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))
        for p, x in zip(design.probabilities, features, strict=True)
    ]
    shares = np.random.default_rng(1).dirichlet(np.ones(40))
    fisher = sum(fishers)
    information = fisher + 7 * np.tensordot(shares, fishers, 1) + 0.1 * np.eye(len(fisher))
    expected = np.trace(np.linalg.solve(information, fisher))
    assert ebm_dense.Bound(design, weight=7, ridge=0.1)(shares)[0] == pytest.approx(expected)


def test_the_gradient_matches_finite_differences(design):
    bound = ebm_dense.Bound(design, weight=7, ridge=0.1)
    shares = np.random.default_rng(1).dirichlet(np.ones(40))
    assert bound(shares)[1] == pytest.approx(slope_by_differences(bound, shares), abs=1e-5)


def test_descent_lowers_the_bound_and_stays_on_the_candidates(design):
    bound, candidates = ebm_dense.Bound(design, weight=7, ridge=0.1), np.arange(40) < 30
    shares = ebm_dense.best_shares(bound, candidates)
    assert bound(shares)[0] < bound(candidates / 30)[0] - 0.1
    assert shares[:30].sum() == pytest.approx(1)
    assert shares.min() == 0


@pytest.mark.parametrize("ridge", [0.01, 10])
def test_matrix_free_scores_approach_the_dense_gradient(design, ridge, monkeypatch):
    monkeypatch.setattr(ebm_matrix_free, "CELLS_AT_ONCE", 100_000)
    dense = -ebm_dense.Bound(design, weight=1, ridge=ridge)(np.zeros(40))[1]
    estimate = ebm_matrix_free.leverages(design, ridge, np.random.default_rng(0), probes=6000)
    assert estimate == pytest.approx(dense, rel=0.08)


@pytest.mark.parametrize("form", ["dense", "matrix-free"])
@pytest.mark.parametrize(
    "backend", ["hierarchical", "dawid-skene", "semi-supervised", "majority-vote"]
)
def test_it_finds_more_errors_than_chance_over_any_backend(backend, form):
    world = crowd(tasks=500)
    strategies = {"inference": backend, "verification_selector": {"name": "ebm", "form": form}}
    project = world.project([Verification("t0", world.truths["t0"])], strategies=strategies)
    results, chosen = project.results(), project.review(60)
    wrong = {
        t for t, label in zip(results.tasks, results.label, strict=True) if label != world.truths[t]
    }
    assert len(set(chosen) - {"t0"}) == 60
    assert len(wrong & set(chosen)) / 60 > 1.5 * len(wrong) / 500


@pytest.mark.parametrize("form", ["dense", "matrix-free"])
def test_tasks_without_votes_come_last(form):
    selector = {"name": "ebm", "form": form}
    project = LocalProject(
        {"labels": ["a", "b"], "strategies": {"verification_selector": selector}}
    )
    project.send([TaskAdd("idle")])
    assert project.review(5) == ["idle"]
    project.send(votes("voted", ann="a"))
    assert project.review(5) == ["voted", "idle"]


def test_a_large_project_goes_matrix_free_unless_dense_is_forced():
    world = crowd(tasks=300, workers=500, labels=10)
    assert len(world.project(strategies={"verification_selector": "ebm"}).review(5)) == 5
    forced = world.project(strategies={"verification_selector": {"name": "ebm", "form": "dense"}})
    with pytest.raises(PluginError, match="too large"):
        forced.review(5)

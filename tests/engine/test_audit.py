import numpy as np
import pytest
from scipy.stats import hypergeom

from crowdd import LocalProject
from crowdd.engine.audit.report import fewest_correct
from crowdd.engine.belief.calibration import Calibration, fit_calibration
from crowdd.events import Answer, Verification
from tests.labeling_crowds import crowd


@pytest.mark.parametrize(
    ("population", "drawn", "correct"),
    [(1, 1, 0), (1, 1, 1), (108, 100, 90), (500, 30, 30), (500, 30, 0), (5_000_000, 2000, 1700)],
)
def test_the_bound_is_the_least_that_the_sample_does_not_refute(population, drawn, correct):
    bound = fewest_correct(population, drawn, correct)
    assert hypergeom.sf(correct - 1, population, bound, drawn) > 0.05
    assert bound == 0 or hypergeom.sf(correct - 1, population, bound - 1, drawn) <= 0.05


def test_the_bound_holds_95_times_in_100_whatever_the_accuracy():
    bounds = np.array([fewest_correct(400, 50, correct) for correct in range(51)])
    for good in range(0, 401, 7):
        assert hypergeom.pmf(np.flatnonzero(bounds <= good), 400, good, 50).sum() >= 0.95


@pytest.mark.parametrize(
    "true", [Calibration(1), Calibration(0.5), Calibration(2, uniform_share=0.35)]
)
def test_a_large_audit_recovers_the_true_calibration(true):
    rng = np.random.default_rng(0)
    held = rng.dirichlet(np.full(3, 0.3), 6000)
    truths = (rng.random((6000, 1)) > true.apply(held).cumsum(axis=1)).sum(axis=1)
    found = fit_calibration(held, truths).apply(held)
    assert np.abs(found - true.apply(held)).mean() < 0.015
    assert (found.argmax(axis=1) == held.argmax(axis=1)).all()


def test_one_audit_changes_little():
    held = np.array([[0.8, 0.2]])
    for truth in (0, 1):
        assert fit_calibration(held, np.array([truth])).apply(held) == pytest.approx(held, abs=0.04)


@pytest.mark.parametrize("backend", ["hierarchical", "dawid-skene"])
def test_an_audit_reveals_a_crowd_that_agrees_and_is_wrong(backend):
    world = crowd(tasks=1000, labels=2, accuracy=(0.97, 0.99))
    world.truth[::3] ^= 1
    strategies = {"inference": backend}
    assert world.project(strategies=strategies).results().confidence.mean() > 0.93
    audits = [Verification(*pair, audit=True) for pair in list(world.truths.items())[:150]]
    results = world.project(audits, strategies=strategies).results()
    assert results.confidence[150:].mean() == pytest.approx(2 / 3, abs=0.06)


def test_worker_intervals_cover_the_true_accuracy():
    world = crowd(tasks=1500, workers=40)
    reports = {report.worker: report for report in world.project().workers()}
    ends = np.array([(reports[f"w{n}"].low, reports[f"w{n}"].high) for n in range(40)])
    assert np.mean((ends[:, 0] <= world.accuracy) & (world.accuracy <= ends[:, 1])) >= 0.95
    assert ends[0, 1] < ends[-1, 0]


def test_only_truths_narrow_the_interval_of_one_who_works_alone():
    project = LocalProject({"labels": ["a", "b"]})
    project.send([Answer(f"t{task}", "ann", "ab"[task % 2]) for task in range(200)])
    assert project.workers()[0].low < 0.3
    project.send([Verification(f"t{task}", "ab"[task % 2]) for task in range(200)])
    assert project.workers()[0].low > 0.95

from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.stats import hypergeom

from crowdd.engine.audit import bound
from crowdd.engine.audit.check_plan import risk_share
from crowdd.engine.audit.standing import errors_allowed
from crowdd.events import AuditStage


def is_misled(design, draws, wrong, checked):
    findings = bound.Findings(checked, checked & wrong, np.ones_like(wrong))
    proof = bound.best_proof(design, np.array(draws), findings)
    vouched = ~checked & (np.arange(len(wrong)) < proof.accepted)
    vouched[list(draws[: design.stages[proof.stage].size])] = False
    return (wrong & vouched).sum() > proof.hidden


@pytest.mark.parametrize(("total", "marked", "drawn"), [(10, 3, 4), (10, 9, 8), (5000, 400, 900)])
def test_the_hypergeometric_is_scipys(total, marked, drawn):
    counts = np.arange(drawn + 2)
    ours = bound.hypergeometric(counts, total, marked, drawn)
    assert ours == pytest.approx(hypergeom.pmf(counts, total, marked, drawn), abs=1e-10)


def test_the_chance_that_any_stage_misleads_is_that_of_enumeration():
    stages, limit = [AuditStage(2, 0), AuditStage(4, 1), AuditStage(5, 2)], 3
    misled = [
        any(sum(place < limit + s.errors for place in draws[: s.size]) <= s.errors for s in stages)
        for draws in permutations(range(9), 5)
    ]
    assert bound.chance_to_mislead(9, limit, stages) == pytest.approx(np.mean(misled))


def test_a_staged_design_uses_nearly_all_its_risk_and_no_more():
    design = bound.staged_design(1000, 101, [3, 9, 22], 0.045)
    assert 0.042 < bound.chance_to_mislead(1000, 101, design.stages) <= 0.045
    rng, wrong, misled = np.random.default_rng(0), np.arange(1000) % 4 == 0, 0
    for _ in range(3000):
        draws = rng.permutation(1000)[: design.stages[-1].size]
        misled += is_misled(design, draws, wrong, np.isin(np.arange(1000), draws))
    assert 0.035 < misled / 3000 < 0.055


@pytest.mark.parametrize("floor", [0, 5, 8, 11])
@pytest.mark.parametrize("skipped", [(), (1, 6)])
def test_no_labels_mislead_a_capped_audit_more_often_than_its_risk(floor, skipped):
    design, rng, worst = bound.capped_design(11, 3, 5, floor, 0.2), np.random.default_rng(1), 0
    samples = list(combinations(range(11), 5))
    for wrong in [np.arange(11) < 4, np.arange(11) >= 5, *(rng.random((3, 11)) < 0.5)]:
        answered = (np.isin(np.arange(11), list({*draws} - {*skipped})) for draws in samples)
        misled = [is_misled(design, d, wrong, c) for d, c in zip(samples, answered, strict=True)]
        worst = max(worst, np.mean(misled))
    assert worst <= 0.2
    assert worst > 0 or skipped


def test_a_drawn_task_without_a_truth_counts_as_wrong():
    design = bound.staged_design(100, 11, [1], 0.05)
    draws, nothing = np.arange(design.stages[0].size) * 2, np.zeros(100, bool)
    checked = np.isin(np.arange(100), draws)
    assert (
        bound.best_proof(design, draws, bound.Findings(checked, nothing, ~nothing)).accepted == 100
    )
    checked[[4, 20]] = False
    assert (
        bound.best_proof(design, draws, bound.Findings(checked, nothing, ~nothing)).accepted == 20
    )


def test_all_audits_together_keep_the_risk():
    assert 0.999 < sum(map(risk_share, range(1, 1000))) <= 1


def test_the_target_is_read_as_a_decimal():
    assert [errors_allowed(t, n) for t, n in [(0.9, 1000), (0.95, 19), (1.0, 50)]] == [100, 0, 0]

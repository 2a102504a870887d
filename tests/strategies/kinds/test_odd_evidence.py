"""The backends of multi, rating and number, on small random projects with extreme values."""

import json
from dataclasses import replace

import numpy as np
import pytest

from crowdd.plugin import Change, Evidence, Problem, Votes
from crowdd.strategies.kinds.multi import Multi
from crowdd.strategies.kinds.number import Number
from crowdd.strategies.kinds.rating import Rating
from crowdd.strategies.values.averages import Mean, Median
from crowdd.strategies.values.label_majority import LabelMajority
from crowdd.strategies.values.multi import MultiSelect
from crowdd.strategies.values.number import Numbers
from crowdd.strategies.values.rating import Ordinal
from crowdd.strategies.values.sums import part_of

SETS = [(), (0,), (1,), (0, 1), tuple(range(40))]
NUMBERS = [0.0, 1.0, 1.0000001, 2.5, 3.0, -7.0, 1e-300, 1e15, -1e15]
CASES = {
    "multi": (MultiSelect, Multi([f"l{n}" for n in range(40)], 1), SETS),
    "two labels": (MultiSelect, Multi(["a", "b"]), SETS[:4]),
    "majority": (LabelMajority, Multi(["a", "b"]), SETS[:4]),
    "rating": (Ordinal, Rating(["5", "2", "1"]), [0, 1, 2]),
    "two grades": (Ordinal, Rating(["no", "yes"]), [0, 1]),
    "median": (Median, Rating(["5", "2", "1"]), [0, 1, 2]),
    "number": (Numbers, Number(), NUMBERS),
    "exact": (Numbers, Number(tolerance=0), NUMBERS),
    "mean": (Mean, Number(), NUMBERS),
}


def check_on_a_random_project(backend, kind, values, rng):
    n_tasks, n_workers = rng.choice([1, 2, 5, 40]), rng.choice([1, 2, 6])
    places = rng.choice(len(values), rng.integers(1, len(values) + 1), replace=False)
    task, worker = np.nonzero(rng.random((n_tasks, n_workers)) < rng.choice([0, 0.4, 1]))
    votes = Votes(task, worker, rng.choice(places, len(task)))
    truths = rng.integers(len(values), size=n_tasks)
    verified = np.where(rng.random(n_tasks) < rng.choice([0, 0.3, 1]), truths, -1)
    evidence = replace(Evidence.from_votes(votes, n_tasks, n_workers, verified), values=values)
    strategy = backend(Problem(kind.name, kind.labels, answer_kind=kind))
    model = strategy.learn(evidence, rng)
    assert ((model.worker_quality >= 0) & (model.worker_quality <= 1)).all()

    # A newcomer then answers every task, with values that the fit may not have seen.
    tasks = np.arange(n_tasks)
    later = Votes(
        np.append(task, tasks[1:]),
        np.append(worker, np.full(n_tasks - 1, n_workers + 1)),
        np.append(votes.label, truths[1:]),
    )
    grown = replace(Evidence.from_votes(later, n_tasks, n_workers + 2), values=values)
    whole = Change(tasks, later, later.task)
    found = strategy.estimate(model, grown, whole)
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    assert (found.expected_loss >= 0).all() and np.isfinite(found.expected_loss).all()
    assert [kind.check(kind.plain(value)) for value in found.values] == found.values
    json.dumps(found.details, allow_nan=False)
    alone = strategy.estimate(model, grown, part_of(whole, tasks == n_tasks - 1))
    assert alone.confidence[0] == pytest.approx(found.confidence[-1], abs=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_results_are_sound_and_one_task_alone_gets_the_same(case):
    for seed in range(15):
        check_on_a_random_project(*CASES[case], np.random.default_rng(seed))

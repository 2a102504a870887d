"""The adapter is found by its entry point, and compared with crowd-kit called directly."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from crowdkit import aggregation

from crowdd import LocalProject, events
from crowdd.testing import assert_conforms

LABELS = ["dog", "unused", "cat", "bird"]
FEW = {"n_iter": 2}
BACKENDS: dict[str, tuple[str, dict[str, int]]] = {
    "crowd-kit-majority-vote": ("MajorityVote", {}),
    "crowd-kit-dawid-skene": ("DawidSkene", FEW),
    "crowd-kit-one-coin": ("OneCoinDawidSkene", FEW),
    "crowd-kit-glad": ("GLAD", FEW),
    "crowd-kit-mace": ("MACE", FEW),
}


def simulated_answers() -> Any:
    rng = np.random.default_rng(0)
    given = ["bird", "cat", "dog"]
    # Called directly, MACE needs workers and labels to first appear in ascending order.
    rows = [("t00", f"w{worker}", given[worker // 2]) for worker in range(6)]
    rows += [
        (f"t{task:02}", f"w{worker}", given[task % 3 if rng.random() < 0.6 else rng.integers(3)])
        for task in range(1, 30)
        for worker in sorted(rng.choice(6, 3, replace=False))
    ]
    return pd.DataFrame(rows, columns=["task", "worker", "label"])


def through_crowdd(name: str, facts: list[events.Inbound]) -> Any:
    backend = {"name": name, **BACKENDS[name][1]}
    project = LocalProject({"labels": LABELS, "strategies": {"inference": backend}})
    rows = simulated_answers().to_numpy()[::-1]
    project.send([*facts, *(events.Answer(*row) for row in rows)])
    results = project.results()
    return pd.DataFrame(results.probabilities, results.tasks, results.labels)


def assert_same(found: Any, expected: Any) -> None:
    expected = expected.reindex(columns=LABELS, fill_value=0.0)
    np.testing.assert_allclose(found.loc[expected.index], expected, atol=1e-6)


@pytest.mark.parametrize("name", BACKENDS)
def test_each_backend_conforms(name: str) -> None:
    assert_conforms(name, BACKENDS[name][1])


@pytest.mark.parametrize("name", BACKENDS)
def test_probabilities_are_crowd_kits_own(name: str) -> None:
    model, options = BACKENDS[name]
    expected = getattr(aggregation, model)(**options).fit_predict_proba(simulated_answers())
    found = through_crowdd(name, [events.TaskAdd("unanswered")])
    assert_same(found, expected)
    assert found.loc["unanswered"].tolist() == [0.25] * 4


def test_dawid_skene_learns_from_verified_tasks() -> None:
    truths = {"t00": "cat", "t01": "cat", "t02": "bird"}
    expected = aggregation.DawidSkene(**FEW).fit_predict_proba(
        simulated_answers(), pd.Series(truths)
    )
    facts: list[events.Inbound] = [events.Verification(*pair) for pair in truths.items()]
    facts.append(events.Verification("unanswered", "unused"))
    assert_same(through_crowdd("crowd-kit-dawid-skene", facts), expected)


def test_replay_compares_it_with_the_default(tmp_path: Path) -> None:
    simulated_answers().to_csv(tmp_path / "answers.csv", index=False)
    replay = ["replay", "answers.csv", "--json", "--compare", "inference=crowd-kit-majority-vote"]
    shown = subprocess.check_output([sys.executable, "-m", "crowdd", *replay], cwd=tmp_path)
    assert "crowd-kit-majority-vote" in json.dumps(json.loads(shown))


def test_listing_plugins_imports_neither_crowd_kit_nor_pandas() -> None:
    command = [sys.executable, "-X", "importtime", "-m", "crowdd", "plugins", "list", "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    strategies = json.loads(run.stdout)["strategies"]
    assert [each["name"] for each in strategies if each["plugin"] == "crowd-kit"] == list(BACKENDS)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "crowdd_crowd_kit.backends" in imported
    assert not {"crowdkit", "pandas"} & imported

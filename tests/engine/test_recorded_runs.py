"""A project that uses nothing new publishes what it always did, event for event."""

import json
from pathlib import Path

import pytest

from tests.engine.recorded_runs import RUNS, digest_of_run

RECORDED = json.loads(Path(__file__).with_name("recorded_runs.json").read_text())


@pytest.mark.parametrize(("kind", "dispatch", "seed"), RUNS)
def test_a_seeded_run_gives_the_recorded_outputs(kind, dispatch, seed):
    assert digest_of_run(kind, dispatch, seed) == RECORDED[f"{kind}-{dispatch}-{seed}"]

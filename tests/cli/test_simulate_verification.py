import json

import pytest
from click.testing import CliRunner

from crowdd.cli.simulate_verification import verification
from crowdd.errors import SettingsError
from crowdd.simulation import verification as trial


@pytest.fixture(autouse=True)
def _small_worlds(monkeypatch):
    monkeypatch.setattr(trial, "TASKS", 300)
    monkeypatch.setattr(trial, "WORKERS", 12)
    monkeypatch.setattr(trial, "BUDGETS", (0, 100))
    monkeypatch.setattr("crowdd.simulation.verification_plot.BUDGETS", (0, 100))


def run(*arguments):
    return CliRunner().invoke(verification, ["--runs", "1", "--diagonal", "0.6", *arguments])


@pytest.mark.slow
def test_chosen_verifications_beat_random_ones_in_every_panel(tmp_path):
    result = run("--json", "--sweeps", "--plot", str(tmp_path / "figure.svg"))
    panels = json.loads(result.stdout)["panels"]
    assert [(panel["balance"], panel["iterations"]) for panel in panels] == [
        *((balance, None) for balance in (1, 0.5, 2, 4)),
        *((1, iterations) for iterations in (2, 3, 4, 5)),
    ]
    for panel in panels:
        final = {name: line["accuracy"][-1] for name, line in panel["strategies"].items()}
        assert min(final["ebm"], final["uncertainty"]) > final["random"]
    assert "EM stopped after 2" in (tmp_path / "figure.svg").read_text()


def test_a_named_selector_meets_the_same_worlds():
    rows = run("--verification-selector", "ebm").stdout.splitlines()
    (paper,) = (row.split()[1:] for row in rows if row.startswith("ebm"))
    (named,) = (row.split()[2:] for row in rows if row.startswith("with ebm"))
    assert named == paper


def test_a_flag_that_cannot_work_is_refused():
    assert "no effect" in run("--expert-selector", "greedy").output
    assert isinstance(run("--inference", "dawid-sken").exception, SettingsError)

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from crowdd.cli.main import cli
from crowdd.cli.simulate import CONCEPT_PRESETS
from crowdd.simulation.concept import play
from crowdd.simulation.concept_presets import PRESETS


def simulate(*arguments):
    return CliRunner().invoke(cli, ["simulate", *map(str, arguments), "--jobs", "1"])


def test_every_preset_has_a_command_that_describes_it():
    assert list(CONCEPT_PRESETS) == list(PRESETS)
    for name, preset in PRESETS.items():
        assert f"{preset.features} features, {preset.share:.0%}" in CONCEPT_PRESETS[name]


def test_json_reports_the_named_strategy_after_the_last_query():
    flags = ["--runs", 6, "--queries", 8, "--seed", 4, "--inference", "exact", "--json"]
    report = json.loads(simulate("inference", *flags).stdout)
    preset = replace(PRESETS["inference"], queries=8)
    runs = [play(preset, {"inference": "exact"}, 4, run) for run in range(6)]
    assert report["success"] == pytest.approx(sum(run.satisfied[8] for run in runs) / 6)
    assert report["predicted_success"] == pytest.approx(sum(run.predicted[8] for run in runs) / 6)
    assert len(report["success_by_queries"]) == 9


def test_compare_lists_and_plots_the_papers_strategies(tmp_path):
    figure = tmp_path / "figure.svg"
    result = simulate("experts", "--runs", 2, "--queries", 4, "--compare", "--plot", figure)
    for label in ("default", *PRESETS["experts"].compared):
        assert label in result.stdout
        assert label in figure.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["features", "--inference", "exact"], "belief-propagation"),
        (["features", "--feature-selector", "minvall"], 'did you mean "minval"'),
        (["features", "--plot", "figure.doc"], ".png"),
        (["features", "--plot", "missing/figure.png"], "folder does not exist"),
        (["features", "-o", "missing/figures.txt"], "folder does not exist"),
    ],
)
def test_a_mistake_is_refused_before_any_run(arguments, message):
    result = simulate(*arguments, "--runs", 100_000)
    assert result.exit_code != 0
    assert message in result.stderr

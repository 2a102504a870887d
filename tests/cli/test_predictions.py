"""--predictions on each command that takes it, and models in what the commands show."""

import json
import re

import pytest
from click.testing import CliRunner

from crowdd import Client
from crowdd.cli.main import cli
from tests.model_worlds import World
from tests.servers import caught_up


def run(command, status=0, **given):
    result = CliRunner().invoke(cli, command, catch_exceptions=False, **given)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = World(tasks=300, skill=0.7)
    truth = {task: f"l{label}" for task, label in zip(world.names, world.truth, strict=True)}
    said = [[each.task, *each.probabilities.values()] for each in world.predictions()]
    for name, rows in {
        "answers": [("task", "worker", "label")]
        + [(each.task, each.worker, each.label) for each in world.answers(2)],
        "resnet": [("task", *world.labels), *said],
        "truth": [("task", "label"), *truth.items()],
    }.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(",".join(map(str, r)) for r in rows))
    return truth


def test_aggregate_gains_from_a_model_and_says_what_it_is_worth(truth):
    def accuracy(result):
        tasks = json.loads(result.stdout)["tasks"]
        return sum(tasks[task]["label"] == label for task, label in truth.items()) / len(truth)

    beside = run("aggregate answers.csv --predictions resnet.csv --json")
    assert accuracy(beside) > accuracy(run("aggregate answers.csv --json")) + 0.1
    estimate = re.search(r"Model resnet: about ([\d.]+)%", beside.stderr)[1]
    assert float(estimate) == pytest.approx(92, abs=4)
    alone = run("aggregate --predictions resnet.csv --json")
    assert accuracy(alone) == pytest.approx(0.92, abs=0.01)
    assert "Model resnet has no weight: no answer or true label has checked it" in alone.stderr


def test_an_expert_and_a_model_need_no_crowd(truth):
    sheet = run("review --predictions resnet.csv -n 5").stdout
    assert len(sheet.splitlines()) == 6
    replay = "replay --predictions resnet.csv --truth truth.csv --target 0.9 --json"
    played = json.loads(run(replay).stdout)
    assert played["certified"] and played["accuracy"] >= 0.9
    assert played["answers_used"] == 0 and played["verified"] < 150
    assert "need a truth" in run("replay --predictions resnet.csv", 1).stderr


def test_replay_and_report_buy_fewer_answers_beside_a_model(truth):
    replay = "replay answers.csv --truth truth.csv --json"
    without, beside = (
        json.loads(run(replay + flag).stdout) for flag in ("", " --predictions resnet.csv")
    )
    # These workers dissent from a sure model so often that it saves few of their answers.
    assert beside["answers_used"] < 0.85 * without["answers_used"]
    assert beside["accuracy"] > without["accuracy"]
    page = run("report answers.csv --predictions resnet.csv").stdout
    assert "<h2>Models</h2>" in page
    alone = run("report answers.csv").stdout
    saved = [re.search(r"With (\d+)% fewer answers", each) for each in (alone, page)]
    assert int(saved[1][1]) > (int(saved[0][1]) if saved[0] else 0) + 10


def test_no_result_replaces_the_predictions(truth):
    assert "one of the inputs" in run("aggregate --predictions resnet.csv -o resnet.csv", 1).stderr


def test_a_live_project_takes_a_file_and_shows_its_model(truth, redis_server, daemon):
    def live(command):
        return run(command, env={"CROWDD_REDIS_URL": redis_server.url}).stdout

    live("project create beside --labels l0,l1,l2")
    live("import beside --predictions resnet.csv")
    live("import beside answers.csv --predictions resnet.csv")
    with Client(redis_server.url) as client:
        caught_up(client, "beside")
    [model] = json.loads(live("workers beside --models --json"))
    assert (model["model"], model["predictions"], model["trusted"]) == ("resnet", 300, True)
    assert model["accuracy"] == pytest.approx(0.92, abs=0.04)
    assert "resnet" in live("workers beside")
    assert "resnet" not in live("workers beside --csv")
    [explained] = json.loads(live("explain beside t0 --json"))["predictions"]
    assert explained["weight"] > 0
    assert "resnet" in live("explain beside t0")

import csv
import io
import json

import pytest
from click.testing import CliRunner

from crowdd import Client
from crowdd import events as e
from crowdd.cli.main import cli
from tests.orders import World, recompute
from tests.servers import Daemon, RedisProcess, wait_until


def run(*words, ok=True, **env):
    result = CliRunner().invoke(cli, list(map(str, words)), env=env)
    assert (result.exit_code == 0) == ok, result.output
    assert not isinstance(result.exception, Exception), result.exception
    return result


@pytest.mark.slow
def test_an_order_is_certified_across_a_restart_of_the_daemon(tmp_path):
    world, outputs = World(200), []
    with RedisProcess(tmp_path) as server, Client(server.url) as client:

        def crowdd(*words, ok=True):
            return run(*words, ok=ok, CROWDD_REDIS_URL=server.url)

        def play_until(is_done):
            def turn():
                deliveries = client.read("birds", "platform", count=1000, wait=0.1)
                outputs.extend(new := [each.event for each in deliveries])
                client.send("birds", world.replies(new))
                client.ack("birds", "platform", deliveries)
                return any(map(is_done, new))

            wait_until(turn, 90)

        client.create("birds", world.settings(verification_budget=25))
        client.send("birds", world.opening)
        with Daemon(server.url, tmp_path / "first.log"):
            play_until(lambda output: type(output) is e.ProjectFinished)
        assert "not certified" in crowdd("certificate", "birds", ok=False).stderr
        assert "not certified" in crowdd("export", "birds").stderr
        assert "to finish" in crowdd("status", "birds").stdout

        crowdd("project", "set", "birds", "verification_budget=")
        with Daemon(server.url, tmp_path / "second.log"):
            play_until(lambda output: type(output) is e.ProjectFinished)
        published, finished = outputs[-2:]
        proof = json.loads(crowdd("certificate", "birds", "--json").stdout)
        assert (finished.reason, proof["id"]) == ("done", published.id)
        assert recompute(proof) == published.most_wrong <= 20
        rows = csv.DictReader(io.StringIO(crowdd("export", "birds").stdout))
        exported = {row["task"]: row["label"] for row in rows}
        assert exported == {row["task"]: row["label"] for row in proof["labels"]}
        assert exported == {o.task: o.label for o in outputs if type(o) is e.TaskDecided}
        for command in ("certificate", "status"):
            assert "assuming that the expert is right" in crowdd(command, "birds").stdout


@pytest.fixture
def history(tmp_path):
    """Four answers on each of 400 tasks, and the truth of 300."""
    world = World(400)
    answers = [world.answer(task, w) for task in world.truth for w in world.workers[:4]]
    lines = ["task,worker,label", *(f"{a.task},{a.worker},{a.label}" for a in answers)]
    (tmp_path / "answers.csv").write_text("\n".join(lines))
    truths = ["task,label", *map(",".join, list(world.truth.items())[100:])]
    (tmp_path / "truth.csv").write_text("\n".join(truths))
    return ["replay", tmp_path / "answers.csv", "--truth", tmp_path / "truth.csv"]


def test_a_replay_prices_an_order_for_the_tasks_with_a_truth(history):
    order = [*history, "--target", 0.9, "--answer-price", 0.5, "--verification-price", 4, "--json"]
    bought = json.loads(run(*order).stdout)
    in_hand = json.loads(run(*order, "--answer-budget", "100%").stdout)
    for each in bought, in_hand:
        assert each["certified"] and each["accuracy"] >= 0.9 and each["verified"] < 200
        assert each["cost"] == 0.5 * each["answers_used"] + 4 * each["verified"]
    assert bought["answers_used"] <= 1200 and in_hand["answers_used"] == 1600


def test_a_replay_says_what_a_cap_on_checks_leaves_unproved(history):
    text = run(*history, "--target", 0.99, "--verify", 40).stdout
    assert "not certified" in text and "to finish" in text


def test_a_replay_refuses_an_order_that_it_cannot_try(history):
    assert "truth" in run(*history[:2], "--target", 0.9, ok=False).stderr
    assert "--target" in run(*history, "--target", 95, ok=False).stderr
    assert "no verifications" in run(*history, "--target", 0.9, "--verify", 0, ok=False).stderr

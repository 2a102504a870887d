import csv
import io
import json
import os
import random
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner

from crowdd import Client
from crowdd import events as e
from crowdd.cli.main import cli
from tests.projects import votes
from tests.servers import Daemon, RedisProcess, caught_up, wait_until


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with RedisProcess(folder) as server, Daemon(server.url, folder / "log"):
        yield server.url


@pytest.fixture
def crowdd(url):
    def run(*words, ok=True):
        result = CliRunner().invoke(cli, list(map(str, words)), env={"CROWDD_REDIS_URL": url})
        assert (result.exit_code == 0) == ok, result.output
        assert not isinstance(result.exception, Exception), result.exception
        return result.stdout if ok else result.stderr

    return run


@pytest.fixture
def send(url):
    def run(name, events):
        with Client(url) as client:
            client.send(name, events)
            caught_up(client, name)

    return run


def test_explain_denies_no_audit_under_a_target(crowdd, send):
    for name, settings in {"plain": [], "ordered": ["target_accuracy=0.9"]}.items():
        crowdd("project", "create", name, "--labels", "cat,dog", *settings)
        send(name, votes("t", a="cat"))
        text = crowdd("explain", name, "t")
        assert "model's own" in text and ("no random audit" in text) == (name == "plain")


def test_a_project_that_can_have_no_certificate_is_not_told_to_order_one(crowdd):
    crowdd("project", "create", "recipe", "--features", "eggs,rum")
    crowdd("project", "create", "ranking", "--kind", "pairwise")
    for name in ("recipe", "ranking"):
        assert "project has no certificate" in crowdd("certificate", name, ok=False)


def test_a_token_for_a_misspelled_project_comes_with_a_warning(crowdd, url):
    crowdd("project", "create", "guarded", "--labels", "cat,dog")
    for name in ("guarded", "gaurded"):
        words = ["token", "create", "--role", "expert", "--project", name, "--redis", url]
        result = CliRunner().invoke(cli, words)
        assert len(result.stdout.split()) == 1
        assert ("no project" in result.stderr) == (name == "gaurded")


def test_a_projects_life(crowdd, send, tmp_path):
    crowdd("project", "create", "life", "--labels", 'cat, dog,"a,b"', "max_answers=3")
    send("life", votes("=1+1", a="dog", b="dog", c="dog") + votes("t\x1b[2J", a="cat"))
    status = json.loads(crowdd("status", "life", "--json"))
    assert [status[key] for key in ("tasks", "answers", "rejected", "lag")] == [2, 4, 0, 0]
    assert "unchecked" in crowdd("status", "life")
    header, first, _ = csv.reader(io.StringIO(crowdd("export", "life")))
    assert (header[:5], first[:2]) == (
        ["task", "label", "confidence", "answers", "status"],
        ["'=1+1", "dog"],
    )
    assert "\x1b" not in crowdd("explain", "life", "t\x1b[2J")
    assert "max_answers 3" in crowdd("explain", "life", "=1+1")
    assert json.loads(crowdd("follow", "life", "--from-start", "-n", 1))["type"] == "task.decided"

    crowdd(
        "project",
        "set",
        "life",
        "confidence_by_label.dog=0.8",
        "max_answers=",
        "--inference",
        "dawid-skene",
        "strategies.inference.iterations=4",
    )
    crowdd("project", "pause", "life")
    shown = tomllib.loads(crowdd("project", "show", "life"))
    assert (shown["labels"], shown["confidence_by_label"], shown["paused"]) == (
        ["cat", "dog", "a,b"],
        {"dog": 0.8},
        True,
    )
    assert (shown["strategies"]["inference"], shown["max_answers"] > 3) == (
        {"name": "dawid-skene", "iterations": 4},
        True,
    )

    crowdd("backup", "life", "-o", tmp_path / "backup")
    crowdd("project", "delete", "life")
    assert "life" not in crowdd("project", "list")
    crowdd("restore", tmp_path / "backup")
    crowdd("project", "resume", "life")
    send("life", [e.WorkerReady("z")])
    assert json.loads(crowdd("status", "life", "--json"))["in_flight"] == 1


def test_rejected_events_can_be_sent_again_once_the_cause_is_mended(crowdd, send):
    crowdd("project", "create", "mend", "--labels", "cat,dog")
    send("mend", votes("t", a="fox", b="owl"))
    fox, _ = json.loads(crowdd("rejected", "list", "mend", "--json"))
    crowdd("project", "set", "mend", "labels=cat,dog,fox")
    crowdd("rejected", "resend", "mend", fox["id"])
    send("mend", [])
    assert json.loads(crowdd("status", "mend", "--json"))["answers"] == 1
    assert "fox" not in crowdd("rejected", "list", "mend").replace("cat, dog, fox", "")


def test_a_careless_workers_record_follows_them_to_another_project(crowdd, send, tmp_path):
    for name in ("before", "after"):
        crowdd("project", "create", name, "--labels", "cat,dog")
    for number, truth in enumerate(["cat", "dog"] * 20):
        guess = ["cat", "dog"][number // 2 % 2]
        send(
            "before",
            [
                e.Verification(str(number), truth),
                *votes(str(number), careless=guess, careful=truth),
            ],
        )
    assert "95% interval" in crowdd("workers", "before")
    crowdd("workers", "before", "-o", tmp_path / "records.csv")
    crowdd("workers", "after", "--prior", tmp_path / "records.csv")
    send("after", votes("t", careless="cat", careful="dog"))
    careless, careful = json.loads(crowdd("explain", "after", "t", "--json"))["answers"]
    assert careless["weight"] < careful["weight"] / 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("status nowhere", "no project nowhere"),
        ("project create x --labels a,b max_answer=3", 'did you mean "max_answers"'),
        ("project create x --labels a,b three", "KEY=VALUE"),
        ("project create x", "--labels"),
        ("project list --redis localhost", "must start with redis://"),
        (f"restore {__file__}", "not a backup"),
    ],
)
def test_a_mistake_gets_one_clear_message(crowdd, words, message):
    assert message in crowdd(*words.split(maxsplit=1 if "restore" in words else -1), ok=False)


@pytest.mark.slow
@pytest.mark.parametrize("with_server", [True, False])
def test_the_demo_ends_by_itself_ahead_of_majority_vote(with_server, tmp_path):
    env = {**os.environ, **({} if with_server else {"PATH": str(tmp_path)})}
    command = [sys.executable, "-m", "crowdd", "demo", "--json"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    scores = {(score["project"], score["method"]): score for score in json.loads(done.stdout)}
    ours, theirs = scores["labeling", "crowdd"], scores["labeling", "majority vote of 7"]
    assert ours["answers"] < theirs["answers"]
    assert ours["accuracy"] > scores["labeling", "majority vote of 3"]["accuracy"]
    order = scores["labeling", "crowdd, verified"]
    assert order["certificate"]["target"] == 0.95
    assert {each["worker"] for each in order["benched"]} & set(order["spammers"])
    assert scores["concept", "crowdd"]["answers"] > 0
    assert with_server or "fakeredis" in done.stderr


def test_status_names_a_crowd_at_chance(crowdd, send):
    rng = random.Random(0)
    crowdd("project", "create", "noise", "--labels", "a,b,c")
    send("noise", [e.Answer(f"t{t}", w, rng.choice("abc")) for t in range(200) for w in "xyz"])
    wait_until(lambda: json.loads(crowdd("status", "noise", "--json"))["at_chance"])
    assert "chance" in json.loads(crowdd("status", "noise", "--json"))["warnings"][0]

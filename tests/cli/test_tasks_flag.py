"""--tasks in each command that takes it."""

import json
import sys

import numpy as np
import pytest

from tests.cli.test_file_commands import rows_of, run
from tests.servers import caught_up

TRUTH = {f"t{number}": ("cat", "dog")[number % 2] for number in range(120)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The first 80 tasks have three answers, and all have telling features."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    answers = [f"{task},{worker},{TRUTH[task]}" for task in list(TRUTH)[:80] for worker in "abc"]
    (tmp_path / "answers.csv").write_text("\n".join(["task,worker,label", *answers]))
    (tmp_path / "truth.csv").write_text("\n".join(["task,label", *map(",".join, TRUTH.items())]))
    features = rng.normal(size=(120, 3)) + 5 * (np.arange(120) % 2)[:, None]
    np.savez(tmp_path / "tasks.npz", task=list(TRUTH), features=features)
    return tmp_path


def test_aggregate_labels_the_tasks_that_no_one_answered_and_keeps_their_gold(folder):
    (folder / "gold.csv").write_text("task,label\nt119,dog\n")
    result = run("aggregate answers.csv --tasks tasks.npz --gold gold.csv")
    rows = {row["task"]: row for row in rows_of(result.stdout)}
    assert {task: row["label"] for task, row in rows.items()} == TRUTH
    assert (rows["t118"]["answers"], rows["t119"]["status"]) == ("0", "verified")
    assert "tasks.npz (3 features): 120 tasks, 40 with no answer." in result.stderr


def test_replay_plays_only_the_answered_tasks_and_buys_fewer_answers():
    command = "replay answers.csv --truth truth.csv --json"
    plain, taught = (json.loads(run(command + more).stdout) for more in ("", " --tasks tasks.npz"))
    assert (taught["tasks"], taught["accuracy"]) == (80, 1)
    assert taught["answers_used"] < plain["answers_used"]


def test_review_and_report_take_content(folder):
    assert len(rows_of(run("review answers.csv --tasks tasks.npz -n 100").stdout)) == 100
    page = run(["report", "answers.csv", "--tasks", str(folder / "tasks.npz")]).stdout
    assert "tasks.npz (3 features)" in page
    assert str(folder) not in page


def test_no_result_replaces_the_file():
    assert (
        "one of the inputs" in run("aggregate answers.csv --tasks tasks.npz -o tasks.npz", 1).stderr
    )


def test_text_without_the_extra_gives_the_install_command(folder, monkeypatch):
    (folder / "tasks.csv").write_text("task,text\nt0,purr\n")
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert "[text]" in run("aggregate answers.csv --tasks tasks.csv", 1).stderr


def test_import_sends_content_once_and_refuses_another_width(folder, redis_server, daemon, client):
    client.create("pets", {"labels": ["cat", "dog"]})
    command = f"import pets answers.csv --redis {redis_server.url} --tasks "
    for each in (command.replace("answers.csv", ""), command):
        assert "the content of 120 tasks" in run(each + "tasks.npz").stderr
    status = caught_up(client, "pets")
    assert (status.tasks, status.content.features, status.content.bytes) == (120, 120, 120 * 3 * 4)
    (folder / "narrow.csv").write_text("task,a,b\nt0,1,2\n")
    assert "2 features, and the tasks of pets have 3" in run(command + "narrow.csv", 1).stderr

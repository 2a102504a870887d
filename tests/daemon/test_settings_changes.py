"""A change that is reported as done takes effect, and stored settings are those in force."""

import json

import pytest

from crowdd import SettingsError
from crowdd import events as e
from crowdd.registry import installed
from crowdd.store.connection import Server
from crowdd.store.log import ProjectLog
from tests.servers import caught_up, outputs_of, wait_until

INPUT, META = "crowdd:{pets}:in", "crowdd:{pets}:meta"
PETS = ["cat", "dog"]
MANY = [*PETS, *(f"breed-{n}" for n in range(998))]


def add_tasks(raw, numbers):
    for start in range(0, len(numbers), 25_000):
        events = [{"type": "task.add", "task": n} for n in numbers[start : start + 25_000]]
        raw.xadd(INPUT, {"json": json.dumps(events)})


def in_force(redis_server):
    return ProjectLog(Server(redis_server.url), "pets").load(installed()).ledger.settings


def store_unchecked(raw, settings):
    """As release a0d1609 did."""
    raw.xadd(INPUT, {"settings": json.dumps(settings)})
    raw.hset(META, "settings", json.dumps(settings))


@pytest.mark.slow
def test_too_many_labels_are_refused_whole_whether_the_tasks_wait_or_are_read(
    redis_server, client, request
):
    client.create("pets", {"labels": PETS})
    before = client.settings("pets")
    add_tasks(redis_server.client, range(100_001))
    with pytest.raises(SettingsError, match="100,001 tasks times 1,000 labels"):
        client.configure("pets", {"labels": MANY, "confidence": 0.5})

    request.getfixturevalue("daemon")
    client.send("pets", [e.TaskRemove("0")])  # it keeps its row, and so still counts
    caught_up(client, "pets")
    with pytest.raises(SettingsError, match="nothing was changed"):
        client.configure("pets", {"labels": MANY})
    assert client.settings("pets") == before

    client.configure("pets", {"labels": MANY[:21], "paused": True})
    status = caught_up(client, "pets")
    assert (status.paused, status.rejected) == (True, 0)
    assert in_force(redis_server) == client.settings("pets")


@pytest.mark.slow
@pytest.mark.parametrize("served", [False, True])
def test_a_project_that_grows_after_the_check_refuses_the_labels_aloud(
    redis_server, client, request, monkeypatch, served
):
    client.create("pets", {"labels": PETS})
    if served:
        request.getfixturevalue("daemon")
    run, late_tasks = Server.run, [range(100_001)]

    def grow_before_the_change(server, script, *args):
        if "'XADD', input, '*', 'settings'" in script and late_tasks:
            add_tasks(redis_server.client, late_tasks.pop())
        return run(server, script, *args)

    monkeypatch.setattr(Server, "run", grow_before_the_change)
    with pytest.raises(SettingsError, match="grew meanwhile"):
        client.configure("pets", {"labels": MANY, "confidence_by_label": {"breed-1": 0.5}})
    assert list(client.settings("pets").labels) == PETS

    client.configure("pets", {"answer_budget": 0})
    request.getfixturevalue("daemon")
    assert caught_up(client, "pets").answer_budget == 0
    assert in_force(redis_server) == client.settings("pets")


@pytest.mark.slow
def test_a_pause_behind_refused_labels_holds_from_its_place_in_the_input(
    redis_server, client, request
):
    client.create("pets", {"labels": PETS})
    add_tasks(redis_server.client, range(100_001))
    store_unchecked(redis_server.client, {"labels": MANY})
    client.configure("pets", {"paused": True})
    client.send("pets", [e.WorkerReady("a")])
    request.getfixturevalue("daemon")
    assert outputs_of(client, "pets", e.NoWork | e.Query)[-1].reason == "paused"
    wait_until(lambda: list(client.settings("pets").labels) == PETS, 10)


@pytest.mark.slow
def test_settings_that_an_earlier_daemon_left_apart_are_healed(redis_server, client, daemon):
    client.create("pets", {"labels": PETS})
    add_tasks(redis_server.client, range(100_001))
    caught_up(client, "pets")
    daemon.stop()
    stuck = {"labels": MANY, "paused": True, "answer_budget": 0}
    redis_server.client.hset(META, "settings", json.dumps(stuck))
    daemon.start()
    wait_until(lambda: client.status("pets").paused, 20)
    settings = client.settings("pets")
    assert (list(settings.labels), settings.answer_budget) == (PETS, 0)
    assert in_force(redis_server) == settings


def test_settings_that_a_producer_wrote_to_the_input_do_not_stay_apart(
    redis_server, client, daemon
):
    client.create("pets", {"labels": PETS, "answer_budget": 5})
    redis_server.client.xadd(INPUT, {"settings": json.dumps({"labels": [*PETS, "eel"]})})
    wait_until(lambda: "eel" in client.settings("pets").labels, 10)
    assert caught_up(client, "pets").answer_budget == 5
    assert in_force(redis_server) == client.settings("pets")

import contextlib

import numpy as np
import pytest

from crowdd import Client, InputError, SettingsError, StoreError, limits
from crowdd import events as e
from tests.faults import ReplyDropper
from tests.projects import votes
from tests.servers import caught_up

PETS = {"labels": ["cat", "dog"]}


def test_a_malformed_event_stops_the_whole_send(client):
    client.create("pets", PETS)
    with pytest.raises(InputError, match="label"):
        client.send("pets", [*votes("t", a="cat"), {"type": "answer", "task": "t", "worker": "b"}])
    assert client.status("pets").lag == 0


def test_events_are_split_to_fit_entries_and_their_ids_can_retract_them(
    client, daemon, monkeypatch
):
    monkeypatch.setattr(limits, "ENTRY_BYTES", 500)
    client.create("pets", PETS)
    ids = client.send("pets", [e.Answer(task, "a", "cat") for task in np.arange(20)])
    client.send("pets", [e.AnswerRetract(answer_id=ids[0])])
    caught_up(client, "pets")
    assert client.results("pets").tasks == [str(task) for task in range(1, 20)]


def test_a_send_whose_reply_is_lost_counts_once(redis_server, client, daemon):
    client.create("pets", PETS)
    with contextlib.closing(ReplyDropper(redis_server.port, marks=[b"XADD"])) as proxy:
        proxy.to_drop = 1
        Client(proxy.url).send("pets", [e.WorkerReady("a")])
    assert (proxy.dropped, caught_up(client, "pets").unread) == (1, 1)


def test_a_new_client_is_given_what_was_not_acknowledged(redis_server, client, daemon):
    client.create("pets", PETS)
    client.send("pets", [e.WorkerReady(worker) for worker in "abc"])
    caught_up(client, "pets")
    first = client.read("pets", "platform", count=2)
    client.ack("pets", "platform", first[:1])
    assert [delivery.event.worker for delivery in client.read("pets", "platform")] == ["c"]
    again = Client(redis_server.url)
    assert [delivery.event.worker for delivery in again.read("pets", "platform")] == ["b", "c"]
    assert again.read("pets", "platform", wait=0.01) == []


def test_projects_are_checked_when_they_are_configured(client):
    client.create("pets", PETS)
    with pytest.raises(StoreError, match="exists already"):
        client.create("pets", PETS)
    with pytest.raises(SettingsError, match="does not serve"):
        client.configure("pets", {"strategies": {"recommender": "mapsat"}})
    with pytest.raises(InputError, match="cannot name a project"):
        client.create("a}:b", PETS)
    with pytest.raises(StoreError, match="no project pest"):
        client.send("pest", votes("t", a="cat"))
    assert (client.projects(), client.status("pets").lag) == (["pets"], 0)

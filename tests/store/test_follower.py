"""A client reads through a copy that follows the journal, and loads again only when it must."""

import pytest

from crowdd import Client, StoreError
from crowdd.store import snapshots
from tests.projects import rows, votes
from tests.store.test_log import PETS, Copy, grow


@pytest.fixture
def copy(redis_server, client):
    client.create("pets", PETS)
    return Copy(redis_server.url)


@pytest.fixture
def loads(monkeypatch):
    seen, decode = [], snapshots.decode_project
    monkeypatch.setattr(snapshots, "decode_project", lambda blob: seen.append(1) or decode(blob))
    return seen


def test_later_reads_load_nothing_and_see_what_a_new_client_sees(redis_server, client, copy, loads):
    client.results("pets")
    for tasks, snapshot in (("tu", False), ("v", True), ("wx", False)):
        grow(client, copy, tasks, snapshot)
        assert client.explain("pets", tasks[0]).answers[0].worker == "a"
    client.configure("pets", {"labels": ["cat", "dog", "fox"]})
    copy.step()
    followed = rows(client.results("pets")), client.workers("pets")
    assert len(loads) == 1
    with Client(redis_server.url) as fresh:
        assert followed == (rows(fresh.results("pets")), fresh.workers("pets"))


def test_a_journal_that_was_trimmed_meanwhile_makes_it_load_again(client, copy, loads):
    grow(client, copy, "t", snapshot=False)
    client.results("pets")
    grow(client, copy, "uvw")
    assert (client.results("pets").tasks, len(loads)) == (list("tuvw"), 2)


def test_commits_that_a_failover_lost_leave_the_copy_too(redis_server, client, copy):
    raw = redis_server.client
    grow(client, copy, "t", snapshot=False)
    replica = {key: raw.dump(key) for key in raw.keys()}  # noqa: SIM118
    grow(client, copy, "u", snapshot=False)
    assert client.results("pets").tasks == list("tu")
    for key, value in replica.items():
        raw.restore(key, 0, value, replace=True)
    grow(client, Copy(redis_server.url), "vw", snapshot=False)
    assert client.results("pets").tasks == list("tvw")


def test_a_project_made_again_under_the_name_is_not_taken_for_the_old(redis_server, client, copy):
    client.results("pets")
    client.delete("pets")
    client.create("pets", {"labels": ["hen", "fox"]})
    client.send("pets", votes("t", a="hen"))
    Copy(redis_server.url).step()
    assert client.results("pets").label == ["hen"]
    client.delete("pets")
    with pytest.raises(StoreError, match="no project pets"):
        client.results("pets")

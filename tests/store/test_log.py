import json
from collections import deque

import pytest

from crowdd import StoreError
from crowdd import events as e
from crowdd.engine.step import LoadHints
from crowdd.engine.views.summary import summarise
from crowdd.registry import installed
from crowdd.store import backup, snapshots
from crowdd.store.batches import feed
from crowdd.store.connection import Server
from crowdd.store.log import Commit, ProjectLog, StaleError
from crowdd.store.migrations import FORMAT
from tests.projects import plain, votes
from tests.servers import wait_until

PETS = {"labels": ["cat", "dog"], "max_answers": 1, "announce_finish": False}


class Copy:
    """What a daemon holds of the project "pets", stepped by hand."""

    def __init__(self, url, name="pets"):
        self.log = ProjectLog(Server(url), name)
        self.project = self.log.load(installed())

    def prepare(self):
        log, project = self.log, self.project
        entries = log.server.read({log.keys.input: log.cursor}, 100).get(log.keys.input, [])
        project.begin(0)
        batch = feed(project, deque(entries), log.cursor)
        project.advance(LoadHints())
        summary = summarise(project.ledger, None)
        return Commit(project.step, batch.cursor, batch.entries, summary, "", "json", batch.rejects)

    def step(self):
        self.log.commit(self.prepare())

    def snapshot(self):
        self.log.switch_to(self.log.upload(self.project))

    @property
    def facts(self):
        return plain(self.project.ledger.dump())


@pytest.fixture
def copy(redis_server, client):
    client.create("pets", PETS)
    return Copy(redis_server.url)


def grow(client, copy, tasks, snapshot=True):
    for task in tasks:
        client.send("pets", votes(task, a="dog"))
        copy.step()
        if snapshot:
            copy.snapshot()


def snapshot_key(redis_server, which):
    return b"crowdd:{pets}:snapshot:" + redis_server.client.hget("crowdd:{pets}:meta", which)


def test_a_stale_copy_can_write_nothing(redis_server, client, copy):
    stale = Copy(redis_server.url)
    client.send("pets", votes("t", a="dog"))
    commit = stale.prepare()
    copy.step()
    before = {key: redis_server.client.dump(key) for key in redis_server.client.scan_iter()}
    for write in (
        lambda: stale.log.commit(commit),
        stale.snapshot,
        stale.log.tidy,
        lambda: stale.log.mark_halted("x"),
    ):
        with pytest.raises(StaleError):
            write()
    assert {key: redis_server.client.dump(key) for key in redis_server.client.scan_iter()} == before


def test_a_copy_of_a_deleted_project_cannot_write_to_its_successor(redis_server, client, copy):
    client.delete("pets")
    assert redis_server.client.dbsize() == 0
    client.create("pets", PETS)
    with pytest.raises(StaleError):
        copy.step()


def test_a_commit_sent_twice_is_made_once(redis_server, client, copy):
    client.send("pets", votes("t", a="dog"))
    commit, head = copy.prepare(), copy.log.head
    copy.log.commit(commit)
    copy.log.head, copy.log.commit_number = head, 0
    redis_server.client.script_flush()
    copy.log.commit(commit)
    assert (client.status("pets").unread, Copy(redis_server.url).facts) == (1, copy.facts)


def test_a_commit_that_cannot_be_whole_writes_nothing(redis_server, client, copy):
    client.send("pets", votes("t", a="dog"))
    redis_server.client.set("crowdd:{pets}:out", "in the way")
    with pytest.raises(StoreError, match="must be a stream"), copy.log.server.plain_errors():
        copy.step()
    assert not redis_server.client.exists("crowdd:{pets}:journal")


def test_recovery_needs_neither_of_the_platforms_streams(redis_server, client, copy):
    grow(client, copy, "tu", snapshot=False)
    redis_server.client.delete("crowdd:{pets}:in", "crowdd:{pets}:out")
    assert Copy(redis_server.url).facts == copy.facts


@pytest.mark.parametrize("damage", ["flip", "delete", "replace"])
def test_a_damaged_snapshot_falls_back_to_the_one_before(redis_server, client, copy, damage):
    grow(client, copy, "tuv")
    raw, key = redis_server.client, snapshot_key(redis_server, "snapshot")
    blob = raw.lindex(key, 0)
    raw.delete(key)
    if damage == "flip":
        raw.rpush(key, blob[:-9] + bytes([blob[-9] ^ 1]) + blob[-8:])
    if damage == "replace":
        raw.set(key, "garbage")
    recovered = Copy(redis_server.url)
    assert (recovered.log.fell_back, recovered.facts) == (True, copy.facts)

    good = snapshot_key(redis_server, "previous")
    recovered.snapshot()
    assert (snapshot_key(redis_server, "previous"), raw.exists(key)) == (good, 0)


def test_a_gap_in_the_journal_is_an_error_not_a_smaller_project(redis_server, client, copy):
    grow(client, copy, "tuv", snapshot=False)
    redis_server.client.xdel("crowdd:{pets}:journal", "2-0")
    with pytest.raises(StoreError, match="step 2 is missing"):
        Copy(redis_server.url)


def test_a_newer_snapshot_is_refused_and_left_alone(redis_server, client, copy, request):
    key, newer = snapshot_key(redis_server, "snapshot"), snapshots.encode({}, FORMAT + 1)
    redis_server.client.lset(key, 0, newer)
    client.send("pets", votes("t", a="dog"))
    request.getfixturevalue("daemon")
    assert "upgrade crowdd" in wait_until(lambda: client.status("pets").halted)
    assert (redis_server.client.lindex(key, 0), client.status("pets").lag) == (newer, 1)


def test_only_what_every_group_has_acknowledged_is_trimmed(client, copy):
    grow(client, copy, "tuvw", snapshot=False)
    assert copy.log.tidy() == 4
    quick, slow = client.read("pets", "quick"), client.read("pets", "slow", count=3)
    client.ack("pets", "quick", quick)
    client.ack("pets", "slow", [slow[0], slow[2]])
    assert copy.log.tidy() == 3
    client.ack("pets", "slow", slow)
    assert copy.log.tidy() == 1
    assert [delivery.event.task for delivery in client.read("pets", "slow")] == ["w"]


@pytest.mark.parametrize("how", ["trim", "delete"])
def test_unread_input_that_someone_removes_is_reported(redis_server, client, copy, how):
    grow(client, copy, "tu", snapshot=False)
    copy.log.tidy()
    assert not any("trimmed" in warning for warning in client.status("pets").warnings)
    for task in "vwx":
        client.send("pets", votes(task, a="dog"))
    redis_server.client.xtrim("crowdd:{pets}:in", 1, approximate=False)
    if how == "delete":
        redis_server.client.delete("crowdd:{pets}:in")
    grow(client, copy, "yz", snapshot=False)
    status = client.status("pets")
    assert sum("trimmed" in warning for warning in status.warnings) == 1
    can_count = "entries-added" in redis_server.client.xinfo_stream("crowdd:{pets}:in")
    assert status.lost_entries == (2 if can_count and how == "trim" else 0)


def test_a_backup_moves_everything(redis_server, client, copy):
    client.send("pets", [e.Answer("t", "a", "fox")])
    grow(client, copy, "tu")
    client.ack("pets", "platform", client.read("pets", "platform", count=2)[:1])
    client.send("pets", votes("unread", a="cat"))
    client.configure("pets", {"confidence": 0.5})
    blob = backup.back_up(copy.log.server, "pets", installed())
    with pytest.raises(StoreError, match="exists already"):
        backup.restore(copy.log.server, blob, None, installed())

    backup.restore(copy.log.server, blob, "moved", installed())
    moved = Copy(redis_server.url, "moved")
    assert moved.facts == copy.facts
    assert [d.event.task for d in client.read("moved", "platform")] == ["t", "u"]
    assert (client.status("moved").lag, client.settings("moved").confidence) == (2, 0.5)
    [(_, reject)] = redis_server.client.xrange("crowdd:{moved}:rejects")
    assert json.loads(reject[b"payload"])["label"] == "fox"
    moved.step()
    assert (client.status("moved").answers, client.status("moved").lost_entries) == (3, 0)
    assert all(redis_server.client.ttl(key) == -1 for key in redis_server.client.scan_iter())


def test_a_damaged_project_is_replaced_and_its_waiting_input_counts_once(
    redis_server, client, copy
):
    grow(client, copy, "t")
    raw, waiting = redis_server.client, '{"type":"answer","task":"%s","worker":"a","label":"cat"}'
    raw.xadd("crowdd:{pets}:in", {"json": waiting % "before"})
    blob = backup.back_up(copy.log.server, "pets", installed())
    raw.xadd("crowdd:{pets}:in", {"json": waiting % "after"})
    raw.hdel("crowdd:{pets}:meta", "summary")
    with pytest.raises(StoreError, match="pets is damaged"):
        client.status("pets")
    backup.restore(copy.log.server, blob, None, installed(), replace=True)
    restored = Copy(redis_server.url)
    restored.step()
    ledger = restored.project.ledger
    assert (ledger.tasks.names, ledger.answers.size) == (["t", "before", "after"], 3)
    assert (len(raw.keys("*snapshot*")), client.status("pets").lost_entries) == (2, 0)


def test_a_restore_takes_in_what_was_sent_early_and_delivers_despite_the_old_clock(
    redis_server, client, copy
):
    raw = redis_server.client
    raw.xgroup_create("crowdd:{pets}:out", "platform", "99999999999999-0", mkstream=True)
    blob = backup.back_up(copy.log.server, "pets", installed())
    raw.hdel("crowdd:{pets}:meta", "snapshot")
    client.delete("pets")
    raw.xadd("crowdd:{pets}:in", {"json": '{"type":"worker.ready","worker":"a"}'})
    backup.restore(copy.log.server, blob, None, installed())
    Copy(redis_server.url).step()
    raw.xadd("crowdd:{pets}:out", {"json": "written here by mistake"})
    assert [delivery.event.worker for delivery in client.read("pets", "platform")] == ["a"]

"""A serving loop in this process, with projects that are far behind."""

from crowdd.daemon import loop, reader
from crowdd.daemon.config import Config
from crowdd.daemon.context import ProcessContext
from crowdd.daemon.health import SharedHealth
from crowdd.registry import installed
from crowdd.store import batches
from crowdd.store.connection import Server
from tests.projects import votes


def test_backlogs_take_turns_within_the_memory_allowed_and_others_do_not_wait(
    redis_server, client, monkeypatch
):
    monkeypatch.setattr(reader, "ENTRIES_PER_PROJECT", 20)
    monkeypatch.setattr(reader, "ENTRIES_PER_READ", 20)
    monkeypatch.setattr(reader, "ENTRIES_IN_ALL", 60)
    monkeypatch.setattr(batches, "EVENTS_PER_BATCH", 10)
    monkeypatch.setattr(batches, "_LEAST_BACKLOG", 1)
    monkeypatch.setattr(loop, "_BACKLOG_SECONDS", 0.0)
    monkeypatch.setattr("crowdd.store.members.DEAD_AFTER_SECONDS", 600.0)
    flooded, url = [f"p{number}" for number in range(6)], redis_server.url
    for name in [*flooded, "calm"]:
        client.create(name, {"labels": ["cat", "dog"]})
    for name in flooded:
        for task in range(100):
            event = f'{{"type":"answer","task":"t{task}","worker":"w","label":"cat"}}'
            redis_server.client.xadd(f"crowdd:{{{name}}}:in", {"json": event})
    context = ProcessContext(Config(url), Server(url), installed(), SharedHealth())
    serving = loop.ServingLoop(context, "member", {})

    def counted():
        return [client.status(name).answers for name in flooded]

    while min(counted()) < 30:
        serving.run_once()
        assert sum(len(each.inbox.entries) for each in serving._runners.values()) <= 6 * 10 + 60
    assert max(counted()) <= 40
    client.send("calm", votes("t", a="cat"))
    while not client.status("calm").answers:
        serving.run_once()
    assert sum(counted()) <= 6 * 40
    while any(client.status(name).lag for name in flooded):
        serving.run_once()
    assert [client.status(name).spent for name in flooded] == [100] * 6
    serving.close()


def test_a_read_meanwhile_that_fails_gives_nothing_and_leaves_the_connection_usable(redis_server):
    server = Server(redis_server.url)
    server.client.set("text", "x")
    first = server.client.xadd("stream", {"json": "[]"})
    none, entries = [], []
    with server.read_meanwhile("text", b"0-0", 5, none.append):
        pass
    with server.read_meanwhile("stream", b"0-0", 5, entries.extend):
        assert server.client.get("text") == b"x"
    assert (none, entries) == ([], [[first, [b"json", b"[]"]]])


def test_a_script_beside_a_read_gets_its_own_reply_whether_or_not_redis_knows_it(redis_server):
    server = Server(redis_server.url)
    first = server.client.xadd("stream", {"json": "[]"})
    server.client.script_flush()
    for expected in (1, 2):
        entries = []
        with server.read_meanwhile("stream", b"0-0", 5, entries.extend):
            assert server.run_repeatable("return redis.call('INCR', KEYS[1])", ["n"]) == expected
            assert entries == [[first, [b"json", b"[]"]]]
        assert len(entries) == 1

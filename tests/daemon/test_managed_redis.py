"""What managed services and proxies refuse, checked against a real server."""

import json
import time

import pytest

from crowdd import Client
from crowdd import events as e
from crowdd.registry import installed
from crowdd.store import backup
from crowdd.store.connection import Server
from tests.faults import port_with_bus
from tests.projects import only, votes
from tests.servers import Daemon, RedisProcess, caught_up, outputs_of, wait_until

PETS = {"labels": ["cat", "dog"]}


def log_every_command(raw):
    raw.config_set("slowlog-max-len", 10**6)
    raw.config_set("slowlog-log-slower-than", 0)


def most_arguments(raw):
    """The slow log keeps 31 words of a long command, and says how many more there were."""
    commands = [entry[3] for entry in raw.execute_command("SLOWLOG", "GET", 10**6)]
    assert commands
    return max(
        31 + int(words[-1].split(b"(")[1].split()[0])
        if words[-1].endswith(b"more arguments)")
        else len(words)
        for words in commands
    )


@pytest.mark.slow
def test_no_command_has_more_than_3999_arguments(redis_server, client, daemon):
    raw = redis_server.client
    client.create("pets", {**PETS, "announce_finish": False})
    log_every_command(raw)
    client.send("pets", [e.Verification(f"t{n}", "cat") for n in range(5_000)])
    bad = [{"type": "answer", "task": n, "worker": "w", "label": f"é{n}"} for n in range(900)]
    raw.xadd("crowdd:{pets}:in", {"json": json.dumps(bad)})
    wait_until(lambda: client.status("pets").unread == 5_900)
    daemon.stop()
    deliveries = client.read("pets", "platform", count=10_000)
    client.ack("pets", "platform", deliveries)
    assert most_arguments(raw) <= 3_999

    decided = only(e.TaskDecided, [delivery.event for delivery in deliveries])
    assert [event.task for event in decided] == [f"t{n}" for n in range(5_000)]
    assert raw.xpending("crowdd:{pets}:out", "platform")["pending"] == 0
    kept = [fields for _, fields in raw.xrange("crowdd:{pets}:rejects")]
    assert [json.loads(fields[b"payload"])["label"] for fields in kept] == [b["label"] for b in bad]
    assert all(f'"é{n}"' in fields[b"reason"].decode() for n, fields in enumerate(kept))


def test_thousands_of_streams_are_read_in_several_commands(redis_server):
    cursors = {f"s{n}": b"0" for n in range(4_100)}
    for key in ("s0", "s2000", "s4099"):
        redis_server.client.xadd(key, {"json": "{}"})
    log_every_command(redis_server.client)
    assert set(Server(redis_server.url).read(cursors, 10, 100)) == {"s0", "s2000", "s4099"}
    assert most_arguments(redis_server.client) <= 3_999


def test_an_entry_with_thousands_of_fields_is_restored_with_its_event(redis_server, client):
    raw, server = redis_server.client, Server(redis_server.url)
    client.create("pets", PETS)
    raw.xadd("crowdd:{pets}:in", {**dict.fromkeys(range(2_500), ""), "json": "[]"})
    log_every_command(raw)
    backup.restore(server, backup.back_up(server, "pets", installed()), "moved", installed())
    assert most_arguments(raw) <= 3_999
    assert raw.xrange("crowdd:{moved}:in")[0][1][b"json"] == b"[]"


def test_idle_projects_are_polled_gently_where_a_read_cannot_span_slots(tmp_path):
    def reads():
        stats = raw.info("commandstats").get("cmdstat_xread", {})
        return stats.get("calls", 0) + stats.get("rejected_calls", 0)

    flags = ("--cluster-enabled", "yes", "--rename-command", "HELLO", "", "--save", "")
    with RedisProcess(tmp_path, *flags, port=port_with_bus()) as proxy:
        raw = proxy.client
        raw.execute_command("CLUSTER", "ADDSLOTS", *range(16_384))
        wait_until(lambda: b"state:ok" in raw.execute_command("CLUSTER", "INFO"))
        with Client(proxy.url) as client, Daemon(proxy.url, tmp_path / "log"):
            for name in ("cats", "dogs"):
                client.create(name, PETS)
            wait_until(lambda: reads() > 10)
            before, started = reads(), time.monotonic()
            time.sleep(1)
            assert (reads() - before) / (time.monotonic() - started) < 100
            client.send("dogs", [*votes("t", a="dog"), e.WorkerReady("b")])
            outputs_of(client, "dogs", e.Query)
            assert caught_up(client, "dogs").answers == 1

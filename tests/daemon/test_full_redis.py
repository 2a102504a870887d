import json
import time
from collections import Counter

import pytest
import redis

from crowdd import Client, StoreError
from crowdd import events as e
from crowdd.cli.status import state_of
from tests.faults import SETTINGS, nth_event
from tests.projects import only, votes
from tests.servers import caught_up, outputs_of, wait_until

INPUT = "crowdd:{pets}:in"


def test_a_backlog_that_fills_redis_drains_exactly_once(redis_server, client, request):
    raw, sent = redis_server.client, []
    client.create("pets", SETTINGS)
    limit = raw.info("memory")["used_memory"] + 10 * 2**20
    raw.config_set("maxmemory", limit)
    with pytest.raises(redis.OutOfMemoryError):
        while True:
            events = [{**nth_event(len(sent) + n), "note": "x" * 1_500} for n in range(50)]
            raw.xadd(INPUT, {"json": json.dumps(events)})
            sent += events
    raw.config_set("maxmemory", limit - 2**19)  # buffers come and go, and must not make the room
    assert state_of(client.status("pets")) == "Redis is out of memory"

    request.getfixturevalue("daemon")
    wait_until(lambda: client.status("pets").lag == 0, 20)
    wait_until(lambda: not client.status("pets").redis_full, 20)
    answers = [event["task"] for event in sent if event["type"] == "answer"]
    assert client.status("pets").answers == len(answers) > 5_000
    outputs = [json.loads(fields[b"json"]) for _, fields in raw.xrange("crowdd:{pets}:out")]
    decided = [output["task"] for output in outputs if output["type"] == "task.decided"]
    assert Counter(decided) == Counter(answers[1::2])
    client.send("pets", votes("more", a="cat"))


def test_a_first_reader_can_begin_on_a_full_redis(redis_server, client):
    client.create("pets", SETTINGS)
    output = '{"type":"no_work","id":"1","worker":"w","reason":"paused"}'
    redis_server.client.xadd("crowdd:{pets}:out", {"json": output})
    redis_server.client.config_set("maxmemory", 1)
    assert [delivery.event.worker for delivery in client.read("pets", "platform")] == ["w"]


def test_while_redis_stays_full_status_says_so_and_no_query_expires(redis_server, client, daemon):
    raw = redis_server.client
    client.create("pets", {"labels": ["cat", "dog"], "dispatch": "open", "lease_seconds": 1})
    client.send("pets", [e.WorkerAdd("a")])
    caught_up(client, "pets")
    client.send("pets", [e.TaskAdd("t")])
    outputs_of(client, "pets", e.Query)
    answer = '{"type":"answer","task":"u","worker":"b","label":"cat"}'
    raw.pipeline().xadd(INPUT, {"json": answer}).config_set("maxmemory", 1).execute()
    wait_until(lambda: "out of memory" in daemon.log)
    wait_until(lambda: client.status("pets").answers == 1, 10)
    assert any("out of memory" in warning for warning in client.status("pets").warnings)
    with pytest.raises(StoreError, match="out of memory"):
        Client(redis_server.url, retry_seconds=0).send("pets", votes("t", a="cat"))
    client.ack("pets", "tests", client.read("pets", "tests", wait=0))
    client.configure("pets", {"answer_budget": 50})
    time.sleep(1.5)
    wait_until(lambda: raw.xlen("crowdd:{pets}:journal") == 0, 10)
    assert client.status("pets").answer_budget == 50
    assert (
        only(e.Query | e.QueryCancel, [d.event for d in client.read("pets", "tests", wait=0)]) == []
    )

    raw.config_set("maxmemory", 0)
    assert only(e.QueryCancel, outputs_of(client, "pets", e.QueryCancel))[0].reason == "expired"
    assert state_of(client.status("pets")) == "running"

import json
import random
import signal
import urllib.error
import urllib.request

import msgpack
import pytest

from crowdd import LocalProject
from crowdd import events as e
from crowdd.daemon.health import COUNTERS
from tests.projects import only, rows, votes
from tests.servers import Daemon, caught_up, free_port, outputs_of, wait_until

PETS = {"labels": ["cat", "dog"]}
INPUT = "crowdd:{pets}:in"


def history(count, seed=0):
    rng = random.Random(seed)
    return [
        e.Answer(f"t{n // 3}", f"w{n % 11}", rng.choice(["cat", "dog", "dog"]), id=f"a{n}")
        for n in range(count)
    ]


def test_bad_events_are_rejected_and_their_neighbours_count(redis_server, client, daemon):
    good = {"type": "answer", "task": 1, "worker": "a", "label": "cat"}
    redis_server.client.xadd(
        INPUT, {"msgpack": msgpack.packb(good), "source": "before the project"}
    )
    client.create("pets", {**PETS, "output_format": "msgpack"})
    mixed = [{**good, "task": 2}, {**good, "label": "dgo"}, {**good, "task": 3}]
    entry = redis_server.client.xadd(INPUT, {"json": json.dumps(mixed)}).decode()
    redis_server.client.xadd(INPUT, {"json": b"\xff{"})
    redis_server.client.xadd(INPUT, {"settings": "{}"})
    label, *entries = outputs_of(client, "pets", e.Rejected, 3)
    assert (label.entry, label.index, '"dgo" is not one of cat, dog' in label.reason) == (
        entry,
        1,
        True,
    )
    assert [rejected.index for rejected in entries] == [None, None]
    status = caught_up(client, "pets")
    assert (status.answers, status.rejected) == (3, 3)


def test_a_killed_daemon_goes_on_where_it_was(redis_server, client, daemon):
    client.create("pets", PETS)
    answers, retraction = history(6_000), e.AnswerRetract(answer_id="a7")
    client.send("pets", answers[:3_000])
    caught_up(client, "pets")
    client.send("pets", answers[3_000:])
    daemon.kill()
    client.send("pets", [*answers[2_900:3_100], retraction])
    daemon.start()
    assert caught_up(client, "pets").answers == 5_999

    reference = LocalProject(PETS)
    reference.send(answers[:7] + answers[8:])
    ours, theirs = rows(client.results("pets")), rows(reference.results())
    assert {task: row[:3] for task, row in ours.items()} == {
        t: row[:3] for t, row in theirs.items()
    }
    assert daemon.stop() == 0
    wait_until(lambda: client.status("pets").owner is None)  # the killed one counts for a while
    assert "no append-only file" in daemon.log


def test_a_query_expires_by_itself_but_not_if_its_answer_is_waiting(client, daemon):
    settings = {**PETS, "dispatch": "open", "max_answers": 1}
    client.create("pets", {**settings, "lease_seconds": 0.2})
    client.send("pets", [e.TaskAdd("t")])
    first, cancel, again, *_ = outputs_of(client, "pets", e.Query, 2)
    assert (cancel.query, cancel.reason, again.task) == (first.id, "expired", "t")
    daemon.stop()
    assert client.status("pets").owner is None
    client.ack("pets", "tests", client.read("pets", "tests", count=10_000, wait=0))
    client.send("pets", votes("t", a="cat"))
    daemon.start()
    assert only(e.Query | e.QueryCancel, outputs_of(client, "pets", e.ProjectFinished)) == []


def test_slow_strategies_work_in_another_process(client, daemon):
    rows_of_constraints = [
        {"weights": {"a": 1, "b": 1}, "at_most": 1},
        {"weights": {"c": 1, "a": -1}, "at_least": 0},
    ]
    client.create("cake", {"features": list("abc"), "constraints": {"rows": rows_of_constraints}})
    client.send("cake", [e.Verification("a", "T"), e.Verification("b", "DC"), e.WorkerReady("w")])
    outputs = outputs_of(client, "cake", e.Query)
    assert only(e.Recommendation, outputs)[-1].configuration == {"a": True, "b": False, "c": True}

    slow = {
        "verification_budget": 2,
        "audit_share": 0,
        "strategies": {"verification_selector": "ebm"},
    }
    client.create("pets", {**PETS, **slow, "max_answers": 3, "verification_rounds": 1})
    client.send("pets", history(60))
    requests = only(e.VerificationRequest, outputs_of(client, "pets", e.VerificationRequest, 2))
    client.send("pets", [e.Verification(request.task, "dog") for request in requests])
    assert outputs_of(client, "pets", e.ProjectFinished)[-1].verifications == 2


def test_redis_stays_small_while_outputs_are_read(redis_server, client, daemon):
    client.create("pets", PETS)
    for _ in range(12):
        client.send("pets", [e.WorkerReady("w") for _ in range(1_000)])
        outputs_of(client, "pets", e.NoWork, 1_000)
    wait_until(lambda: client.status("pets").unread == 0)
    assert redis_server.client.xlen(INPUT) == 1
    assert redis_server.client.xlen("crowdd:{pets}:journal") <= 4
    assert len(redis_server.client.keys("crowdd:{pets}:snapshot:*")) == 2


def test_a_flooded_or_broken_project_does_not_hold_up_another(redis_server, client, daemon):
    for name in ("flooded", "broken", "pets"):
        client.create(name, PETS)
    redis_server.client.set("crowdd:{broken}:in", "not a stream")
    flood = json.dumps([{"type": "worker.ready", "worker": "w"}] * 900)
    pipeline = redis_server.client.pipeline()
    for _ in range(1_000):
        pipeline.xadd("crowdd:{flooded}:in", {"json": flood})
    pipeline.execute()
    client.send("pets", [e.WorkerReady("w")])
    outputs_of(client, "pets", e.NoWork)
    assert client.status("flooded").lag > 0
    wait_until(lambda: "WRONGTYPE" in daemon.log)


@pytest.mark.slow
def test_processes_share_the_projects_and_report_their_health(redis_server, client, tmp_path):
    port = free_port()

    def get(path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except urllib.error.URLError:
            return None, ""

    names = [f"p{n}" for n in range(24)]
    for name in names:
        client.create(name, PETS)
        client.send(name, votes("t", a="cat"))
    flags = ("--processes", 2, "--metrics-port", port, "--log-format", "json")
    with Daemon(redis_server.url, tmp_path / "log", *flags) as daemon:
        wait_until(lambda: get("/health")[0] == 200)
        assert len({caught_up(client, name).owner for name in names}) == 2
        metrics = get("/metrics")[1]
        assert 'crowdd_project_answers{project="p3"} 1.0' in metrics
        assert all(f"crowdd_{name}_total" in metrics for name in COUNTERS)
        redis_server.kill()
        wait_until(lambda: get("/health")[0] == 503)
        wait_until(lambda: "waiting for Redis" in daemon.log)
        daemon.signal(signal.SIGINT)
        assert daemon.process.wait(60) == 0
    assert {"time", "level", "message"} <= set.intersection(
        *(set(json.loads(line)) for line in daemon.log.splitlines())
    )


@pytest.mark.slow
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_another_daemon_takes_over(redis_server, client, daemon, tmp_path, fault):
    client.create("pets", PETS)
    first = wait_until(lambda: client.status("pets").owner)
    daemon.signal(fault)
    with Daemon(redis_server.url, tmp_path / "second.log"):
        client.send("pets", votes("t", a="cat"))
        status = caught_up(client, "pets")
    assert (status.answers, status.owner != first) == (1, True)


def test_settings_that_were_trimmed_from_the_input_still_apply(redis_server, client, request):
    client.create("pets", PETS)
    client.configure("pets", {"answer_budget": 5})
    redis_server.client.xtrim(INPUT, 0, approximate=False)
    if "entries-added" not in redis_server.client.xinfo_stream(INPUT):
        pytest.skip("before Redis 7, trimming before the first read leaves no trace")
    daemon = request.getfixturevalue("daemon")
    wait_until(lambda: client.status("pets").answer_budget == 5)
    assert "trimmed 1 unread" in daemon.log

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec
import pytest

from crowdd import limits
from crowdd.daemon import logs
from crowdd.engine.views.reader import Reader
from crowdd.errors import InputError
from crowdd.events import WorkerReady
from crowdd.registry import installed
from crowdd.store import tokens
from crowdd.store.keys import Keys
from crowdd.store.log import Commit, ProjectLog
from crowdd.store.replies import AwaitedReply
from tests.servers import Daemon, wait_until
from tests.web.api.site import answers, bearer


def tasks(count):
    return [{"type": "task.add", "task": f"t{n}", "data": {"n": n}} for n in range(count)]


def test_events_sent_again_count_once(site):
    site.create()
    with_ids = [{**event, "id": f"a{n}"} for n, event in enumerate(answers(2))]
    one = {"type": "answer", "task": 7, "worker": "a/b?c", "label": "wren"}
    for _ in range(2):
        assert site.post("/events", with_ids)["accepted"] == 6
        assert site.post("/events", one, headers={"Idempotency-Key": "k"})["accepted"] == 1
    site.wait_for(lambda status: status.answers == 7 and not status.lag)
    assert len(site.client.answers(site.name).task) == 7


def test_a_key_that_is_used_for_other_events_loses_none(site):
    site.create()
    for events in (answers(1), answers(2)[3:], answers(1, label=lambda *_: "wren"), answers(1)):
        site.post("/events", events, headers={"Idempotency-Key": "k"})
    site.caught_up()
    assert len(site.client.answers(site.name).task) == 9


def test_events_get_the_same_replies_whether_or_not_the_token_was_just_seen(site, monkeypatch):
    """The second request of each pair may go past the framework."""
    monkeypatch.setattr(tokens, "TRUSTED_SECONDS", 60)
    site.create()
    statuses = []
    for role, project, name, body in [
        ("platform", site.name, site.name, []),
        ("platform", None, site.name, [{"type": "answer"}]),
        ("platform", None, "absent", answers(1)),
        ("platform", None, "-bad", answers(1)),
        ("platform", "other", site.name, answers(1)),
        ("viewer", None, site.name, answers(1)),
        ("expert", None, site.name, answers(1)),
    ]:
        headers = bearer(site.web.token(role, project))
        first, second = (
            site.http.post(f"/v1/projects/{name}/events", json=body, headers=headers)
            for _ in range(2)
        )
        assert (first.status_code, first.text) == (second.status_code, second.text)
        assert {**first.headers, "date": ""} == {**second.headers, "date": ""}
        statuses.append(second.status_code)
    assert statuses == [200, 400, 404, 400, 403, 403, 403]


def test_a_slip_in_a_request_is_named_and_not_passed_over(site):
    site.create(answers(1))
    assert 'did you mean "since"' in site.get("/payouts", sinse="1", expect=400)["message"]
    assert "takes none" in site.get("/settings", limit=1, expect=400)["message"]
    assert "needs a body" in site.post("/work", b"", expect=400)["message"]
    assert "GET" in site.get("/work", expect=405)["message"]
    assert "no such route" in site.get("/event", expect=404)["message"]
    site.post("/outputs/read", {"group": "g", "wait": 0})
    site.post("/outputs/ack", {"group": "G", "entries": ["1-0"]}, expect=404)


def test_an_integer_stands_for_its_digits_as_in_an_event(site):
    site.create(
        [{"type": "task.add", "task": 2, "text": "Two"}, {"type": "worker.add", "worker": 7}]
    )
    assert site.post("/content", {"tasks": [2]})["2"]["text"] == "Two"
    site.post("/workers/exclude", {"worker": 7})
    assert (site.caught_up().excluded, site.caught_up().workers) == (1, 1)


def test_a_monitor_may_ask_with_head(site):
    reply = site.http.head("/health")
    assert (reply.status_code, reply.content) == (200, b"")


def test_the_status_is_that_of_the_command(unserved):
    unserved.create()
    assert unserved.get() == msgspec.to_builtins(unserved.client.status("birds"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (json.dumps([*answers(1), {"type": "answer", "task": "t"}]).encode(), "index 3"),
        (b'{"type": "answr"}', 'did you mean "answer"'),
        (b"task=t", "not valid json"),
        (b"", "not valid json"),
        (b"[" * 100_000, "nested"),
        (b'{"type": "task.add", "task": "\xff"}', "UTF-8"),
    ],
    ids=range(6),
)
def test_a_malformed_event_is_named_and_none_is_sent(site, body, cause):
    site.create()
    assert cause in site.post("/events", body, expect=400)["message"]
    assert site.redis.client.xlen(Keys(site.name).input) == 0


def test_events_for_no_project_leave_no_stream(site):
    assert site.post("/events", answers(1), expect=404)["error"] == "not_found"
    assert not site.redis.client.keys(f"*{site.name}*")


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_length(site):
    site.create()
    body = b" " * limits.ENTRY_BYTES + b"[]"
    assert f"{limits.ENTRY_BYTES:,} bytes" in site.post("/events", body, expect=413)["message"]
    reply = site.http.post(f"{site.path}/events", content=iter([body]), headers=bearer(site.admin))
    assert reply.status_code == 413


def test_work_gives_the_workers_queries_or_the_reason(site):
    site.create()
    assert site.post("/work", {"worker": "a/b"})["reason"] == "no_tasks"
    site.send(tasks(5))
    queries = site.post("/work", {"worker": 7, "count": 3})["queries"]
    assert [query["worker"] for query in queries] == ["7"] * 3
    assert all(query["task"] == f"t{query['data']['n']}" for query in queries)
    site.call("PATCH", "/settings", {"paused": True})
    work = site.post("/work", {"worker": "w"})
    assert (work["queries"], work["reason"]) == ([], "paused")


def test_work_asked_for_again_under_its_id_gives_the_same_queries(site):
    site.create(tasks(9))
    first = site.post("/work", {"worker": "w", "count": 2, "id": "r1"})
    # The reply is found even though the platform has let the outputs go.
    site.redis.client.xtrim(Keys(site.name).output, 0, approximate=False)
    assert site.post("/work", {"worker": "w", "count": 2, "id": "r1"}) == first
    site.post("/work", {"worker": "other", "id": "r1"}, expect=409)
    assert site.caught_up().in_flight == 2
    site.call("DELETE")
    site.create()
    assert site.post("/work", {"worker": "w", "id": "r1"})["reason"] == "no_tasks"


def test_a_request_for_work_that_the_daemon_refuses_gives_the_cause(unserved):
    unserved.create()
    server = unserved.web.services.server
    awaited = AwaitedReply(server, "birds", WorkerReady("w", id="r"), False)
    log = ProjectLog(server, "birds")
    project = log.load(installed())
    project.begin(1.0)
    [(entry, _)] = unserved.redis.client.xrange(Keys("birds").input)
    project.reject(entry.decode(), 0, "too many workers")
    log.commit(Commit(project.step, entry, 1, Reader(project).summary(), "", "json", []))
    with pytest.raises(InputError, match="too many workers"):
        awaited.poll()


def test_with_no_daemon_events_wait_and_requests_in_one_step_get_their_own_replies(
    unserved, tmp_path
):
    unserved.create()
    unserved.post("/events", tasks(3))
    assert unserved.post("/work", {"worker": "w"}, expect=503)["error"] == "no_daemon"
    assert unserved.post("/workers/erase", {"worker": "w"}, expect=503)["error"] == "no_daemon"
    assert unserved.get()["lag"] == 1
    server = unserved.web.services.server
    awaited = [
        AwaitedReply(server, "birds", WorkerReady("w", 2, id=f"r{n}"), False) for n in range(3)
    ]
    with Daemon(unserved.redis.url, tmp_path / "daemon.log"):
        first, second, third = (wait_until(each.poll) for each in awaited)
    assert (len(first), len(second), third.reason) == (2, 1, "none_eligible")
    assert {query.task for query in first + second} == {"t0", "t1", "t2"}


def test_while_redis_is_away_the_reply_is_503_and_afterwards_all_works(unserved, monkeypatch):
    monkeypatch.setattr(tokens, "TRUSTED_SECONDS", 3_600)  # So the requests get past the gate.
    logged = []
    monkeypatch.setattr(logs, "warning", lambda message, cause: logged.append(cause))
    unserved.create()
    unserved.post("/events", tasks(1))
    unserved.redis.client.save()
    unserved.redis.kill()
    away = {"error": "unavailable", "message": "Redis cannot be reached; try again"}
    assert unserved.post("/events", tasks(1), expect=503) == away
    for path in ("", "/tasks", "/labels", "/outputs/stream"):
        assert unserved.get(path, expect=503) == away
    assert unserved.redis.url in logged[0]
    for reply in (unserved.http.get("/health"), unserved.http.get("/v1/me", headers=bearer("x"))):
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert str(unserved.redis.port) not in reply.text
    unserved.redis.start()
    unserved.post("/events", tasks(1))
    assert unserved.get()["lag"] == 2


def test_a_full_redis_is_named_as_the_cause(unserved):
    unserved.create()
    unserved.redis.client.config_set("maxmemory", 1)
    refusal = unserved.post("/events", tasks(1), expect=503)
    unserved.redis.client.config_set("maxmemory", 0)
    assert refusal["message"] == "Redis is out of memory; try again"


def test_outputs_come_again_until_they_are_acknowledged(site):
    site.create(announce_finish=False)
    with ThreadPoolExecutor() as pool:
        polling = pool.submit(site.post, "/outputs/read", {"group": "g", "wait": 60})
        wait_until(lambda: site.redis.client.exists(Keys(site.name).output))
        site.post("/work", {"worker": "w"})
    [output] = polling.result()["outputs"]
    assert output["event"]["type"] == "no_work"
    assert site.post("/outputs/read", {"group": "g"})["outputs"] == [output]
    assert site.get("/outputs")["outputs"] == [output]
    assert site.get("/outputs", after=output["entry"])["outputs"] == []
    site.post("/outputs/ack", {"group": "g", "entries": [output["entry"]]})
    assert site.post("/outputs/read", {"group": "g", "wait": 0})["outputs"] == []


def test_a_stream_shows_new_outputs_resumes_and_ends_with_its_token(site):
    def next_message(lines):
        entry = next(line for line in lines if line.startswith("id: "))[4:]
        return entry, json.loads(next(lines).removeprefix("data: "))["worker"]

    site.create()
    site.post("/work", {"worker": "before"})
    token, path = site.web.token("viewer"), f"{site.path}/outputs/stream"
    with site.http.stream("GET", path, headers=bearer(token)) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        site.post("/work", {"worker": "line\nbreak"})
        entry, worker = next_message(reply.iter_lines())
    assert worker == "line\nbreak"
    site.post("/work", {"worker": "meanwhile"})
    with site.http.stream("GET", path, headers={**bearer(token), "Last-Event-ID": entry}) as reply:
        lines = reply.iter_lines()
        assert next_message(lines)[1] == "meanwhile"
        tokens.revoke(site.web.services.server, token)
        site.post("/work", {"worker": "too late"})
        assert "too late" not in "".join(lines)


def test_many_waiting_requests_hold_up_no_other(site):
    site.create()
    with ThreadPoolExecutor(40) as pool, httpx.Client(trust_env=False, timeout=90) as http:
        url = f"{site.web.url}{site.path}/outputs?wait=60"
        polls = [pool.submit(http.get, url, headers=bearer(site.admin)) for _ in range(40)]
        wait_until(lambda: site.web.services.waiting._count >= 40)
        site.post("/work", {"worker": "w"})
        assert all(len(poll.result().json()["outputs"]) == 1 for poll in polls)

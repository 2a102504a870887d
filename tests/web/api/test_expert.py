import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from crowdd import events
from crowdd.store import claims
from crowdd.web.server import running
from tests.servers import outputs_of, wait_until
from tests.web.api.site import LABELS, Site, answers, bearer
from tests.web.api.test_access import OPEN, ROLES_OF


def with_requests(site, count, given=None, **settings):
    settings = {"verification_rounds": 1, "audit_share": 0, "max_answers": 3} | settings
    site.create(given or answers(30), verification_budget=count, **settings)
    site.wait_for(lambda status: status.verifications_requested)
    return site.web.token("expert"), site.web.token("expert")


def claim(site, token, count=1):
    return [r["task"] for r in site.post("/expert/next", {"count": count}, token=token)["requests"]]


def answer(site, token, task, label="wren", **options):
    return site.post("/expert/answer", {"task": task, "label": label}, token=token, **options)


def test_experts_on_two_servers_never_get_the_same_task(site):
    with_requests(site, 24)

    def work(own):
        token, done = own.web.token("expert"), []
        while tasks := claim(own, token, 2):
            answer(own, token, tasks[0])
            done.append(tasks[0])
        return done

    with running(site.redis.url) as web, ThreadPoolExecutor(4) as pool:
        http = type(site.http)(base_url=web.url, trust_env=False, timeout=90)
        other = Site(site.redis, web, site.client, http, site.name)
        done = [task for tasks in pool.map(work, [site, other] * 2) for task in tasks]
    assert len(done) == len(set(done)) == 24
    assert site.wait_for(lambda status: status.finished).verifications == 24


def test_a_claim_holds_until_it_is_released_or_lapses(site, monkeypatch):
    ana, bo = with_requests(site, 3)
    held = claim(site, ana, 2)
    assert claim(site, ana, 2) == held
    assert site.post("/expert/next", token=bo)["waiting"] == 1
    answer(site, bo, held[0], expect=409)
    site.post("/expert/release", token=ana)
    assert claim(site, bo, 3)[1:] == held
    assert claim(site, ana) == []
    monkeypatch.setattr(claims, "CLAIM_SECONDS", 0)
    assert claim(site, ana) == held[:1]


def test_an_expert_answers_only_what_is_asked_and_may_repeat_it(site):
    ana, _ = with_requests(site, 1)
    [task] = claim(site, ana)
    answer(site, ana, "t0" if task != "t0" else "t1", expect=409)
    answer(site, ana, "new", expect=409)
    assert '"owl"' in answer(site, ana, task, "owl", expect=400)["message"]
    site.post("/expert/answer", {"task": task}, token=ana, expect=400)
    for _ in range(2):
        answer(site, ana, task)
    answer(site, ana, task, "finch", expect=409)
    status = site.caught_up()
    assert (status.verified, status.rejected, status.tasks) == (1, 0, 30)


def test_an_answer_that_no_daemon_has_read_is_not_asked_for_again(unserved, daemon):
    ana, bo = with_requests(unserved, 2)
    daemon.kill()
    [task] = claim(unserved, ana)
    answer(unserved, ana, task)
    assert task not in claim(unserved, bo, 2)


def test_undo_takes_the_truth_back_and_the_new_answer_is_paid_once(site):
    ana, bo = with_requests(site, 1)
    site.post("/expert/undo", token=ana, expect=409)
    [task] = claim(site, ana)
    answer(site, ana, task, "wren")
    assert site.caught_up().verified == 1
    site.post("/expert/undo", {"task": task}, token=bo, expect=409)
    assert site.post("/expert/undo", token=ana)["task"] == task
    assert site.caught_up().verified == 0
    assert (claim(site, bo), claim(site, ana)) == ([], [task])
    site.post("/expert/release", token=ana)
    assert claim(site, bo) == [task]
    answer(site, bo, task, "finch")
    assert site.caught_up().verifications == 1
    explanation = site.client.explain(site.name, task)
    assert (explanation.label, explanation.status) == ("finch", "verified")
    assert claim(site, ana) == []


def test_a_skipped_task_goes_to_another_expert_unless_nobody_can_tell(site):
    ana, bo = with_requests(site, 1)
    [task] = claim(site, ana)
    site.post("/expert/skip", {"task": task}, token=ana)
    assert claim(site, ana) == []
    site.post("/expert/undo", token=ana)
    assert claim(site, ana) == [task]
    site.post("/expert/skip", {"task": task}, token=ana)
    assert claim(site, bo) == [task]
    site.post("/expert/undo", token=ana, expect=409)
    site.post("/expert/skip", {"task": task, "unverifiable": True}, token=bo)
    assert wait_until(lambda: claim(site, bo)) != [task]


def test_an_answer_after_an_undone_skip_is_paid_for(site):
    ana, _ = with_requests(site, 1)
    [task] = claim(site, ana)
    site.post("/expert/skip", {"task": task, "unverifiable": True}, token=ana)
    site.post("/expert/undo", token=ana)
    answer(site, ana, task)
    status = site.wait_for(lambda status: status.finished and not status.lag)
    assert (status.verifications, status.verified, status.rejected) == (1, 1, 0)


def test_an_expert_cannot_undo_a_truth_that_the_platform_has_sent_since(site):
    ana, _ = with_requests(site, 1)
    [task] = claim(site, ana)
    answer(site, ana, task)
    site.send({"type": "verification", "task": task, "label": "finch"})
    site.post("/expert/undo", token=ana, expect=409)
    assert site.caught_up().verified == 1


def test_all_that_an_expert_can_reach_is_the_same_for_an_audit_and_whatever_the_label(site):
    """In one project the task is an audit and believed a finch; in the other, neither."""

    def all_replies(label, audit_share):
        given = answers(1, label=lambda task, worker: label)
        token, _ = with_requests(site, 1, given, audit_share=audit_share)
        asked = outputs_of(site.client, site.name, events.VerificationRequest)[-1]
        assert asked.audit == bool(audit_share)
        bodies = {"answer": {"task": "t0", "label": "wren"}, "skip": {"task": "t0"}}
        steps = ("next", "skip", "undo", "answer", "next", "undo", "next", "release")
        replies = []
        for route in [
            *(f"POST {site.path}/expert/{s}" for s in steps),
            *sorted({*ROLES_OF, *OPEN}),
        ]:
            method, path = route.format(name=site.name, file_path="main.js").split()
            body = bodies.get(path.rpartition("/")[2], {}) if method != "GET" else None
            query = {"task": "t0"} if path.endswith("/task") else {}
            reply = site.http.request(method, path, params=query, json=body, headers=bearer(token))
            replies.append((route, reply.status_code, reply.text))
            site.caught_up()
        site.call("DELETE")
        return replies

    replies = all_replies("finch", 1)
    assert json.loads(replies[0][2])["requests"][0]["task"] == "t0"
    assert replies == all_replies("wren", 0)


def test_an_expert_certifies_a_project(site):
    site.create(answers(60), target_accuracy=0.8, max_answers=3)
    site.get("/certificate", expect=404)
    token = site.web.token("expert")

    def is_certified():
        for task in claim(site, token, 20):
            answer(site, token, task, LABELS[int(task[1:]) % 2])
        return site.get()["target"]["certified"]

    wait_until(is_certified)
    assert site.get("/certificate")["digest"] == site.client.certificate(site.name).digest


def test_an_expert_compares_two_items(site):
    given = [{"type": "task.add", "task": item, "text": f"About {item}"} for item in "ab"]
    given += [
        {"type": "answer", "worker": worker, "left": "a", "right": "b", "value": "a"}
        for worker in "xyz"
    ]
    token, _ = with_requests(site, 1, given, kind="pairwise")
    [request] = site.post("/expert/next", token=token)["requests"]
    assert (request["left"], request["items"]["b"]["text"]) == ("a", "About b")
    answer(site, token, request["task"], "c", expect=400)
    answer(site, token, request["task"], "left")
    site.post("/expert/undo", token=token)
    site.caught_up()
    assert claim(site, token) == [request["task"]]
    site.post("/expert/answer", {"task": request["task"], "value": "b"}, token=token)
    status = site.caught_up()
    assert (status.verifications, status.rejected) == (1, 0)
    assert {row["details"]["rank"] for row in site.get("/tasks")["tasks"]} == {1, 2}


BOX = {"x": 1, "y": 1, "width": 10, "height": 10, "label": "a"}


@pytest.mark.parametrize(
    ("settings", "said", "bad"),
    [
        ({"kind": "number"}, [1.5, 1.5, 2], "many"),
        ({"kind": "multi", "labels": ["a", "b"]}, [["a"], ["a"], []], ["z"]),
        ({"kind": "rating", "labels": ["1", "2", "3"]}, [1, 1, 3], 9),
        ({"kind": "text"}, ["a b", "a b", "a c"], [1]),
        ({"kind": "boxes", "labels": ["a"]}, [[BOX], [BOX], [BOX | {"x": 2}]], [{"x": 1}]),
    ],
    ids=lambda each: each["kind"] if isinstance(each, dict) else "",
)
def test_an_expert_gives_values_and_is_proposed_only_workers_marks(site, settings, said, bad):
    given = [{"type": "answer", "task": "t", "worker": n, "value": v} for n, v in enumerate(said)]
    token, _ = with_requests(site, 1, given, **settings)
    [request] = site.post("/expert/next", token=token)["requests"]
    proposals = sorted(request["proposals"], key=lambda marks: marks[0]["x"])
    assert proposals == (said[1:] if settings["kind"] == "boxes" else [])
    site.post("/expert/answer", {"task": "t", "value": bad}, token=token, expect=400)
    site.post("/expert/answer", {"task": "t", "value": said[2]}, token=token)
    site.caught_up()
    [row] = site.get("/tasks")["tasks"]
    assert (row["value"], row["status"]) == (said[2], "verified")

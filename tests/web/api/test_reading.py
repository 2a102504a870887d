import csv
import io
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from crowdd.store.log import ProjectLog
from crowdd.web import copies
from crowdd.web.copies import Copies
from tests.servers import wait_until
from tests.web.api.site import LABELS, answers, bearer

ODD = "a/b ?#%2F&=null é"


def crowd(tasks=30):
    """w3 is wrong on every third task, and the tasks have from one to four answers."""
    given = answers(
        tasks, 4, lambda task, worker: LABELS[(task + (worker == 3 and task % 3 == 0)) % 2]
    )
    return [event for n, event in enumerate(given) if n % 4 <= n // 4 % 5]


def names(page):
    return [row["task"] for row in page["tasks"]]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_pages_of_tasks_are_the_export_filtered_and_sorted(site):
    site.create([*crowd(), {"type": "task.add", "task": "t7", "text": "A Große bird" + "!" * 300}])
    export = site.get("/labels", format="json")["tasks"]
    paged = [row for n in range(0, 35, 7) for row in site.get("/tasks", offset=n, limit=7)["tasks"]]
    fields = ("label", "confidence", "answers", "status")
    assert [[row[f] for f in ("task", *fields)] for row in paged] == [
        [task, *(row[f] for f in fields)] for task, row in export.items()
    ]
    for wanted, passes in [
        ({"status": "open"}, lambda task, row: row["status"] == "open"),
        ({"label": "wren", "search": "T1"}, lambda t, row: row["label"] == "wren" and "t1" in t),
        ({"max_confidence": 0.9}, lambda task, row: row["confidence"] <= 0.9),
        ({"min_confidence": 0.9}, lambda task, row: row["confidence"] >= 0.9),
        ({"search": "9"}, lambda task, row: "9" in task),
        ({"search": "t2"}, lambda task, row: "t2" in task),
        ({"search": "T", "status": "open"}, lambda task, row: row["status"] == "open"),
        ({"search": "GROSSE"}, lambda task, row: task == "t7"),
    ]:
        expected = [task for task, row in export.items() if passes(task, row)]
        page = site.get("/tasks", limit=3, **wanted)
        assert 0 < len(expected) < 30
        assert (page["total"], names(page)) == (len(expected), expected[:3])
    assert len(page["tasks"][0]["text"]) == 200
    for sort in ("confidence", "answers", "task"):
        column = [row[sort] for row in site.get("/tasks", sort=sort, descending=True)["tasks"]]
        assert column == sorted((row[sort] for row in paged), reverse=True)
    assert "limit" in site.get("/tasks", limit=1_001, expect=400)["message"]


def test_changes_since_a_cursor_are_the_tasks_with_new_evidence_or_decisions(site):
    site.create(answers(20, 1))
    cursor = site.get("/tasks")["cursor"]
    assert site.get("/tasks", changed_since=cursor)["total"] == 0
    site.send([{"type": "answer", "task": "t3", "worker": "x", "label": "finch"}])
    page = site.get("/tasks", changed_since=cursor)
    assert names(page) == ["t3"]
    site.call("PATCH", "/settings", {"max_answers": 1})
    site.wait_for(lambda status: not status.open)
    assert site.get("/tasks", changed_since=page["cursor"])["total"] == 20
    site.get("/tasks", changed_since="yesterday", expect=400)
    site.call("DELETE")
    site.create()
    site.get("/tasks", changed_since=cursor, expect=409)


@pytest.mark.parametrize("odd", [ODD, "null", "007"])
def test_an_id_may_hold_any_text(site, odd):
    site.create([{"type": "answer", "task": odd, "worker": odd, "label": "wren"}])
    site.send({"type": "task.add", "task": odd, "text": "<b>", "data": {"image": "x.png"}})
    detail = site.get("/task", task=odd)
    assert detail["explanation"] == msgspec.to_builtins(site.client.explain(site.name, odd))
    assert (detail["text"], detail["data"]) == ("<b>", {"image": "x.png"})
    assert site.post("/content", {"tasks": [odd, "x"]}) == {odd: {"text": "<b>", "features": None}}
    site.get("/task", task="absent", expect=404)
    for action, standing in (("exclude", "excluded"), ("restore", "active")):
        site.post(f"/workers/{action}", {"worker": odd})
        site.caught_up()
        assert site.get("/workers", standing=standing, search=odd)["workers"][0]["worker"] == odd


def test_workers_are_sorted_and_paid(site):
    formula = {"type": "answer", "task": "t0", "worker": "=1+1", "label": "finch", "time": 5}
    site.create([*crowd(), formula], answer_price=0.5)
    reports = msgspec.json.decode(msgspec.json.encode(site.client.workers(site.name)))
    assert site.get("/workers")["workers"] == reports
    page = site.get("/workers", sort="accuracy", descending=False, offset=1, limit=2)
    assert [w["accuracy"] for w in page["workers"]] == sorted(w["accuracy"] for w in reports)[1:3]
    assert site.get("/payouts")["payouts"][0]["amount"] == 15
    [early] = rows_of(site.get("/payouts", format="csv", until="1971-01-01"))
    assert (early["worker"], early["amount"]) == ("'=1+1", "0.5")
    site.get("/payouts", since="last week", expect=400)
    assert len(rows_of(site.get("/answers"))) == len(crowd()) + 1
    assert [row["task"] for row in rows_of(site.get("/labels"))] == names(site.get("/tasks"))
    assert site.get("/labels", format="xlsx").startswith("PK")


def test_an_erased_worker_is_gone_from_redis_and_from_a_page_that_lags(site, monkeypatch):
    site.create([*answers(5), {"type": "task.add", "task": "new"}])
    site.post("/work", {"worker": "ana@example.org", "id": "ana@example.org 1"})
    site.send({"type": "answer", "task": "new", "worker": "ana@example.org", "label": "wren"})
    outputs = site.post("/outputs/read", {"group": "g"})["outputs"]
    site.post("/outputs/ack", {"group": "g", "entries": [each["entry"] for each in outputs]})
    assert site.get("/workers", search="ana@")["total"] == 1
    monkeypatch.setattr(copies._Followed, "has_time", False)
    site.client.erase(site.name, "ana@example.org")  # It is as if another process had done it.
    assert site.get("/workers", search="ana@")["total"] == 0
    assert not site.redis.client.keys("*ana@*")
    assert site.post("/workers/erase", {"worker": "w1"})["known"]
    assert site.get("/workers", search="w1")["total"] == 0


def test_a_large_project_is_loaded_once_and_its_pages_catch_up(site, monkeypatch):
    loads, load = [], ProjectLog.load
    monkeypatch.setattr(ProjectLog, "load", lambda *args: loads.append(1) or load(*args))
    monkeypatch.setattr(copies, "_QUICK_FIT_ANSWERS", 0)
    monkeypatch.setattr(copies, "_REFRESH_SHARE", 1)
    site.create(answers(200))
    assert site.get("/tasks", search="t199")["tasks"][0]["label"] == "wren"
    site.get("/workers")
    for worker in range(3):
        site.send({"type": "answer", "task": "t199", "worker": f"w{worker}", "label": "finch"})
        site.get("/task", task="t199")
    assert site.get("/task", task="t199")["explanation"]["label"] == "finch"
    wait_until(lambda: site.get("/tasks", search="t199")["tasks"][0]["label"] == "finch")
    assert len(loads) == 1
    exact = site.client.results(site.name).confidence[-1]
    assert site.get("/tasks", search="t199", fresh=True)["tasks"][0]["confidence"] == exact


def test_pages_wait_for_a_backlog_but_not_for_long(site, monkeypatch):
    site.create(answers(1))
    assert site.get("/tasks", sort="task")["total"] == 1
    monkeypatch.setattr(copies, "_BACKLOG_ENTRIES", -1)
    site.send(answers(2))
    assert site.get("/tasks", sort="task")["total"] == 1
    monkeypatch.setattr(copies, "_BACKLOG_SECONDS", 0)
    wait_until(lambda: names(site.get("/tasks", sort="task")) == ["t0", "t1"])


def test_numbers_are_sorted_by_size_and_a_ranking_by_rank(site):
    said = {"a": 10, "b": 9, "c": -1}
    site.create(
        [{"type": "answer", "task": t, "worker": "w", "value": v} for t, v in said.items()],
        kind="number",
    )
    assert names(site.get("/tasks", sort="label")) == ["c", "b", "a"]
    site.call("DELETE")
    wins = [(left, right, worker) for left, right in ("ab", "bc", "ac") for worker in "xyz"]
    site.create(
        [{"type": "answer", "worker": w, "left": a, "right": b, "value": b} for a, b, w in wins],
        kind="pairwise",
    )
    assert names(site.get("/tasks", sort="label")) == ["c", "b", "a"]


def test_copies_are_dropped_past_the_memory_bound_and_when_idle(site, monkeypatch):
    held = Copies(site.web.services.server, most_bytes=250_000)
    for name in "abcb":
        if name not in site.client.projects():
            site.client.create(name, {"labels": LABELS})
        with held.reading(name):
            pass
    assert held.names == ["c", "b"]
    monkeypatch.setattr(copies, "IDLE_SECONDS", 0)
    held.trim()
    assert held.names == []


def test_a_concept_shows_its_recommendation_with_its_cost(site):
    said = {"eggs": "T", "rum": "T", "salt": "F"}
    site.create(
        [{"type": "verification", "task": task, "label": label} for task, label in said.items()],
        features={"eggs": {"cost": 2}, "rum": {"cost": 5}, "salt": {"cost": 1}},
        constraints={"budget": 8},
    )
    concept = site.get("/concept")
    assert [each["recommended"] for each in concept["features"]] == [True, True, False]
    assert (concept["cost"], concept["budget"]) == (7, 8)
    assert concept["features"][2]["probabilities"]["F"] == 1
    assert site.post("/expert/next")["labels"] == ["T", "F", "DC"]


def test_models_and_values_are_shown(site):
    site.create([*answers(4), {"type": "prediction", "task": "t0", "model": "m", "label": "wren"}])
    assert [model["model"] for model in site.get("/models")["models"]] == ["m"]
    site.get("/concept", expect=400)
    site.call("DELETE")
    votes = [{"type": "answer", "task": "t", "worker": w, "value": ["a", "c"]} for w in "xyz"]
    site.create(votes, kind="multi", labels=["a", "b", "c"])
    [row] = site.get("/tasks")["tasks"]
    assert row["value"] == site.get("/labels", format="json")["tasks"]["t"]["value"] == ["a", "c"]
    assert site.get("/tasks", label=row["label"])["total"] == 1


def test_a_slip_in_a_request_is_told_what_would_be_right(site):
    site.create()

    def complaint(path, body=None, **query):
        return site.call("POST" if body else "GET", path, body, expect=400, **query)["message"]

    assert complaint("/tasks", status="done").endswith("open, decided, verified, unresolved")
    assert complaint("/workers", sort="pay").endswith("accuracy")
    assert complaint("/tasks", status=["open", "decided"]).endswith("takes one value")
    assert "not its `id`" in complaint("/outputs/ack", {"group": "g", "entries": ["b7a0-1"]})
    assert complaint("/work", {"workr": "ana"}).startswith("body: ")


def test_the_plus_of_a_time_zone_needs_no_escape(site):
    site.create([{**answers(1, 1)[0], "time": "2024-01-31T12:30:00Z"}])
    for since, owed in (("14:00:00+02:00", 1), ("14:00+01:00", 0)):
        address = f"{site.path}/payouts?since=2024-01-31T{since}"
        assert len(site.http.get(address, headers=bearer(site.admin)).json()["payouts"]) == owed


def test_requests_that_wait_for_one_project_leave_room_for_the_others(site):
    site.create(answers(1))
    other = f"{site.name}-other"
    site.client.create(other, {"labels": LABELS})
    headers = bearer(site.web.token())
    with ThreadPoolExecutor(20) as pool, site.web.services.copies.reading(site.name):
        waiting = [pool.submit(site.get, "/tasks") for _ in range(20)]
        time.sleep(0.3)
        reply = site.http.get(f"/v1/projects/{other}/tasks", headers=headers, timeout=20)
        assert reply.json()["total"] == 0
        assert not any(each.done() for each in waiting)
    assert [each.result()["total"] for each in waiting] == [1] * 20

import json

from tests.web.api.site import LABELS, answers, bearer

SHEET = "task;worker;label\n" + "".join(
    f"t{t};w{w};{LABELS[t % 2]}\n" for t in range(4) for w in "ab"
)


def upload(site, expect=200, files=None, **fields):
    files = {field: (name, text.encode()) for field, (name, text) in (files or {}).items()}
    fields = {name: (None, json.dumps(value)) for name, value in fields.items()}
    reply = site.http.post(f"{site.path}/import", files=files | fields, headers=bearer(site.admin))
    assert reply.status_code == expect, reply.text
    return reply.json()


def test_a_project_is_created_changed_and_deleted(site):
    def create(settings):
        new = {"name": site.name, "settings": settings}
        return site.http.post("/v1/projects", json=new, headers=bearer(site.admin))

    assert "max_answers" in create({"labels": LABELS, "max_answer": 3}).json()["message"]
    assert create({"labels": LABELS}).json()["state"] == "running"
    assert create({"labels": LABELS}).status_code == 409
    assert site.call("PATCH", "/settings", {"paused": True})["changed"]["paused"]
    site.call("PATCH", "/settings", {"confidence": 2}, expect=400)
    assert site.post("/relabel", {"renames": {"wren": "tit"}})["settings"]["labels"][1] == "tit"
    site.caught_up()
    [listed] = site.http.get("/v1/projects", headers=bearer(site.admin)).json()["projects"]
    assert listed["state"] == "paused"
    site.post("/expert/next")
    site.call("DELETE")
    assert not site.redis.client.keys(f"*{site.name}*")


def test_a_damaged_project_is_listed_beside_the_others(unserved):
    unserved.create()
    unserved.client.create("pets", {"labels": LABELS})
    unserved.redis.client.hset("crowdd:{pets}:meta", "summary", "{")
    listed = unserved.http.get("/v1/projects", headers=bearer(unserved.admin)).json()
    assert [each["name"] for each in listed["broken"]] == ["pets"]
    [attention] = listed["projects"][0]["attention"]
    assert attention["code"] == "no_daemon"
    assert "crowdd serve" not in attention["message"]


def test_rejects_need_a_person_until_they_are_sent_again(site):
    site.create(answers(1, 2, lambda task, worker: ["owl", "emu"][worker]))
    assert [each["code"] for each in site.get("/overview")["attention"]] == ["rejects"]
    emu, owl = site.get("/rejects")["rejects"]
    assert '"owl"' in owl["reason"]
    site.call("PATCH", "/settings", {"labels": [*LABELS, "owl", "emu"]})
    site.post("/rejects/resend", {"ids": ["absent"]}, expect=400)
    assert site.post("/rejects/resend", {"ids": []})["sent"] == 0
    assert site.post("/rejects/resend", {"ids": [emu["id"]]})["sent"] == 1
    assert site.post("/rejects/resend", {})["sent"] == 1
    assert site.caught_up().answers == 2
    assert site.get("/overview")["attention"] == []


def test_a_project_is_made_from_files_and_importing_again_adds_nothing(site):
    files = {"answers": ("../a b.csv", SHEET), "tasks": ("t.csv", "task,text\nt0,x\nt9,A bird\n")}
    found = upload(site, files=files, create=True, dry_run=True)
    assert (found["answers"], found["tasks"], found["labels"]) == (8, 5, LABELS)
    assert site.client.projects() == []
    config = {"config": ("c.toml", "max_answers = 3\nseed = 1")}
    assert upload(site, files=files | config, create=True, settings={"seed": 2})["created"]
    changed = site.get("/settings")["changed"]
    assert (changed["labels"], changed["max_answers"], changed["seed"]) == (LABELS, 3, 2)
    upload(site, 409, files, create=True)
    upload(site, files=files | {"gold": ("g.csv", "task,label\nt1,finch\n")})
    status = site.caught_up()
    assert (status.spent, status.tasks, status.verified) == (8, 5, 1)


def test_a_bad_upload_names_the_file_and_makes_nothing(site):
    files = {"answers": ("mine (1).csv", SHEET)}
    message = upload(site, 400, files, create=True, settings={"labels": ["a", "b"]})["message"]
    assert message.startswith("mine (1).csv")
    assert (
        "task_column" in upload(site, 400, files, create=True, options={"task_col": "x"})["message"]
    )
    site.post("/import", {"create": True}, expect=400)
    for field in ("answers", "settings"):
        not_text, headers = {field: (None, b"\x89PNG")}, bearer(site.admin)
        assert site.http.post(
            f"{site.path}/import", files=not_text, headers=headers
        ).is_client_error
    upload(site, 400, {"tasks": ("t.csv", "task,text\nt0,x\n")}, create=True)
    upload(site, 400, {"answers": ("a.xlsx", "PK no workbook")}, create=True)
    assert site.client.projects() == []


def test_a_slip_in_the_form_imports_nothing(site):
    site.create()
    sheet = ("answers", ("a.csv", SHEET))
    for form, complaint in (
        ([sheet, ("dryrun", (None, "true"))], 'did you mean "dry_run"?'),
        ([sheet, ("golds", ("g.csv", "task,label\nt1,finch\n"))], 'did you mean "gold"?'),
        ([sheet, sheet], "more than once"),
        ([("answers", (None, "a.csv"))], "answers=@FILE"),
    ):
        reply = site.http.post(f"{site.path}/import", files=form, headers=bearer(site.admin))
        assert complaint in reply.json()["message"]
    assert site.caught_up().answers == 0


def test_a_file_of_values_makes_a_project_of_its_kind(site):
    files = {"answers": ("a.csv", "item,who,grams\nt,a,10\nt,b,12\nt,c,11\n")}
    columns = {"task_column": "item", "worker_column": "who", "label_column": "grams"}
    upload(site, files=files, create=True, settings={"kind": "number"}, options=columns)
    site.caught_up()
    assert 10 < site.get("/tasks")["tasks"][0]["value"] < 12

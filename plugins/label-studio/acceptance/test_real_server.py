"""The installed command against a real Label Studio. Each test is one story."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from functools import partial

import pytest

from crowdd import Client
from crowdd.registry import installed
from tests.servers import RedisProcess, wait_until

from .crowd import FIXED_OVERLAP, QUESTION, TASKS, Crowd
from .server import PATIENCE, labeling_config, result_of

SETTINGS = (
    "show_collab_predictions",
    "maximum_annotations",
    "sampling",
    "model_version",
    "skip_queue",
    "show_overlap_first",
)


@pytest.fixture
def crowdd(tmp_path):
    with RedisProcess(tmp_path / "redis") as redis, Client(redis.url) as client:
        client.url = redis.url
        yield client


class Site:
    """A Label Studio project, and the command that connects it."""

    def __init__(self, url, owner, crowdd, folder, questions, tasks, **settings):
        self.owner, self._log, self._running = owner, folder / "connector.log", None
        body = {"title": "pets", "label_config": labeling_config(questions), **settings}
        self.id = owner.call("POST", "projects/", body)["id"]
        self.task_ids = self.add_tasks([{"text": f"task {n}", "n": n} for n in range(tasks)])
        self._page = f"{url}/projects/{self.id}/data"
        self.environment = {
            **os.environ,
            "LABEL_STUDIO_API_KEY": owner.token,
            "CROWDD_REDIS_URL": crowdd.url,
            "CROWDD_DATA_DIR": str(folder),
            "NO_PROXY": "127.0.0.1",
        }

    def add_tasks(self, tasks):
        path = f"projects/{self.id}/import"
        return self.owner.call("POST", path, tasks, return_task_ids="true")["task_ids"]

    def tasks(self, **query):
        page = self.owner.call(
            "GET", "tasks/", project=self.id, fields="all", page_size=999, **query
        )
        return {task["id"]: task for task in page["tasks"]}

    def settings(self):
        project = self.owner.call("GET", f"projects/{self.id}/")
        return {name: project[name] for name in SETTINGS}

    def tabs(self):
        tabs = self.owner.call("GET", "dm/views/", project=self.id)
        return {tab["data"]["title"]: tab["id"] for tab in tabs}

    def run(self, verb, *flags):
        done = subprocess.run(
            self._command(verb, flags),
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout
        assert self.environment["LABEL_STUDIO_API_KEY"] not in done.stdout
        return done.stdout

    def start(self, *flags):
        with self._log.open("wb") as log:
            command = self._command("sync", flags)
            self._running = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        wait_until(self._has_reported, PATIENCE, "the connector's first report")

    def check_running(self):
        assert self._running.poll() is None, self._log.read_text()

    def stop(self):
        self._running.terminate()
        assert self._running.wait(PATIENCE) == 0, self._log.read_text()

    def kill(self):
        if self._running:
            self._running.kill()
            self._running.wait()

    def _has_reported(self):
        self.check_running()
        return " unresolved" in self._log.read_text()

    def _command(self, verb, flags):
        return [sys.executable, "-m", "crowdd", "label-studio", verb, self._page, *map(str, flags)]


@pytest.fixture
def make_site(url, owner, crowdd, tmp_path, request):
    def make(*args, **settings):
        site = Site(url, owner, crowdd, tmp_path, *args, **settings)
        request.addfinalizer(site.kill)
        return site

    return make


def choice_in(record):
    return record["result"][0]["value"]["choices"][0]


def work(site, annotators, crowd, given, until):
    """Annotators take turns at Label Studio's own queue. given gathers their annotations."""
    rng, deadline = random.Random(len(given)), time.monotonic() + PATIENCE
    while not until():
        assert time.monotonic() < deadline, "tasks are open, and no one is served"
        site.check_running()
        before = len(given)
        for number in rng.sample(range(len(annotators)), len(annotators)):
            if task := annotators[number].next_task(site.id):
                assert task["predictions"] == task["annotations"] == []
                label = crowd.answers[task["data"]["n"]][number]
                given.append(annotators[number].answer(task["id"], pet=label))
        if len(given) == before:
            time.sleep(2)
        else:
            deadline = time.monotonic() + PATIENCE


def test_closed_loop(make_site, owner, annotators, crowdd):
    crowd, given = Crowd(seed=0), []
    site = make_site({"pet": QUESTION.labels}, TASKS, maximum_annotations=FIXED_OVERLAP)
    name, as_found, original = f"label-studio-{site.id}-pet", site.settings(), site.tasks()
    user = {each.id: each for each in annotators}
    take_turns = partial(work, site, annotators, crowd, given)

    assert "With --write, crowdd would now" in site.run("sync", "--once")
    assert (site.settings(), site.tasks()) == (as_found, original)

    assert "Changed show_collab_predictions" in site.run("sync", "--once", "--write")
    site.start("--write")
    take_turns(until=lambda: len(given) >= 130)
    site.kill()
    assert {each["task"] for each in given[:TASKS]} == set(site.task_ids), "least certain first"

    # While it is down: an edit, a deletion, a skip and a ground truth.
    edited, deleted, gold = list({each["task"]: each for each in given}.values())[:3]
    other_label = next(label for label in QUESTION.labels if label != choice_in(edited))
    change = {"result": result_of({"pet": other_label})}
    user[edited["completed_by"]].call("PATCH", f"annotations/{edited['id']}/", change)
    owner.call("DELETE", f"annotations/{deleted['id']}/")
    skipper, skipped = next((a, t["id"]) for a in annotators if (t := a.next_task(site.id)))
    skipper.skip(skipped)
    truth = crowd.truths[site.task_ids.index(gold["task"])]
    owner.answer(gold["task"], ground_truth=True, pet=truth)

    def nothing_is_open():
        status = crowdd.status(name)
        is_done = (status.open, status.answers, status.verified) == (0, len(given) - 1, 1)
        # The connector steers by the results, which may have had a refit that the daemon has not.
        return is_done and "open" not in crowdd.results(name).status

    # A last refit may reopen a task, and then the annotators go back to work.
    for _ in range(10):
        site.start("--write")
        take_turns(until=nothing_is_open)
        site.stop()
        site.run("sync", "--once", "--write")
        results, status = crowdd.results(name), crowdd.status(name)
        if not status.open and "open" not in results.status:
            break

    tasks = site.tasks()
    assert sorted(map(int, results.tasks)) == sorted(tasks) == sorted(site.task_ids)
    votes = Counter()
    for task_name, label, confidence, count, state in zip(
        results.tasks,
        results.label,
        results.confidence,
        results.answers,
        results.status,
        strict=True,
    ):
        task = tasks[int(task_name)]
        answers = [a for a in task["annotations"] if not (a["was_cancelled"] or a["ground_truth"])]
        votes.update(str(each["completed_by"]) for each in answers)
        assert count == len(answers)
        assert task["data"] == original[task["id"]]["data"]
        [prediction] = task["predictions"]
        assert choice_in(prediction) == label
        assert prediction["score"] == pytest.approx(confidence, abs=0.011)
        # One that has run out of annotators stays open for a newcomer.
        assert task["is_labeled"] == (state != "unresolved" or count >= 7)
    assert {each.worker: each.answers for each in crowdd.workers(name)} == votes
    assert (status.tasks, status.answers, status.rejected) == (TASKS, votes.total(), 0)
    assert status.decided + status.verified + status.unresolved == TASKS
    assert votes.total() == len(given) - 1 < FIXED_OVERLAP * TASKS - 1
    assert not any(each.next_task(site.id) for each in annotators)

    counted = {
        answer.worker: answer.label
        for answer in crowdd.explain(name, str(edited["task"])).answers
        if answer.state == "counts"
    }
    assert counted[str(edited["completed_by"])] == other_label
    assert crowdd.explain(name, str(skipped)).skipped_by == [str(skipper.id)] or (
        skipped == deleted["task"] and skipper.id == deleted["completed_by"]
    )
    verified = crowdd.explain(name, str(gold["task"]))
    assert (verified.status, verified.label) == ("verified", truth)
    labels = dict(zip(map(int, results.tasks), results.label, strict=True))
    right = sum(labels[task] == crowd.truths[n] for n, task in enumerate(site.task_ids))
    print(f"\n{len(given)} answers, {right} of {TASKS} labels right, {Counter(results.status)}")
    assert right >= 85

    stamps = {task["id"]: task["updated_at"] for task in tasks.values()}
    site.run("sync", "--once", "--write")
    assert {task["id"]: task["updated_at"] for task in site.tasks().values()} == stamps

    site.run("restore")
    assert site.settings() == as_found
    for task in site.tasks().values():
        before = tasks[task["id"]]["annotations"]
        people = {each["completed_by"] for each in before if not each["was_cancelled"]}
        assert (task["overlap"], task["is_labeled"]) == (
            FIXED_OVERLAP,
            len(people) >= FIXED_OVERLAP,
        )
        assert task["predictions"] == []
        assert sorted((a["id"], a["updated_at"]) for a in task["annotations"]) == sorted(
            (a["id"], a["updated_at"]) for a in before
        )


def test_two_questions_a_reused_id_a_reviewer_and_a_legacy_token(
    make_site, owner, annotators, crowdd, tmp_path
):
    site = make_site({"pet": ("cat", "dog"), "size": ("small", "large")}, 4)
    owner.call(
        "POST", "jwt/settings", {"api_tokens_enabled": True, "legacy_api_tokens_enabled": True}
    )
    site.environment["LABEL_STUDIO_API_KEY"] = owner.call("GET", "current-user/token")["token"]
    # Majority vote, so that the story does not turn on a model's exact confidence.
    config = tmp_path / "settings.toml"
    config.write_text('confidence = 0.7\n[strategies]\ninference = "majority-vote"\n')
    sync = partial(site.run, "sync", "--once", "--write", "--reviewer", owner.email)
    agreed, disputed, lone, last = site.task_ids
    ann, bob, cy, *_, newcomer = annotators
    pet, size = (f"label-studio-{site.id}-{question}" for question in ("pet", "size"))
    owner.call("PATCH", f"tasks/{lone}/", {"overlap": 3, "is_labeled": False})
    as_found = site.settings()
    for each in (ann, bob, cy):
        each.answer(agreed, pet="cat", size="small")
    ann.answer(disputed, pet="dog", size="small")
    bob.answer(disputed, pet="dog", size="large")
    ann.answer(last, pet="dog", size="large")
    sync("--config", config)
    shut = {task["id"] for task in site.tasks().values() if task["is_labeled"]}
    assert shut == {agreed}

    owner.call("DELETE", f"tasks/{last}/")
    # The server flags both as ground truth.
    imported = [
        {"result": result_of({"pet": "cat", "size": label}), "completed_by": each.id}
        for each, label in ((bob, "small"), (cy, "large"))
    ]
    assert site.add_tasks([{"data": {"text": "new"}, "annotations": imported}]) == [last]
    sync()
    answers = crowdd.explain(pet, str(last)).answers
    counted = {int(each.worker): each.label for each in answers if each.state == "counts"}
    assert counted == {bob.id: "cat", cy.id: "cat"}
    assert crowdd.status(pet).verified == 0

    scores = {t["id"]: t["predictions"][0]["score"] for t in site.tasks().values()}
    served = []
    while task := newcomer.next_task(site.id):
        served.append(task["id"])
        newcomer.skip(task["id"])
    assert sorted(served) == [disputed, lone, last]
    assert [scores[task] for task in served] == sorted(scores[task] for task in served)

    crowdd.configure(
        size, {"verification_budget": 1, "verification_start": "now", "audit_share": 0}
    )
    for _ in range(10):
        sync()
        if site.tabs():
            break
    assert list(site.tabs()) == ["Default", "crowdd: to verify"]
    [requested] = site.tasks(view=site.tabs()["crowdd: to verify"])
    owner.answer(requested, pet="dog", size="large")
    sync()
    assert site.tasks(view=site.tabs()["crowdd: to verify"]) == {}
    assert crowdd.explain(size, str(requested)).status == "verified"
    assert crowdd.status(size).verifications == 1

    site.run("restore")
    assert (site.settings(), list(site.tabs())) == (as_found, ["Default"])
    overlaps = {task["id"]: task["overlap"] for task in site.tasks().values()}
    assert overlaps == {agreed: 1, disputed: 1, lone: 3, last: 1}


def test_a_target_ends_on_a_certificate(make_site, owner, annotators, crowdd):
    crowd, site = Crowd(seed=1), make_site({"pet": QUESTION.labels}, 20)
    truths, answers = dict(zip(site.task_ids, crowd.truths, strict=False)), 0
    flags = "--once", "--write", "--target", 0.8, "--reviewer", owner.email
    for _ in range(40):
        if "Certified: at least 80% of 20 labels" in (output := site.run("sync", *flags)):
            break
        tab = site.tabs().get("crowdd: to verify")
        for task in site.tasks(view=tab).values() if tab else ():
            assert [(p["result"], p["score"]) for p in task["predictions"]] == [([], 0)]
            owner.answer(task["id"], pet=truths[task["id"]])
        for number, each in enumerate(annotators[:2]):
            while task := each.next_task(site.id):
                each.answer(task["id"], pet=crowd.answers[task["data"]["n"]][number])
                answers += 1
    proof = crowdd.certificate(f"label-studio-{site.id}-pet")
    assert proof.digest in output
    written = {str(n): choice_in(task["predictions"][0]) for n, task in site.tasks().items()}
    assert written == {row.task: row.label for row in proof.labels}
    assert site.tasks(view=site.tabs()["crowdd: to verify"]) == {}
    assert not annotators[-1].next_task(site.id)
    print(f"\n{answers} answers and {proof.verified} checks for a certificate")


def test_other_models_count_and_crowdds_own_predictions_do_not(
    make_site, owner, annotators, crowdd
):
    site = make_site({"pet": ("cat", "dog")}, 1)

    def predicted(label, model, score):
        return {"result": result_of({"pet": label}), "model_version": model, "score": score}

    [posted] = site.task_ids
    inline, copied = site.add_tasks(
        [
            {"data": {"text": "a"}, "predictions": [predicted("cat", "bert", 0.8)]},
            {"data": {"text": "c"}, "predictions": [predicted("dog", "bert", 0.7)]},
        ]
    )
    later = owner.call("POST", "predictions/", {"task": posted, **predicted("dog", "llm", None)})
    chosen = {"selectedItems": {"all": False, "included": [copied]}, "model_version": ["bert"]}
    owner.call("POST", "dm/actions", chosen, id="predictions_to_annotations", project=site.id)
    assert len(site.tasks()[copied]["annotations"]) == 1
    annotators[0].answer(inline, pet="dog")
    name = f"label-studio-{site.id}-pet"

    def heard():
        """The likeliest labels, by task and model."""
        site.run("sync", "--once", "--write")
        with crowdd._follower.reading(name, installed()) as reader:
            ledger = reader.project.ledger
            given, said = ledger.predictions.of_tasks(), {}
            for task, model, label in zip(given.task, given.model, given.label, strict=True):
                key = int(ledger.tasks.names[task]), given.models[model]
                said.setdefault(key, []).append(ledger.settings.labels[label])
        return said

    expected = {(inline, "bert"): ["cat"], (posted, "llm"): ["dog"], (copied, "bert"): ["dog"]}
    assert heard() == expected
    assert all(len(task["predictions"]) == 2 for task in site.tasks().values())
    assert crowdd.status(name).answers == 1
    owner.call("DELETE", f"predictions/{later['id']}/")
    del expected[posted, "llm"]
    assert heard() == expected


def test_text_is_sent_once_chosen_and_follows_an_edit(make_site, owner, annotators, crowdd):
    site = make_site({"pet": ("cat", "dog")}, 1)
    site.add_tasks([{"text": "Le chat <b>ronronne</b>.\n猫", "owner": "not sent"}])
    # The lines of a text file are stored under a key of the server's own, and not under "text".
    upload = {"file": ("lines.txt", b"It barks.\n")}
    assert owner.http.post(f"/api/projects/{site.id}/import", files=upload).is_success
    name, ids = f"label-studio-{site.id}-pet", sorted(site.tasks())
    annotators[0].answer(ids[0], pet="cat")

    def texts_after(*flags):
        assert "rejected" not in site.run("sync", "--once", "--write", *flags)
        return [each.text for each in crowdd.content(name, list(map(str, ids))).values()]

    assert texts_after("--no-text") == [None] * 3
    assert texts_after("--text") == ["task 0", "Le chat <b>ronronne</b>.\n猫", "It barks."]
    owner.call("PATCH", f"tasks/{ids[0]}/", {"data": {"text": "It purrs."}})
    assert texts_after()[0] == "It purrs."
    assert crowdd.status(name).answers == 1

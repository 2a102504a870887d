"""The commands, between the stand-in and a real daemon."""

import copy
import random
from contextlib import closing

import httpx
import pytest
from click.testing import CliRunner
from crowdd_label_studio import connector as connector_module
from crowdd_label_studio import steering
from crowdd_label_studio.api import LabelStudioError
from crowdd_label_studio.connector import Connector, Options
from crowdd_label_studio.daemon import Daemon
from crowdd_label_studio.plugin import label_studio

from crowdd import Client, CrowddError, StoreError
from crowdd.registry import installed
from tests import servers

from .fake import OWNER, URL, regions

PET, SIZE = "label-studio-1-pet", "label-studio-1-size"
# Majority vote, so that no test turns on a model's exact confidence.
SETTINGS = {"confidence": 0.7, "strategies": {"inference": "majority-vote"}}
SETTINGS_FILE = 'confidence = 0.7\nstrategies.inference = "majority-vote"\n'
SIZE_CONTROL = '<Choices name="size" toName="text"><Choice value="S"/><Choice value="L"/></Choices>'


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redis")
    with servers.RedisProcess(folder) as redis, servers.Daemon(redis.url, folder / "daemon.log"):
        with Client(redis.url) as client:
            client.create("probe", {"labels": ["a", "b"]})
            servers.wait_until(lambda: client.status("probe").owner)
        yield redis.url


@pytest.fixture
def crowdd(redis_url, monkeypatch):
    monkeypatch.setenv("CROWDD_REDIS_URL", redis_url)
    monkeypatch.setattr(connector_module, "SETTLE_SECONDS", 0)
    with Client() as client:
        for name in client.projects():
            client.delete(name)
        yield client


@pytest.fixture
def sync(studio, crowdd, tmp_path):
    def run(*flags, settings=""):
        (tmp_path / "settings.toml").write_text(SETTINGS_FILE + settings)
        return command("sync", "--once", "--config", str(tmp_path / "settings.toml"), *flags)

    return run


@pytest.fixture
def connector(api, crowdd, redis_url):
    with (
        closing(Daemon(redis_url)) as daemon,
        closing(Connector(api, daemon, Options(SETTINGS, write=True))) as opened,
    ):
        yield opened


def command(verb, *flags):
    arguments = [verb, f"{URL}/projects/1", *flags]
    return CliRunner().invoke(label_studio, arguments, catch_exceptions=False).output


def add_task(studio, *labels):
    task = studio.add_task()
    for user, label in enumerate(labels, 2):
        studio.answer(task, user, pet=label)
    return task


def add_size_question(studio):
    config = studio.project["label_config"]
    studio.project["label_config"] = config.replace("</View>", f"{SIZE_CONTROL}</View>")


def votes(crowdd, task):
    answers = crowdd.explain(PET, str(task)).answers
    return {int(each.worker): each.label for each in answers if each.state == "counts"}


def test_watching_writes_nothing_and_tells_what_would_be_saved(studio, sync):
    studio.project["maximum_annotations"] = 5
    add_task(studio, "cat", "cat")
    add_task(studio, *["dog"] * 5)
    add_task(studio, "cat", "dog", "cat", "dog", "cat")
    output = sync()
    assert studio.writes == []
    assert "3 tasks, 12 answers; 1 open, 2 decided" in output
    assert "close 1 task early, which saves 3 answers" in output
    assert "reopen 1 task" in output
    assert "change maximum_annotations from 5 to 1" in output
    assert "Of the 12 answers so far, crowdd would have asked for 9 (25% fewer)" in output


def test_one_sync_finds_everything_and_a_second_changes_nothing(studio, sync, crowdd):
    studio.load_recording()
    sync("--write")
    status = crowdd.status(PET)
    assert (status.tasks, status.answers, status.verified, status.rejected) == (8, 6, 1, 0)
    assert all(len(task["predictions"]) == 1 for task in studio.tasks.values())
    assert [task for task in studio.tasks if not studio.is_served(task)] == [1, 4]
    assert studio.project["show_collab_predictions"] is False
    assert studio.project["model_version"] == "crowdd"

    studio.requests.clear()
    explained = [crowdd.explain(PET, str(task)).answers for task in studio.tasks]
    sync("--write")
    assert studio.writes == []
    assert [crowdd.explain(PET, str(task)).answers for task in studio.tasks] == explained


def test_task_goes_to_a_second_person_and_to_a_third_if_they_disagree(studio, connector):
    agreed, disputed = add_task(studio, "cat"), add_task(studio, "cat")
    assert not studio.is_served(agreed)
    connector.catch_up()
    assert studio.is_served(agreed)
    studio.answer(agreed, 3, pet="cat")
    studio.answer(disputed, 3, pet="dog")
    connector.catch_up()
    assert (studio.is_served(agreed), studio.is_served(disputed)) == (False, True)
    [sure], [unsure] = (studio.tasks[task]["predictions"] for task in (agreed, disputed))
    assert sure["result"] == regions(pet="cat")
    assert sure["score"] > unsure["score"]


def test_task_has_its_new_score_before_it_is_served_again(studio, connector):
    task, unanswered = add_task(studio), add_task(studio)
    connector.catch_up()
    studio.answer(task, 2, pet="cat")
    studio.requests.clear()
    connector.catch_up()
    assert [request.url.path.split("/")[2] for request in studio.writes] == ["predictions", "tasks"]
    [prediction] = studio.tasks[unanswered]["predictions"]
    assert (prediction["result"], prediction["score"]) == ([], 0)


def test_any_history_of_changes_leaves_the_votes_that_label_studio_holds(studio, connector, crowdd):
    rng = random.Random(0)
    for _ in range(12):
        for _ in range(15):
            task = rng.choice([*studio.tasks] or [studio.add_task()])
            held, label = studio.tasks[task]["annotations"], rng.choice(["cat", "dog"])
            action = rng.random()
            if action < 0.1:
                del studio.tasks[max(studio.tasks)]
                studio.add_task()
            elif action < 0.15:
                studio.add_task()
            elif action < 0.55 or not held:
                studio.answer(task, rng.randint(2, 4), was_cancelled=action > 0.5, pet=label)
            elif action < 0.8:
                studio.edit(task, rng.choice(held), result=regions(pet=label))
            else:
                studio.delete(task, rng.choice(held))
        connector.step(0.01)
        for task in studio.tasks.values():
            expected = {
                each["completed_by"]: each["result"][0]["value"]["choices"][0]
                for each in sorted(task["annotations"], key=lambda each: each["updated_at"])
                if not each["was_cancelled"]
            }
            assert votes(crowdd, task["id"]) == expected


def test_edit_back_to_an_earlier_label_counts(studio, connector, crowdd):
    task = studio.add_task()
    annotation = studio.answer(task, 2, pet="cat")
    for label in ("cat", "dog", "cat"):
        studio.edit(task, annotation, result=regions(pet=label))
        connector.step(0.01)
        assert votes(crowdd, task) == {2: label}


def test_downtime_with_a_deleted_task_and_a_reused_id(studio, sync, crowdd):
    deleted, kept, reused = (add_task(studio, "cat", "cat") for _ in range(3))
    studio.answer(reused, OWNER, ground_truth=True, pet="cat")
    sync("--write")
    del studio.tasks[deleted], studio.tasks[reused]
    assert add_task(studio, "dog") == reused
    sync("--write")
    results = crowdd.results(PET)
    assert (results.tasks, results.status) == ([str(kept), str(reused)], ["decided", "open"])
    assert votes(crowdd, reused) == {2: "dog"}
    assert studio.is_served(reused)


@pytest.mark.parametrize("arrives", [False, True])
def test_crash_while_sending_loses_and_repeats_nothing(studio, sync, crowdd, monkeypatch, arrives):
    def crash(client, project, events, send=Client.send):
        send(client, project, events if arrives else [])
        raise StoreError("gone")

    task = add_task(studio, "cat")
    sync()
    studio.answer(task, 3, pet="dog")
    withdrawn = studio.answer(task, 4, pet="dog")
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(Client, "send", crash)
        sync()
    studio.delete(task, withdrawn)
    sync()
    assert votes(crowdd, task) == {2: "cat", 3: "dog"}
    assert len(crowdd.explain(PET, str(task)).answers) == 3


def test_ground_truth_verifies_until_it_is_withdrawn(studio, connector, crowdd):
    task = add_task(studio, "cat")
    gold = studio.answer(task, OWNER, ground_truth=True, pet="dog")
    connector.catch_up()
    [prediction] = studio.tasks[task]["predictions"]
    assert (prediction["result"], prediction["score"]) == (regions(pet="dog"), 1)
    assert not studio.is_served(task)
    studio.edit(task, gold, ground_truth=False)
    connector.catch_up()
    assert votes(crowdd, task) == {OWNER: "dog", 2: "cat"}
    assert studio.is_served(task)


def test_imported_answers_that_are_all_flagged_as_truth_are_votes(studio, connector, crowdd):
    task = studio.add_task()
    studio.answer(task, 2, ground_truth=True, pet="cat")
    studio.answer(task, 3, ground_truth=True, pet="dog")
    connector.catch_up()
    assert (votes(crowdd, task), crowdd.status(PET).verified) == ({2: "cat", 3: "dog"}, 0)


def test_task_stays_open_while_any_question_is_undecided(studio, connector, crowdd):
    task = add_task(studio, "cat", "cat")
    connector.catch_up()
    assert not studio.is_served(task)
    add_size_question(studio)
    connector.catch_up()
    assert studio.is_served(task)
    for user in (4, 5):
        studio.answer(task, user, pet="cat", size="L")
    connector.catch_up()
    assert not studio.is_served(task)
    [prediction] = studio.tasks[task]["predictions"]
    assert prediction["result"] == regions(pet="cat", size="L")
    confidences = [crowdd.results(name).confidence[0] for name in (PET, SIZE)]
    assert prediction["score"] == pytest.approx(min(confidences), abs=0.01)


def test_question_that_everyone_leaves_blank_stops_at_the_maximum(studio, sync, crowdd):
    add_size_question(studio)
    task = add_task(studio, "cat", "cat", "cat")
    output = sync("--write", settings="max_answers = 3\nconfidence_by_label = {L = 0.9}")
    assert "3 annotations without a valid choice" in output
    assert not studio.is_served(task)
    assert crowdd.results(SIZE).status == ["unresolved"]


def test_small_team_runs_out_and_a_newcomer_is_still_served(studio, connector, crowdd):
    task = add_task(studio, "cat", "dog")
    connector.catch_up()
    servers.wait_until(lambda: crowdd.status(PET).unresolved == 1)
    connector.catch_up()
    assert studio.is_served(task)


def test_budget_and_pause_shut_the_queue(studio, connector, crowdd):
    tasks = [add_task(studio, "cat"), add_task(studio)]
    connector.catch_up()
    for setting, value in (("answer_budget", 1), ("paused", True)):
        for changes, served in (({setting: value}, False), ({setting: None}, True)):
            crowdd.configure(PET, changes)
            connector.catch_up()
            assert [studio.is_served(task) for task in tasks] == [served, served]


def test_verification_request_is_marked_until_a_reviewer_answers(studio, sync, crowdd):
    def marked():
        sync("--write", "--reviewer", "Owner@example.com", settings=budget)
        tasks = studio.tasks.items()
        return [
            n for n, task in tasks if task["predictions"][0]["model_version"] == "crowdd-verify"
        ]

    budget = "max_answers = 2\nverification_budget = 1\naudit_share = 0"
    add_task(studio, "cat", "cat")
    disputed = add_task(studio, "cat", "dog")
    assert servers.wait_until(marked) == marked() == [disputed]
    assert [tab["data"]["title"] for tab in studio.tabs] == ["Default", "crowdd: to verify"]
    studio.answer(disputed, OWNER, pet="dog")
    assert marked() == []
    assert (crowdd.status(PET).verified, crowdd.status(PET).answers) == (1, 4)


@pytest.mark.parametrize("overlap", [1, 3])
def test_restore_leaves_label_studio_as_it_was(studio, sync, overlap):
    def snapshot():
        tasks = [{**task, "updated_at": None} for task in studio.tasks.values()]
        return copy.deepcopy((studio.project, tasks))

    studio.project |= {"maximum_annotations": overlap, "model_version": "theirs"}
    for labels in ([], ["cat"], ["cat", "cat"], ["cat", "dog", "cat", "dog"]):
        add_task(studio, *labels)
    studio.tasks[2] |= {"overlap": 9, "is_labeled": False}
    studio.tasks[2]["predictions"] = [
        {"id": 1, "model_version": "theirs", "score": 1, "result": []}
    ]
    before = snapshot()
    sync("--write")
    sync("--write")
    assert snapshot() != before
    assert "Put sampling back to 'Sequential sampling'" in command("restore")
    assert snapshot() == before
    assert "Nothing to restore" in command("restore")


def test_consensus_is_hidden_again_if_someone_shows_it(studio, connector):
    add_task(studio, "cat")
    connector.catch_up()
    studio.project["show_collab_predictions"] = True
    connector.catch_up()
    assert studio.project["show_collab_predictions"] is False
    assert studio.project["model_version"] == "crowdd"


def test_run_outlasts_outages_and_the_loss_of_crowdds_data(studio, connector, crowdd, monkeypatch):
    def refuse(request):
        raise httpx.ConnectError("refused")

    def go_down():
        studio.intercept = refuse
        studio.answer(task, 3, pet="cat")

    def show_proxy_page():
        studio.intercept = lambda request: httpx.Response(404, text="no such backend")

    def come_back():
        studio.intercept = lambda request: None

    def pause(seconds, sleep=connector_module.time.sleep):
        if seconds < 1:
            return sleep(seconds)
        pauses.append(seconds)
        if not script:
            raise KeyboardInterrupt
        return script.pop(0)()

    task, pauses = add_task(studio, "cat"), []
    script = [go_down, list, show_proxy_page, come_back, lambda: crowdd.delete(PET), list, list]
    monkeypatch.setattr(connector_module.time, "sleep", pause)
    with pytest.raises(KeyboardInterrupt):
        connector.run(interval=30)
    assert (pauses[:6], pauses[-1]) == ([30, 1, 2, 4, 30, 1], 30)
    assert votes(crowdd, task) == {2: "cat", 3: "cat"}


def test_run_stays_away_for_as_long_as_the_server_asks(studio, connector, monkeypatch):
    def pause(seconds, sleep=connector_module.time.sleep):
        if seconds < 1:
            return sleep(seconds)
        pauses.append(seconds)
        studio.intercept = lambda request: httpx.Response(429, headers={"Retry-After": "900"})
        if len(pauses) == 2:
            raise KeyboardInterrupt
        return None

    pauses = []
    monkeypatch.setattr(connector_module.time, "sleep", pause)
    with pytest.raises(KeyboardInterrupt):
        connector.run(interval=30)
    assert pauses == [30, 900]


def test_task_deleted_between_the_poll_and_the_writes(studio, connector):
    def delete_first(request):
        if request.method != "GET" and request.url.path[4:] != "/projects/1/":
            studio.tasks.pop(gone, None)

    gone, kept = add_task(studio, "cat"), add_task(studio, "cat")
    connector.step(0.01)
    studio.intercept = delete_first
    connector.catch_up()
    assert gone not in studio.tasks
    assert len(studio.tasks[kept]["predictions"]) == 1


def test_server_that_ignores_overlaps_is_reported(studio, connector):
    add_task(studio, "cat")
    studio.intercept = lambda r: "/tasks/1/" in r.url.path and httpx.Response(200, json={})
    with pytest.raises(LabelStudioError, match="does not keep them"):
        for _ in range(10):
            connector.step(0.01)


def test_long_list_of_writes_is_made_between_polls(studio, connector, monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(steering, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    tasks = [add_task(studio, "cat") for _ in range(12)]
    assert connector.step(0.01) and connector.step(0.01)
    assert 0 < sum(map(studio.is_served, tasks)) < 12
    connector.catch_up()
    assert all(map(studio.is_served, tasks))


def test_second_connector_is_refused(connector, sync):
    with pytest.raises(CrowddError, match=r"another .* is running"):
        sync()


def test_someone_elses_crowdd_project_is_left_alone(studio, sync, crowdd):
    crowdd.create(PET, {"labels": ["cat", "dog"]})
    crowdd.send(PET, [{"type": "task.add", "task": "theirs"}])
    with pytest.raises(CrowddError, match="choose another --name"):
        sync("--write")
    assert studio.writes == []


@pytest.mark.parametrize(
    ("flags", "settings", "cause"),
    [
        ([], "max_answer = 3", 'did you mean "max_answers"'),
        ([], 'labels = ["a", "b"]', "leave out labels"),
        ([], "confidence_by_label = {cta = 0.9}", 'did you mean "cat"'),
        ([], "max_answers 3", "settings.toml"),
        (["--reviewer", "nobody@example.com"], "", "no user with the email"),
        (["--name", "no spaces"], "", "cannot name a project"),
    ],
)
def test_bad_option_is_refused_before_any_change(studio, sync, crowdd, flags, settings, cause):
    with pytest.raises(CrowddError, match=cause):
        sync("--write", *flags, settings=settings)
    assert (studio.writes, crowdd.projects()) == ([], [])


def test_daemon_is_run_for_as_long_as_it_is_needed(studio, tmp_path):
    add_task(studio, "cat")
    with servers.RedisProcess(tmp_path / "redis") as redis, Client(redis.url) as client:
        assert "1 task, 1 answer" in command("sync", "--once", "--redis", redis.url)
        assert client.status(PET).owner is None


def test_a_good_model_labels_tasks_and_crowdds_own_predictions_never_come_back(
    studio, sync, crowdd
):
    truth = ["cat", "dog"] * 30
    for number, label in enumerate(truth):
        task = add_task(studio, *[label] * (2 if number < 50 else 0))
        theirs = {"id": task, "model_version": "bert", "score": 0.9, "result": regions(pet=label)}
        studio.tasks[task]["predictions"].append(theirs)

    def models_and_labels():
        with crowdd._follower.reading(PET, installed()) as reader:
            return reader.project.ledger.predictions.models, reader.results().label

    sync("--no-predictions")
    sync()
    assert models_and_labels()[0] == []
    sync("--write", "--predictions")
    sync("--write")
    assert all(len(task["predictions"]) == 2 for task in studio.tasks.values())
    assert models_and_labels() == (["bert"], truth)


def test_a_questions_text_is_sent_once_chosen_and_follows_an_edit(studio, sync, crowdd):
    task, other = add_task(studio, "cat"), add_task(studio)
    studio.tasks[task]["data"] = {"text": "It purrs.", "owner": "not shown"}
    studio.tasks[other]["data"] = {"text": ["no", "text"]}

    def texts():
        return [each.text for each in crowdd.content(PET, [str(task), str(other)]).values()]

    sync("--no-text")
    sync()
    assert texts() == [None, None]
    sync("--text")
    assert texts() == ["It purrs.", None]
    studio.tasks[task]["data"] = {"text": "It barks."}
    studio.touch(task)
    sync()
    assert texts() == ["It barks.", None]
    assert crowdd.status(PET).answers == 1

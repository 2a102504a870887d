"""A target, benched workers and renamed labels, between the stand-in and a real daemon."""

import random
import time
from contextlib import closing

import pytest
from crowdd_label_studio.connector import Connector, Options
from crowdd_label_studio.daemon import Daemon

from .fake import OWNER, regions
from .test_sync import PET, add_task, command, crowdd, redis_url, sync  # noqa: F401

# ruff: noqa: F811

OTHER = {"cat": "dog", "dog": "cat"}


def prediction(studio, task):
    [held] = studio.tasks[task]["predictions"]
    return held


@pytest.mark.parametrize("team", [2, 6])
def test_a_target_ends_with_the_certified_labels_written_back(
    team, studio, api, crowdd, redis_url, capsys
):
    rng = random.Random(0)
    truths = {studio.add_task(): rng.choice(["cat", "dog"]) for _ in range(120)}
    options = Options({"target_accuracy": 0.9}, write=True, reviewers=["owner@example.com"])
    checked, served_at_first, deadline = 0, 0, time.monotonic() + 90
    with closing(Daemon(redis_url)) as daemon, closing(Connector(api, daemon, options)) as opened:
        while not (proof := crowdd.projects() and crowdd.certificate(PET)):
            assert time.monotonic() < deadline, crowdd.status(PET)
            opened.catch_up()
            if not served_at_first and crowdd.status(PET).target.answers_to_finish:
                opened.catch_up()
                served_at_first = sum(map(studio.is_served, truths))
            for task, truth in truths.items() if served_at_first else ():
                held, annotations = prediction(studio, task), studio.tasks[task]["annotations"]
                free = sorted({*range(2, 2 + team)} - {a["completed_by"] for a in annotations})
                if held["model_version"] == "crowdd-verify":
                    assert (held["result"], held["score"]) == ([], 0)
                    studio.answer(task, OWNER, pet=truth)
                    checked += 1
                elif studio.is_served(task) and free:
                    label = truth if rng.random() < 0.9 else OTHER[truth]
                    studio.answer(task, rng.choice(free), pet=label)
        opened.catch_up()
        proof = crowdd.certificate(PET)
    assert served_at_first < len(truths) / 2, "only the scouts are served before there is a plan"
    assert crowdd.settings(PET).confidence is None
    assert 0 < checked == proof.verified < len(truths)
    written = {str(task): prediction(studio, task)["result"] for task in truths}
    assert written == {row.task: regions(pet=row.label) for row in proof.labels}
    assert not any(map(studio.is_served, truths))
    output = capsys.readouterr().out
    assert "Target 90%, not certified" in output
    assert "Certified: at least 90% of 120 labels are right, at a risk of 5%" in output
    assert proof.digest in output


def test_a_target_replaces_the_connectors_threshold_and_asks_for_a_reviewer(studio, crowdd):
    add_task(studio, "cat")
    command("sync", "--once")
    output = command("sync", "--once", "--target", "0.9")
    settings = crowdd.settings(PET)
    assert (settings.target_accuracy, settings.confidence) == (0.9, None)
    assert "give --write and --reviewer" in output
    assert "would have asked" not in output


def test_a_benched_worker_is_named_with_the_evidence(studio, crowdd):
    rng = random.Random(0)
    for _ in range(150):
        truth = rng.choice(["cat", "dog"])
        task = add_task(studio, truth, truth, truth)
        studio.answer(task, OWNER, pet=rng.choice(["cat", "dog"]))
    deadline = time.monotonic() + 30
    while "Benched" not in (output := command("sync", "--once")):
        assert time.monotonic() < deadline, output
    assert f"Benched: owner@example.com (worker {OWNER}). Of " in output
    assert output.count("Benched") == 1
    assert "Label Studio still serves" in output


def test_a_renamed_label_is_read_and_written_as_label_studio_has_it(studio, sync, crowdd):
    threshold = "confidence_by_label = {cat = 0.6}"
    first = add_task(studio, "cat", "cat")
    sync("--write", settings=threshold)
    crowdd.relabel(PET, {"cat": "feline"})
    second = add_task(studio, "cat", "cat")
    theirs = {"id": 1, "model_version": "bert", "score": 0.8, "result": regions(pet="cat")}
    add_task(studio)
    studio.tasks[second + 1]["predictions"].append(theirs)
    sync("--write", settings=threshold)
    assert (crowdd.results(PET).label[:2], crowdd.status(PET).rejected) == (["feline"] * 2, 0)
    for task in first, second:
        assert prediction(studio, task)["result"] == regions(pet="cat")


def test_the_estimate_of_savings_follows_a_renamed_label(studio, sync, crowdd):
    add_task(studio, *["cat"] * 5)
    add_task(studio, *["dog"] * 5)
    sync()
    crowdd.relabel(PET, {"cat": "feline"})
    assert "given the same label in 2 of 2 cases" in sync()


def test_a_merged_label_that_is_no_choice_is_left_out_with_the_reason(studio, sync, crowdd):
    config = studio.project["label_config"]
    studio.project["label_config"] = config.replace("</Choices>", '<Choice value="x"/></Choices>')
    task = add_task(studio, "dog", "dog")
    sync("--write")
    crowdd.relabel(PET, {"cat": "mammal", "dog": "mammal"})
    assert 'The label "mammal" merges several choices' in sync("--write")
    assert prediction(studio, task)["result"] == []

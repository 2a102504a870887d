"""Text and features in the ledger: what is taken, what is refused, and what plugins see."""

import json

import msgpack
import numpy as np
import pytest

from crowdd import events as e
from crowdd import limits
from crowdd.engine.belief.evidence import evidence_of
from crowdd.engine.ingest.decoding import decode_entry
from crowdd.engine.ledger import content_log
from crowdd.engine.ledger.content_log import ContentLog
from crowdd.engine.ledger.ledger import Ledger
from crowdd.store import snapshots
from tests.projects import only, project_by_lead


def add(task, **content):
    return {"type": "task.add", "task": task, **content}


def held(project, task):
    content = project.content([task])[task]
    return content.text, content.features


def test_each_field_replaces_its_earlier_value_and_leaves_the_other():
    project = project_by_lead()
    project.send([add("t", text="one", features=[1, 2]), add("t", text="two"), add("t")])
    assert held(project, "t") == ("two", [1.0, 2.0])
    project.send([add("t", features=[3, 4.5], text="")])
    assert held(project, "t") == ("two", [3.0, 4.5])
    assert project.content(["unknown"]) == {}


def test_content_that_is_sent_again_takes_no_room_and_needs_no_refit():
    project, event = project_by_lead(), add("t", text="né", features=[0.1, 0.2])
    project.send([event])
    version = project.engine.ledger.changes.version
    project.send([event])
    assert (project.summary().content.bytes, project.engine.ledger.changes.version) == (11, version)


@pytest.mark.parametrize(
    "features", [np.array([1, 2], np.float32), list(np.array([1, 2], np.float32)), (1, 2)]
)
def test_features_may_come_from_numpy(features):
    project = project_by_lead()
    project.send([add("plain", features=features), e.TaskAdd("typed", features=features)])
    assert held(project, "plain") == held(project, "typed") == (None, [1.0, 2.0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"features": [1, 2, 3]}, "there are 3 features, and earlier tasks have 2"),
        ({"features": [1, float("nan")]}, "feature 2 is NaN"),
        ({"features": [None, 1]}, "feature 1 is NaN, null"),
        ({"features": [1, -float("inf")]}, "feature 2"),
        ({"features": [1e39, 1]}, "too large for 32 bits"),
        ({"features": [0] * (limits.VECTOR_LENGTH + 1)}, "8,192 is the most"),
        ({"text": "x" * (limits.TEXT_LENGTH + 1)}, "100,000 is the most"),
    ],
)
@pytest.mark.parametrize("wire", [b"json", b"msgpack"])
def test_bad_content_is_refused_with_its_cause_and_the_task_is_added(content, cause, wire):
    sent = [add("first", features=[1, 2]), add("bad", **content), add("last", features=[3, 4])]
    payload = json.dumps(sent).encode() if wire == b"json" else msgpack.packb(sent)
    project = project_by_lead()
    outputs = project.send(decode_entry(wire, payload))
    [refusal] = only(e.ContentRefused, outputs)
    assert (refusal.task, refusal.field) == ("bad", *content)
    assert cause in refusal.reason
    summary = project.summary()
    assert (summary.tasks, summary.rejected, summary.content.refused) == (3, 0, 1)
    assert (held(project, "bad"), held(project, "last")) == ((None, None), (None, [3.0, 4.0]))
    assert project.send([]) == []


def test_a_refused_field_leaves_the_other_field_and_the_earlier_value():
    project = project_by_lead()
    project.send([add("t", features=[1, 2]), add("t", text="kept", features=[1])])
    assert held(project, "t") == ("kept", [1.0, 2.0])


@pytest.mark.parametrize(
    "content",
    [
        {"features": ["wifi", "pool"]},
        {"features": {"size": 3}},
        {"features": [True, False]},
        {"features": [10**400]},
        {"text": {"en": "hello"}},
        {"text": "\ud800"},
    ],
)
def test_a_field_with_another_meaning_is_only_counted(content):
    project = project_by_lead()
    assert project.send([add("t", **content)]) == []
    summary, [field] = project.summary(), content
    assert (summary.tasks, summary.ignored_fields) == (1, {f"task.add {field}": 1})


def test_content_past_the_projects_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "CONTENT_BYTES", 10)
    outputs = project_by_lead().send([add("a", features=[1, 2]), add("b", text="abc")])
    assert [(each.task, "10 bytes" in each.reason) for each in outputs] == [("b", True)]


def test_plugins_read_content_through_the_evidence():
    project = project_by_lead()
    project.send([add("a", text="purr"), add("b"), add("c", features=[1, 2])])
    content, tasks = evidence_of(project.engine.ledger).content, np.array([2, 0, 1])
    assert content.has_text.tolist() == [True, False, False]
    assert content.has_features.tolist() == [False, False, True]
    assert content.texts(tasks) == ["", "purr", ""]
    np.testing.assert_array_equal(content.features(tasks), [[1, 2], [np.nan] * 2, [np.nan] * 2])


def test_a_snapshot_holds_no_content_and_does_not_open_without_it():
    project = project_by_lead()
    project.send([add(f"t{n}", text="needle", features=[n] * 1_000) for n in range(10)])
    blob = snapshots.encode(project.engine.dump())
    assert b"needle" not in blob
    assert len(blob) < 10_000
    with pytest.raises(ValueError, match="does not match"):
        Ledger.restore(project.engine.ledger.dump())


def test_the_log_gives_back_what_it_took_across_pages_blocks_and_copies(monkeypatch):
    monkeypatch.setattr(content_log, "PAGE_BYTES", 40)
    rng, log = np.random.default_rng(0), ContentLog()
    vectors, texts = rng.random((50, 3), np.float32), [f"text {n}" for n in range(50)]
    increments = []
    for start, end in [(0, 1), (1, 3), (3, 20), (20, 50)]:
        mark = log.mark
        log.add_vectors(vectors[start:end])
        log.add_texts(texts[start:end])
        increments.append(log.since(mark))
    copy = log.copy()
    copy.add_vectors(np.ones((1, 3), np.float32))
    log.add_vectors(np.zeros((1, 3), np.float32))
    assert copy.vector(50).tolist() == [1, 1, 1]
    rows = rng.integers(0, 50, 200)
    for each in (log, copy, ContentLog.of(increments), ContentLog.of(log.blocks())):
        np.testing.assert_array_equal(each.vectors(rows), vectors[rows])
        assert each.texts == texts

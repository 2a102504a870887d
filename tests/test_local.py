import asyncio
import time
from dataclasses import replace

import numpy as np
import pytest

from crowdd import AnswerColumns, InputError, LocalProject, PluginError, SettingsError
from crowdd import events as e
from tests.labeling_crowds import crowd
from tests.projects import Lead, only, project_by_lead, rows, votes


def test_a_change_of_settings_happens_by_the_clock(monkeypatch):
    project = project_by_lead(dispatch="open", paused=True, min_answers=1)
    project.send([e.TaskAdd("t")])
    monkeypatch.setattr(time, "time", lambda: 5e9)
    [query] = project.configure({"paused": False})
    assert query.expires == 5e9 + project.settings.lease_seconds


def test_outputs_from_before_a_strategy_failed_are_not_lost(monkeypatch):
    project = project_by_lead(tasks="u")
    with monkeypatch.context() as broken, pytest.raises(PluginError):
        broken.setattr(project.engine.strategies.by_hook["feature_selector"], "select", None)
        project.send([*votes("t", a="dog", b="dog"), e.WorkerReady("a")])
    assert [type(output) for output in project.send()] == [e.TaskDecided, e.Query]


def test_a_lone_event_and_numpy_integers_are_taken():
    project = project_by_lead()
    outputs = project.send({"type": "answer", "task": np.int64(7), "worker": 1, "label": "dog"})
    assert (only(e.Rejected, outputs), project.results().tasks) == ([], ["7"])
    with pytest.raises(InputError, match="0 or more"):
        project.review(-1, audit=True)


@pytest.mark.parametrize("dispatch", ["pull", "push"])
def test_reading_changes_nothing_that_follows(dispatch):
    world, runs = crowd(tasks=120, overlap=4), []
    columns = (world.votes.task.tolist(), world.votes.worker.tolist(), world.votes.label.tolist())
    answers = [
        e.Answer(f"t{t}", f"w{w}", f"l{label}") for t, w, label in zip(*columns, strict=True)
    ]
    for polled in (False, True):
        project, outputs = LocalProject({"labels": world.labels, "dispatch": dispatch}), []
        for start in range(0, len(answers), 12):
            outputs += project.send([*answers[start : start + 12], e.WorkerReady("w0")], now=0)
            if polled:
                project.results(), project.workers(), project.explain("t0"), project.review(2)
        runs.append((outputs, rows(project.results())))
    assert runs[0] == runs[1]


def test_a_loaded_audit_counts_before_anything_is_read():
    world = crowd()
    project = world.project([e.Verification("t0", world.truths["t0"], audit=True)])
    assert project.summary().audit.drawn == 1


@pytest.mark.parametrize(
    ("wrong", "facts", "cause"),
    [
        ({"time": np.zeros(3)}, [], "time"),
        ({"label": np.array([0.5, 0])}, [], "label"),
        ({"task_names": ["\ud800"]}, [], "UTF-8"),
        ({"worker_names": [1, "1"]}, [], "distinct"),
        ({}, [e.Verification("7", "fox")], "fox"),
    ],
)
def test_a_load_that_fails_can_be_made_again(wrong, facts, cause):
    zeros, project = np.zeros(2, int), project_by_lead()
    columns = AnswerColumns([7], [np.int64(1), 2], ["dog"], zeros, np.arange(2), zeros)
    with pytest.raises(InputError, match=cause):
        project.load(replace(columns, **wrong), facts)
    project.load(columns, [{"type": "verification", "task": 7, "label": "cat"}])
    assert rows(project.results()) == {"7": ("cat", 1, 2, "verified")}
    assert [report.worker for report in project.workers()] == ["1", "2"]


@pytest.mark.parametrize("error", [asyncio.CancelledError, GeneratorExit, SystemExit])
def test_whatever_a_strategy_raises_is_its_own_failure(monkeypatch, error):
    def fit(*arguments):
        raise error

    monkeypatch.setattr(Lead, "fit", fit)
    with pytest.raises(PluginError, match=error.__name__):
        project_by_lead(tasks="t")


@pytest.mark.parametrize(
    "settings",
    [
        {"labels": ["cat", "\ud800"]},
        {"features": ["\ud800"]},
        {"labels": ["cat", "dog"], "strategies": {"inference": "\ud800"}},
        {"labels": ["cat", "dog"], "strategies": {"inference": {"\ud800": 1}}},
        {"labels": ["cat", "dog"], "\ud800": 1},
    ],
)
def test_text_that_is_not_unicode_is_refused_in_settings(settings):
    with pytest.raises(SettingsError, match=r"UTF-8|unknown"):
        LocalProject(settings)

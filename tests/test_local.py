import time

import numpy as np
import pytest

from crowdd import InputError, PluginError
from crowdd import events as e
from tests.projects import only, project_by_lead, votes


def test_a_change_of_settings_happens_by_the_clock(monkeypatch):
    project = project_by_lead(dispatch="open", paused=True, min_answers=1)
    project.send([e.TaskAdd("t")])
    monkeypatch.setattr(time, "time", lambda: 5e9)
    [query] = project.configure({"paused": False})
    assert query.expires == 5e9 + project.settings.lease_seconds


def test_outputs_from_before_a_strategy_failed_are_not_lost(monkeypatch):
    project = project_by_lead(tasks="u")
    with monkeypatch.context() as broken, pytest.raises(PluginError):
        broken.setattr(project.engine.toolkit.strategies["feature_selector"], "select", None)
        project.send([*votes("t", a="dog", b="dog"), e.WorkerReady("a")])
    assert [type(output) for output in project.send()] == [e.TaskDecided, e.Query]


def test_a_lone_event_and_numpy_integers_are_taken():
    project = project_by_lead()
    outputs = project.send({"type": "answer", "task": np.int64(7), "worker": 1, "label": "dog"})
    assert (only(e.Rejected, outputs), project.results().tasks) == ([], ["7"])
    with pytest.raises(InputError, match="0 or more"):
        project.review(-1, audit=True)

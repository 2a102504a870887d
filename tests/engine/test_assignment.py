"""Priorities, skills and a task's data, in each dispatch mode."""

import json
import random

import numpy as np
import pytest

from crowdd import LocalProject
from crowdd import events as e
from crowdd.engine.ingest.decoding import decode_entry
from tests.projects import only, project_by_lead, ready, votes

MODES = ["pull", "push", "open"]


@pytest.mark.parametrize("selector", ["least-certain", "entropy", "random"])
@pytest.mark.parametrize("dispatch", MODES)
def test_tasks_are_asked_in_order_of_priority_under_any_selector(dispatch, selector):
    rng = random.Random(0)
    priority = {f"t{n}": rng.choice([-1, 0, 0.1, 0.1 + 1e-12, 7, rng.random()]) for n in range(80)}
    settings = {"labels": ["a", "b"], "max_answers": 1, "max_in_flight": 1, "dispatch": dispatch}
    project = LocalProject({**settings, "strategies": {"feature_selector": selector}})
    events, asked = [e.TaskAdd(task, priority=p) for task, p in priority.items()], []
    while queries := only(e.Query, project.send([*events, *ready("w")], now=0)):
        asked.append(priority[queries[0].task])
        events = votes(queries[0].task, w="a")
    assert asked == sorted(priority.values(), reverse=True)


@pytest.mark.parametrize("seed", range(6))
def test_the_most_urgent_are_those_that_sorting_finds(seed):
    rng, project = np.random.default_rng(seed), project_by_lead()
    priority = [rng.integers(-2, 3, 5_000), rng.normal(size=5_000), 1.7e9 + np.arange(5_000)][
        seed % 3
    ]
    project.send([e.TaskAdd(str(n), priority=float(p)) for n, p in enumerate(priority)], now=0)
    allowed = rng.random(5_000) < rng.choice([0.002, 0.5])
    for count in (1, 3, 40):
        urgent = np.flatnonzero(project.engine.ledger.priorities.most_urgent(allowed, count))
        others = np.setdiff1d(np.flatnonzero(allowed), urgent)
        assert allowed[urgent].all() and priority[urgent].min() > priority[others].max(initial=-9)
        assert len(urgent) <= count or np.ptp(priority[urgent]) == 0


def test_a_request_for_several_is_filled_from_each_priority_in_turn():
    project = project_by_lead([f"t{n}" for n in range(9)])
    project.send([e.TaskAdd("t3", priority=1), e.TaskAdd("t5", priority=-1)], now=0)
    project.send([e.TaskAdd("t7", priority=2), e.TaskAdd("t3")], now=0)
    tasks = [query.task for query in project.send([e.WorkerReady("w", 20)], now=0)]
    assert (tasks[:2], tasks[-1], len(tasks)) == (["t7", "t3"], "t5", 9)


def test_a_stretch_of_a_large_project_holds_only_the_most_urgent(monkeypatch):
    monkeypatch.setattr("crowdd.engine.dispatch.placing.SHORTLIST", 4)
    project = project_by_lead()
    project.send([e.TaskAdd(str(n), priority=float(n % 2 and n < 200)) for n in range(900)], now=0)
    queries = project.send(ready(*["w"] * 100), now=0)
    assert sorted(int(query.task) for query in queries) == list(range(1, 200, 2))


def test_screening_puts_no_other_task_before_an_urgent_one():
    project = LocalProject({"labels": ["a", "b"]})
    project.send([e.Answer(f"t{n}", "first", "a") for n in range(100)], now=0)
    project.send([e.TaskAdd(f"urgent{n}", priority=1) for n in range(30)], now=0)
    queries = project.send(ready(*map(str, range(30))), now=0)
    assert [query.task[:6] for query in queries] == ["urgent"] * 30


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("dispatch", MODES)
def test_each_task_goes_to_all_and_only_those_with_its_skills(dispatch, seed):
    rng = random.Random(seed)
    skills = {f"w{n}": {*rng.sample("xyz", rng.randint(0, 2))} for n in range(5)}
    needs = {f"t{n}": {*rng.sample("xyz", rng.randint(dispatch == "open", 3))} for n in range(30)}
    project = project_by_lead(dispatch=dispatch, confidence=1)
    events = [e.WorkerAdd(w, skills=tuple(s)) for w, s in skills.items()]
    events += [e.TaskAdd(t, needs=tuple(n)) for t, n in needs.items()]
    asked = set()
    for now in range(60):
        queries = only(e.Query, project.send([*events, *ready(*skills)], now=now))
        asked |= {(query.task, query.worker) for query in queries}
        events = [e.Answer(query.task, query.worker, "cat") for query in queries]
    assert asked == {(t, w) for t in needs for w in skills if needs[t] <= skills[w]}
    summary = project.summary()
    assert summary.finished == "no_workers"
    assert summary.unmet_tasks == len(needs) - len({task for task, _ in asked}) > 0

    outputs = project.send([e.WorkerAdd("w0", skills=tuple("xyz")), *ready("w0")], now=60)
    assert (only(e.Query, outputs)[0].worker, project.summary().unmet_tasks) == ("w0", 0)


def test_a_query_is_withdrawn_from_a_worker_who_loses_a_skill():
    project = project_by_lead()
    events = [e.TaskAdd("t", needs=("x",)), e.WorkerAdd("a", skills=("x",)), *ready("a")]
    [query] = project.send(events, now=0)
    [cancel] = project.send([e.WorkerAdd("a", skills=())], now=0)
    assert (cancel.query, project.summary().unmet_needs) == (query.id, ["x"])


def test_data_comes_back_in_queries_and_requests():
    data = {"url": "a/b.jpg", "more": [1, 2.5, None, {"é": True}]}
    project = project_by_lead(verification_budget=1, verification_start="now", audit_share=0)
    request, query = project.send([e.TaskAdd("t", data=data), e.TaskAdd("t"), *ready("a")], now=0)
    assert query.data == request.data == data


@pytest.mark.parametrize("data", [{"a": "x" * 4_096}, {"a": 10**30}, {"a": float("nan")}, "text"])
def test_data_that_cannot_come_back_is_ignored_and_the_task_is_kept(data):
    payload = json.dumps([{"type": "task.add", "task": "t", "data": data, "priority": 2}])
    assert decode_entry(b"json", payload.encode()) == [
        e.TaskAdd("t", priority=2, unusable=("data",))
    ]

import numpy as np
import pytest

from crowdd import LocalProject
from crowdd import events as e
from crowdd.engine.dispatch import large_crowd
from tests.projects import only, project_by_lead

WORKERS = [f"w{number}" for number in range(60)]


@pytest.fixture(autouse=True)
def sixty_are_many(monkeypatch):
    for name, value in {
        "LARGE_CROWD": 20,
        "STRETCH": 12,
        "LATEST_ANSWERS": 4,
        "SAMPLE": 16,
    }.items():
        monkeypatch.setattr(large_crowd, name, value)


def test_everyone_who_may_is_asked_once_and_no_one_else():
    project = project_by_lead(dispatch="push", min_answers=60, max_answers=60, max_in_flight=100)
    crowd = [e.WorkerAdd(name, skills=["fr"] * (name != "w7")) for name in WORKERS]
    away = [e.WorkerExclude("w3"), e.Answer("t", "w5", "cat"), e.Skip("t", "w9")]
    outputs = project.send([*crowd, e.TaskAdd("t", needs=["fr"]), *away], now=0)
    asked = [query.worker for query in only(e.Query, outputs)]
    assert sorted(asked) == sorted({*WORKERS} - {"w3", "w5", "w7", "w9"})


def test_good_workers_get_most_queries_and_guessers_who_ask_are_benched():
    rng, guessers = np.random.default_rng(0), WORKERS[:20]

    def answer(query):
        label = rng.integers(4) if query.worker in guessers else int(query.task) % 4
        return e.Answer(query.task, query.worker, "abcd"[label])

    tasks = [e.TaskAdd(str(task)) for task in range(600)]
    project = LocalProject({"labels": list("abcd"), "dispatch": "push"})
    queries, asked = only(e.Query, project.send([*map(e.WorkerAdd, WORKERS), *tasks], now=0)), []
    while queries:
        asked += [query.worker for query in queries]
        queries = only(e.Query, project.send(map(answer, queries), now=0))
    assert np.isin(asked[len(asked) // 2 :], guessers).mean() < 0.1

    project = LocalProject({"labels": list("abcd")})
    project.send([*map(e.WorkerAdd, WORKERS), *tasks], now=0)
    for _ in range(60):
        outputs = project.send(map(e.WorkerReady, WORKERS[16:28]), now=0)
        project.send(map(answer, only(e.Query, outputs)), now=0)
    assert {each.worker for each in project.workers() if each.benched} == {*WORKERS[16:20]}

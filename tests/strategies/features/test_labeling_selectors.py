from collections import Counter

from crowdd import LocalProject
from crowdd.events import Answer, Query, TaskAdd, WorkerAdd, WorkerReady, WorkerRecord
from tests.projects import only, votes


def test_unanswered_tasks_come_first_and_then_the_disputed():
    project = LocalProject({"labels": ["a", "b"], "confidence": 1})
    project.send([*votes("agreed", x="a", y="a"), *votes("split", x="a", y="b"), TaskAdd("new")])
    queries = only(Query, project.send([WorkerReady("z", count=3)]))
    assert [query.task for query in queries] == ["new", "split", "agreed"]


def test_workers_whom_crowdd_picks_first_share_a_few_tasks():
    # Screening would take workers who always say "a" for guessers, and reorder their tasks.
    settings = {"dispatch": "push", "confidence": 1, "max_in_flight": 1, "screening": False}
    project = LocalProject({"labels": ["a", "b"], **settings})
    outputs = project.send([*map(WorkerAdd, "uvwxyz"), *(TaskAdd(f"t{n}") for n in range(100))])
    asked = Counter()
    for _ in range(116):
        (query,) = only(Query, outputs)
        asked[query.task] += 1
        outputs = project.send([Answer(query.task, query.worker, "a")])
    assert Counter(asked.values()) == {5: 4, 1: 96}


def test_a_newcomer_is_tried_before_a_middling_worker_but_not_before_an_excellent_one():
    project = LocalProject({"labels": ["a", "b"], "dispatch": "push", "min_answers": 4})
    records = {"poor": 0.55, "middling": 0.82, "excellent": 0.99}
    workers = [WorkerAdd(name, WorkerRecord(5000, accuracy)) for name, accuracy in records.items()]
    queries = only(Query, project.send([*workers, WorkerAdd("new"), TaskAdd("t")]))
    assert [query.worker for query in queries] == ["excellent", "new", "middling", "poor"]

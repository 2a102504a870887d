import random
from collections import Counter

import numpy as np
import pytest

from crowdd import LocalProject
from crowdd import events as e
from crowdd.engine.step import LoadHints
from crowdd.simulation.concept_crowd import ExpertCrowd
from tests.projects import only, project_by_lead, ready, votes

TEN = [f"w{n}" for n in range(10)]


def test_ten_ask_for_a_task_that_needs_one_more_answer():
    project = project_by_lead(lease_seconds=10)
    project.send(votes("t", a="dog"), now=0)
    outputs = project.send(ready(*TEN), now=0)
    [query] = only(e.Query, outputs)
    assert (query.expires, len(only(e.NoWork, outputs))) == (10, 9)

    cancel, turned_away, again = project.send(ready(query.worker, "b"), now=10)
    assert (cancel.query, cancel.reason) == (query.id, "expired")
    assert (turned_away.reason, again.worker) == ("none_eligible", "b")

    outputs = project.send([e.Answer("t", query.worker, "dog")], now=11)
    assert [(c.query, c.reason) for c in only(e.QueryCancel, outputs)] == [(again.id, "closed")]
    assert (project.summary().answers, project.summary().spent) == (2, 2)


def test_a_request_gets_up_to_count_queries_and_its_id_is_remembered():
    project = project_by_lead(tasks="tuv")
    request = e.WorkerReady("a", count=5, id="r")
    assert sorted(query.task for query in project.send([request], now=0)) == ["t", "u", "v"]
    assert project.send([request], now=0) == []


@pytest.mark.parametrize(
    ("settings", "events", "reason"),
    [
        ({}, [], "no_tasks"),
        ({"paused": True}, [e.TaskAdd("t")], "paused"),
        ({}, [e.TaskAdd("t"), e.WorkerExclude("a")], "excluded"),
        ({"answer_budget": 1}, [e.TaskAdd("t"), e.WorkerReady("b")], "budget"),
        ({}, [e.TaskAdd("t"), e.Skip("t", "a")], "none_eligible"),
        ({}, [e.TaskAdd("t", workers=("b",))], "none_eligible"),
    ],
)
def test_no_work_says_why(settings, events, reason):
    outputs = project_by_lead(**settings).send([*events, e.WorkerReady("a")])
    assert [no_work.reason for no_work in only(e.NoWork, outputs)] == [reason]


def test_push_leaves_the_expert_selector_a_choice_of_workers():
    names = [str(n) for n in range(100)]
    assert len(project_by_lead(names, names, dispatch="push").first) == 25
    assert len(project_by_lead(names, names[:4], dispatch="push").first) == 4


def test_a_skipped_task_goes_to_someone_else_until_no_one_is_left():
    project = project_by_lead(tasks="t", workers="ab", dispatch="push", min_answers=1)
    [first] = project.first
    [second] = project.send([e.Skip("t", first.worker)], now=0)
    assert {first.worker, second.worker} == {"a", "b"}
    decided, finished = project.send([e.Skip("t", second.worker)], now=0)
    assert (decided.status, decided.reason, finished.reason) == (
        "unresolved",
        "no_workers",
        "no_workers",
    )
    reopened, query = project.send([e.WorkerAdd("c")], now=0)
    assert (reopened.reason, query.worker) == ("workers", "c")


def test_pull_waits_a_while_for_a_newcomer_before_it_gives_up():
    project = project_by_lead(tasks="t")
    assert project.send([e.Skip("t", "a")], now=100) == []
    assert project.engine.next_deadline(LoadHints()) == 105
    assert only(e.TaskDecided, project.send(now=105))[0].reason == "no_workers"


def test_reopen_lets_a_worker_whose_query_lapsed_be_asked_again():
    project = project_by_lead(tasks="t", workers="a", dispatch="push", lease_seconds=1)
    assert only(e.TaskDecided, project.send(now=1))[0].reason == "no_workers"
    assert only(e.Query, project.send([e.TaskReopen("t")], now=2))[0].worker == "a"


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (e.WorkerExclude("a"), "excluded"),
        (e.TaskRemove("t"), "closed"),
        (e.Verification("t", "cat"), "closed"),
    ],
)
def test_a_query_that_is_no_longer_wanted_is_cancelled(event, reason):
    project = project_by_lead(tasks="t")
    [query] = project.send(ready("a"), now=0)
    [cancel] = only(e.QueryCancel, project.send([event], now=0))
    assert (cancel.query, cancel.reason, project.summary().in_flight) == (query.id, reason, 0)


def test_the_budget_counts_answers_in_flight_and_can_be_raised():
    project = project_by_lead(tasks="tu", dispatch="open", answer_budget=3)
    assert [query.worker for query in project.first] == [None] * 3
    assert [c.reason for c in project.configure({"answer_budget": 2})] == ["not_needed"]
    outputs = project.send(votes("t", a="dog") + votes("u", a="dog"), now=0)
    assert only(e.ProjectFinished, outputs)[0].reason == "budget"
    assert len(only(e.Query, project.configure({"answer_budget": 10}))) == 2


@pytest.mark.parametrize("pace", [LoadHints(unread=True), LoadHints(behind=True)])
def test_nothing_is_offered_again_while_outputs_or_inputs_pile_up(pace):
    project = project_by_lead(tasks="t", dispatch="open", lease_seconds=1)
    project.engine.begin(100)
    project.engine.advance(pace)
    assert project.engine.step.outputs == []
    assert len(only(e.Query, project.send(now=100))) == 2


def test_a_large_project_still_finds_its_one_task_with_room(monkeypatch):
    monkeypatch.setattr("crowdd.engine.dispatch.placing.SHORTLIST", 4)
    project = project_by_lead(tasks=[str(n) for n in range(40)], min_answers=1)
    outputs = project.send([e.WorkerReady(f"w{n}") for n in range(41)], now=0)
    assert len({query.task for query in only(e.Query, outputs)}) == 40


@pytest.mark.parametrize("dispatch", ["pull", "push", "open"])
@pytest.mark.parametrize("budget", [None, 60])
def test_an_unreliable_crowd_is_never_over_asked(dispatch, budget):
    rng, tasks = random.Random(1), [str(n) for n in range(25)]
    project = project_by_lead(
        tasks, TEN, dispatch=dispatch, max_answers=4, answer_budget=budget, lease_seconds=3
    )
    outputs, asked, answered = project.first, Counter(), Counter()
    for now in range(500):
        replies = []
        for query in only(e.Query, outputs):
            worker = query.worker or f"passer-{query.id}"
            asked[query.task, worker] += 1
            if (luck := rng.random()) < 0.7:
                answered[query.task] += 1
                replies.append(e.Answer(query.task, worker, rng.choice(["cat", "dog", "dog"])))
            elif luck < 0.85:
                replies.append(e.Skip(query.task, worker))
        outputs = project.send(replies + (ready(*TEN) if dispatch == "pull" else []), now=now)
        if only(e.ProjectFinished, outputs):
            break
    summary = project.summary()
    assert (summary.open, summary.in_flight, summary.finished is None) == (0, 0, False)
    assert max(asked.values()) == 1
    assert max(answered.values()) <= 4
    assert summary.spent == answered.total() <= (budget or 100)


@pytest.mark.parametrize(
    ("settings", "experts", "reason"),
    [({}, 60, "done"), ({"answer_budget": 9}, 60, "budget"), ({}, 2, "no_workers")],
)
def test_a_concept_project_stops_at_its_target_its_budget_or_its_last_expert(
    settings, experts, reason
):
    concept = {"eggs": "T", "rum": "F", "salt": "DC", "sugar": "T"}
    crowd = ExpertCrowd(concept, experts, 0.6, np.random.default_rng(3))
    project = LocalProject({"features": list(concept), "dispatch": "push", **settings})
    outputs = everything = project.send(crowd.arrivals(), now=0)
    while queries := only(e.Query, outputs):
        outputs = project.send(map(crowd.answer, queries), now=0)
        everything = everything + outputs
    last = only(e.Recommendation, everything)[-1]
    assert [finished.reason for finished in only(e.ProjectFinished, everything)] == [reason]
    assert (last.probability >= 0.85) == (reason == "done")
    assert last.probability == pytest.approx(project.results().probability)


def test_open_mode_gives_up_only_on_a_task_that_was_skipped():
    project = project_by_lead(tasks="tu", dispatch="open", min_answers=1, lease_seconds=60)
    project.send([*votes("t", a="dog"), e.Skip("u", "a")], now=0)
    outputs = project.send(now=60)
    assert [decided.task for decided in only(e.TaskDecided, outputs)] == ["u"]
    assert [query.task for query in only(e.Query, outputs)] == ["t"]


def test_history_is_no_reply_to_an_open_query():
    project = project_by_lead(tasks="t", dispatch="open")
    outputs = project.send([e.Answer("t", worker, "dog", imported=True) for worker in "ab"], now=0)
    assert {cancel.query for cancel in only(e.QueryCancel, outputs)} == {
        q.id for q in project.first
    }


def test_a_task_that_passes_from_its_cap_to_having_no_workers_reopens_for_a_newcomer():
    project = project_by_lead(dispatch="push", max_answers=2)
    project.send(votes("t", a="dog", b="cat"), now=0)
    assert only(e.TaskDecided, project.configure({"max_answers": 5}))[0].reason == "no_workers"
    assert only(e.Query, project.send([e.WorkerAdd("c")], now=0))[0].worker == "c"

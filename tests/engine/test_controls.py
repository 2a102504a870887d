"""A control task shows a worker's skill, and is no deliverable."""

import jsonschema
import pytest

from crowdd import LocalProject
from crowdd import events as e
from tests.projects import only, project_by_lead, votes
from tests.servers import caught_up


def test_control_tasks_are_in_no_result_count_decision_or_audit():
    project = project_by_lead(workers="ab", verification_budget="50%", audit_share=1)
    controls = [e.TaskAdd(f"c{n}", gold="dog") for n in range(30)]
    tasks = [*(control.task for control in controls), *"tuvw"]
    answers = [vote for task in tasks for vote in votes(task, a="cat", b="cat")]
    outputs = project.send([*controls, *answers], now=0)
    assert [decided.task for decided in only(e.TaskDecided, outputs)] == list("tuvw")
    requests = only(e.VerificationRequest, outputs)
    project.send([e.Verification(request.task, "cat") for request in requests], now=0)
    summary = project.summary()
    assert project.results().tasks == list("tuvw")
    assert (summary.tasks, summary.audit.tasks, summary.audit.drawn) == (4, 4, 2)
    assert (summary.control_tasks, summary.control_answers, summary.spent) == (30, 60, 68)
    assert project.workers()[0].accuracy < 0.2


def test_without_its_gold_a_control_task_is_an_ordinary_one():
    project = project_by_lead()
    project.send([e.TaskAdd("c", gold="dog"), e.TaskAdd("c"), *votes("c", a="cat")], now=0)
    assert (project.results().tasks, project.explain("c").label) == ([], "dog")
    project.send([e.VerificationRetract("c")], now=0)
    assert (project.results().label, project.summary().control_tasks) == (["cat"], 0)


def test_an_integer_is_gold_as_its_digits():
    project = LocalProject({"labels": [0, 1]})
    project.send({"type": "task.add", "task": 7, "gold": 1})
    assert project.explain("7").label == "1"


@pytest.mark.parametrize("value", [True, {"a": 1}, [], "", "fox", -1.5, float("nan"), "\ud800"])
def test_events_that_had_these_fields_with_another_meaning_stay_accepted(value):
    sent = [
        {"type": "task.add", "task": "t", "gold": value},
        {"type": "worker.add", "worker": "w", "price": value, "unusable": value},
    ]
    for event in sent:
        jsonschema.validate(event, e.json_schemas()["inbound"])
    project = project_by_lead()
    assert project.send(sent, now=0) == []
    summary = project.summary()
    assert (summary.tasks, summary.workers) == (1, 1)
    assert summary.ignored_fields == {"task.add gold": 1, "worker.add price": 1}


def test_status_warns_of_a_field_that_was_ignored(client, daemon):
    client.create("pets", {"labels": ["cat", "dog"]})
    client.send("pets", {"type": "worker.add", "worker": "w", "price": "2 USD"})
    assert any("`price`" in warning for warning in caught_up(client, "pets").warnings)

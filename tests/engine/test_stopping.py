import pytest

from crowdd import LocalProject
from crowdd import events as e
from tests.projects import only, project_by_lead, ready, rows, votes


def decisions(outputs):
    return [(d.task, d.label, d.status, d.reason) for d in only(e.TaskDecided, outputs)]


def test_a_task_closes_once_and_the_project_finishes_once():
    project = project_by_lead()
    assert project.send(votes("t", a="dog")) == []
    decided, finished = project.send([e.Answer("t", "b", "dog", id="1")])
    assert decisions([decided]) == [("t", "dog", "decided", "confident")]
    assert (decided.confidence, finished.reason) == (pytest.approx(0.9), "done")
    assert project.send([e.Answer("t", "b", "dog", id="1"), *votes("t", b="dog", c="dog")]) == []


def test_a_new_task_wakes_a_finished_project():
    project = project_by_lead()
    project.send(votes("t", a="dog", b="dog"))
    project.send([e.TaskAdd("u")])
    assert project.summary().finished is None
    assert len(only(e.ProjectFinished, project.send(votes("u", a="dog", b="dog")))) == 1


def test_a_streamed_project_can_keep_from_finishing():
    project = project_by_lead(announce_finish=False)
    assert only(e.ProjectFinished, project.send(votes("t", a="dog", b="dog"))) == []


def test_confidence_does_not_close_a_task_below_its_minimum():
    project = project_by_lead(min_answers=3)
    assert project.send(votes("t", a="dog", b="dog")) == []


def test_thresholds_by_label_and_lasting_disagreement():
    project = project_by_lead(confidence_by_label={"dog": 0.95}, max_answers=4)
    outputs = project.send(
        votes("none", a="cat", b="cat")
        + votes("found", a="dog", b="dog")
        + votes("split", a="dog", b="cat", c="dog", d="dog")
    )
    assert decisions(outputs) == [
        ("none", "cat", "decided", "confident"),
        ("split", "dog", "unresolved", "max_answers"),
    ]


@pytest.mark.parametrize("first", ["cat", "dog"])
def test_a_tie_is_marked_and_not_settled_by_arrival(first):
    project = project_by_lead(max_answers=2, confidence=0.5)
    [decided] = only(
        e.TaskDecided, project.send(votes("t", a=first, b="dog" if first == "cat" else "cat"))
    )
    assert (decided.label, decided.tie, decided.status) == ("cat", True, "unresolved")


def test_lowering_the_cap_closes_a_task_at_once_and_raising_it_reopens():
    project = project_by_lead(max_answers=4)
    project.send(votes("t", a="dog", b="cat", c="dog"))
    assert decisions(project.configure({"max_answers": 3})) == [
        ("t", "dog", "unresolved", "max_answers")
    ]
    [reopened] = project.configure({"max_answers": 5})
    assert (reopened.task, reopened.reason) == ("t", "settings")


def test_explain_shows_the_weights_and_the_setting_at_the_decision():
    project = project_by_lead()
    project.send([*votes("t", a="cat"), *votes("t", a="dog", b="dog"), e.Skip("t", "c")], now=5)
    project.configure({"confidence": 0.7})
    explanation = project.explain("t")
    assert (explanation.decision.settings.confidence, explanation.decision.time) == (0.89, 5)
    assert [(a.worker, a.state, a.weight) for a in explanation.answers] == [
        ("a", "replaced", None),
        ("a", "counts", pytest.approx(1.0986, abs=1e-4)),  # log 3
        ("b", "counts", pytest.approx(1.0986, abs=1e-4)),
    ]
    assert explanation.skipped_by == ["c"]


def test_a_higher_threshold_reopens_what_it_would_not_have_closed():
    project = project_by_lead()
    project.send(votes("t", a="dog", b="dog") + votes("u", a="dog", b="dog", c="dog"))
    assert [o.task for o in only(e.TaskReopened, project.configure({"confidence": 0.91}))] == ["t"]


def test_a_decision_stands_while_its_confidence_only_slips():
    project = project_by_lead(confidence=0.95)
    project.send(votes("t", a="dog", b="dog", c="dog"))
    project.configure({"confidence": 0.94})
    assert project.send(votes("t", d="cat")) == []
    [reopened] = project.send(votes("t", e="cat"))
    assert (reopened.previous, reopened.reason) == ("dog", "evidence")


def test_excluding_workers_corrects_a_decision():
    project = project_by_lead(max_answers=10)
    project.send(votes("t", a="cat", b="cat", w="dog", x="dog", y="dog", z="dog"))
    [corrected] = project.send(map(e.WorkerExclude, "wxyz"))
    assert (corrected.label, corrected.previous, corrected.status) == ("cat", "dog", "decided")


def test_a_verified_label_never_moves_until_it_is_retracted():
    project = project_by_lead()
    project.send([e.Verification("t", "cat")])
    assert project.send(votes("t", a="dog", b="dog", c="dog")) == []
    assert rows(project.results())["t"] == ("cat", 1, 3, "verified")
    assert "verification.retract" in project.send([e.TaskReopen("t")])[0].reason
    assert decisions(project.send([e.VerificationRetract("t")])) == [
        ("t", "dog", "decided", "confident")
    ]


def test_reopen_buys_one_more_answer_past_the_cap():
    project = project_by_lead(max_answers=2)
    project.send(votes("t", a="dog", b="dog"))
    reopened, query, no_work = project.send([e.TaskReopen("t"), *ready("c", "d")])
    assert (reopened.reason, query.worker, no_work.reason) == ("requested", "c", "all_in_flight")
    assert decisions(project.send(votes("t", c="dog"))) == [("t", "dog", "decided", "confident")]


def test_switching_the_backend_applies_at_once():
    project = project_by_lead()
    project.send(votes("t", a="dog", b="dog"))
    before = project.results().confidence[0]
    project.configure({"strategies": {"inference": "majority-vote"}})
    fresh = LocalProject(project.settings)
    fresh.send(votes("t", a="dog", b="dog"))
    assert before != project.results().confidence[0] == fresh.results().confidence[0]


def test_labels_can_be_added_to_a_live_project():
    project = project_by_lead()
    project.send(votes("t", a="dog"))
    project.configure({"labels": ["cat", "dog", "fox"]})
    project.send(votes("t", b="fox", c="fox"))
    assert rows(project.results())["t"][0] == "fox"


@pytest.mark.parametrize("inference", ["hierarchical", "dawid-skene", "majority-vote"])
def test_only_a_verified_label_is_certain(inference):
    project = LocalProject({"labels": ["cat", "dog"], "strategies": {"inference": inference}})
    project.send(votes("t", newcomer="dog") + votes("u", **{f"w{n}": "cat" for n in range(40)}))
    assert project.results().confidence.max() < 1
    assert rows(project.results())["t"][3] == "open"


@pytest.mark.parametrize("settings", [{"labels": ["cat", "dog"]}, {"features": ["t", "u"]}])
def test_everything_works_before_the_first_answer(settings):
    project = LocalProject(settings)
    project.send([e.TaskAdd("t"), *(e.WorkerAdd(f"w{n}") for n in range(20))])
    assert project.summary().workers == len(project.workers()) == 20
    assert project.explain("t").answers == []
    assert project.results().status[0] == "open"
    assert len(only(e.Query, project.send(ready("w0")))) == 1


def test_a_step_closes_a_bounded_number_of_tasks_and_the_rest_follow(monkeypatch):
    monkeypatch.setattr("crowdd.engine.pending.TASKS_PER_STEP", 7)
    project = project_by_lead()
    project.send([e.Answer(f"t{n}", "a", "dog") for n in range(30)])
    outputs = project.configure({"max_answers": 1})
    assert [type(o) for o in outputs] == [e.TaskDecided] * 30 + [e.ProjectFinished]


def test_a_decision_whose_answers_are_all_retracted_is_withdrawn():
    project = project_by_lead()
    project.send(votes("t", a="dog", b="dog"))
    [reopened] = project.send([e.AnswerRetract("t", worker) for worker in "ab"])
    assert (reopened.task, reopened.previous, project.summary().tasks) == ("t", "dog", 0)

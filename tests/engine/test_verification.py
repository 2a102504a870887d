from crowdd import events as e
from tests.projects import only, project_by_lead, votes


def answered_project(**settings):
    """Twenty tasks at the cap: those from 0 to 3 are split, the others all say dog."""
    project = project_by_lead(max_answers=3, verification_lease_seconds=10, **settings)
    answers = [
        answer
        for n in range(20)
        for answer in votes(str(n), a="dog", b="dog", c="cat" if n < 4 else "dog")
    ]
    return project, project.send(answers, now=0)


def verify(project, outputs, label="dog"):
    requests = only(e.VerificationRequest, outputs)
    return project.send([e.Verification(request.task, label) for request in requests], now=0)


def test_rounds_go_to_the_doubtful_tasks_and_the_audit_comes_last():
    project, outputs = answered_project(
        verification_budget="40%", audit_share=0.5, verification_rounds=2
    )
    rounds = []
    while requests := only(e.VerificationRequest, outputs):
        assert only(e.ProjectFinished, outputs) == []
        rounds.append(requests)
        outputs = verify(project, outputs)
    assert [[request.audit for request in each] for each in rounds] == [[False] * 2] * 2 + [
        [True] * 4
    ]
    assert {request.task for request in rounds[0] + rounds[1]} == set("0123")
    assert only(e.ProjectFinished, outputs)[0].verifications == 8
    audit = project.summary().audit
    assert (audit.tasks, audit.drawn, audit.correct) == (20, 4, 4)


def test_verification_waits_for_the_answers_unless_told_to_start():
    project = project_by_lead(tasks="t", verification_budget=1, audit_share=0)
    assert project.first == []
    assert len(only(e.VerificationRequest, project.configure({"verification_start": "now"}))) == 1


def test_an_expired_request_is_made_again_and_a_skipped_one_costs_nothing():
    project, outputs = answered_project(verification_budget=1, audit_share=0)
    [first] = only(e.VerificationRequest, outputs)
    [again] = project.send(now=10)
    assert (again.task, again.expires) == (first.task, 20)
    [other] = project.send([e.VerificationSkip(first.task)], now=11)
    assert other.task != first.task
    assert only(e.ProjectFinished, verify(project, [other]))[0].verifications == 1


def test_gold_is_no_audit_and_costs_no_budget():
    project, _ = answered_project()
    project.send([e.Verification("7", "cat")])
    assert (project.summary().audit, project.summary().verifications) == (None, 0)
    assert not project.results().calibrated


def test_own_audits_are_scored_against_the_labels_held_before():
    project, _ = answered_project()
    truths = {"7": "cat", "8": "dog", "9": "dog"}
    project.send([e.Verification(task, label, audit=True) for task, label in truths.items()])
    summary = project.summary()
    assert (summary.audit.answered, summary.audit.correct, summary.verified) == (3, 2, 3)
    assert project.results().calibrated


def test_a_skipped_audit_is_not_replaced_nor_a_full_one_by_a_tiny_one():
    project, outputs = answered_project(verification_budget="50%", audit_share=1)
    skipped, *others = only(e.VerificationRequest, outputs)
    verify(project, others)
    assert (
        only(e.VerificationRequest, project.send([e.VerificationSkip(skipped.task)], now=0)) == []
    )
    more = [answer for task in "xy" for answer in votes(task, a="dog", b="dog")]
    assert only(e.VerificationRequest, project.send(more, now=0)) == []
    project.send([e.Verification("x", "dog", audit=True)], now=0)
    assert (project.summary().audit.drawn, project.summary().audit.answered) == (10, 9)


def test_the_audit_waits_for_the_answers_even_if_rounds_do_not():
    project = project_by_lead(
        tasks="t", verification_budget=1, audit_share=1, verification_start="now"
    )
    assert project.first == []
    assert only(e.VerificationRequest, project.send(votes("t", a="dog", b="dog")))[0].audit


def test_lowering_the_budget_lets_go_of_requests():
    project, _ = answered_project(verification_budget=5, audit_share=0, verification_rounds=1)
    project.configure({"verification_budget": 2})
    assert len(project.send(now=10)) == 2
    assert len(only(e.ProjectFinished, project.configure({"verification_budget": 0}))) == 1


def test_an_own_audit_keeps_the_tasks_that_were_also_requested():
    project, outputs = answered_project(verification_budget=4, audit_share=0, verification_rounds=1)
    assert {request.task for request in only(e.VerificationRequest, outputs)} == set("0123")
    truths = {"0": "cat", "1": "cat", "8": "dog", "9": "dog"}
    project.send([e.Verification(task, label, audit=True) for task, label in truths.items()], now=0)
    summary = project.summary()
    assert (summary.audit.drawn, summary.audit.correct, summary.audit.tasks) == (4, 2, 20)
    assert (summary.verified, summary.verifications_requested) == (4, 2)

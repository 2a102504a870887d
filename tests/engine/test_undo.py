import pytest

from crowdd import events as e
from tests.engine.test_verification import answered_project, verify
from tests.orders import Run, World
from tests.projects import only

REPLIES = [lambda task: e.Verification(task, "cat"), e.VerificationSkip]


def asked(outputs):
    return [(each.task, each.audit) for each in only(e.VerificationRequest, outputs)]


@pytest.mark.parametrize("reply", REPLIES)
@pytest.mark.parametrize("audit_share", [0, 1])
def test_an_undo_makes_the_same_request_and_it_is_paid_once(reply, audit_share):
    project, outputs = answered_project(verification_budget=1, audit_share=audit_share)
    [(task, _)] = first = asked(outputs)
    project.send([reply(task)], now=0)
    outputs = project.send([e.VerificationUndo(task)], now=0)
    assert asked(outputs) == first
    summary = project.summary()
    assert (summary.verified, summary.verifications, summary.verifications_requested) == (0, 0, 1)
    outputs = verify(project, outputs)
    assert not asked(outputs) and only(e.ProjectFinished, outputs)[0].verifications == 1
    summary = project.summary()
    assert summary.cost == 60 + 10
    assert not audit_share or (summary.audit.drawn, summary.audit.correct) == (1, 1)


def test_a_skip_stands_once_its_money_is_spent():
    project, outputs = answered_project(verification_budget=1, audit_share=0)
    [(task, _)] = asked(outputs)
    verify(project, project.send([e.VerificationSkip(task)], now=0))
    [refusal] = project.send([e.VerificationUndo(task)], now=0)
    assert "budget" in refusal.reason


@pytest.mark.parametrize(
    "since",
    [
        lambda task: e.Verification(task, "dog"),
        lambda task: e.TaskAdd(task, gold="dog"),
        e.VerificationRetract,
        e.VerificationUndo,
        e.TaskRemove,
    ],
)
def test_only_a_reply_that_still_stands_can_be_undone(since):
    project, outputs = answered_project(verification_budget=1, audit_share=0)
    [(task, _)] = asked(outputs)
    project.send([e.Verification(task, "cat"), since(task)], now=0)
    refusals = project.send([e.VerificationUndo(task), e.VerificationUndo("unknown")], now=0)
    assert ["nothing to undo" in each.reason for each in refusals] == [True, True]


def test_undoing_a_whole_audit_draws_no_other():
    run = Run(World()).play()
    first, cost = run.certified(), run.project.summary().cost
    sampled = [row.task for row in first.audited if row.stage and row.truth is not None]
    known = len(run.all(e.VerificationRequest))
    run.step(map(e.VerificationUndo, sampled))
    assert sampled and run.project.certificate() is None
    again = run.play().certified()
    assert sorted(each.task for each in run.all(e.VerificationRequest)[known:]) == sorted(sampled)
    assert (again.audit, run.project.summary().cost) == (first.audit, cost)

"""Prices, and the limit on what a project may cost."""

import random

import pytest

from crowdd import events as e
from crowdd.engine.ledger.ledger import Ledger
from tests.projects import only, project_by_lead, ready, votes


def test_each_answer_and_requested_check_costs_the_price_in_force_when_it_came():
    project = project_by_lead(answer_price=0.1, verification_budget=1, audit_share=0)
    project.send([e.WorkerAdd("dear", price=0.25), *votes("t", a="cat", dear="cat")], now=0)
    project.configure({"answer_price": 0.2, "verification_price": 3})
    edit, retraction = e.Answer("t", "a", "dog"), e.AnswerRetract("t", "dear")
    project.send([edit, retraction, e.Verification("t", "dog"), e.Verification("x", "cat")], now=0)
    project.send([e.WorkerAdd("dear", price=1), *votes("u", a="cat", dear="cat")], now=0)
    summary = project.summary()
    assert (summary.answer_cost, summary.verification_cost, summary.cost) == (1.55, 3, 4.55)


def test_a_long_run_of_answers_costs_exactly_its_sum():
    project = project_by_lead(workers="ab", answer_price=0.1)
    answers = [e.Answer(f"t{n}", worker, "cat") for n in range(500) for worker in "ab"]
    project.send([e.WorkerAdd("b", price=0.07), *answers], now=0)
    assert project.summary().cost == 85


@pytest.mark.parametrize("dispatch", ["pull", "push", "open"])
@pytest.mark.parametrize("start", ["now", "after_answers"])
def test_the_limit_is_nearly_reached_and_never_passed(dispatch, start):
    rng, prices = random.Random(0), {"a": 1, "b": 2, "c": 0.5, "d": 1, "e": 3}
    project = project_by_lead(
        dispatch=dispatch, spend_limit=70, verification_budget=3, verification_start=start
    )
    tasks = [e.TaskAdd(f"t{n}") for n in range(60)]
    outputs = project.send([*(e.WorkerAdd(w, price=p) for w, p in prices.items()), *tasks], now=0)
    paid, had = 0, set()
    for _ in range(200):
        if only(e.ProjectFinished, outputs):
            break
        replies = [e.Verification(r.task, "cat") for r in only(e.VerificationRequest, outputs)]
        paid += 10 * len(replies)
        for query in only(e.Query, outputs):
            worker = query.worker or rng.choice([w for w in prices if (query.task, w) not in had])
            had.add((query.task, worker))
            paid += prices[worker]
            replies.append(e.Answer(query.task, worker, "cat"))
        outputs = project.send([*replies, *ready(*prices)], now=0)
    assert 70 - 3 < paid == project.summary().cost <= 70
    assert project.summary().finished == "budget"


def test_a_lower_limit_withdraws_what_it_cannot_pay_for():
    project = project_by_lead("tuvw", "abcd", dispatch="push")
    assert len(only(e.QueryCancel, project.configure({"spend_limit": 1}))) == 3


def test_a_project_from_before_there_were_prices_has_paid_the_default_ones():
    project = project_by_lead()
    project.send(votes("t", a="cat", b="dog", c="dog"), now=0)
    state = project.engine.ledger.dump()
    del state["parts"]["spend"]
    assert Ledger.restore(state).spend.cost == 3


def test_a_withdrawal_that_leaves_too_little_for_another_answer_finishes_the_project():
    project = project_by_lead(spend_limit=5)
    project.send([e.WorkerAdd("dear", price=5), e.TaskAdd("t"), *ready("a")], now=0)
    project.send([e.TaskAdd("u"), *votes("v", b="cat")], now=0)
    outputs = project.send([e.TaskRemove("t")], now=0)
    assert [each.reason for each in outputs] == ["closed", "budget", "budget", "budget"]
    assert project.summary().finished == "budget"


def test_tasks_close_at_once_when_a_verification_request_takes_the_last_of_the_money():
    project = project_by_lead(
        "tu", spend_limit=10, verification_budget=1, audit_share=0, verification_start="now"
    )
    assert [each.reason for each in only(e.TaskDecided, project.first)] == ["budget", "budget"]

"""What each worker is owed, against a sum that the test keeps itself."""

import random
from collections import Counter
from decimal import Decimal
from itertools import pairwise

import pytest

from crowdd import events as e
from tests.projects import project_by_lead, votes


@pytest.mark.parametrize("seed", range(5))
def test_each_period_pays_its_first_answers_at_the_price_of_the_day(seed):
    rng, project = random.Random(seed), project_by_lead()
    usual, own, paid = 1, {}, {}
    for now in range(40):
        worker, price = rng.choice("abcd"), rng.choice([0, 0.01, 0.07, 0.3])
        if rng.random() < 0.2:
            project.configure({"answer_price": (usual := price)})
        events = []
        if rng.random() < 0.15:
            own[worker] = price
            events.append(e.WorkerAdd(worker, price=price))
        for _ in range(rng.choice([1, 40])):
            task, worker = str(rng.randrange(400)), rng.choice("abcd")
            paid.setdefault((task, worker), (now, Decimal(str(own.get(worker, usual)))))
            events.append(e.Answer(task, worker, "cat"))
        events.append(rng.choice([e.AnswerRetract(task, worker), e.WorkerExclude("a")]))
        project.send(events, now=now)

    total = 0
    for since, until in pairwise([None, 10, 11, 30, None]):
        owed, counts = Counter(), Counter()
        for (_, worker), (time, price) in paid.items():
            if (since or 0) <= time < (until or 40):
                owed[worker] += price
                counts[worker] += 1
        payouts = project.payouts(since, until)
        assert {p.worker: (p.answers, Decimal(str(p.amount))) for p in payouts} == {
            worker: (counts[worker], owed[worker]) for worker in counts
        }
        total += sum(owed.values())
    assert Decimal(str(project.summary().cost)) == total
    assert project.answers().price.sum() == pytest.approx(float(total))


def test_an_excluded_worker_is_owed_and_judged():
    project = project_by_lead()
    answers = [v for n in range(20) for v in votes(str(n), a="cat", b="cat", c="cat", bad="dog")]
    project.send([*answers, e.WorkerExclude("bad")], now=0)
    owed = {payout.worker: payout for payout in project.payouts()}
    assert (owed["bad"].answers, owed["bad"].amount) == (20, 20)
    assert owed["bad"].accuracy < 0.1 < 0.9 < owed["a"].accuracy


def test_a_late_answer_counts_by_its_own_time_unless_by_arrival():
    project = project_by_lead()
    project.send([e.Answer("t", "a", "cat", time=5)], now=20)
    assert [(p.answers, p.late) for p in project.payouts(0, 10)] == [(1, 1)]
    assert project.payouts(0, 10, by_arrival=True) == project.payouts(10, 30) == []
    assert len(project.payouts(10, 30, by_arrival=True)) == 1

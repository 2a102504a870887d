"""The ledger's parts can grow without making stored projects unreadable."""

from crowdd import events as e
from crowdd.engine.ledger.ledger import Ledger
from tests.projects import project_by_lead, votes


def stored_ledger():
    project = project_by_lead()
    project.send([*votes("t", a="cat", b="cat"), e.VerificationSkip("t"), e.TaskAdd("u")], now=0)
    return project.engine.ledger.dump()


def test_a_part_that_a_stored_project_lacks_takes_its_default():
    state = stored_ledger()
    del state["parts"]["verifications"]
    ledger = Ledger.restore(state)
    assert (ledger.verifications.unverified().tolist(), ledger.votes.count) == ([0, 1], 2)


def test_a_column_that_a_stored_project_lacks_takes_its_fill():
    state = stored_ledger()
    del state["parts"]["decisions"]["label"]
    decisions = Ledger.restore(state).decisions
    assert (decisions.label.values.tolist(), decisions.votes.values.tolist()) == ([-1, -1], [2, 0])

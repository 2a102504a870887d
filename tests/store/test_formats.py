"""What any release stored must open whole. These fixtures are never written again."""

import msgpack
import pytest

from crowdd import LocalProject
from crowdd import events as e
from crowdd.registry import installed
from crowdd.store import backup, snapshots
from crowdd.store.connection import Server
from crowdd.store.migrations import FORMAT
from tests.servers import caught_up, wait_until
from tests.store.stored_project import FORMATS, VALUES, write_keys


def open_fixture(redis_server, version, source):
    folder = FORMATS / str(version)
    if source == "keys":
        write_keys(redis_server.client, msgpack.unpackb((folder / "keys.msgpack").read_bytes()))
    else:
        for path in folder.glob("*.backup"):
            backup.restore(Server(redis_server.url), path.read_bytes(), None, installed())


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("source", ["keys", "backup"])
def test_a_stored_project_opens_whole_and_goes_on(redis_server, client, request, version, source):
    open_fixture(redis_server, version, source)
    status = client.status("pets")
    assert (status.tasks, status.answers, status.spent, status.rejected, status.lag) == (
        8,
        8,
        14,
        2,
        1,
    )
    correct = 1 if version < 3 else 0  # The audited label is that of the model of the time.
    assert (status.audit.checkpoint, status.audit.correct, status.excluded) == (2, correct, 2)
    assert client.results("cake").recommendation == {"eggs": True, "rum": False}
    for part in ("snapshot", "journal"):
        edited, retracted = (client.explain("pets", f"{part}-{name}") for name in "ab")
        assert [(a.label, a.state) for a in edited.answers] == [
            ("cat", "replaced"),
            ("dog", "counts"),
            ("dog", "counts"),
        ]
        assert edited.decision.label == "dog"
        assert [a.state for a in retracted.answers] == ["counts", "retracted", "excluded"]
        assert retracted.skipped_by == ["w3"]
        assert client.explain("pets", f"{part}-c").status == "verified"
        assert client.explain("pets", f"{part}-d").in_flight == 1

    request.getfixturevalue("daemon")
    repeat = e.Answer("again", "w1", "cat", id="snapshot-first")
    client.send(
        "pets", [repeat, e.AnswerRetract(answer_id="snapshot-edit"), e.TaskAdd("journal-removed")]
    )
    status = caught_up(client, "pets")
    assert (status.tasks, status.answers, status.halted) == (10, 10, None)
    assert client.explain("pets", "snapshot-a").answers[0].state == "counts"


@pytest.mark.parametrize("version", range(3, FORMAT + 1))
@pytest.mark.parametrize("source", ["keys", "backup"])
def test_a_stored_order_opens_whole_and_is_certified(
    redis_server, client, request, version, source
):
    open_fixture(redis_server, version, source)
    status, answers = client.status("birds"), client.answers("birds")
    assert (status.tasks, status.control_tasks, status.erased_workers) == (26, 2, 1)
    assert (status.answer_cost, set(answers.label)) == (36, {"journal-wren"})
    assert {payout.amount for payout in client.payouts("birds")} == {6}
    for part in ("snapshot", "journal"):
        assert client.content("birds", [f"{part}-1"])[f"{part}-1"].text == f"a {part}-1"
        assert "model" in [each.model for each in client.explain("birds", f"{part}-1").predictions]

    request.getfixturevalue("daemon")

    def certified():
        outputs = [delivery.event for delivery in client.read("birds", "expert", wait=0.1)]
        asked = [each for each in outputs if isinstance(each, e.VerificationRequest)]
        assert all(each.data for each in asked if each.task.endswith("urgent"))
        client.send("birds", [e.Verification(each.task, "wren") for each in asked])
        return client.certificate("birds")

    assert wait_until(certified).tasks == 26


@pytest.mark.parametrize("version", range(4, FORMAT + 1))
@pytest.mark.parametrize("source", ["keys", "backup"])
def test_stored_values_open_whole_and_are_certified(redis_server, client, request, version, source):
    open_fixture(redis_server, version, source)
    for kind, value in VALUES.items():
        assert (client.status(kind).answers, client.results(kind).value) == (36, [value] * 12)
    ranking = client.results("pairs")
    assert ranking.details[ranking.tasks.index("best")]["rank"] == 1
    assert len(client.answers("pairs").task) == 18

    request.getfixturevalue("daemon")

    def certified(kind):
        outputs = [delivery.event for delivery in client.read(kind, "expert", wait=0)]
        asked = [each.task for each in outputs if isinstance(each, e.VerificationRequest)]
        client.send(kind, [e.Verification(task, value=VALUES[kind]) for task in asked])
        return client.certificate(kind)

    wait_until(lambda: None not in [certified(kind) for kind in VALUES])


def test_a_new_part_or_column_comes_with_a_new_format():
    """An older daemon would otherwise drop it."""
    _, state = snapshots.decode((FORMATS / str(FORMAT) / "pets.backup").read_bytes())
    present = LocalProject({"labels": ["cat", "dog"]}).engine.ledger.dump()["parts"]
    stored = state["project"]["ledger"]["parts"]
    assert {name: set(part) for name, part in present.items()} == {
        name: set(part) for name, part in stored.items()
    }

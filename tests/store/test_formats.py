"""What any release stored must open whole. These fixtures are never written again."""

import msgpack
import pytest

from crowdd import events as e
from crowdd.registry import installed
from crowdd.store import backup
from crowdd.store.connection import Server
from crowdd.store.migrations import FORMAT
from tests.servers import caught_up
from tests.store.stored_project import FORMATS, write_keys


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("source", ["keys", "backup"])
def test_a_stored_project_opens_whole_and_goes_on(redis_server, client, request, version, source):
    folder = FORMATS / str(version)
    if source == "keys":
        write_keys(redis_server.client, msgpack.unpackb((folder / "keys.msgpack").read_bytes()))
    else:
        for path in folder.glob("*.backup"):
            backup.restore(Server(redis_server.url), path.read_bytes(), None, installed())

    status = client.status("pets")
    assert (status.tasks, status.answers, status.spent, status.rejected, status.lag) == (
        8,
        8,
        14,
        2,
        1,
    )
    assert (status.audit.checkpoint, status.audit.correct, status.excluded) == (2, 1, 2)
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

"""A project that a release's daemon left in mid-run is served on. The fixtures never change."""

import json
import pickle
import random
from pathlib import Path

import msgpack
import msgspec
import pytest

from crowdd import events as e
from crowdd.store.migrations import FORMAT
from tests.servers import wait_until
from tests.store.killed_project import facts_of, reply
from tests.store.pickled_records import records
from tests.store.stored_project import write_keys

RELEASES = sorted(Path(__file__).with_name("releases").iterdir())
META = "crowdd:{pets}:meta"


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_a_killed_daemons_project_is_read_alike_and_finished(redis_server, client, request, folder):
    raw, rng = redis_server.client, random.Random(1)
    write_keys(raw, msgpack.unpackb((folder / "keys.msgpack").read_bytes()))
    snapshot, commit = raw.hmget(META, "snapshot", "commit")
    assert 0 < int(snapshot.partition(b"-")[0]) < int(commit)
    read = json.loads((folder / "read.json").read_text())
    assert facts_of(client) == read["facts"]
    assert not client.settings("pets").screening
    stored = client.status("pets")
    assert (stored.answer_cost, stored.verification_cost) == (
        stored.spent,
        10 * stored.verifications,
    )
    assert stored.cost == stored.answer_cost + stored.verification_cost > 0

    raw.xgroup_create("crowdd:{pets}:out", "tests", "$")
    request.getfixturevalue("daemon")
    outputs = msgspec.convert(read["unanswered"], list[e.Outbound])
    answers = []

    def finished():
        replies = [event for output in outputs for event in reply(output, rng)]
        answers.extend(event for event in replies if isinstance(event, e.Answer))
        client.send("pets", replies)
        outputs[:] = [delivery.event for delivery in client.read("pets", "tests", wait=0.2)]
        return any(isinstance(output, e.ProjectFinished) for output in outputs)

    wait_until(finished)
    status = client.status("pets")
    assert (status.open, status.halted, status.rejected) == (0, None, 0)
    assert status.spent == read["facts"]["status"]["spent"] + len(answers)
    assert status.cost == status.spent + 10 * status.verifications
    assert not client.configure("pets", {"paused": True}).screening
    # From the first commit on, an older daemon finds a format that it leaves alone.
    assert int(raw.hget(META, "format")) == FORMAT


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_the_records_that_a_user_pickled_load_as_todays(folder):
    old, new = pickle.loads((folder / "records.pickle").read_bytes()), records()
    assert list(map(type, old.values())) == list(map(type, new.values()))
    assert old["inputs"] == new["inputs"]
    assert (old["results"].label, old["results"].at_chance) == (new["results"].label, False)
    assert old["workers"][-1].confusions == new["workers"][-1].confusions != []
    assert old["explanation"].decision.reason == "verified"
    assert old["summary"].audit == new["summary"].audit is not None
    assert (old["status"].name, old["status"].unread, old["status"].spent) == ("pets", 2, 48)

"""One project through all that the head of a crowd does, on a real Redis, with a kill."""

import csv
import io
import random
import time

import msgpack
import pytest
from click.testing import CliRunner

from crowdd import StoreError
from crowdd import events as e
from crowdd.cli.main import cli
from crowdd.daemon import upkeep
from crowdd.store.keys import Keys
from tests.servers import Daemon, caught_up, outputs_of, wait_until
from tests.store.stored_project import READERS
from tests.store.test_log import Copy

PERSON = "person-ß7"
LABELS = ["cat", "dog", "fox"]


@pytest.fixture
def crowdd(redis_server):
    def run(*words):
        environment = {"CROWDD_REDIS_URL": redis_server.url}
        result = CliRunner().invoke(cli, list(map(str, words)), env=environment)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def labels(text):
    return {row["task"]: row["label"] for row in table(text)}


def keys_naming(raw, name):
    """Whichever way JSON or msgpack may spell it."""
    held = {key: READERS.get(raw.type(key), lambda *_: None)(raw, key) for key in raw.scan_iter()}
    return [key for key, value in held.items() if name[:7].encode() in msgpack.packb([key, value])]


def answers(tasks, rng):
    for task in tasks:
        for worker in [PERSON, "a", "b", "spammer"]:
            right = worker != "spammer" and rng.random() < 0.85
            label = LABELS[task % 3] if right else rng.choice(LABELS)
            yield e.Answer(f"t{task}", worker, label, id=f"{worker}/{task}")


def test_a_day_of_work(redis_server, client, crowdd, tmp_path):
    raw, rng = redis_server.client, random.Random(0)
    crowdd("project", "create", "pets", "--labels", ",".join(LABELS), "answer_price=0.1")
    with Daemon(redis_server.url, tmp_path / "log") as daemon:
        client.send("pets", [e.TaskAdd("t0", gold="cat"), *answers(range(30), rng)])
        client.send("pets", [e.Verification("t1", "fox"), e.AnswerRetract("t2", PERSON)])
        crowdd("tasks", "pets", "rare", "--priority", 5, "--needs", "owls", "--data", '{"n": 1}')
        assert "owls" in "".join(caught_up(client, "pets").warnings)
        crowdd("workers", "pets", "--set", PERSON, "--skills", "owls", "--price", 0.25)
        client.send("pets", [e.WorkerReady(PERSON)])
        query = outputs_of(client, "pets", e.Query)[-1]
        assert (query.task, query.data) == ("rare", {"n": 1})
        noon = time.time()

        crowdd("project", "relabel", "pets", "cat=lynx")
        daemon.kill()
        client.send("pets", [*answers(range(30, 60), rng), e.WorkerExclude("spammer")])
        client.send(
            "pets", [e.Answer("t5", PERSON, "typo"), e.Answer("t5", "a", "typo", id=PERSON)]
        )
        raw.xadd(Keys("pets").input, {"json": f'{{"worker": "{PERSON}"'})
        daemon.start()
        cost = caught_up(client, "pets").cost

        morning, afternoon = (
            table(crowdd("payouts", "pets", f, noon)) for f in ("--until", "--since")
        )
        assert {row["worker"]: row["amount"] for row in morning}[PERSON] == "3.0"
        owed = {row["worker"]: (row["answers"], row["amount"]) for row in afternoon}
        assert (owed[PERSON], owed["spammer"]) == (("30", "7.5"), ("30", "3.0"))
        assert sum(float(row["amount"]) for row in morning + afternoon) == cost == 28.5

        before = labels(crowdd("export", "pets"))
        assert set(before.values()) == {"lynx", "dog", "fox"}
        outputs_of(client, "pets", e.Rejected, count=3)
        assert len(keys_naming(raw, PERSON)) > 2
        crowdd("workers", "pets", "--erase", PERSON)
        assert keys_naming(raw, PERSON) == []
        crowdd("backup", "pets", "-o", tmp_path / "backup")
        assert b"person-" not in (tmp_path / "backup").read_bytes()
        assert raw.xlen(Keys("pets").rejects) == 2

        client.send("pets", answers(range(3), rng))  # They were sent before, so they do nothing.
        assert caught_up(client, "pets").workers == 4
        assert labels(crowdd("export", "pets")) == before
        crowdd("restore", tmp_path / "backup", "--name", "again")
        assert crowdd("answers", "again") == crowdd("answers", "pets")

        crowdd("answers", "pets", "-o", tmp_path / "answers.csv")
        standings = {row["standing"] for row in table((tmp_path / "answers.csv").read_text())}
        assert standings == {"counted", "control", "retracted", "excluded"}
        del before["rare"]
        assert labels(crowdd("aggregate", tmp_path / "answers.csv")) == before
        crowdd("project", "create", "copy", "--labels", "lynx,dog,fox")
        crowdd("import", "copy", tmp_path / "answers.csv")
        caught_up(client, "copy")
        assert labels(crowdd("export", "copy")) == before


@pytest.mark.parametrize("snapshots", [0, 1])
def test_an_erasure_that_a_crash_cut_short_is_finished(redis_server, client, request, snapshots):
    client.create("pets", {"labels": LABELS, "min_answers": 5})
    client.send("pets", answers(range(3), random.Random(0)))
    crashed = Copy(redis_server.url)
    crashed.step()
    crashed.log.upload(crashed.project)  # It is never pointed to.
    with pytest.raises(StoreError, match="no daemon"):
        client.erase("pets", PERSON, wait=0)
    crashed.step()
    for _ in range(snapshots):
        crashed.snapshot()

    request.getfixturevalue("daemon")
    wait_until(lambda: not any("erasure" in each for each in client.status("pets").warnings))
    assert keys_naming(redis_server.client, PERSON) == []
    assert {each.worker: each.answers for each in client.workers("pets")}["erased-1"] == 3


def test_a_project_too_large_for_a_quick_snapshot_is_erased_too(redis_server, client, daemon):
    client.create("pets", {"labels": LABELS, "min_answers": 5, "announce_finish": False})
    workers = [PERSON, *map(str, range(3))]
    tasks = range(upkeep.INLINE_ROWS // 4)
    client.send(
        "pets", [e.Answer(str(task), worker, "cat") for task in tasks for worker in workers]
    )
    assert client.erase("pets", PERSON).known
    assert keys_naming(redis_server.client, PERSON) == []
    assert not client.erase("pets", "nobody").known


def test_an_id_that_is_a_number_is_erased_however_it_was_sent(redis_server, client, daemon):
    client.create("pets", {"labels": LABELS})
    for worker in ["9182736", '"9182736"', "9182736.0", "[9182736]"]:
        event = f'{{"type": "answer", "task": "t", "worker": {worker}, "label": "cat"}}'
        redis_server.client.xadd(Keys("pets").input, {"json": event})
    outputs_of(client, "pets", e.Rejected, count=2)
    assert client.erase("pets", "9182736").known
    assert keys_naming(redis_server.client, "9182736") == []

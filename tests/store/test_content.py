"""Content is stored apart from snapshots, and still goes wherever its project goes."""

from contextlib import ExitStack

import numpy as np
import pytest

from crowdd import Client, StoreError
from crowdd import events as e
from crowdd.registry import installed
from crowdd.store import backup
from crowdd.store.log import StaleError
from tests.faults import Cluster
from tests.servers import Daemon, caught_up, outputs_of, wait_until
from tests.store.test_log import PETS, Copy

KEY = "crowdd:{pets}:content"


def tasks(numbers):
    return [e.TaskAdd(f"t{n}", text=f"text {n}", features=(n, n / 2)) for n in numbers]


def assert_holds(url, numbers, name="pets"):
    with Client(url) as client:
        found = client.content(name, [f"t{n}" for n in range(100)])
    expected = {task.task: (task.text, list(task.features)) for task in tasks(numbers)}
    assert {task: (each.text, each.features) for task, each in found.items()} == expected


@pytest.fixture
def copy(redis_server, client):
    """Content from before the older snapshot, from between the two, and from after both."""
    client.create("pets", PETS)
    copy = Copy(redis_server.url)
    for start in (0, 2, 4):
        client.send("pets", tasks([start, start + 1]))
        copy.step()
        if start < 4:
            copy.snapshot()
    return copy


def test_content_is_stored_once_and_comes_back_from_either_snapshot(redis_server, copy):
    raw = redis_server.client
    assert_holds(redis_server.url, range(6))
    stored = b"".join(fields[b"block"] for _, fields in raw.xrange(KEY))
    assert [stored.count(b"text %d" % n) for n in range(6)] == [1] * 6
    raw.delete(b"crowdd:{pets}:snapshot:" + raw.hget("crowdd:{pets}:meta", "snapshot"))
    assert_holds(redis_server.url, range(6))


def test_a_daemon_that_takes_over_goes_on_where_the_content_ends(redis_server, client, copy):
    successor = Copy(redis_server.url)
    client.send("pets", tasks([6]))
    successor.step()
    successor.snapshot()
    with pytest.raises(StaleError):
        copy.step()
    assert redis_server.client.xlen(KEY) == 4
    assert_holds(redis_server.url, range(7))


def test_a_restore_replaces_the_content_and_a_delete_removes_it(redis_server, client, copy):
    server = copy.log.server
    blob = backup.back_up(server, "pets", installed())
    client.send("pets", tasks([6]))
    copy.step()
    backup.restore(server, blob, "pets", installed(), replace=True)
    backup.restore(server, blob, "other", installed())
    assert_holds(redis_server.url, range(6))
    assert_holds(redis_server.url, range(6), "other")
    restored = Copy(redis_server.url)
    client.send("pets", tasks([9]))
    restored.step()
    restored.snapshot()
    # The last entry before the restore was still in the input, and is newer than the backup.
    assert_holds(redis_server.url, [*range(7), 9])
    assert redis_server.client.ttl(KEY) == -1
    client.delete("pets")
    client.delete("other")
    assert redis_server.client.dbsize() == 0


def test_lost_content_is_reported_as_damage(redis_server, copy):
    redis_server.client.xdel(KEY, "1-0")
    with pytest.raises(StoreError, match="damaged"):
        Copy(redis_server.url)


def test_status_names_the_last_refusal(client, copy):
    client.send("pets", [e.TaskAdd("odd", features=(1.0, float("nan")))])
    copy.step()
    assert 'task "odd": feature 2 is NaN' in " ".join(client.status("pets").warnings)


@pytest.mark.slow
def test_a_killed_daemon_on_a_cluster_keeps_content_and_learns_from_it(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    features = rng.normal(size=(300, 4)) + 3 * truth[:, None]
    added = [e.TaskAdd(f"t{n}", features=tuple(row)) for n, row in enumerate(features.tolist())]
    labels = [PETS["labels"][label] for label in truth]
    answers = [e.Answer(f"t{n}", worker, labels[n]) for n in range(150) for worker in "ab"]
    with (
        ExitStack() as stack,
        Client((cluster := Cluster(tmp_path, stack)).url) as client,
        Daemon(cluster.url, tmp_path / "daemon.log") as daemon,
    ):
        client.create("pets", {"labels": PETS["labels"], "min_answers": 0})
        client.send("pets", added)
        caught_up(client, "pets")
        daemon.kill()
        daemon.start()
        client.send("pets", answers)
        wait_until(lambda: client.status("pets").decided > 200, what="decisions from content")
        decided = [o for o in outputs_of(client, "pets", e.TaskDecided, 200) if hasattr(o, "label")]
        unasked = [o.label == labels[int(o.task[1:])] for o in decided if not o.answers]
        assert np.mean(unasked) > 0.95
        server = client._server
        backup.restore(server, backup.back_up(server, "pets", installed()), "other", installed())
        kept = client.content("other", ["t299"])["t299"].features
        assert kept == features[299].astype(np.float32).tolist()
        client.delete("other")
        assert not any(node.client.keys("crowdd:{other}*") for node in cluster.nodes)

import os

import pytest

from crowdd import Client
from crowdd.events import WorkerReady
from tests.faults import DURABLE, SETTINGS, BehindSentinel, Cluster, Damage, Standalone, fault_run
from tests.servers import Daemon, RedisProcess, caught_up, plugin_on_path, wait_until

pytestmark = pytest.mark.slow

WITHOUT_THE_CHECK = """
from crowdd.plugin import hookimpl
from crowdd.store import scripts

assert scripts.COMMIT.count("redis.call('HGET', meta, 'head')") == 2
scripts.COMMIT = (
    scripts.COMMIT.replace("redis.call('HGET', meta, 'head') == ARGV[2]", "false")
    # The number of a journal entry would otherwise do the check's work.
    .replace("redis.call('HGET', meta, 'head') ~= ARGV[1] then return false",
             "true then ARGV[3] = tostring(redis.call('HGET', meta, 'commit') + 1)")
)

@hookimpl
def crowdd_commands():
    return []
"""


@pytest.mark.parametrize(
    ("deployment", "daemons", "faults"),
    [(Standalone, 3, 8), (BehindSentinel, 2, 2), (Cluster, 2, 2)],
)
def test_nothing_is_lost_or_repeated_under_faults(tmp_path, deployment, daemons, faults):
    damage, _ = fault_run(
        deployment, tmp_path, daemons=daemons, projects=6, events=6_000, faults=faults, seed=1
    )
    assert damage == Damage()


def test_orders_through_http_reach_their_certificates_under_faults(tmp_path):
    size = {"daemons": 1, "projects": 1, "events": 60, "faults": 6, "seed": 1, "orders": 1}
    kinds = ["kill_web", "drop_reply", "kill_redis"]
    damage, counts = fault_run(Standalone, tmp_path, **size, kinds=kinds)
    assert damage == Damage()
    assert counts["certificate"] and counts["events through HTTP"]


def test_the_fault_run_notices_when_the_commit_check_is_taken_out(tmp_path):
    env = plugin_on_path(tmp_path / "site", "without_the_check", WITHOUT_THE_CHECK)
    size = {"daemons": 1, "projects": 3, "events": 600, "faults": 2, "seed": 1}
    damage, _ = fault_run(Standalone, tmp_path, **size, kinds=["drop_reply"], env=env)
    assert damage.outputs_repeated > 0


def test_a_commit_torn_by_a_crash_does_not_come_back_at_a_later_restart(tmp_path):
    def rewritten():
        return redis.client.info("persistence")["aof_last_rewrite_time_sec"] >= 0

    with RedisProcess(tmp_path, *DURABLE) as redis, Client(redis.url) as client:
        client.create("pets", SETTINGS)
        with Daemon(redis.url, tmp_path / "log") as daemon:
            wait_until(rewritten)
            client.send("pets", [WorkerReady(worker) for worker in "ab"])
            caught_up(client, "pets")
            redis.kill()
            [log] = [path for path in tmp_path.rglob("*.aof") if b"no_work" in path.read_bytes()]
            os.truncate(log, log.read_bytes().rindex(b"no_work"))
            redis.start()
            assert caught_up(client, "pets").unread == 2
            wait_until(rewritten, 20)
            assert daemon.stop() == 0
        redis.kill()
        redis.start()
        assert client.status("pets").unread == 2

import pytest

from tests.faults import BehindSentinel, Cluster, Damage, Standalone, fault_run
from tests.servers import plugin_on_path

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


def test_the_fault_run_notices_when_the_commit_check_is_taken_out(tmp_path):
    env = plugin_on_path(tmp_path / "site", "without_the_check", WITHOUT_THE_CHECK)
    size = {"daemons": 1, "projects": 3, "events": 600, "faults": 2, "seed": 1}
    damage, _ = fault_run(Standalone, tmp_path, **size, kinds=["drop_reply"], env=env)
    assert damage.outputs_repeated > 0

"""Deaths of a serving process in which no strategy is caught in the act."""

import pytest

from crowdd.daemon.blame import MEMORY_SECONDS, CrashHistory, Remedy
from crowdd.daemon.health import SharedHealth
from tests.projects import votes
from tests.servers import Daemon, caught_up, plugin_on_path, wait_until

pytestmark = pytest.mark.slow

PETS = {"labels": ["cat", "dog"]}
# It stands in for a kernel that kills the process whenever it loads one project.
TOO_LARGE = """
import os, signal
from crowdd.store.log import ProjectLog

load = ProjectLog.load
def load_or_die(log, registry):
    if log.name == "large" and os.path.exists(os.environ["SHORT_OF_MEMORY"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return load(log, registry)
ProjectLog.load = load_or_die
"""
NEVER_SERVES = """
import os
from crowdd.store import members

members.stored_names = lambda server: os._exit(3)
"""


def test_a_project_that_cannot_be_loaded_is_set_aside_until_its_settings_change(
    redis_server, client, tmp_path
):
    (switch := tmp_path / "short").touch()
    env = plugin_on_path(tmp_path / "site", "kernel", TOO_LARGE) | {"SHORT_OF_MEMORY": str(switch)}
    for name in ("large", "small"):
        client.create(name, PETS)
        client.send(name, votes("t", a="cat"))
    with Daemon(redis_server.url, tmp_path / "log", env=env) as daemon:
        assert "3 times at the same place" in wait_until(lambda: client.status("large").halted, 30)
        client.send("small", votes("u", a="cat"))
        assert caught_up(client, "small").answers == 2
        assert client.status("large").lag == 1
        switch.unlink()
        client.configure("large", {"answer_budget": 9})
        wait_until(lambda: not client.status("large").halted)
        assert caught_up(client, "large").answers == 1
        assert daemon.log.count("restarting") == 3


def test_status_tells_of_a_crash_loop_with_no_known_cause(redis_server, client, tmp_path):
    client.create("pets", PETS)
    env = plugin_on_path(tmp_path / "site", "kernel", NEVER_SERVES)
    with Daemon(redis_server.url, tmp_path / "log", env=env):
        wait_until(lambda: "keeps dying" in " ".join(client.status("pets").warnings), 30)
        assert "status 3" in client.status("pets").warnings[0]


def in_call(project, head=b"1"):
    return SharedHealth(in_call=True, project=project, head=head, strategy=b"selector")


def test_kills_from_outside_blame_no_one_while_the_project_makes_progress():
    history = CrashHistory()
    assert not any(history.record(in_call(b"a", b"%d" % n), "died", True, n) for n in range(9))


def test_restarts_slow_down_and_recover_when_deaths_are_long_ago():
    history, delays = CrashHistory(), []
    for now in range(9):
        history.record(SharedHealth(), "died", True, now)
        delays.append(history.restart_delay(now))
    assert delays == [0, 0, 1, 2, 4, 8, 16, 30, 30]
    assert history.restart_delay(9 + MEMORY_SECONDS) == 0


def test_a_blame_that_was_not_stored_outlives_the_next_crash():
    history = CrashHistory()
    history.record(in_call(b"a"), "died", False, 0)
    history.record(in_call(b"b"), "died", False, 1)
    assert {name: blame.is_stored for name, blame in history.projects.items()} == {
        "a": False,
        "b": False,
    }


def test_only_crashes_that_are_close_in_time_end_the_retries():
    history, remedies = CrashHistory(), []
    for now in (0, MEMORY_SECONDS + 1, MEMORY_SECONDS + 2, MEMORY_SECONDS + 3):
        history.record(in_call(b"a"), "died", False, now)
        remedies.append(history.projects["a"].remedy)
    assert remedies == [Remedy.RETRY] * 3 + [Remedy.AWAIT_SETTINGS]

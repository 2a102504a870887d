import os
import signal

import pytest

from crowdd import Client, StoreError
from crowdd.store.embedded import server_program
from tests.projects import votes
from tests.servers import Daemon, caught_up, wait_until


@pytest.mark.parametrize("folder_name", ["data", "a long name " * 10], ids=["short", "long"])
def test_the_private_redis_is_shared_keeps_its_data_and_stops(tmp_path, monkeypatch, folder_name):
    if not server_program():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs redis-server on PATH")
    folder = tmp_path / folder_name
    monkeypatch.setenv("CROWDD_DATA_DIR", str(folder))
    with Client() as client:
        client.create("pets", {"labels": ["cat", "dog"]})
        client.send("pets", votes("t", a="dog"))
    wait_until(lambda: not (folder / "redis.pid").exists())

    with Daemon(None, tmp_path / "log") as daemon:
        with Client() as client:
            caught_up(client, "pets")
            os.kill(int((folder / "redis.pid").read_text()), signal.SIGKILL)
            client.send("pets", votes("t", b="dog"))
            assert caught_up(client, "pets").answers == 2
        assert (folder / "redis.pid").exists()
        assert daemon.stop() == 0
    wait_until(lambda: not (folder / "redis.pid").exists())
    assert folder.stat().st_mode & 0o077 == 0


def test_without_a_server_it_says_how_to_install_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(StoreError, match="apt install redis-server"):
        Client()

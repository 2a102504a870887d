"""A plugin's kind of answer in the daemon."""

import pytest
from click.testing import CliRunner

from crowdd.cli.main import cli
from tests.installed_plugins import install
from tests.points import World
from tests.servers import Daemon, caught_up, wait_until

__all__ = ["install"]  # a fixture

SOURCE = """
from crowdd import plugin
from tests.points import Middle, Point

crowdd_answer_kinds = plugin.hookimpl(lambda: [Point])
crowdd_inference_backends = plugin.hookimpl(lambda: [Middle])
"""


@pytest.mark.slow
def test_values_outlast_a_kill_and_a_daemon_that_lacks_their_kind(
    install, client, redis_server, tmp_path, request
):
    install("points", SOURCE)
    with_plugin = {"PYTHONPATH": f"{tmp_path / 'site'}:{request.config.rootpath}"}
    world = World(40)
    answers = [world.answer(task, worker) for worker in world.workers[:4] for task in world.truth]
    client.create("map", {"kind": "point"})
    with Daemon(redis_server.url, tmp_path / "log", env=with_plugin):
        client.send("map", answers[:100])
        caught_up(client, "map")
    client.send("map", answers[100:])
    with Daemon(redis_server.url, tmp_path / "log"):
        wait_until(lambda: 'no kind "point" is installed' in (client.status("map").halted or ""))
        status = CliRunner().invoke(cli, ["status", "map", "--redis", redis_server.url])
        assert "restart it after installing" in status.stderr
    with Daemon(redis_server.url, tmp_path / "log", env=with_plugin):
        wait_until(lambda: client.status("map").answers == len(answers))
    assert world.share_right(client.results("map")) > 0.9

import subprocess
import sys

from tests.servers import Daemon, caught_up, wait_until

ON_MACOS = """
import sys
from crowdd.daemon import logs, supervisor
from crowdd.daemon.config import Config

logs.set_up("info", "text")
sys.platform = "darwin"
supervisor.Supervisor(Config(sys.argv[1], processes=0)).run()
"""


def test_the_daemon_warns_that_it_is_supported_only_on_linux(redis_server, tmp_path):
    log = tmp_path / "log"
    with log.open("w") as stderr:
        process = subprocess.Popen(
            [sys.executable, "-c", ON_MACOS, redis_server.url], stderr=stderr
        )
    try:
        wait_until(lambda: "message=serving" in log.read_text())
    finally:
        process.kill()
        process.wait()
    assert "supported only on Linux" in log.read_text()


def test_the_supervisor_starts_without_importing_the_engine():
    code = "import sys, crowdd.daemon.supervisor; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"crowdd.engine", "crowdd.registry"} & set(modules)


def test_a_serving_process_starts_without_importing_the_file_formats(
    redis_server, client, tmp_path
):
    client.create("pets", {"labels": ["cat", "dog"]})
    client.send("pets", [{"type": "task.add", "task": "t"}])
    with Daemon(redis_server.url, tmp_path / "log", env={"PYTHONPROFILEIMPORTTIME": "1"}) as daemon:
        caught_up(client, "pets")
    assert "crowdd.engine.project" in daemon.log
    assert "crowdd.files" not in daemon.log


def test_a_serving_process_starts_without_scipy():
    code = (
        "import sys, crowdd.daemon.loop; from crowdd import registry; "
        "assert not registry.load_plugins(registry.STRATEGY_PLUGINS).failures; "
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

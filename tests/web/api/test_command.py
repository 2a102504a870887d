import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from crowdd.cli.main import cli
from tests.test_docs import blocks


def test_the_manuals_platform_runs_against_the_command(site, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "CROWDD_REDIS_URL": site.redis.url, "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-m", "crowdd", "web", "--port", "0"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as web:
        try:
            env["CROWDD_URL"] = re.search(r"http://127\.0\.0\.1:\d+", web.stderr.readline())[0]
            script = ["sh", "-ec", "\n".join(blocks("http", "sh"))]
            done = subprocess.run(script, env=env, cwd=tmp_path, capture_output=True, text=True)
        finally:
            web.terminate()
        assert (web.wait(60), web.stderr.read()) == (0, "")
    assert (done.returncode, done.stderr.count("curl")) == (0, 0), done.stderr
    for shown in ('"task":"photo-1","worker":"ana"', '"reason":"no_tasks"', "photo-1,wren,"):
        assert shown in done.stdout
    assert site.redis.client.xpending("crowdd:{trial}:out", "platform")["pending"] == 0


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(cli, ["web", "--port", str(port)])
    assert f"cannot listen on 127.0.0.1, port {port}" in result.stderr

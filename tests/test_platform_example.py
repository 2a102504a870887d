import os
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "examples" / "platform" / "platform.sh"


@pytest.mark.slow
@pytest.mark.skipif(not all(map(shutil.which, ["jq", "redis-cli"])), reason="needs jq, redis-cli")
def test_shell_platform_runs_a_project_to_its_end(redis_server, client, daemon):
    client.create("pets", {"labels": ["cat", "dog"]})
    environment = {**os.environ, "CROWDD_REDIS_URL": redis_server.url}
    done = subprocess.run(
        [SCRIPT, "pets"], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    printed = dict(line.partition(",")[0].split(": ") for line in done.stdout.splitlines())
    assert printed == {task: task[:3] for task in client.results("pets").tasks}
    assert len(printed) == 6
    assert client.status("pets").finished

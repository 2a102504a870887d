"""schemathesis tries every operation of the OpenAPI document. `make test-web` runs this."""

import os
import subprocess
import sys

from crowdd.web.config import Config
from crowdd.web.server import running
from crowdd.web.waiting import Waiting
from tests.servers import wait_until
from tests.web.api.site import LABELS, answers

EXAMPLES = os.environ.get("CROWDD_FUZZ_EXAMPLES", "15")
# The first would end the project, and the second never ends. Both have tests of their own.
LEFT_OUT = ("delete_project", "watch_outputs")


def test_no_request_gets_a_server_error_or_an_undocumented_reply(
    redis_server, client, daemon, tmp_path, monkeypatch
):
    until = Waiting.until

    def without_long_polls(self, name, look, seconds):
        return until(self, name, look, 60 if "get_work" in look.__qualname__ else 0)

    monkeypatch.setattr(Waiting, "until", without_long_polls)
    client.create("birds", {"labels": LABELS, "verification_budget": 5, "max_answers": 3})
    client.send("birds", answers(10))
    wait_until(lambda: client.status("birds").verifications_requested)
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "birds"\n')
    with running(redis_server.url, config=Config(rate=10**6)) as web:
        done = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{web.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {web.token()}"),
                *("--checks", "not_a_server_error,response_schema_conformance"),
                *("--phases", "coverage,fuzzing", "--max-examples", EXAMPLES, "--seed", "1"),
                *("--generation-database", "none", "--suppress-health-check", "all"),
                *("--request-timeout", "90", "--no-color"),
                *(flag for each in LEFT_OUT for flag in ("--exclude-operation-id", each)),
            ],
            cwd=tmp_path,
            env={**os.environ, "NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert client.status("birds").answers > 0

"""The routes that write, wait or read a copy, on the other kinds of Redis and across an outage."""

from contextlib import ExitStack

import httpx
import pytest

from crowdd import Client
from crowdd.web.server import running
from tests.faults import BehindSentinel, Cluster
from tests.servers import Daemon, wait_until
from tests.web.api.site import Site, answers, bearer


@pytest.mark.slow
@pytest.mark.parametrize("deployment", [Cluster, BehindSentinel])
def test_a_platform_and_an_expert_go_on_after_a_node_is_lost(deployment, tmp_path):
    with ExitStack() as stack:
        redis = deployment(tmp_path, stack)
        stack.enter_context(Daemon(redis.url, tmp_path / "daemon.log"))
        web = stack.enter_context(running(redis.url))
        http = stack.enter_context(httpx.Client(base_url=web.url, timeout=90, trust_env=False))
        site = Site(redis, web, stack.enter_context(Client(redis.url)), http, "birds")
        site.wait_for_daemon()
        site.create(answers(4), max_answers=3, verification_budget=2, verification_rounds=1)
        site.wait_for(lambda status: status.verifications_requested)
        assert http.post("/v1/session", headers=bearer(site.admin)).status_code == 200
        assert site.get("/tasks")["total"] == 4

        getattr(redis, deployment.faults[0])()

        def asked():
            reply = http.get(f"{site.path}/tasks")
            assert reply.status_code in (200, 503)
            return reply.is_success and http.get("/health").json().get("daemon")

        wait_until(asked)
        [request] = site.post("/expert/next")["requests"]
        site.post("/expert/answer", {"task": request["task"], "label": "wren"})
        site.post("/events", {"type": "task.add", "task": "new"})
        [query] = site.post("/work", {"worker": "ana", "id": "1", "wait": 60})["queries"]
        assert query["task"] == "new"
        outputs = site.post("/outputs/read", {"group": "g"})["outputs"]
        assert query in [each["event"] for each in outputs]
        site.post("/outputs/ack", {"group": "g", "entries": [each["entry"] for each in outputs]})
        assert f"{request['task']},wren,1.0" in site.get("/labels")
        assert site.post("/workers/erase", {"worker": "w0"})["known"]
        site.call("DELETE")
        assert http.get("/v1/projects").json() == {"projects": [], "broken": []}

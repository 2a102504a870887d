"""The one test of the server that `make test` runs. `make test-web` has the others."""

import httpx

from crowdd.web.server import running
from tests.web.api.site import Site, answers


def test_the_server_takes_events_from_a_platform_and_from_nobody_else(redis_server, client):
    with running(redis_server.url) as web, httpx.Client(base_url=web.url, trust_env=False) as http:
        site = Site(redis_server, web, client, http, "birds")
        site.create()
        for _ in range(2):
            assert site.post("/events", answers(1))["accepted"] == 3
        site.post("/events", answers(1), token=web.token("viewer"), expect=403)
        assert http.post(f"{site.path}/events", json=answers(1)).status_code == 401
        assert site.get()["lag"] == 2
        assert site.get("/tasks")["total"] == 0
        assert "/v1/projects/{name}/events" in http.get("/openapi.json").json()["paths"]

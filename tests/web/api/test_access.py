import json
import re

import pytest
from click.testing import CliRunner

from crowdd.cli.main import cli
from crowdd.web.config import Config
from crowdd.web.server import running
from tests.web.api.site import answers, bearer

ROLES = {"A": "admin", "P": "platform", "E": "expert", "V": "viewer"}
P = "/v1/projects/{name}"
OPEN = {"GET /", "GET /health", "GET /openapi.json", "GET /static/{file_path}"}
# It is written out by hand, so that a new route or a wider role has to be decided twice.
ALLOWED = {
    "APEV": ["GET /v1/me", "POST /v1/session", "DELETE /v1/session"],
    "APV": [
        "GET /v1/projects",
        "GET /v1/settings-schema",
        f"GET {P}",
        f"POST {P}/content",
        *(f"GET {P}/{each}" for each in ("overview", "settings", "rejects", "tasks", "task")),
        *(f"GET {P}/{each}" for each in ("concept", "labels", "answers", "certificate", "workers")),
        *(f"GET {P}/{each}" for each in ("models", "payouts", "outputs", "outputs/stream")),
    ],
    "AP": [
        *(f"POST {P}/{each}" for each in ("events", "work", "outputs/read", "outputs/ack")),
        *(f"POST {P}/workers/{each}" for each in ("exclude", "restore", "erase")),
        f"POST {P}/rejects/resend",
    ],
    "AE": [f"POST {P}/expert/{each}" for each in ("next", "answer", "skip", "undo", "release")],
    "A": [
        "POST /v1/projects",
        f"DELETE {P}",
        f"PATCH {P}/settings",
        f"POST {P}/relabel",
        f"POST {P}/import",
    ],
}
ROLES_OF = {route: roles for roles, routes in ALLOWED.items() for route in routes}


def routes_of(site):
    return {
        f"{method} {route.path_format}" for route in site.web.app.routes for method in route.methods
    }


def status_of(site, route, headers, name="absent"):
    method, path = route.split()
    path = re.sub(r"\{\w+\}", name, path)
    reply = site.http.request(method, path, headers=headers)
    site.http.cookies.clear()
    return reply.status_code


def test_each_route_takes_its_roles_and_no_other_token(site):
    routes = routes_of(site)
    assert routes >= ROLES_OF.keys() | OPEN
    tokens = {letter: site.web.token(role) for letter, role in ROLES.items()}
    for route in sorted(routes - OPEN):
        assert status_of(site, route, {}) == 401, route
        assert status_of(site, route, bearer("crowdd_guess")) == 401, route
        for letter, token in tokens.items():
            status = status_of(site, route, bearer(token))
            if letter in ROLES_OF.get(route, ""):
                assert status in (200, 204, 400, 404), (route, letter)
            else:
                assert status == 403, (route, letter)


def test_a_token_for_one_project_reaches_no_other(site):
    site.create(answers(2))
    for letter, role in ROLES.items():
        other, own = site.web.token(role, "other"), site.web.token(role, "absent")
        for route in (each for each in routes_of(site) if "{name}" in each):
            assert status_of(site, route, bearer(other), site.name) == 403, route
            if letter in ROLES_OF.get(route, ""):
                assert status_of(site, route, bearer(own)) in (400, 404), route
        assert site.http.get("/v1/me", headers=bearer(other)).json()["projects"] == []
    admin = bearer(site.web.token("admin", "other"))
    assert site.http.get("/v1/projects", headers=admin).json()["projects"] == []
    for name, status in (("third", 403), ("other", 201)):
        new = {"name": name, "settings": {"labels": ["a", "b"]}}
        assert site.http.post("/v1/projects", json=new, headers=admin).status_code == status


def test_the_document_lists_every_route_with_its_roles(site):
    paths = site.http.get("/openapi.json").json()["paths"]
    listed = {
        f"{method.upper()} {path}": {role[0].upper() for role in operation.get("x-roles", ROLES)}
        for path, operations in paths.items()
        for method, operation in operations.items()
        if "security" in operation
    }
    assert listed == {route: set(roles) for route, roles in ROLES_OF.items()}


def test_tokens_are_stored_hashed_listed_and_revoked_with_their_sign_ins(unserved):
    def crowdd(*words):
        return CliRunner().invoke(cli, ["token", *words, "--redis", unserved.redis.url])

    printed = crowdd("create", "--role", "viewer", "--project", "birds", "--name", "Ana").stdout
    token, http, redis = printed.strip(), unserved.http, unserved.redis.client
    assert printed == f"{token}\n"
    assert http.post("/v1/session", headers=bearer(token)).json()["name"] == "Ana"
    stored = repr([redis.keys(), redis.hgetall("crowdd:tokens")])
    assert token not in stored
    assert http.cookies["crowdd_session"] not in stored
    listed = json.loads(crowdd("list", "--json").stdout)[-1]
    assert (listed["role"], listed["project"]) == ("viewer", "birds")
    assert listed["id"] in crowdd("list").stdout
    for headers in (bearer(token), {}):
        assert http.get("/v1/me", headers=headers).status_code == 200
    assert crowdd("revoke", listed["id"]).exit_code == 0
    for headers in (bearer(token), {}):
        assert http.get("/v1/me", headers=headers).status_code == 401
    assert "there is no token" in crowdd("revoke", listed["id"]).stderr


def test_a_cookie_changes_nothing_without_the_consoles_header(site):
    site.create()
    reply = site.http.post("/v1/session", headers=bearer(site.admin))
    assert {"httponly", "samesite=strict"} <= set(reply.headers["set-cookie"].lower().split("; "))
    path, change = f"{site.path}/settings", {"paused": True}
    assert site.http.patch(path, json=change).status_code == 403
    assert not site.http.get(path).json()["settings"]["paused"]
    preflight = {"Origin": "http://other.invalid", "Access-Control-Request-Method": "PATCH"}
    assert "access-control-allow-origin" not in site.http.options(path, headers=preflight).headers
    header, cookie = {"X-Crowdd-Console": "1"}, site.http.cookies["crowdd_session"]
    assert site.http.patch(path, json=change, headers=header).json()["settings"]["paused"]
    assert site.http.delete("/v1/session", headers=header).status_code == 204
    assert site.http.get(path, headers={"Cookie": f"crowdd_session={cookie}"}).status_code == 401


def test_a_link_signs_in_once_and_is_no_token(site):
    code = bearer(site.web.sign_in_link("expert").partition("#code=")[2])
    assert site.http.get("/v1/me", headers=code).status_code == 401
    assert site.http.post("/v1/session", headers=code).json()["role"] == "expert"
    assert site.http.post("/v1/session", headers=code).status_code == 401


@pytest.mark.parametrize("path", ["/static/..%2fapp.py", "/static/%2e%2e/app.py", "/static/a%00b"])
def test_only_the_consoles_files_are_served(site, path):
    assert site.http.get("/").headers["content-type"].startswith("text/html")
    assert "javascript" in site.http.get("/static/main.js").headers["content-type"]
    reply = site.http.get(path)
    assert reply.status_code == 404
    assert "default-src 'none'" in reply.headers["content-security-policy"]


def test_a_token_past_its_rate_is_refused_and_others_are_not(site):
    site.create()
    with running(site.redis.url, config=Config(rate=1)) as web:
        replies = [site.http.get(f"{web.url}/v1/me", headers=bearer(site.admin)) for _ in range(30)]
        assert replies[0].status_code == 200
        refused = next(reply for reply in replies if reply.status_code == 429)
        assert refused.json()["error"] == "rate_limited"
        assert refused.headers["retry-after"] == "1"
        assert site.http.get(f"{web.url}/v1/me", headers=bearer(web.token())).status_code == 200
        events = f"{web.url}{site.path}/events"
        assert site.http.post(events, json=[], headers=bearer(site.admin)).status_code == 200
